//! Text dumps of every dialect. Every row must point into the dump's lists.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let mut reader = counters::Reader::default();
    fuzz::pieces(data).for_each(|piece| reader.push(piece));
    let Ok(dump) = reader.finish() else { return };
    assert!(!dump.runs.is_empty());
    for run in &dump.runs {
        assert!(run.intervals.is_sorted_by(|a, b| a < b));
        assert!(
            dump.rows(run)
                .is_sorted_by_key(|row| (row.interval, row.place))
        );
        for row in dump.rows(run) {
            assert!(
                !dump.event(run, row).name.contains('\n')
                    || dump.format == counters::Format::WperfJson
            );
            assert!((row.place as usize) < dump.places.len());
            assert!((row.interval as usize) < run.intervals.len().max(1));
            assert!(row.amount().is_none_or(f64::is_finite));
        }
    }
});
