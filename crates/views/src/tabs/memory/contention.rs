//! The panels of contended cache lines.

use engine::Samples;
use engine::samples::memory::{self, Access, Line, Verdict};
use report::{Body, Cell, Panel, TableBuilder, Tone, format};

use super::fields;
use crate::addresses::{actor_name, first_variable, from_peers, line_link, offsets, variable};
use crate::filters::code_link;
use crate::lazy::Lazy;
use crate::params::Params;

const TITLE: &str = "Contended cache lines";

/// Contended lines are the tab's main answer. If the whole capture has none, a part is searched only on request.
pub async fn add<'a>(all: &mut Lazy<'a>, samples: &'a Samples<'a>, params: &'a Params) {
    if params.detail.is_lazy && memory::contended(&samples.unfiltered()).await.0.is_empty() {
        let stand_in = |id| Panel::new(id, TITLE, Body::Text("Searching…".to_owned()));
        return all.later(
            ["contended", "line-fields", "line-accesses"].map(stand_in),
            panels(samples, params),
        );
    }
    all.now(panels(samples, params).await);
}

pub async fn panels(samples: &Samples<'_>, params: &Params) -> Vec<Panel> {
    let contended = memory::contended(samples).await;
    let (lines, title) = (&contended.0, TITLE);
    let Some(first) = lines.first() else {
        let text = "No line was seen to move between threads that used it at the same time.";
        return vec![Panel::new("contended", title, Body::Text(text.to_owned()))];
    };
    let verdict = |row: usize| {
        let (tone, tip) = match lines[row].verdict {
            Verdict::False => (
                Tone::Warning,
                "Threads use different bytes. Give each its own line",
            ),
            Verdict::True => (
                Tone::Plain,
                "Threads use bytes that others write. Padding will not help",
            ),
            Verdict::Both => (
                Tone::Warning,
                "Some bytes are shared, and others only lie beside them",
            ),
            Verdict::NoWrites => (
                Tone::Faint,
                "It may only be read, or the capture leaves out stores",
            ),
            Verdict::TooFew => (
                Tone::Faint,
                "Too few accesses to tell true sharing from false",
            ),
        };
        Cell::from(lines[row].verdict.name()).noted(tone, tip)
    };
    let counts = |row: usize| &lines[row].counts;
    let builder = TableBuilder::new(lines.len())
        .code("Line", |row| format::address(lines[row].key.address))
        .text("Variable", |row| {
            first_variable(samples, &lines[row])
        })
        .only_if(
            lines
                .iter()
                .any(|line| first_variable(samples, line).is_some()),
        )
        .text("Verdict", verdict)
        .number("Threads", "", |row| lines[row].actors as u64)
        .text("Offsets", |row| offsets(&lines[row]))
        .number("Loads", "", |row| counts(row).loads)
        .number("Stores", "", |row| counts(row).stores)
        .number("From peers", "", |row| from_peers(counts(row)))
        .help("Loads that another core's cache served. Only a core whose data sources are known can tell")
        .number("Miss latency", "cycles", |row| counts(row).known_miss_latency())
        .help("Summed over the loads that missed L1")
        .sorted()
        .text("Mostly in", |row| {
            samples
                .code
                .location_or_address(&samples.code.instructions[lines[row].worst_instruction])
        })
        .link(|row| line_link(samples, &lines[row]));
    let note = "A line is judged by all of its accesses, so only the filters on time, process and address apply here.";
    let rows = memory::accesses(samples, first).await;
    let mut panels =
        vec![Panel::new("contended", title, params.table("contended", &builder)).note(note)];
    panels.extend(fields::panel(samples, params, first, &rows));
    panels.push(accesses(samples, params, first, &rows));
    panels
}

fn accesses(samples: &Samples, params: &Params, line: &Line, rows: &[Access]) -> Panel {
    let code = &samples.code;
    let instruction = |row: usize| &code.instructions[rows[row].instruction as usize];
    let builder = TableBuilder::new(rows.len())
        .number("Offset", "", |row| u64::from(rows[row].offset))
        .number("Size", "bytes", |row| rows[row].size.map(u64::from))
        .text("Variable", |row| variable(samples, line, rows[row].offset))
        .only_if(
            line.offsets()
                .any(|offset| variable(samples, line, offset).is_some()),
        )
        .text("Thread", |row| actor_name(samples, rows[row].actor))
        .text("Instruction", |row| {
            code.location_or_address(instruction(row))
        })
        .code("Assembly", |row| {
            code.decoded(instruction(row)).map(|decoded| decoded.text)
        })
        .only_if(code.has_machine_code() && !samples.dataset.library.redaction().hidden().symbols)
        .number("Loads", "", |row| rows[row].counts.loads)
        .number("Stores", "", |row| rows[row].counts.stores)
        .number("From peers", "", |row| from_peers(&rows[row].counts))
        .number("Mean miss", "cycles", |row| {
            Cell::Mean(rows[row].counts.miss_latency, rows[row].counts.timed_misses)
        })
        .link(|row| code_link(&samples.code, rows[row].instruction as usize));
    let note = match rows.iter().all(|access| access.size.is_some()) {
        true => "A double click opens the code.",
        false => {
            "Where the size of an access is unknown, as without the binary, only its first byte is compared."
        }
    };
    let title = format!(
        "Accesses to {}: {}",
        format::address(line.key.address),
        line.verdict.name()
    );
    Panel::new(
        "line-accesses",
        title,
        params.table("line-accesses", &builder),
    )
    .note(note)
}
