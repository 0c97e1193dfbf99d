//! Any grouping under any filter, against the single-stepped instructions.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, TestRunner};
use synth::pt::Timing;

use super::*;
use crate::support::{json, rows, timeline};

fn migrating() -> Made {
    let format = Format {
        cpus: 2,
        quantum: 3000,
        timing: Timing::Cyc,
        ..Format::default()
    };
    make(Program::Server, 3, 20_000, format)
}

/// The innermost rows of Hot spots, by the filter values that their links set.
fn grouped(
    session: &Session,
    filter: &str,
    by: &[&str],
    columns: &str,
) -> BTreeMap<Vec<String>, Vec<u64>> {
    let id = |key: &&str| {
        if *key == "pc" {
            "instruction".to_owned()
        } else {
            (*key).to_owned()
        }
    };
    let (first, then) = (id(&by[0]), by.get(1).map(id).unwrap_or_default());
    let fragment = format!("tab=hot&by={first}&then={then}&columns={columns}&{filter}");
    let table = rows(session, &fragment, "hot", 0, u32::MAX);
    let inner = table
        .rows
        .iter()
        .filter(|row| usize::from(row.depth) + 1 == by.len());
    let entry = |row: &report::Row| {
        let value = |key: &&str| row.link.0.iter().find(|it| it.0 == *key).unwrap().1.clone();
        let cells = &row.cells[row.cells.len() - columns.split(',').count()..];
        let amounts = cells.iter().map(|cell| cell.value().unwrap_or(0.0) as u64);
        (by.iter().map(value).collect(), amounts.collect::<Vec<_>>())
    };
    inner
        .map(entry)
        .filter(|it| it.1.iter().any(|&amount| amount > 0))
        .collect()
}

#[test]
fn instructions_are_the_true_counts() {
    const KEYS: [&str; 5] = ["thread", "function", "pc", "line", "module"];
    let (made, mut library) = (migrating(), symbols::Library::default());
    let (path, binary) = &made.run.binaries[0];
    library.add(path, binary.clone()).unwrap();
    let module = library.module_of(path, library.elves().next().unwrap().1);
    let mut counts = BTreeMap::<(u32, u64), u64>::new();
    for (tid, steps) in (PID..).zip(&made.truth) {
        steps
            .iter()
            .for_each(|(step, _)| *counts.entry((tid, step.address)).or_default() += 1);
    }
    let describe = |((tid, address), count): ((u32, u64), u64)| {
        let line = module
            .line(address)
            .map(|(path, line)| format!("{}:{line}", symbols::file_name(&path)));
        let values = [
            tid.to_string(),
            module.function(address).unwrap().mangled.to_owned(),
            report::format::address(address),
            line.unwrap_or("[no line]".to_owned()),
            symbols::file_name(path).to_owned(),
        ];
        (values, count)
    };
    let (truth, session): (Vec<_>, _) = (counts.into_iter().map(describe).collect(), made.open());
    // A condition has a dimension, the rows whose values it lists, and whether it excludes them.
    let condition = (
        0..4_usize,
        prop::collection::vec(0..truth.len(), 1..4),
        any::<bool>(),
    );
    let by = subsequence(vec![0, 1, 2, 3, 4], 1..=2).prop_shuffle();
    let cases = (
        by,
        prop::collection::vec(condition, 0..3),
        select(&["", "cpu=0-1", "cpu!=2,7"][..]),
    );
    let config = Config {
        cases: 60,
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&cases, |(by, mut conditions, cpus)| {
        conditions.dedup_by_key(|it| it.0);
        let mut filter = cpus.to_owned();
        for (key, rows, excludes) in &conditions {
            let values = Vec::from_iter(
                rows.iter()
                    .map(|&row| truth[row].0[*key].replace(' ', "%20")),
            );
            filter += &format!(
                "&{}{}={}",
                KEYS[*key],
                if *excludes { "!" } else { "" },
                values.join(",")
            );
        }
        let mut expected = BTreeMap::<Vec<String>, Vec<u64>>::new();
        for (values, count) in &truth {
            let passes = |(key, rows, excludes): &(usize, Vec<usize>, bool)| {
                rows.iter().any(|&row| truth[row].0[*key] == values[*key]) != *excludes
            };
            if conditions.iter().all(passes) {
                let key = by.iter().map(|&it| values[it].clone()).collect();
                expected.entry(key).or_insert(vec![0])[0] += count;
            }
        }
        let all: u64 = expected.values().map(|it| it[0]).sum();
        prop_assert_eq!(
            &json(&session, &filter)["pt"]["instructions"],
            all,
            "{}",
            filter
        );
        let by = Vec::from_iter(by.iter().map(|&it| KEYS[it]));
        prop_assert_eq!(
            grouped(&session, &filter, &by, "instructions"),
            expected,
            "{}",
            filter
        );
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn a_group_of_cpus_or_time_has_what_its_filter_gives() {
    let session = migrating().open();
    let columns = "instructions,calls,self-time,total-time,total-instructions,cycles";
    for (outer, least) in [("cpu", 2), ("time", 20), ("thread", 3)] {
        let mut both = grouped(&session, "", &[outer, "function"], columns);
        let groups = grouped(&session, "", &[outer], "instructions,self-time");
        assert!(groups.len() >= least, "{outer}: {groups:?}");
        for group in groups.into_keys().flatten() {
            for (function, figures) in grouped(
                &session,
                &format!("{outer}={group}"),
                &["function"],
                columns,
            ) {
                let key = vec![group.clone(), function[0].clone()];
                assert_eq!(both.remove(&key), Some(figures), "{key:?}");
            }
        }
        assert_eq!(both, BTreeMap::new());
    }
}

#[test]
fn tracks_by_function_hold_every_instruction() {
    let made = migrating();
    let tracks = timeline(&made.open(), "tracks=function", 50).tracks;
    let counted = tracks.iter().filter(|track| track.measure.unit != "MHz");
    assert_eq!(
        counted.flat_map(|track| &track.series.sums).sum::<f64>(),
        made.instructions() as f64
    );
}

#[test]
fn tracks_are_coloured_by_what_ran() {
    let made = migrating();
    let session = made.open();
    // One bin, in which each thread ran the same instructions.
    let fragment = "tracks=thread&height=instructions&select.function=hash";
    let by_code = timeline(&session, fragment, 1);
    let rows = grouped(&session, "", &["thread", "function"], "instructions");
    for track in by_code.tracks.iter().filter(|it| !it.shares.is_empty()) {
        let thread = &track.series.link.0[0].1;
        let percent = |function: &str| {
            let own = rows.get(&vec![thread.clone(), function.to_owned()]);
            100.0 * (own.map_or(0, |it| it[0]) as f64 / track.series.sums[0])
        };
        for (category, shares) in by_code.legend.iter().zip(&track.shares) {
            assert_eq!(f64::from(shares[0]), percent(&category.name).round());
        }
        assert_eq!(f64::from(track.selected[0]), percent("hash").ceil());
    }
    assert!(by_code.legend.len() == 7 && by_code.tracks[0].selected[0] > 0);

    let fragment = format!("tracks=thread&track-colour=thread&select.thread={PID}");
    let by_thread = timeline(&session, &fragment, 1);
    assert_eq!(by_thread.legend.len(), 3);
    for (place, track) in by_thread.tracks[..3].iter().enumerate() {
        let own = usize::from(track.leaders[0]) - 1;
        assert_eq!(by_thread.legend[own].name, track.series.name);
        assert_eq!(track.shares[own], [100]);
        assert_eq!(track.selected, [if place == 0 { 100 } else { 0 }]);
    }
}
