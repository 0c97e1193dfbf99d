//! The readings of a dump, row by row, with the names and meanings that `auxscope report --json` gives them.

use counters::{Dump, Row, Run, Value};
use engine::Readings;

use super::line::Type::{Id, Real, Text};
use super::line::{Line, Origin};
use super::sink::{PIECE, Sink};
use crate::dump::reported_runs;
use crate::params::Params;

pub async fn write(
    readings: Option<&Readings<'_>>,
    params: &Params,
    line: &mut impl Line,
    out: &Sink,
) -> Result<(), String> {
    let readings = readings.ok_or("there is no dump")?;
    line.headings(&[
        (Id, "run"),
        (Real, "interval"),
        (Id, "cpu"),
        (Text, "aggregate thread"),
        (Id, "tid"),
        (Text, "cgroup event state"),
        (Real, "value"),
        (Text, "unit"),
        (Real, "running_percent variance_percent scaled_value"),
    ]);
    line.end_headings();
    for run in reported_runs(readings, params) {
        for (row, count) in run.rows().zip(1..) {
            add(line, &run.counts.dump, run.run, row);
            if count % PIECE == 0 {
                out.send(line.take()).await;
            }
        }
        out.send(line.take()).await;
    }
    Ok(())
}

fn add(line: &mut impl Line, dump: &Dump, run: &Run, row: &Row) {
    let (event, place) = (dump.event(run, row), &dump.places[row.place as usize]);
    line.integer(Some(run.block.into()));
    line.real(
        run.intervals
            .get(row.interval as usize)
            .map(|&end| end as f64 / 1e9),
    );
    line.integer(place.cpu.map(Into::into));
    line.text(place.aggregate.as_deref().unwrap_or_default());
    line.text(place.thread.as_ref().map_or("", |(name, _)| name));
    line.integer(place.thread.as_ref().map(|it| it.1.into()));
    line.text(place.cgroup.as_deref().unwrap_or_default());
    line.text(&event.name);
    line.text(match row.value() {
        Value::Count(_) | Value::Real(_) => "counted",
        Value::NotCounted => "not-counted",
        Value::NotSupported => "not-supported",
    });
    match row.value() {
        Value::Count(count) => line.whole(count),
        value => line.real(value.number()),
    }
    line.text(&event.unit);
    line.real(row.running_percent());
    line.real(row.variance_percent());
    line.real(row.amount().filter(|_| run.format.has_scaled_value(row)));
    line.end_row(Origin {
        cpu: place.cpu,
        ..Origin::default()
    });
}
