//! The histogram of a function's durations.

use engine::Calls;
use engine::calls::{CALLS_FOR_P99, Distribution};
use pt::Bucket;
use report::{Bar, Histogram, Link, format};

use super::call::ChosenCall;

/// `link` leads to a bar's slowest call. `label` is that of the mark at a percentile.
pub fn histogram(
    trace: &Calls,
    distribution: Distribution,
    link: fn(ChosenCall) -> Link,
    label: impl Fn(u64) -> String,
) -> Histogram {
    let duration = |length: u64| format::duration(length, trace.axis.unit);
    let bar = |(index, bucket): (usize, &Bucket)| {
        let mut bar = Bar {
            label: duration(Bucket::least(index)),
            value: bucket.calls as f64,
            ..Bar::default()
        };
        if bucket.calls > 0 {
            let slowest = ChosenCall::slowest(bucket);
            bar.text = format!(
                "{}, the slowest of them {}",
                format::counted(bucket.calls, "call"),
                duration(slowest.span.len())
            );
            bar.link = link(slowest);
        }
        bar
    };
    let first = distribution.0.iter().take_while(|it| it.calls == 0).count();
    let percents = [50, 99].into_iter();
    let percents = percents.filter(|&it| it == 50 || distribution.calls() >= CALLS_FOR_P99);
    let mark = |percent| {
        Some((
            (distribution.bucket(percent)? - first) as u32,
            label(percent),
        ))
    };
    Histogram {
        x_title: "Duration".to_owned(),
        y_title: "Calls".to_owned(),
        bars: distribution
            .0
            .iter()
            .enumerate()
            .skip(first)
            .map(bar)
            .collect(),
        marks: percents.filter_map(mark).collect(),
        logarithmic: true,
        ..Histogram::default()
    }
}
