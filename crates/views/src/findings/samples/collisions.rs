//! Samples that the core skipped.

use engine::Samples;
use perfdata::LossKind;
use report::{Finding, Link, Severity, parameter};

use super::evidence::of;
use super::rule::Rule;

pub const RULE: Rule = Rule::Capture(|samples| Vec::from_iter(collisions(samples)));

fn collisions(samples: &Samples) -> Option<Finding> {
    let sideband = &samples.recording.sideband;
    let collided = sideband
        .losses()
        .iter()
        .filter(|loss| loss.kind == LossKind::AuxCollision)
        .count() as u64;
    let buffers = sideband.aux().len() as u64;
    (collided >= 2 && collided * 4 >= buffers).then(|| {
        Finding {
            severity: Severity::Warning,
            text: "Too many samples collided to trust this capture's proportions.".to_owned(),
            evidence: format!(
                "In {}, the core skipped samples while one was still in flight, which hides what follows slow operations. Record with a longer period.",
                of(collided, buffers, "stretches of trace")
            ),
            link: Link::to(parameter::TAB, "capture"),
            worth: None,
        }
    })
}
