//! What stands out in a trace: the function that takes most, and a call that took far longer than its like.

use engine::calls::Distribution;
use engine::dimension::FUNCTION;
use engine::{Calls, Selection, measure};
use pt::{Bucket, Pace};
use report::{Basis, Worth};
use report::{Finding, Link, Severity, Span, format, parameter};

use crate::trace::{ChosenCall, basis, duration};

/// A call stands out if it took this many times as long as most of its function's, of which there are at least so many.
const OUTLIER: u64 = 10;

pub async fn all(trace: &Calls<'_>) -> Vec<Finding> {
    hottest(trace)
        .await
        .into_iter()
        .chain(slow_call(trace).await)
        .collect()
}

fn worth(trace: &Calls, share: f64, reasoning: &str) -> Option<Worth> {
    let of = match trace.flow.pace {
        Pace::Clock => Basis::Time,
        Pace::Instructions => Basis::Instructions,
        Pace::Bytes => Basis::TraceBytes,
    };
    Some(Worth::new(share, of, reasoning))
}

/// Under a filter on the code it would only find what was asked for.
async fn hottest(trace: &Calls<'_>) -> Option<Finding> {
    let measures = [measure::SHARE, measure::INSTRUCTIONS, measure::CALLS];
    let table = trace.table(&[FUNCTION], &measures).await;
    let amount = |row: usize, measure: usize| table.value(row, measure).amount();
    let real = (0..table.len()).filter(|&row| !trace.is_gap(table.key(row, 0) as u32));
    let row = real.max_by_key(|&row| amount(row, 0))?;
    let (key, all) = (table.group(row, 0).key, table.total(0).amount());
    let score = amount(row, 0) as f64 / all.max(1) as f64;
    let finding = Finding {
        severity: Severity::Info,
        text: format!(
            "{key} itself takes {} of the {}.",
            format::share(amount(row, 0), all),
            basis(trace)
        ),
        evidence: format!(
            "{} in {}",
            format::counted(amount(row, 1), "instruction"),
            format::counted(amount(row, 2), "call")
        ),
        worth: worth(
            trace,
            score,
            "That is all that its own instructions take. Its callees are not counted.",
        ),
        link: Link::to(parameter::TAB, "code").and(FUNCTION.key, key),
    };
    (score >= 0.1 && trace.passing_functions().is_none()).then_some(finding)
}

async fn slow_call(trace: &Calls<'_>) -> Option<Finding> {
    let (totals, passing) = (trace.totals().await, trace.passing_functions());
    // The outer calls of a recursive function hold the inner ones, and so are always longer.
    let recursive = totals.recursive(trace.flow.outline.functions.len());
    let is_wanted = |&it: &u32| {
        !trace.is_gap(it)
            && !recursive[it as usize]
            && passing.as_ref().is_none_or(|all| all[it as usize])
    };
    let score = |time: u64| time as f64 / totals.all.time.max(1) as f64;
    // Under MTC or TSC alone, the duration of a short call is a guess.
    let certain = trace
        .grain()
        .map_or(u64::MAX, |it| it.saturating_mul(OUTLIER));
    // A call is judged by the time that it ran. It is not to blame if its thread was preempted or interrupted.
    let outlier = |function: u32| {
        let buckets = totals.profile.durations(function);
        let usual = Bucket::least(Distribution(buckets).bucket(50)? + 1);
        let calls = buckets.iter().map(|bucket| bucket.calls).sum::<u64>();
        let busiest = buckets.iter().map(|bucket| &bucket.busiest);
        let call = busiest.max_by_key(|call| call.running)?;
        (calls >= OUTLIER && call.running / OUTLIER >= usual && call.running >= certain)
            .then_some((call, usual, calls, function))
    };
    // The callers of a slow call are slow too, so take the one that stands out most.
    (0..trace.flow.outline.functions.len() as u32)
        .filter(is_wanted)
        .filter_map(outlier)
        .max_by_key(|&(call, usual, ..)| call.running / usual)
        .map(|(call, usual, calls, function)| {
            let key = &trace.function(function).key;
            let (thread, span) = (call.thread, Span(call.time.start, call.time.end));
            let mut evidence = format!("the longest of {}", format::counted(calls, "call"));
            if let away @ 1.. = span.len() - call.running {
                evidence += &format!(
                    ", not counting {} in the kernel, off the CPU or outside a filter",
                    duration(trace, away)
                );
            }
Finding {
                severity: Severity::Info,
                text: format!(
                    "One call of {key} took {}, while half took less than {}.",
                    duration(trace, call.running),
                    duration(trace, usual)
                ),
                evidence,
                worth: worth(trace, score(call.running), "That is all that this one call ran for, with its callees. It may matter more to whoever waited for it."),
                link: ChosenCall { thread, span }
                    .reveal()
                    .and(parameter::TAB, "calls")
                    .and(FUNCTION.key, key),
}
        })
}
