//! Loads that wait for memory or for the page tables.

use engine::samples::memory::{self, Cause};
use engine::{Count, Tally};
use model::{CACHE_LINE, Walk};
use report::{Finding, format};
use rustc_hash::FxHashSet;

use super::evidence::{Evidence, LEAST_EVIDENCE, LEAST_WAIT_SHARE, Suspect, of, ratio};
use super::rule::Rule;
use super::sharing;
use super::worth;

const FEWER_PAGES: &str =
    "Use huge pages, or touch fewer pages; Pages on the Memory tab shows where.";

pub const MEMORY: Rule = Rule::Amounts(|evidence| {
    Box::pin(waits(
        evidence,
        &[Cause::Memory, Cause::OtherSocket, Cause::LastLevel],
    ))
});
pub const WALKS: Rule = Rule::Rates(|evidence| Box::pin(waits(evidence, &[Cause::Walk])));

pub const UNTIMED_WALKS: Rule =
    Rule::Amounts(|evidence| Box::pin(async { untimed_walks(evidence) }));

/// What the code shows of the load that waits most, and then what to do about it.
fn remedy(evidence: &Evidence, load: usize, cause: Cause, usual: &str) -> String {
    const PAGE: u64 = 4096;
    let target =
        (evidence.with_quick_dwarf(load)).and_then(|_| memory::target(evidence.samples, load));
    let subject = target.map_or(String::new(), |it| {
        format!("It reads {}. ", it.expression())
    });
    let adds = |step: i64| {
        format!(
            "Its loop moves it by {} bytes",
            format::count(step.unsigned_abs())
        )
    };
    subject + &match (memory::walk(evidence.samples, load), cause) {
        (Some(Walk::Steps(Some(step))), Cause::Walk) if step.unsigned_abs() >= PAGE => {
            format!("{}, so each trip touches another page. Swap the loops, or use huge pages.", adds(step))
        }
        (_, Cause::Walk | Cause::OtherSocket | Cause::LastLevel) => usual.to_owned(),
        (Some(Walk::Chases), _) => {
            "It is chasing pointers, so its misses cannot overlap. Keep the data in an array, or allocate it in order.".to_owned()
        }
        (Some(Walk::Indirect), _) => {
            "Its address comes from another load. Prefetch some trips ahead, or sort the accesses.".to_owned()
        }
        (Some(Walk::Steps(Some(step))), _) if step.unsigned_abs() >= CACHE_LINE => {
            format!("{}, so each trip takes another line. Swap the loops, or keep the hot fields apart.", adds(step))
        }
        _ => usual.to_owned(),
    }
}

/// A memory sample says that a load walked the page tables, but not for how long.
fn untimed_walks(evidence: &Evidence) -> Vec<Finding> {
    const LEAST_RATE: f64 = 0.25;
    if !evidence.samples.profile.has_accesses() {
        return Vec::new();
    }
    let rate = |it: &Tally| ratio(it.amount(Count::TlbWalks), it.amount(Count::Loads));
    let suspects = evidence.suspects(
        &[Count::Loads],
        |it| rate(it) >= LEAST_RATE,
        |it| it[Count::TlbWalks],
    );
    let finding = |Suspect {
                       members,
                       tally,
                       worst,
                   }| {
        let share = ratio(tally.cycles(), evidence.all.cycles());
        let facts = format!(
            "{} walked the page tables. The walks are not timed; all of these loads are {}.",
            of(tally[Count::TlbWalks], tally[Count::Loads], "sampled loads"),
            evidence.whole.latency(tally.cycles()),
        );
        let text = format!("A load in {} often misses the TLB.", evidence.name(worst));
        let worth = worth::of_latency(
            &evidence.whole,
            tally.cycles(),
            "If these loads took no time",
        );
        (share >= LEAST_WAIT_SHARE).then(|| {
            let advice = remedy(evidence, worst, Cause::Walk, FEWER_PAGES);
            evidence.finding(&members, worst, text, facts, &advice, worth)
        })
    };
    suspects.into_iter().filter_map(finding).collect()
}

async fn waits(evidence: &Evidence<'_>, causes: &[Cause]) -> Vec<Finding> {
    let (samples, suspects) = (evidence.samples, &evidence.slow_loads);
    if suspects.is_empty() {
        return Vec::new();
    }
    let ids = Vec::from_iter(suspects.iter().flat_map(|it| &it.members).copied());
    let waits = samples
        .fold(ids.clone(), || memory::waits(samples, &ids))
        .await;
    let (contended, mut found): (FxHashSet<usize>, _) =
        (sharing::instructions(evidence).await, Vec::new());
    for (suspect, &cause) in suspects
        .iter()
        .flat_map(|it| causes.iter().map(move |cause| (it, cause)))
    {
        let wait_of = |id: usize| waits.get(&(id, cause)).copied().unwrap_or_default();
        // A line that another core holds misses the last level too, and that is the better explanation.
        let is_explained = |id: usize| {
            matches!(cause, Cause::OtherSocket | Cause::LastLevel) && contended.contains(&id)
        };
        let members = suspect.members.iter().copied();
        let members: Vec<_> = members
            .filter(|&id| wait_of(id)[0] > 0 && !is_explained(id))
            .collect();
        let Some(&worst) = members.iter().max_by_key(|&&id| wait_of(id)[2]) else {
            continue;
        };
        let sum = |at: usize| {
            members
                .iter()
                .fold(0, |sum, &id| wait_of(id)[at].saturating_add(sum))
        };
        let [loads, cycles, cost] = [0, 1, 2].map(sum);
        let share = ratio(cost, evidence.all.cycles());
        if share >= LEAST_WAIT_SHARE && loads >= LEAST_EVIDENCE {
            found.push(finding(
                evidence,
                &members,
                worst,
                cause,
                [loads, cycles, cost],
            ));
        }
    }
    found
}

fn finding(
    evidence: &Evidence,
    members: &[usize],
    worst: usize,
    cause: Cause,
    [waiting, cycles, cost]: [u64; 3],
) -> Finding {
    const LOCALITY: &str = "Keep the data closer together, or prefetch it.";
    let (fault, verb, advice) = match cause {
        Cause::Memory => ("waits on DRAM", "came from DRAM", LOCALITY),
        Cause::OtherSocket => (
            "waits on another socket",
            "came from another socket",
            "Keep threads on the node that has their data.",
        ),
        Cause::Walk => (
            "waits on page table walks",
            "walked the page tables",
            FEWER_PAGES,
        ),
        Cause::LastLevel => (
            "misses the last-level cache",
            "missed it",
            "The data sources are not known, so it may be DRAM or another core's cache.",
        ),
    };
    let loads = |&id: &usize| evidence.instructions.get(id)[Count::Loads];
    let facts = format!(
        "{} {verb}, at {} cycles each: {}.",
        of(waiting, members.iter().map(loads).sum(), "loads"),
        format::fixed(ratio(cycles, waiting), 0),
        evidence.whole.latency(cost),
    );
    evidence.finding(
        members,
        worst,
        format!("A load in {} {fault}.", evidence.name(worst)),
        facts,
        &remedy(evidence, worst, cause, advice),
        worth::of_latency(&evidence.whole, cost, "If these waits took no time"),
    )
}
