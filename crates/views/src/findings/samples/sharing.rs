//! Cache lines that threads contend for. The lines of one function make one finding.

use std::collections::BTreeMap;

use engine::dimension::{PID, PROCESS};
use engine::samples::Merge;
use engine::samples::memory::{Counts, Line, Verdict, contended, target};
use report::{Finding, format, order, parameter};
use rustc_hash::FxHashSet;

use super::evidence::{Evidence, LEAST_CONTENDED_SHARE, LEAST_EVIDENCE, Whole, of, ratio};
use super::rule::Rule;
use super::worth;
use crate::addresses::{first_variable, line_link, offsets};

pub const RULE: Rule = Rule::Amounts(|evidence| Box::pin(findings(evidence)));

/// The lines with one verdict that one function uses most.
struct Contention<'a> {
    name: String,
    verdict: Verdict,
    /// The worst first.
    lines: Vec<&'a Line>,
    counts: Counts,
}

/// Visits each contention that is worth a finding, with what its share is a part of.
async fn each(evidence: &Evidence<'_>, mut visit: impl FnMut(Contention, &Whole)) {
    if !evidence.has_peers || evidence.slow_loads.is_empty() {
        return;
    }
    let (samples, lines) = (evidence.samples, contended(evidence.samples).await);
    let mut groups = BTreeMap::<(String, Verdict), Vec<&Line>>::new();
    for line in lines.0.iter().filter(|line| line.verdict <= Verdict::Both) {
        // Contention is found over all code, but is news only about the code that passes the filters.
        if evidence.instructions.get(line.worst_instruction).records() > 0 {
            groups
                .entry((evidence.name(line.worst_instruction), line.verdict))
                .or_default()
                .push(line);
        }
    }
    let whole = Whole::new(
        samples,
        |it| [PROCESS, PID].contains(&it),
        evidence.is_biased,
    )
    .await;
    for ((name, verdict), lines) in groups {
        let mut counts = Counts::default();
        lines.iter().for_each(|line| counts.merge(line.counts));
        if ratio(counts.miss_cycles, whole.all.cycles()) >= LEAST_CONTENDED_SHARE
            && counts.misses >= LEAST_EVIDENCE
        {
            visit(
                Contention {
                    name,
                    verdict,
                    lines,
                    counts,
                },
                &whole,
            );
        }
    }
}

/// Those whose misses this rule explains.
pub async fn instructions(evidence: &Evidence<'_>) -> FxHashSet<usize> {
    let mut all = FxHashSet::default();
    each(evidence, |it, _| {
        all.extend(
            it.lines
                .iter()
                .flat_map(|line| &line.instructions)
                .map(|&id| id as usize),
        )
    })
    .await;
    all
}

async fn findings(evidence: &Evidence<'_>) -> Vec<Finding> {
    let mut all = Vec::new();
    each(evidence, |it, whole| all.push(finding(evidence, it, whole))).await;
    all
}

/// ` (queue->head, queue->tail)`: what the instructions on a line access, or else its first variable.
fn names(evidence: &Evidence, line: &Line) -> String {
    const ASKED: usize = 16;
    const LISTED: usize = 4;
    let ids = line.instructions.iter().take(ASKED).map(|&id| id as usize);
    let quick = ids.filter(|&id| evidence.with_quick_dwarf(id).is_some());
    let fields = quick.filter_map(|id| Some(target(evidence.samples, id)?.expression()));
    let mut names = order::distinct(fields);
    if names.len() > LISTED {
        names.splice(LISTED.., ["…".to_owned()]);
    }
    match Some(names.join(", "))
        .filter(|it| !it.is_empty())
        .or_else(|| first_variable(evidence.samples, line))
    {
        Some(names) => format!(" ({names})"),
        None => String::new(),
    }
}

fn finding(evidence: &Evidence, contention: Contention, whole: &Whole) -> Finding {
    let Contention {
        name,
        verdict,
        lines,
        counts,
    } = contention;
    let (samples, worst) = (evidence.samples, lines[0]);
    let (fault, advice) = match verdict {
        Verdict::False => (
            "False sharing",
            "Give each thread's data a cache line of its own.",
        ),
        Verdict::True => (
            "True sharing",
            "Padding will not help: keep a copy for each thread, or write less often.",
        ),
        _ => (
            "True and false sharing",
            "Move the unrelated fields to another line, and write the shared ones less often.",
        ),
    };
    let subject = match lines.len() {
        1 => "one cache line".to_owned(),
        count => format!("{} cache lines", format::count(count as u64)),
    };
    let variable = names(evidence, worst);
    let served = match counts.from_peers {
        0 => format!("{} missed L1", of(counts.misses, counts.loads, "loads")),
        peers => format!(
            "{}{} came from another core",
            if counts.unclear > 0 { "at least " } else { "" },
            of(peers, counts.loads, "loads")
        ),
    };
    let (instruction, which_lines) = (
        worst.worst_instruction,
        if lines.len() == 1 {
            "On that line"
        } else {
            "On all such lines"
        },
    );
    Finding {
        text: format!("{fault} in {name}: threads contend for {subject}."),
        evidence: format!(
            "{} threads use offsets {} of the line at {}{variable}, chiefly at {}. {which_lines}, {served}, and misses are {}. {advice}",
            worst.actors,
            offsets(worst),
            format::address(worst.key.address),
            evidence.place(instruction),
            whole.latency(counts.miss_cycles),
        ),
        worth: Some(worth::of_latency(
            whole,
            counts.miss_cycles,
            "If the misses on these lines took no time",
        )),
        link: line_link(samples, worst).and(parameter::TAB, "memory"),
        ..Finding::default()
    }
}
