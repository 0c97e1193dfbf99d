//! A trace's packets for the Records tab, and its events for the Events tab.

use engine::Calls;
use engine::dimension::{CORE, CPU, Subject};
use pt::{Listing, Packet};
use report::{Cell, Panel, TableBuilder, Tone, format, order, parameter};

use crate::params::Params;
use crate::trace::stream_name;

/// A list of up to this many is made whole, so that it can be searched, and the events of all streams can be merged.
const MOST_WHOLE: u64 = 20_000;

pub fn has_events(trace: &Calls) -> bool {
    trace.surveys.iter().any(|survey| survey.total().events > 0)
}

/// A packet does not say which code it is of, nor on a CPU's stream which thread.
fn unapplied(trace: &Calls) -> &'static str {
    let is_by_cpu = trace.capture.owners.iter().any(|owner| owner.cpu.is_some());
    let is_unapplied = |it: &engine::Dimension| match it.subject {
        Subject::Context => is_by_cpu && ![CPU, CORE].contains(it),
        subject => matches!(subject, Subject::Code | Subject::CodePart),
    };
    match trace.filter.conditions.keys().any(is_unapplied) {
        true => {
            " Filters pick only the streams and the time here, so other threads and code are listed too."
        }
        false => "",
    }
}

pub fn panel(trace: &Calls, params: &Params, listing: Listing) -> Panel {
    let (id, title, noun) = match listing {
        Listing::Packets => ("pt-packets", "Packets", "packet"),
        Listing::Events => ("pt-events", "Trace events", "event"),
    };
    let streams = trace.streams();
    let range = |stream: usize| trace.packet_numbers(stream, listing, trace.span());
    let count = |streams: &[usize]| {
        streams
            .iter()
            .map(|&it| range(it))
            .map(|it| it.end - it.start)
            .sum::<u64>()
    };
    let merges = listing == Listing::Events && count(&streams) <= MOST_WHOLE;
    let option = |&stream: &usize| (stream, stream.to_string(), stream_name(trace, stream));
    let (choice, chosen) = params.choose(parameter::STREAM, streams.iter().map(option));
    let shown = if merges { &streams } else { chosen.as_slice() };
    let len = count(shown).min(u32::MAX.into()) as usize;
    let is_whole = len as u64 <= MOST_WHOLE;
    let wanted = if is_whole {
        0..len
    } else {
        params.rows_wanted(id, 0)
    };
    let of_stream = |&stream: &usize| {
        let all = range(stream);
        let at = |row: usize| all.start.saturating_add(row as u64).min(all.end);
        trace
            .packets(stream, listing, at(wanted.start)..at(wanted.end))
            .map(move |entry| (stream, entry))
    };
    let (first, mut rows) = (
        wanted.start,
        Vec::from_iter(shown.iter().flat_map(of_stream)),
    );
    if merges {
        order::sort_by_key(&mut rows, |(stream, entry)| {
            trace.time(*stream, entry.ticks)
        });
    }
    let (stream, entry) = (
        |row: usize| rows[row - first].0,
        |row: usize| &rows[row - first].1,
    );
    let mut builder = TableBuilder::new(len)
        .number("Time", "", |row| {
            let time = trace.time(stream(row), entry(row).ticks);
            Cell::Labelled(time as f64, format::instant(time, 1, trace.axis.unit))
        })
        .help("That of the last timing packet")
        .only_if(trace.is_timed())
        .text("Stream", |row| stream_name(trace, stream(row)))
        .only_if(merges && streams.len() > 1)
        .number("Offset", "bytes", |row| entry(row).offset)
        .code("Packet", |row| match entry(row).packet {
            packet @ (Packet::Ovf | Packet::Invalid | Packet::Lost) => {
                Cell::from(packet.name()).noted(Tone::Warning, "")
            }
            packet => packet.name().into(),
        })
        .code("Payload", |row| entry(row).packet.payload())
        .code("Location", |row| {
            trace
                .packet_location(stream(row), entry(row))
                .unwrap_or_default()
        })
        .only_if(listing == Listing::Packets);
    if is_whole {
        builder = builder.searchable();
    }
    let what = match listing {
        Listing::Packets => "without padding",
        Listing::Events => "changes of frequency, power events, PTWRITE values, aborts and losses",
    };
    let unfiltered = unapplied(trace);
    let search = if is_whole {
        ""
    } else {
        " Select a shorter time to search them."
    };
    let mut panel = Panel::new(id, title, params.table(id, &builder)).note(format!(
        "{}: {what}.{unfiltered}{search}",
        format::counted(len as u64, noun)
    ));
    panel
        .controls
        .extend((!merges && streams.len() > 1).then_some(choice));
    panel
}
