//! The range and the pattern of each load and store.

use engine::dimension::INSTRUCTION;
use engine::measure::L1_MISS;
use engine::samples::memory::{self, MOST_FOLLOWED, Pattern, Trail};
use engine::{Count, Samples};
use model::Walk;
use report::{Body, Cell, FEW_SAMPLES, Panel, TableBuilder, Tone, format};

use crate::cells;
use crate::filters::code_link;
use crate::hues;
use crate::params::Params;

pub const TITLE: &str = "Access patterns";

/// The pattern, with what it rests on.
fn pattern(trail: &Trail, walk: Option<Walk>) -> Cell {
    let Some(pattern) = trail.pattern(walk) else {
        let tip = "Too few of its samples follow one another in the same thread";
        return Cell::Absent.noted(Tone::Faint, tip);
    };
    let order = format!(
        "Of {} steps between a thread's samples, {} go up and {} down",
        format::count(trail.steps),
        format::count(trail.ups),
        format::count(trail.downs),
    );
    let (tone, why) = match (pattern, walk) {
        (Pattern::OneAddress, _) if trail.range.0 != trail.range.1 || trail.has_other_processes => {
            (Tone::Plain, "Each thread has one of its own")
        }
        (Pattern::OneAddress, _) => (Tone::Plain, "Every sample has it"),
        (Pattern::Chase, _) => (
            Tone::Warning,
            "In the code, each address comes from the load before, so misses cannot overlap",
        ),
        (Pattern::Stride, Some(Walk::Steps(_))) => (
            Tone::Plain,
            "In the code, a loop moves the address by the same amount each time",
        ),
        (Pattern::Stride, _) if trail.is_ordered() => (Tone::Plain, "The samples are in order"),
        (Pattern::Stride, _) => (
            Tone::Faint,
            "The steps have a large divisor. Aligned objects in any order would too",
        ),
        (Pattern::Scattered, Some(Walk::Indirect)) => (
            Tone::Plain,
            "In the code, the address comes from another load",
        ),
        (Pattern::Scattered, _) => (
            Tone::Faint,
            "The samples are in no order. Many short sweeps would look the same",
        ),
    };
    Cell::from(pattern.name()).noted(tone, format!("{why}. {order}"))
}

fn range(trail: &Trail) -> Cell {
    let cell = Cell::Ranked(
        trail.range.0,
        match trail.range.1 - trail.range.0 {
            0 => format::address(trail.range.0),
            _ => format!(
                "{}–{}",
                format::address(trail.range.0),
                format::address(trail.range.1)
            ),
        },
    );
    match (trail.has_other_processes, trail.process) {
        (true, Some(it)) => cell.noted(
            Tone::Faint,
            format!("In process {} alone; others ran it too", it.pid),
        ),
        (true, None) => cell.noted(
            Tone::Faint,
            "In the kernel's memory alone; it also touches that of processes",
        ),
        _ => cell,
    }
}

pub async fn panel(samples: &Samples<'_>, params: &Params) -> Panel {
    let (trails, code) = (memory::trails(samples).await, &samples.code);
    if trails.all.is_empty() {
        let text =
            format!("No load or store has {FEW_SAMPLES} sampled addresses, which a pattern needs.");
        return Panel::new("patterns", TITLE, Body::Text(text));
    }
    let (tallies, all) = (samples.tallies(INSTRUCTION).await, samples.sums().await.all);
    let (id, trail) = (
        |row: usize| trails.all[row].0,
        |row: usize| &trails.all[row].1,
    );
    let (walk, target) = (
        |row| memory::walk(samples, id(row)),
        |row| memory::target(samples, id(row)),
    );
    let is_stride = |row| trail(row).pattern(walk(row)) == Some(Pattern::Stride);
    let has_latency = all[Count::WithLatency] > 0;
    let builder = TableBuilder::new(trails.all.len())
        .text("Instruction", |row| {
            code.location_or_address(&code.instructions[id(row)])
        })
        .code("Access", |row| {
            target(row).map(|it| Cell::from(it.expression()).noted(Tone::Plain, it.field()))
        })
        .help("The variable and field, where DWARF gives the type of the base register")
        .only_if(code.has_lines())
        .text("Pattern", |row| pattern(trail(row), walk(row)))
        .number("Divisor", "bytes", |row| {
            is_stride(row).then(|| trail(row).divisor)
        })
        .help("The stride is a multiple of this. Sparse samples show no more")
        .only_if((0..trails.all.len()).any(is_stride))
        .number("Loop adds", "bytes", |row| match walk(row) {
            Some(Walk::Steps(Some(step))) => Cell::number(step as f64),
            _ => Cell::Absent,
        })
        .help(
            "What each trip of the loop adds to the address, where the code has that as a constant",
        )
        .only_if((0..trails.all.len()).any(|row| matches!(walk(row), Some(Walk::Steps(Some(_))))))
        .number("Span", "", |row| {
            let span = trail(row).range.1 - trail(row).range.0;
            Cell::Labelled(span as f64, format::bytes(span))
        })
        .help("From the lowest sampled address to the highest")
        .number("Accesses", "", |row| trail(row).accesses)
        .sorted()
        .number("Latency", "", |row| {
            Cell::Portion(tallies.get(id(row)).cycles(), all.cycles())
        })
        .help("Share of the sampled latency, which is not time")
        .only_if(has_latency);
    let builder = if has_latency {
        builder.sorted()
    } else {
        builder
    }
    .number("L1 miss", "", |row| {
        cells::of_tally(&L1_MISS, &tallies.get(id(row)), &all)
    })
    .shaded(hues::of_rate(&L1_MISS))
    .only_if(samples.profile.has_classes())
    .code("Range", |row| range(trail(row)))
    .link(|row| code_link(code, id(row)));
    let which = match trails.is_cut {
        true => format!(
            "The {} busiest loads and stores; filter to see others.",
            format::count(MOST_FOLLOWED as u64)
        ),
        false => format!("Loads and stores with at least {FEW_SAMPLES} sampled addresses."),
    };
    let hint = match code.has_machine_code() {
        true => "Point at a pattern for its evidence.",
        false => "Add the binary to tell pointer chasing and short sweeps from scattered accesses.",
    };
    Panel::new("patterns", TITLE, params.table("patterns", &builder))
        .note(format!("{which} {hint}"))
}
