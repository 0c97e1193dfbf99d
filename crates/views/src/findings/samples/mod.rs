//! The findings of SPE records and of memory samples. `docs/findings.md` states each rule.
//!
//! Rules start from the sums by instruction, which the Overview has anyway. A further pass over the records is
//! made only to confirm a suspect.

mod collisions;
mod evidence;
mod mispredicts;
mod predicates;
mod rule;
mod scalar;
mod sharing;
mod waits;
mod worth;

use engine::Samples;
use report::Finding;

use evidence::Evidence;
use rule::Rule;

const RULES: &[Rule] = &[
    collisions::RULE,
    waits::MEMORY,
    waits::WALKS,
    waits::UNTIMED_WALKS,
    sharing::RULE,
    predicates::PARTIAL,
    predicates::EMPTY,
    scalar::RULE,
    mispredicts::RULE,
];

/// Those of each rule.
pub async fn all(samples: Option<&Samples<'_>>) -> Vec<Vec<Finding>> {
    let Some(samples) = samples.filter(|it| it.profile.has_classes()) else {
        return Vec::new();
    };
    // Under a filter on outcomes, a rule would only find what was asked for.
    let evidence = match samples.picks_outcomes() {
        true => None,
        false => Some(Evidence::new(samples).await),
    };
    let mut all = Vec::new();
    for rule in RULES {
        let found = match (rule, &evidence) {
            (Rule::Capture(find), _) => find(samples),
            (Rule::Amounts(find), Some(evidence)) => find(evidence).await,
            (Rule::Rates(find), Some(evidence)) if !evidence.is_biased => find(evidence).await,
            _ => continue,
        };
        all.push(found);
    }
    all
}
