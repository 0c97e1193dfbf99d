//! Cutting answers down to a grade. Nothing is estimated: what stays is as it was, and a note says what went.

use std::cmp::Reverse;

use super::limits::LIST;
use super::plan::{Grade, WIDE};
use crate::order;
use crate::{
    Band, Bar, Body, Cell, ColumnKind, Diagnostic, Finding, Flame, Measure, Panel, Reading, Series,
    Span, Summary, Table, Timeline, Track, View, format, parameter,
};

fn shorten(text: &mut String, letters: usize) {
    if let Some((at, _)) = text.char_indices().nth(letters) {
        text.replace_range(at.., "…");
    }
}

/// The number with the fewest digits that is shown like `value`.
fn as_shown(value: f64) -> f64 {
    let shown = format::number(value);
    let rounded = (2..16).filter_map(|digits| format!("{value:.digits$e}").parse().ok());
    let mut alike = rounded.filter(|&rounded| format::number(rounded) == shown);
    alike.next().unwrap_or(value)
}

fn kept(count: usize, of: usize, nouns: &str) -> Option<String> {
    let words = |count: usize| format::count(count as u64);
    (count < of).then(|| format!("{} of {} {nouns}", words(count), words(of)))
}

fn has_figures(table: &Table) -> bool {
    table.columns.iter().any(|it| it.kind == ColumnKind::Number)
}

/// Keeps the `most` tables and charts that say most, first the one that is `shown`. Returns the titles of the others.
pub fn panels(panels: &mut Vec<Panel>, most: usize, shown: Option<&str>) -> Vec<String> {
    let rank = |panel: &Panel| match &panel.body {
        Body::Table(table) if !has_figures(table) => Some(3),
        Body::Heatmap(_) | Body::Table(_) | Body::Flame(_) => Some(0),
        Body::Bars(_) => Some(1),
        Body::Histogram(_) | Body::Code(_) => Some(2),
        Body::Text(_) | Body::Tiles(_) | Body::Facts(_) | Body::Findings(_) => None,
    };
    let ranked = panels.iter().zip(0..);
    let mut ranked: Vec<_> = ranked
        .filter_map(|(it, at)| Some(((Some(&*it.id) != shown, rank(it)?), at)))
        .collect();
    ranked.sort_unstable();
    let mut dropped: Vec<usize> = ranked.iter().skip(most).map(|&(_, at)| at).collect();
    dropped.sort_unstable();
    let titles = dropped.iter().rev().map(|&at| panels.remove(at).title);
    titles.filter(|title| !title.is_empty()).collect()
}

pub fn panel(panel: &mut Panel, grade: Grade, view: &View) {
    // A click in a report leads nowhere, or to another stored view.
    let sentences = panel.note.split_inclusive(". ");
    let sentences = sentences.filter(|it| !it.to_lowercase().contains("click"));
    panel.note = sentences.collect::<String>().trim_end().to_owned();
    let items = (3 * grade.rows as usize).min(LIST - 1);
    let kept = match &mut panel.body {
        Body::Text(text) | Body::Code(text) => {
            let lines = text.lines().count();
            *text = text.lines().take(items).collect::<Vec<_>>().join("\n");
            kept(items, lines, "lines")
        }
        Body::Tiles(facts) | Body::Facts(facts) => {
            let count = facts.len();
            facts.truncate(items.max(16));
            for fact in facts.iter_mut() {
                shorten(&mut fact.value, 4 * grade.letters);
            }
            kept(facts.len(), count, "items")
        }
        Body::Findings(findings) => self::findings(findings, grade),
        Body::Table(table) => self::table(table, grade, view),
        Body::Bars(bars) => {
            self::bars(&mut bars.items, items.max(12), grade);
            None
        }
        Body::Histogram(histogram) => {
            if !grade.explains {
                histogram.legend.clear();
                for bar in &mut histogram.bars {
                    bar.text.clear();
                    bar.parts.clear();
                }
            }
            None
        }
        Body::Heatmap(map) => {
            let count = map.rows.len();
            map.rows.truncate(grade.heatmap.0 as usize);
            for row in &mut map.rows {
                series(row, &map.measure, grade);
            }
            kept(map.rows.len(), count, "rows")
        }
        Body::Flame(flame) => self::flame(flame, grade),
    };
    if let Some(kept) = kept {
        let note = format!("{} This report holds {kept}.", panel.note);
        note.trim_start().clone_into(&mut panel.note);
    }
}

