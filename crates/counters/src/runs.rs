//! Gives a finished run its structure. On entry, a row's `counter` is the index of its event.

use foldhash::{HashMap, HashSet};

use crate::{Counter, Row, Run};

/// Splits what `perf stat -x, 2>> FILE` leaves after several executions: the same list of events again and again.
pub(crate) fn split_repeats(run: Run, all: &[Row]) -> Vec<Run> {
    let rows = &all[run.rows.clone()];
    if !run.intervals.is_empty() || !run.printed.is_empty() {
        return vec![run];
    }
    let same = |a: &Row, b: &Row| (a.counter, a.place) == (b.counter, b.place);
    let periods = (1..=rows.len() / 2).filter(|period| rows.len().is_multiple_of(*period));
    let Some(period) = periods
        .into_iter()
        .find(|period| rows.iter().zip(&rows[*period..]).all(|(a, b)| same(a, b)))
    else {
        return vec![run];
    };
    run.rows
        .clone()
        .step_by(period)
        .map(|start| Run {
            rows: start..start + period,
            ..run.clone()
        })
        .collect()
}

/// Sorts the rows by interval and place, and gives each further use of an event in one place its own counter.
/// `groups` has the group that the tool gave each event, if it does so.
pub(crate) fn arrange(rows: &mut [Row], groups: &[Option<u32>]) -> Vec<Counter> {
    for interval in rows.chunk_by_mut(|a, b| a.interval == b.interval) {
        interval.sort_by_key(|row| row.place);
    }
    let mut counters = Vec::new();
    // For each event: the last cell that had it, how often, and its counters.
    let mut uses: HashMap<u32, (usize, usize, Vec<u32>)> = HashMap::default();
    let (mut group, mut share, mut members) = (0, None, HashSet::default());
    for (number, cell) in rows
        .chunk_by_mut(|a, b| (a.interval, a.place) == (b.interval, b.place))
        .enumerate()
    {
        for row in cell {
            let event = row.counter;
            let (last_cell, seen, own) = uses.entry(event).or_default();
            if std::mem::replace(last_cell, number) != number {
                *seen = 0;
            }
            if *seen == own.len() {
                if std::mem::replace(&mut share, row.running_percent()) != share
                    || members.contains(&event)
                {
                    (group, members) = (group + 1, HashSet::default());
                }
                members.insert(event);
                own.push(counters.len() as u32);
                // Named groups count down from the top, out of the way of the inferred ones.
                counters.push(Counter {
                    event,
                    group: groups[event as usize].map_or(group, |named| !named),
                });
            }
            row.counter = own[*seen];
            *seen += 1;
        }
    }
    counters
}
