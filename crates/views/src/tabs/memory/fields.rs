//! A contended line as the structs that lie in it.

use std::collections::BTreeSet;

use engine::Samples;
use engine::samples::memory::{self, Access, Actor, Content, Layout, Line};
use report::{Cell, Panel, TableBuilder, Tone, format};

use crate::addresses::{actor_name, from_peers};
use crate::params::Params;

/// A cell names so many threads, and its tip so many.
const NAMED: usize = 2;
const NAMED_IN_TIP: usize = 24;

fn actors(samples: &Samples, actors: &BTreeSet<Actor>, tone: Tone) -> Cell {
    let list = |most: usize| {
        let mut names = Vec::from_iter(actors.iter().take(most).map(|&it| actor_name(samples, it)));
        names.extend((actors.len() > most).then(|| "…".to_owned()));
        names.join(", ")
    };
    match actors.len() {
        0 => Cell::Absent,
        1..=NAMED => Cell::from(list(NAMED)).noted(tone, ""),
        count => {
            Cell::from(format::counted(count as u64, "thread")).noted(tone, list(NAMED_IN_TIP))
        }
    }
}

/// `stats (24 B, from offset 8)`
fn objects(layout: &Layout, line: &Line) -> String {
    let [only] = &layout.objects[..] else {
        return format::counted(layout.objects.len() as u64, "object");
    };
    let offset = only.start.wrapping_sub(line.key.address) as i64;
    format!(
        "{} ({}, from offset {offset})",
        only.name,
        format::bytes(only.size())
    )
}

/// Absent unless DWARF gives the type of something in the line.
pub fn panel(
    samples: &Samples,
    params: &Params,
    line: &Line,
    accesses: &[Access],
) -> Option<Panel> {
    let layout = memory::layout(samples, line, accesses)?;
    let rows = &layout.stretches;
    let name = |row: usize| {
        let text = layout
            .name(&rows[row])
            .unwrap_or_else(|| match rows[row].content {
                Content::Padding => "(padding)".to_owned(),
                _ => "(type unknown)".to_owned(),
            });
        match rows[row].counts.accesses() {
            0 => Cell::from(text).noted(Tone::Faint, "No access was sampled"),
            _ => text.into(),
        }
    };
    let used = |row: usize| Some(&rows[row].counts).filter(|it| it.accesses() > 0);
    let builder = TableBuilder::new(rows.len())
        .number("Offset", "", |row| u64::from(rows[row].bytes.start))
        .number("Size", "bytes", |row| rows[row].bytes.len() as u64)
        .code("Field", name)
        .code("Type", |row| layout.type_name(&rows[row]))
        .text("Writers", |row| {
            actors(samples, &rows[row].writers, Tone::Warning)
        })
        .text("Readers", |row| {
            actors(samples, &rows[row].readers, Tone::Plain)
        })
        .number("Loads", "", |row| used(row).map(|it| it.loads))
        .number("Stores", "", |row| used(row).map(|it| it.stores))
        .number("From peers", "", |row| used(row).map(from_peers));
    let title = format!("Fields of {}", format::address(line.key.address));
    let note = format!(
        "By the DWARF of the code that uses it, the line holds {}. An access that spans fields counts for each.",
        objects(&layout, line),
    );
    Some(Panel::new("line-fields", title, params.table("line-fields", &builder)).note(note))
}
