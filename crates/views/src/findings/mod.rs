//! What stands out. `docs/findings.md` states each rule.

mod dump;
mod samples;
mod trace;

use std::cmp::Reverse;

use report::{Finding, order};

use crate::sources::Sources;

const MOST_FINDINGS: usize = 5;
/// In choosing those, each further finding of one rule counts for this much of the one before, so that one rule does
/// not crowd out the rest.
const REPEAT: f64 = 0.25;

/// By their worth. A finding that has none is about the capture itself, and comes first.
pub async fn all(sources: &Sources<'_>) -> Vec<Finding> {
    let mut by_rule = samples::all(sources.samples.as_ref()).await;
    if let Some(calls) = &sources.calls {
        by_rule.extend(trace::all(calls).await.into_iter().map(|it| vec![it]));
    }
    by_rule.extend((sources.readings.iter().flat_map(dump::all)).map(|it| vec![it]));

    let worth = |it: &Finding| it.worth.as_ref().map_or(u16::MAX, |it| it.per_mille);
    let mut all = Vec::new();
    for mut found in by_rule {
        order::sort_by_key(&mut found, |it| Reverse(worth(it)));
        let claim = |(it, rank)| (f64::from(worth(&it)) * REPEAT.powi(rank), it);
        all.extend(found.into_iter().zip(0..).map(claim));
    }
    order::sort_by(&mut all, |a, b| b.0.total_cmp(&a.0));
    let mut shown = Vec::from_iter(all.into_iter().take(MOST_FINDINGS).map(|it| it.1));
    order::sort_by_key(&mut shown, |it| Reverse(worth(it)));
    shown
}
