//! Data addresses over time, from mappings down to words.

use std::cmp::Reverse;

use engine::Samples;
use engine::dimension::{DATA, PROCESS};
use engine::samples::memory::{self, Heat, Region};
use model::CACHE_LINE as LINE;
use report::{
    Bins, Body, Control, Heatmap, Link, Measure, Panel, Reading, Series, format, order, parameter,
};

use crate::addresses::{link, process_key};
use crate::params::Params;

pub const TITLE: &str = "Addresses over time";

const PAGE: u64 = 4096;
/// A zoom divides its range into at most about so many rows.
const MOST_BLOCKS: u64 = 64;
/// Zooming out beyond this shows the mappings.
const WIDEST_ZOOM: u64 = 1 << 30;
const SHOWN_REGIONS: u32 = 32;

/// Each value of [`parameter::HEAT`], with what it sums, its reading, its unit, and what it counts.
const COLOURS: [(&str, Heat, Reading, &str, &str); 5] = [
    (
        "accesses",
        Heat::Accesses,
        Reading::Total,
        "accesses",
        "accesses",
    ),
    ("latency", Heat::Latency, Reading::Mean, "cycles", "loads"),
    ("l1-miss", Heat::L1Misses, Reading::Share, "", "loads"),
    ("tlb-walk", Heat::TlbWalks, Reading::Share, "", "loads"),
    ("stores", Heat::Stores, Reading::Share, "", "accesses"),
];

/// The ranges of addresses that the filter keeps, each with its first and its last. Empty for all.
pub struct Zoom(Vec<(u64, u64)>);

impl Zoom {
    pub fn of(samples: &Samples) -> Self {
        let included = samples
            .filter
            .conditions
            .get(&DATA)
            .map(|it| it.on_numbers().included);
        Self(
            included
                .into_iter()
                .flatten()
                .flatten()
                .map(|it| it.into_inner())
                .collect(),
        )
    }

    fn ends(&self) -> Option<(u64, u64)> {
        self.0
            .iter()
            .copied()
            .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
    }

    pub fn is_on_one_line(&self) -> bool {
        self.ends()
            .is_some_and(|(first, last)| first / LINE == last / LINE)
    }

    /// A block may reach beyond the filter, and a click must never widen it.
    fn within(&self, first: u64, last: u64) -> Vec<(u64, u64)> {
        let ranges = if self.0.is_empty() {
            &[(0, u64::MAX)]
        } else {
            &self.0[..]
        };
        ranges
            .iter()
            .map(|it| (first.max(it.0), last.min(it.1)))
            .filter(|it| it.0 <= it.1)
            .collect()
    }

    fn controls(&self, samples: &Samples) -> Vec<Control> {
        let Some((first, last)) = self.ends() else {
            return Vec::new();
        };
        let wider = (last - first).max(1).checked_next_power_of_two();
        let wider =
            wider.and_then(|size| size.checked_mul(if size < LINE { 8 } else { MOST_BLOCKS }));
        let all = Link::to(DATA.key, "").and(PROCESS.key, "");
        let out = wider
            .filter(|&size| size <= WIDEST_ZOOM)
            .map_or(all.clone(), |size| {
                link(samples, None, &[(first & !(size - 1), last | (size - 1))])
            });
        vec![
            Control::button("Zoom out", out),
            Control::button("All mappings", all),
        ]
    }
}

/// The size of a row when the addresses from `first` to `last` are in view. No zoom skips pages or lines.
fn block_size(first: u64, last: u64, most: u64) -> u64 {
    let fits = |size: &u64| last / size - first / size < most;
    match first ^ last {
        ..LINE => 8,
        LINE..PAGE => (6..64).map(|power| 1 << power).find(fits).unwrap_or(PAGE),
        _ if last - first < PAGE && fits(&LINE) => LINE,
        _ => (12..64)
            .map(|power| 1 << power)
            .find(fits)
            .unwrap_or(1 << 63),
    }
}

fn row_note(size: Option<u64>) -> String {
    match size {
        None => "Each row is a mapping. Double-click a name to zoom in, down to pages and cache lines; a cell also selects its time.".to_owned(),
        Some(8) => "Each row is 8 bytes of one cache line.".to_owned(),
        Some(LINE) => "Each row is a cache line. Lines without samples are left out.".to_owned(),
        Some(PAGE) => "Each row is a 4 KiB page. Double-click an address for its cache lines.".to_owned(),
        Some(size) => format!("Each row is {}. Double-click an address to zoom in.", format::bytes(size)),
    }
}