fn findings(findings: &mut Vec<Finding>, grade: Grade) -> Option<String> {
    let count = findings.len();
    findings.truncate(grade.rows.max(5) as usize);
    kept(findings.len(), count, "items")
}

fn cell(cell: &mut Cell, grade: Grade) {
    match cell {
        Cell::Text(text) => shorten(text, grade.letters),
        Cell::Number(value) | Cell::Change(value) | Cell::Labelled(value, _)
            if grade.rows < 1000 =>
        {
            *value = as_shown(*value);
        }
        Cell::Noted(inner, tone, _) => {
            self::cell(inner, grade);
            // The tip of a toned cell is a caveat.
            if !grade.explains && *tone == crate::Tone::Plain {
                *cell = std::mem::take(inner);
            }
        }
        _ => {}
    }
}

fn table(table: &mut Table, grade: Grade, view: &View) -> Option<String> {
    let columns = (table.columns.len() as u32).clamp(WIDE / 3, WIDE);
    let most = match table.sort {
        _ if !has_figures(table) && grade.rows < 80 => grade.rows / 4 + 1,
        None if grade.rows >= 80 => 3 * grade.rows,
        _ => grade.rows * WIDE / columns,
    };
    let spare = (table.rows.len() as u32).saturating_sub(most);
    let skipped = table
        .focus
        .saturating_sub(table.first + most / 2)
        .min(spare);
    table.rows.drain(..skipped as usize);
    table.rows.truncate(most as usize);
    table.first += skipped;
    let held = table.first..table.first + table.rows.len() as u32;
    let is_held = |(from, to): &(u32, u32)| held.contains(from) && held.contains(to);
    table.arrows.retain(is_held);
    table.heat.retain(|(row, _)| held.contains(row));
    for row in &mut table.rows {
        row.cells.iter_mut().for_each(|it| cell(it, grade));
        row.fold = None;
    }
    if !grade.explains {
        let meaning = table.columns.iter().position(|it| it.title == "Meaning");
        if meaning.is_some_and(|at| at + 1 == table.columns.len()) {
            table.columns.pop();
            table
                .rows
                .iter_mut()
                .for_each(|row| row.cells.truncate(table.columns.len()));
        }
    }
    let search = view.get(parameter::SEARCH).filter(|_| table.searchable);
    let search = search.map(|words| format!("rows that match “{words}”"));
    let nouns = search.as_deref().unwrap_or("rows");
    let Some(kept) = kept(table.rows.len(), table.total as usize, nouns) else {
        return search.map(|search| format!("only the {search}"));
    };
    let column = table
        .sort
        .and_then(|it| table.columns.get(usize::from(it.column)));
    Some(match column {
        Some(column) => format!("the first {kept}, by {}", column.title),
        None => kept,
    })
}

/// The rest become one bar, since each is drawn against the sum of all.
fn bars(bars: &mut Vec<Bar>, most: usize, grade: Grade) {
    if bars.len() > most + 1 {
        let rest = bars.split_off(most);
        bars.push(Bar {
            label: format!("{} others", format::count(rest.len() as u64)),
            value: rest.iter().map(|bar| bar.value).sum(),
            ..Bar::default()
        });
    }
    for bar in bars {
        shorten(&mut bar.label, grade.letters);
        if !bar.text.is_empty() {
            bar.value = as_shown(bar.value);
        }
    }
}

fn series(series: &mut Series, measure: &Measure, grade: Grade) {
    shorten(&mut series.name, grade.letters);
    shorten(&mut series.detail, grade.letters);
    series.fold = None;
    for events in &mut series.events {
        *events = format!("{events:.2e}").parse().unwrap_or(*events);
    }
    if !grade.explains {
        series.parts.clear();
    }
    if matches!(measure.reading, Reading::Level | Reading::Total) {
        series.sums.iter_mut().for_each(|sum| *sum = as_shown(*sum));
    }
}

fn flame(flame: &mut Flame, grade: Grade) -> Option<String> {
    let count = flame.tracks.len();
    flame.found.clear();
    super::flame::tracks(flame, grade.tracks as usize);
    let is_cut = super::flame::frames(flame, grade.frames as usize);
    for frame in flame.tracks.iter_mut().flat_map(|track| &mut track.frames) {
        shorten(&mut frame.name, grade.letters);
    }
    let frames = is_cut.then(|| "the widest frames, with the others drawn together".to_owned());
    let parts = kept(flame.tracks.len(), count, "threads")
        .into_iter()
        .chain(frames);
    parts.reduce(|tracks, frames| format!("{tracks} and {frames}"))
}

