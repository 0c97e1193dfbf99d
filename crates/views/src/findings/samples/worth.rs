//! Upper bounds on what a fix gains. Each `if_fixed` begins a sentence.

use report::{Basis, Worth};

use super::evidence::{Whole, ratio};

/// That of ending waits which are this part of [`engine::Tally::cycles`].
pub fn of_latency(whole: &Whole, part: u64, if_fixed: &str) -> Worth {
    let reasoning = format!(
        "{if_fixed}, {} would go. That is not time: latencies overlap in an out-of-order core, and a wait also delays the operations that need its result.",
        whole.latency(part)
    );
    Worth::new(ratio(part, whole.all.cycles()), Basis::Latency, reasoning)
}

/// That of running so many fewer sampled operations.
pub fn of_operations(whole: &Whole, records: f64, if_fixed: &str) -> Worth {
    let records = records.ceil() as u64;
    let reasoning = format!(
        "{if_fixed}, {} would go. Time falls by less where the code waits for memory.",
        whole.records(records)
    );
    Worth::new(
        ratio(records, whole.all.records()),
        Basis::Operations,
        reasoning,
    )
}