fn row(
    samples: &Samples,
    zoom: &Zoom,
    is_block: bool,
    region: &Region,
    cells: &memory::Cells,
) -> Series {
    let start = format::address(region.first);
    let process =
        process_key(samples, region.process).map_or(String::new(), |pid| format!(" · pid {pid}"));
    let (name, detail) = match (is_block, region.module) {
        (true, _) => (start, String::new()),
        (false, Some(module)) => (
            samples.code.module_name(module).to_owned(),
            format!(
                "{start} · {}{process}",
                format::bytes(cells.last - region.first + 1)
            ),
        ),
        (false, None) => (start, format!("no mapping{process}")),
    };
    Series {
        name,
        detail,
        link: link(
            samples,
            region.process,
            &zoom.within(region.first, cells.last),
        ),
        sums: cells.bins.iter().map(|cell| cell[0] as f64).collect(),
        counts: cells
            .bins
            .iter()
            .map(|cell| u32::try_from(cell[1]).unwrap_or(u32::MAX))
            .collect(),
        ..Series::default()
    }
}

pub async fn panel(samples: &Samples<'_>, params: &Params) -> Panel {
    let colour = |id: &str| {
        COLOURS
            .into_iter()
            .find(|it| it.0 == id)
            .unwrap_or(COLOURS[0])
    };
    let has_data = |id: &str| {
        samples
            .profile
            .ops
            .iter()
            .any(|op| colour(id).1.reading(op).is_some())
    };
    let choice = params.declared_choice(parameter::HEAT, has_data);
    let (_, heat, how, unit, nouns) = colour(&choice.value);
    let name = match &choice.input {
        report::Input::Choice(options) => options
            .iter()
            .find(|it| it.0 == choice.value)
            .map(|it| it.1.clone()),
        _ => None,
    };
    let (zoom, detail) = (Zoom::of(samples), &params.detail);
    let (span, span_note) = crate::idle::heatmap_span(samples, params).await;
    let bins = Bins::over(span, detail.heatmap_columns.clamp(1, 256));
    let grid_of = |size| {
        samples.fold((heat, size, bins), move || {
            memory::heat_grid(samples, heat, size, bins)
        })
    };
    // One row would say nothing, so a lone mapping is opened at once.
    let (mut lone, mut size) = (None, None);
    if zoom.0.is_empty()
        && let [(region, _)] = &grid_of(None).await.0.entries[..]
    {
        lone = Some(*region);
    }
    if lone.is_some() || !zoom.0.is_empty() {
        let extent = samples.fold((), || memory::extent(samples)).await;
        let most = MOST_BLOCKS.min(detail.heatmap_rows.into()).max(2);
        size = Some(block_size(extent.0.min(extent.1), extent.1, most));
    }
    let (regions, [left_out]) = &*grid_of(size).await;
    let mut rows = Vec::from_iter(&regions.entries);
    order::sort_by_key(&mut rows, |(region, cells)| (Reverse(cells.count), *region));
    let shown = size.map_or(SHOWN_REGIONS.min(detail.heatmap_rows) as usize, |_| {
        rows.len()
    });
    let hidden = left_out + rows.iter().skip(shown).map(|row| row.1.count).sum::<u64>();
    rows.truncate(shown);
    // Blocks keep the order of their addresses, and of mappings the busiest comes first.
    if size.is_some() {
        order::sort_by_key(&mut rows, |row| row.0);
    }
    let series = rows
        .iter()
        .map(|(region, cells)| row(samples, &zoom, size.is_some(), region, cells));
    let mut note = row_note(size);
    if let Some(Region {
        first,
        module: Some(module),
        ..
    }) = lone
    {
        note = format!(
            "All {nouns} fall in one mapping, {} at {}. {note}",
            samples.code.module_name(module),
            format::address(first)
        );
    }
    if hidden > 0 {
        note += &format!(
            " Quieter mappings with {} {nouns} are left out.",
            format::count(hidden)
        );
    }
    if size.is_none() && rows.iter().any(|row| row.0.module.is_none()) {
        note += " perf records data mappings with -d; without one, a row is 1 GiB.";
    }
    let map = Heatmap {
        measure: Measure::new(&name.unwrap_or_default(), how, unit, nouns),
        bins,
        rows: series.collect(),
        logarithmic: how == Reading::Total,
        ..Heatmap::default()
    };
    let panel = Panel::new("addresses", TITLE, Body::Heatmap(map))
        .note(note + &span_note)
        .control(choice);
    zoom.controls(samples)
        .into_iter()
        .fold(panel, Panel::control)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn zooming_passes_through_pages_and_lines() {
        let (mut last, mut sizes) = ((1 << 30) - 1, Vec::new());
        while last > 7 {
            sizes.push(block_size(0, last, MOST_BLOCKS));
            last = sizes[sizes.len() - 1] - 1;
        }
        assert_eq!(sizes, [16 << 20, 256 << 10, PAGE, LINE, 8]);
        assert_eq!(block_size(0, 3 * PAGE, MOST_BLOCKS), PAGE);
        assert_eq!(block_size(PAGE - 8, PAGE + 8, MOST_BLOCKS), LINE);
        assert_eq!(block_size(0, u64::MAX, MOST_BLOCKS), 1 << 58);
    }
}
