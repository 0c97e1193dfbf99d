//! A dump's intervals, as the rows of tracks and heatmaps.

use engine::dimension::{AGGREGATE, CPU, THREAD, TIME};
use engine::readings::Quantity;
use engine::{Dimension, Group, Measure, Readings, Selection};
use report::parameter::{self, Parameter};
use report::{Bins, Body, Control, Heatmap, Input, Link, Panel, Reading, Series, format, order};

use crate::params::Params;
use crate::series::named;

/// A heatmap has no more rows or columns than this.
const LONGEST_SIDE: u32 = 1024;

/// Every metric that can be drawn over time, then every event that was counted.
pub fn quantities<'s>(readings: &'s Readings) -> Vec<Quantity<'s>> {
    // A total, unlike a ratio or a rate, would grow with the width of a bin.
    let metrics = (readings.metrics().into_iter())
        .filter(|metric| !matches!(&*metric.unit, "operations" | "count"))
        .filter_map(|metric| readings.metric(&metric.name));
    metrics.chain(readings.events()).collect()
}

pub fn scale(quantity: &Quantity) -> report::Measure {
    report::Measure::new(&quantity.name, Reading::Level, &quantity.unit, "")
}

/// Shows a quantity in the heatmap, if there is one.
pub fn link(readings: &Readings, id: &str) -> Link {
    let link = |_| Link::to(parameter::TAB, "counters").and(parameter::PLOT, id);
    readings.axis().map(link).unwrap_or_default()
}

/// The choice of what a dump's rows are. Without a dimension there is one row for everything.
pub fn row_choice(
    readings: &Readings,
    params: &Params,
    parameter: Parameter,
) -> (Option<Control>, Option<Dimension>) {
    let (choice, by) = params.dimension(parameter, readings, &[THREAD, CPU, AGGREGATE], |it| {
        it != TIME
    });
    let has_options = matches!(&choice.input, Input::Choice(options) if options.len() > 1);
    (has_options.then_some(choice), by)
}

pub fn plot_choice<'q, 's>(
    params: &Params,
    label: &str,
    quantities: &'q [Quantity<'s>],
) -> (Control, Option<&'q Quantity<'s>>) {
    let options = quantities
        .iter()
        .map(|it| (it, it.id.clone(), it.name.clone()));
    let (choice, chosen) = params.choose(parameter::PLOT, options);
    (
        Control {
            label: label.to_owned(),
            ..choice
        },
        chosen,
    )
}

/// One track or heatmap row: a variant of a quantity, in one group.
pub struct Line {
    variant: usize,
    pub group: u64,
    /// Its value over the whole run.
    value: f64,
}

fn measures(quantity: &Quantity) -> Vec<Measure> {
    (0..quantity.variants.len())
        .map(|at| quantity.measure(at))
        .collect()
}

/// A line for each variant and group that has a value somewhere in the run.
pub async fn lines(
    readings: &Readings<'_>,
    quantity: &Quantity<'_>,
    by: Option<Dimension>,
) -> Vec<Line> {
    let table = readings
        .unselected()
        .table(by.as_slice(), &measures(quantity))
        .await;
    let line = |variant: usize, row: usize| {
        let value = table.value(row, variant).number()?;
        Some(Line {
            variant,
            group: by.map_or(0, |_| table.key(row, 0)),
            value,
        })
    };
    (0..quantity.variants.len())
        .flat_map(|variant| (0..table.len()).filter_map(move |row| line(variant, row)))
        .collect()
}

/// The row of a variant over all groups, which opens it in the heatmap.
pub fn summed(
    readings: &Readings,
    quantity: &Quantity,
    variant: usize,
    sums: engine::Series,
) -> Series {
    let group = Group::named(&quantity.name).detail(&quantity.variants[variant].0);
    Series {
        link: link(readings, &quantity.id),
        ..level(TIME, group, sums)
    }
}

/// A level's counts say only where it has a value.
fn level(by: Dimension, group: Group, mut sums: engine::Series) -> Series {
    sums.counts
        .iter_mut()
        .for_each(|count| *count = (*count).min(1));
    named(by, group, sums)
}

pub async fn rows(
    readings: &Readings<'_>,
    quantity: &Quantity<'_>,
    by: Option<Dimension>,
    lines: &[Line],
    bins: Bins,
) -> Vec<Series> {
    let mut groups: Vec<u64> = lines.iter().map(|line| line.group).collect();
    groups.sort_unstable();
    groups.dedup();
    let mut grid = readings
        .over_time(by, &groups, bins, &measures(quantity))
        .await;
    let row = |line: &Line| {
        let at = groups.partition_point(|&group| group < line.group);
        let sums = std::mem::take(&mut grid[at][line.variant]);
        let events = sums
            .counts
            .iter()
            .filter(|_| !quantity.is_event())
            .map(|&it| it as f32)
            .collect();
        let row = match by {
            Some(by) => {
                let group = readings.groups_or_absent(by).group(line.group);
                level(by, group.detail(&quantity.variants[line.variant].0), sums)
            }
            None => summed(readings, quantity, line.variant, sums),
        };
        Series { events, ..row }
    };
    lines.iter().map(row).collect()
}

/// Each column is as long as a whole number of typical intervals. The run's last one is cut short.
pub fn heatmap_bins(readings: &Readings, columns: u32) -> Bins {
    let intervals = &readings.intervals;
    let span = readings.span(intervals);
    let is_cut = intervals.end == readings.run.intervals.len() && intervals.len() > 1;
    let typical = intervals.start..intervals.end - usize::from(is_cut);
    let length = readings.span(&typical).len() / typical.len() as u64;
    let most = u64::from(columns.clamp(1, LONGEST_SIDE));
    let step = length
        .max(1)
        .saturating_mul(span.len().div_ceil(length.max(1)).div_ceil(most).max(1));
    let count = (span.len().saturating_add(step / 2) / step).max(1) as u32;
    Bins {
        start: span.0,
        step,
        count,
    }
}

/// Without a title, it is called after its rows.
pub async fn heatmap(
    readings: &Readings<'_>,
    params: &Params,
    id: &str,
    title: Option<&str>,
    quantity: &Quantity<'_>,
) -> Option<Panel> {
    readings.axis().filter(|_| !readings.intervals.is_empty())?;
    let (row_choice, by) = row_choice(readings, params, parameter::ROWS);
    let mut lines = lines(readings, quantity, by).await;
    let candidates = lines.len();
    order::sort_by(&mut lines, |a, b| b.value.total_cmp(&a.value));
    lines.truncate(params.detail.heatmap_rows.min(LONGEST_SIDE) as usize);
    order::sort_by_key(&mut lines, |line| (line.variant, line.group));
    let bins = heatmap_bins(readings, params.detail.heatmap_columns);
    let map = Heatmap {
        measure: scale(quantity),
        bins,
        is_ordered: true,
        rows: rows(readings, quantity, by, &lines, bins).await,
        ..Heatmap::default()
    };
    let mut note = match quantity.is_event() {
        true => "Counts per second.".to_owned(),
        false => quantity.help.trim_end_matches('.').to_owned() + ".",
    };
    if candidates > lines.len() {
        note += &format!(
            " The {} highest of {} rows.",
            lines.len(),
            format::count(candidates as u64)
        );
    }
    let by_rows = by.map_or("Over time".to_owned(), |by| format!("{} × time", by.title));
    let mut panel = Panel::new(id, title.unwrap_or(&by_rows), Body::Heatmap(map));
    panel.controls.extend(row_choice);
    Some(panel.note(note.trim_start_matches(['.', ' '])))
}
