//! From the engine's tables to those of the page.

use engine::{Dimension, Group, Measure, Readings, Selection, Table, Tally, Value};
use model::Profile;
use report::{Cell, FEW_SAMPLES, Link, TableBuilder, TimeUnit, Tone, format, parameter};

use crate::{filters, hues};

/// `unit` is that of the source's axis.
pub fn cell(value: Value, unit: TimeUnit) -> Cell {
    match value {
        Value::Absent => Cell::Absent,
        Value::Count(count) => Cell::Count(count),
        Value::Share(part, whole) => Cell::Share(part, whole),
        Value::Mean(sum, samples) => Cell::Mean(sum, samples),
        Value::Weighted {
            samples, is_share, ..
        } => {
            let cell = value
                .number()
                .map_or(Cell::Absent, |number| match is_share {
                    true => Cell::Labelled(number, format::percent(number / 100.0)),
                    false => Cell::Labelled(number, format::fixed(number, 1)),
                });
            let tip = format!(
                "from {}, each weighted by its period",
                format::counted(samples, "sample")
            );
            match samples {
                ..FEW_SAMPLES => cell.noted(Tone::Faint, tip + ": too few to be sure"),
                _ => cell.noted(Tone::Plain, tip),
            }
        }
        Value::Portion(part, whole) => Cell::Portion(part, whole),
        Value::Duration(length) => Cell::Labelled(length as f64, format::duration(length, unit)),
        Value::Real {
            value,
            is_guess: false,
        } => Cell::number(value),
        Value::Real {
            value,
            is_guess: true,
        } => Cell::Labelled(value, format!("≈ {}", format::number(value))).noted(
            Tone::Warning,
            "It rests on so short a time that it is little more than a guess.",
        ),
        Value::Bounds { low, high, samples } => {
            let (from, to) = (format::percent(low), format::percent(high));
            let text = if from == to {
                to
            } else {
                format!("{}–{to}", from.trim_end_matches('%'))
            };
            match Cell::Labelled(50.0 * (low + high), text) {
                cell if samples >= FEW_SAMPLES => cell,
                cell => cell.noted(
                    Tone::Faint,
                    format!(
                        "from {}: too few to be sure",
                        format::counted(samples, "operation")
                    ),
                ),
            }
        }
    }
}

/// A share is a percentage, as it is everywhere else. Another value that happens to be whole keeps the decimals of its neighbours.
pub fn metric_figure(metric: &pmu::Metric, value: f64) -> Cell {
    // A rare miss keeps its digits.
    let share = |fraction: f64| match fraction > 0.0 && fraction < 0.001 {
        true => Cell::Labelled(value, format::number(100.0 * fraction) + "%"),
        false => Cell::Labelled(value, format::percent(fraction)),
    };
    match value.fract() == 0.0 && value.abs() <= 100.0 {
        _ if engine::readings::is_percent(&metric.unit) => share(value / 100.0),
        _ if metric.name.ends_with("ratio") => share(value),
        true => Cell::Labelled(value, format::fixed(value, 2)),
        false => Cell::number(value),
    }
}

/// The metric that a dump's measure is.
pub fn metric_of(selection: &dyn Selection, measure: &Measure) -> Option<pmu::Metric> {
    let readings = Readings::new(
        selection.engine(),
        selection.source().clone(),
        selection.filter().clone(),
    )?;
    let name = measure.id().split('@').next()?;
    let &(_, set, metric) = readings.variants(name).first()?;
    Some(set.table.metrics[metric].clone())
}

/// A value of the engine's, which may be that of a metric.
pub fn value_cell(metric: Option<&pmu::Metric>, value: Value, unit: TimeUnit) -> Cell {
    match (metric, value, cell(value, unit)) {
        (Some(metric), Value::Real { value, .. }, Cell::Noted(_, tone, tip)) => {
            Cell::Labelled(value, format!("≈ {}", metric_figure(metric, value).text()))
                .noted(tone, tip)
        }
        (Some(metric), Value::Real { value, .. }, _) => metric_figure(metric, value),
        (.., cell) => cell,
    }
}

