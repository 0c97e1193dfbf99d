//! SVE operations whose lanes are off.

use engine::dimension::{INSTRUCTION, PREDICATE};
use engine::measure::LANE_USE;
use engine::{Count, Selection, Table, Tally, Value};
use model::loops::Governor;
use report::Finding;
use report::Worth;

use super::evidence::{Evidence, Suspect, of, ratio};
use super::rule::Rule;
use super::worth;
use crate::cells::cell;

pub const PARTIAL: Rule = Rule::Rates(|evidence| Box::pin(partial(evidence)));
pub const EMPTY: Rule = Rule::Rates(|evidence| Box::pin(async { empty(evidence) }));

/// The least share of a loop's predicated operations that must be empty.
const MOSTLY_EMPTY: f64 = 0.5;
/// A loop of two iterations is exactly half partial, and chance must not decide whether that is found.
const OFTEN_PARTIAL: f64 = 0.4;
/// The least share of all records that those operations must be.
const LEAST_SHARE: f64 = 0.01;

fn suspects(evidence: &Evidence, state: Count) -> Vec<Suspect> {
    let least = if state == Count::Empty {
        MOSTLY_EMPTY
    } else {
        OFTEN_PARTIAL
    };
    let test = |tally: &Tally| ratio(tally[state], tally.predicated()) >= least;
    let mut suspects = evidence.suspects(
        &[Count::Full, Count::Partial, Count::Empty],
        test,
        |tally| tally[state],
    );
    suspects.retain(|it| ratio(it.tally[state], evidence.all.records()) >= LEAST_SHARE);
    suspects
}

/// The code around the operations could shrink to what their active lanes fill, and no further.
fn gain(evidence: &Evidence, suspect: &Suspect, lanes: f64) -> Worth {
    let needed = lanes * suspect.tally.predicated() as f64;
    worth::of_operations(
        &evidence.whole,
        evidence.records_around(suspect.worst) as f64 - needed,
        "If these operations ran only with every lane on, and the code around them cost nothing",
    )
}

/// What set the predicate that governs an instruction.
fn cause(evidence: &Evidence, instruction: usize) -> Option<Governor> {
    let code = &evidence.samples.code;
    let instruction = &code.instructions[instruction];
    let nest = engine::loops::nest(evidence.samples, code, instruction.function as usize)?;
    nest.governor(nest.graph.row_at(code.stated_address(instruction)?)?)
}

/// That of a suspect's instructions together, from a table of it by instruction.
fn lane_use(table: &Table, keys: &[u64], suspect: &Suspect) -> Value {
    let (samples, mut sums) = (suspect.tally.predicated(), [0.0; 2]);
    let rows = suspect
        .members
        .iter()
        .filter_map(|&id| keys.binary_search(&(id as u64)).ok());
    for row in rows {
        if let Value::Bounds { low, high, samples } = table.value(row, 0) {
            sums = [
                sums[0] + low * samples as f64,
                sums[1] + high * samples as f64,
            ];
        }
    }
    let [low, high] = sums.map(|sum| sum / samples as f64);
    Value::Bounds { low, high, samples }
}

async fn partial(evidence: &Evidence<'_>) -> Vec<Finding> {
    let (samples, suspects) = (evidence.samples, suspects(evidence, Count::Partial));
    if suspects.is_empty() {
        return Vec::new();
    }
    let predicated = samples.under(samples.filter.with(PREDICATE, "any"));
    let table = predicated.table(&[INSTRUCTION], &[LANE_USE]).await;
    let keys = Vec::from_iter((0..table.len()).map(|row| table.key(row, 0)));
    let finding = |suspect: &Suspect| {
        let (name, tally) = (evidence.name(suspect.worst), &suspect.tally);
        let (text, advice) = match cause(evidence, suspect.worst) {
            Some(Governor::Counter) => (
                format!("Loop tails dominate {name}: its SVE predicates are often partial."),
                "Its loops are short for the vector length: join rows, or vectorise a longer dimension.",
            ),
            Some(Governor::Condition) => (
                format!("A condition leaves the SVE predicates in {name} partial."),
                "Group the data by that condition, or compact it first.",
            ),
            None => (
                format!(
                    "SVE predicates in {name} are often partial, from loop tails or a condition."
                ),
                "Longer loops, or data grouped by the condition, would fill the lanes.",
            ),
        };
        let lanes = lane_use(&table, &keys, suspect);
        let facts = format!(
            "{} were partial, and lane use is {}. These operations are {}.",
            of(tally[Count::Partial], tally.predicated(), "operations"),
            cell(lanes, samples.profile.axis.unit).text(),
            evidence.whole.records(tally.predicated()),
        );
        let least = match lanes {
            Value::Bounds { low, .. } => low,
            _ => 0.0,
        };
        let worth = gain(evidence, suspect, least);
        evidence.finding(&suspect.members, suspect.worst, text, facts, advice, worth)
    };
    suspects.iter().map(finding).collect()
}

fn empty(evidence: &Evidence) -> Vec<Finding> {
    let finding = |suspect: &Suspect| {
        let text = format!(
            "An SVE predicate in {} is mostly empty.",
            evidence.name(suspect.worst)
        );
        let facts = format!(
            "{} had no active lane. These operations are {}.",
            of(
                suspect.tally[Count::Empty],
                suspect.tally.predicated(),
                "operations"
            ),
            evidence.whole.records(suspect.tally.predicated()),
        );
        let advice = "Branch around the guarded work when no lane is on (svptest_any), or keep the rare case scalar.";
        let full = ratio(suspect.tally[Count::Full], suspect.tally.predicated());
        let worth = gain(evidence, suspect, full);
        evidence.finding(&suspect.members, suspect.worst, text, facts, advice, worth)
    };
    suspects(evidence, Count::Empty)
        .iter()
        .map(finding)
        .collect()
}
