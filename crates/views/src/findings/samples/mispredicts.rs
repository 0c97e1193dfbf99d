//! Branches that are often mispredicted.

use engine::{Count, Tally};
use report::Finding;
use report::{Basis, Worth};

use super::evidence::{Evidence, Suspect, of, ratio};
use super::rule::Rule;

pub const RULE: Rule = Rule::Rates(|evidence| Box::pin(async { mispredicts(evidence) }));

pub const LEAST_RATE: f64 = 0.15;

fn mispredicts(evidence: &Evidence) -> Vec<Finding> {
    let (branches, missed) = (
        |it: &Tally| it[Count::Branches],
        |it: &Tally| it[Count::Mispredicts],
    );
    let suspects = evidence.suspects(
        &[Count::Branches],
        |it| ratio(missed(it), branches(it)) >= LEAST_RATE,
        missed,
    );
    let finding = |suspect: Suspect| {
        let share = ratio(missed(&suspect.tally), evidence.all.records());
        let finding = || {
            let text = format!(
                "Branches in {} are often mispredicted.",
                evidence.name(suspect.worst)
            );
            let facts = format!(
                "{} were mispredicted.",
                of(
                    missed(&suspect.tally),
                    branches(&suspect.tally),
                    "sampled branches"
                )
            );
            evidence.finding(
                &suspect.members,
                suspect.worst,
                text,
                facts,
                "Make the condition predictable, or compute both sides and select.",
                worth(evidence, missed(&suspect.tally)),
            )
        };
        (share >= 0.002).then(finding)
    };
    suspects.into_iter().filter_map(finding).collect()
}

fn worth(evidence: &Evidence, mispredicts: u64) -> Worth {
    /// The operations that a wide core runs in the 15 cycles or so that a mispredict takes.
    const COST: u64 = 60;
    let (lost, all) = (mispredicts * COST, evidence.whole.all.records());
    let reasoning = format!(
        "These mispredicts are {}. Each is taken to cost the slots of {COST} operations (15 cycles at 4 a cycle), and the rest never to stall.",
        evidence.whole.records(mispredicts)
    );
    Worth::new(ratio(lost, lost + all), Basis::Slots, reasoning)
}