pub fn summary(summary: &mut Summary, grade: Grade) {
    summary
        .controls
        .retain(|control| !summary.badges.contains(&control.value));
    if summary.files.len() > 8 {
        summary.files.truncate(1);
    }
    let most = grade.rows.min(100) as usize;
    if summary.problems.len() > most + 1 {
        let rest = summary.problems.split_off(most);
        summary.problems.push(Diagnostic {
            severity: rest[0].severity,
            message: format!("And {} more.", format::count(rest.len() as u64)),
        });
    }
}

/// Leaves one band of a kind for each `step`. Those that fill most of their stretch join, and else the widest stands
/// for them, since joining would hatch time in which nothing was lost.
fn merge(bands: &mut Vec<Band>, step: u64) {
    order::sort_by_key(bands, |band| (band.lost, band.wait, band.span.0));
    let place = |band: &Band| (band.lost, band.wait, band.span.0 / step.max(1));
    let one = |run: &[Band]| {
        let mut band = run.iter().max_by_key(|it| it.span.len())?.clone();
        let hull = Span(run[0].span.0, run.iter().map(|it| it.span.1).max()?);
        let covered = run
            .iter()
            .map(|it| it.span.len())
            .fold(0, u64::saturating_add);
        if run.len() > 1 && covered > hull.len() / 2 {
            band.span = hull;
            band.tip += "\nSeveral stretches, drawn as one";
        } else if run.len() > 1 {
            band.tip += "\nNarrower ones nearby are not drawn";
        }
        Some(band)
    };
    *bands = bands
        .chunk_by(|a, b| place(a) == place(b))
        .filter_map(one)
        .collect();
}

/// Keeps the busiest tracks of each measure, and says how many went.
pub fn timeline(timeline: &mut Timeline, grade: Grade) -> Option<String> {
    let tracks = &mut timeline.tracks;
    let load = |track: &Track| match (track.measure.reading, &track.series) {
        (Reading::Total, series) => series.sums.iter().sum::<f64>() as u64,
        (_, series) => series.counts.iter().map(|&it| u64::from(it)).sum(),
    };
    let mut order: Vec<usize> = (0..tracks.len()).collect();
    order.sort_by_cached_key(|&at| Reverse(load(&tracks[at])));
    // A loss must stay in sight, so the busiest track that has one comes first.
    let has_loss = |&at: &usize| tracks[at].bands.iter().any(|band| band.lost);
    if let Some(place) = order.iter().position(has_loss) {
        order[..=place].rotate_right(1);
    }
    let mut ranked: Vec<_> = (0..order.len())
        .map(|place| {
            let measure = &tracks[order[place]].measure;
            let peers = order[..place]
                .iter()
                .filter(|&&at| tracks[at].measure == *measure);
            (peers.count(), order[place])
        })
        .collect();
    ranked.sort_unstable();
    ranked.truncate(grade.tracks as usize);
    let mut numbers = 0..;
    tracks.retain(|_| {
        numbers
            .next()
            .is_some_and(|at| ranked.iter().any(|it| it.1 == at))
    });
    for track in tracks.iter_mut() {
        series(&mut track.series, &track.measure, grade);
        if grade.rows < 1000 {
            track.marks.clear();
        }
        merge(&mut track.bands, timeline.bins.step);
        track.selected.clear();
        track.selected_leaders.clear();
        track.selected_shares.clear();
        track.series.events.clear();
        if grade.rows < 1000 {
            track.shares.clear();
        }
        if !grade.explains {
            track.leaders.clear();
        }
    }
    timeline.legend.retain(|_| grade.explains);
    for category in &mut timeline.legend {
        shorten(&mut category.name, grade.letters);
        category.link = crate::Link::default();
    }
    timeline
        .overview
        .iter_mut()
        .for_each(|it| *it = as_shown(*it));
    let all = std::mem::replace(&mut timeline.track_count, tracks.len() as u32) as usize;
    kept(all.saturating_sub(tracks.len()), all, "tracks").filter(|_| all > tracks.len())
}