/// A measure of some of the samples in `all`.
pub fn of_tally(measure: &Measure, tally: &Tally, all: &Tally) -> Cell {
    cell(measure.of_tally(tally, all), TimeUnit::Records)
}

/// `12 of 40 loads`, which is what a rate rests on.
pub fn basis(profile: &Profile, part: u64, whole: u64, nouns: &str) -> String {
    let weighted = if profile.is_weighted() {
        ", weighted by period"
    } else {
        ""
    };
    format!(
        "{} of {} {nouns}{weighted}",
        format::count(part),
        format::count(whole)
    )
}

/// A group's name. One that has a number sorts by it.
pub fn label(group: Group) -> Cell {
    match group.number {
        Some(number) => Cell::Ranked(number, group.label),
        None => Cell::Text(group.label),
    }
}

/// A measure's title, in the words of a source.
pub fn title<'m>(selection: &dyn Selection, measure: &'m Measure) -> &'m str {
    match selection.facets().profile {
        Some(profile) if !profile.is_spe && *measure == engine::measure::RECORDS => "Samples",
        _ => measure.title(),
    }
}

/// Adds the column of a measure.
pub fn measure_column<'a>(
    builder: TableBuilder<'a>,
    selection: &dyn Selection,
    measure: &Measure,
    value: impl Fn(usize) -> Value + 'a,
) -> TableBuilder<'a> {
    let (unit, help) = measure
        .definition()
        .map_or(("", ""), |it| (it.unit, it.help));
    let axis = selection.facets().axis.unwrap_or_default();
    let metric = metric_of(selection, measure);
    builder
        .number(title(selection, measure), unit, move |row| {
            value_cell(metric.as_ref(), value(row), axis.unit)
        })
        .shaded(hues::of_rate(measure))
        .help(help)
}

/// The same for the measure at a place in a table. `row_of` gives that table's row for each of the builder's.
pub fn table_column<'a>(
    builder: TableBuilder<'a>,
    selection: &dyn Selection,
    (table, at): (&'a Table, usize),
    measure: &Measure,
) -> TableBuilder<'a> {
    let builder = measure_column(builder, selection, measure, move |row| table.value(row, at));
    // A cell without an amount may be empty, and then ranks otherwise.
    let largest = move |count: usize| {
        let mut rows = table.top(at, count);
        rows.retain(|&row| table.amount(row, at) > 0);
        rows
    };
    match table.total(at) {
        Value::Count(_) | Value::Portion(..) => builder.ranked_by(largest),
        _ => builder,
    }
}

/// Narrows the view to a row's group, and opens its code if that is at hand.
pub fn row_link(selection: &dyn Selection, table: &Table, row: usize, by: &[Dimension]) -> Link {
    let (mut link, mut has_listing) = (Link::default(), false);
    for (place, &dimension) in by.iter().enumerate() {
        let group = table.group(row, place);
        link.0.extend(filters::link(dimension, &group).0);
        let function = selection
            .facets()
            .code
            .zip(group.function)
            .map(|(code, id)| &code.functions[id as usize]);
        has_listing = function
            .and_then(|it| it.symbol.as_ref())
            .is_some_and(|(symbols, _)| symbols.has_code() || symbols.has_lines());
    }
    match has_listing {
        true => link
            .and(parameter::TAB, "code")
            .and(parameter::AT, "")
            .and(parameter::SOURCE_FILE, ""),
        false => link,
    }
}

/// Some rows of a table by one dimension, with the columns that name them. Each closure gets a place in `rows`.
pub fn named<'a>(
    selection: &'a dyn Selection,
    table: &'a Table,
    by: Dimension,
    rows: &'a [usize],
) -> TableBuilder<'a> {
    TableBuilder::new(rows.len())
        .text(by.title, |row| label(table.group(rows[row], 0)))
        .code(by.detail_title, |row| table.group(rows[row], 0).detail)
        .only_if(!by.detail_title.is_empty())
        .link(move |row| row_link(selection, table, rows[row], &[by]))
        .searchable()
}
