//! A dump as `auxscope stat -I 100 -A` would write it on a Neoverse V2, of a program that goes through three phases.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use crate::{Rng, write_truth};

const INTERVAL_NS: u64 = 100_000_000;
const CYCLES: f64 = 2.8e8;
const SLOTS: f64 = 8.0;

/// How much to write. Each CPU has 20 rows in each interval.
#[derive(Clone, Debug, clap::Args)]
pub struct Size {
    #[arg(long, default_value_t = 16)]
    pub cpus: u32,
    #[arg(long, default_value_t = 48)]
    pub intervals: u32,
}

/// What the dump holds.
#[derive(Debug, Default, serde::Serialize)]
pub struct Truth {
    pub rows: u64,
    /// The sum of each event.
    pub totals: std::collections::BTreeMap<&'static str, u64>,
}

/// Shares of the slots, then events per operation, then shares of the predicates.
struct Phase {
    frontend: f64,
    backend: f64,
    mispredicts: f64,
    misses: f64,
    predicated: f64,
    partial: f64,
    empty: f64,
}

const PARSING: Phase = Phase {
    frontend: 0.38,
    backend: 0.2,
    mispredicts: 0.012,
    misses: 0.004,
    predicated: 0.01,
    partial: 0.5,
    empty: 0.02,
};
const SOLVING: Phase = Phase {
    frontend: 0.04,
    backend: 0.52,
    mispredicts: 0.0004,
    misses: 0.015,
    predicated: 0.45,
    partial: 0.06,
    empty: 0.01,
};
/// The CPUs at the edge of the domain have short rows.
const SOLVING_EDGES: Phase = Phase {
    partial: 0.55,
    empty: 0.2,
    backend: 0.4,
    ..SOLVING
};
const GATHERING: Phase = Phase {
    frontend: 0.02,
    backend: 0.88,
    mispredicts: 0.002,
    misses: 0.09,
    predicated: 0.2,
    partial: 0.25,
    empty: 0.05,
};

fn counts(phase: &Phase, rng: &mut Rng) -> [(&'static str, f64); 20] {
    let mut about = |value: f64| value * (0.96 + rng.below(800) as f64 / 1e4);
    let cycles = about(CYCLES);
    let (frontend, backend) = (
        about(phase.frontend) * SLOTS * cycles,
        about(phase.backend) * SLOTS * cycles,
    );
    let issued = SLOTS * cycles - frontend - backend;
    let retired = issued * (1.0 - 15.0 * phase.mispredicts);
    let (predicated, misses) = (
        about(phase.predicated) * issued,
        about(phase.misses) * issued,
    );
    let (partial, empty) = (
        about(phase.partial) * predicated,
        about(phase.empty) * predicated,
    );
    [
        ("cycles", cycles),
        ("instructions", 0.9 * retired),
        ("stall_slot", frontend + backend),
        ("stall_slot_frontend", frontend),
        ("stall_slot_backend", backend),
        ("op_spec", issued),
        ("op_retired", retired),
        ("br_mis_pred", about(phase.mispredicts) * retired),
        ("br_retired", about(0.12) * retired),
        ("l1d_cache", about(0.35) * issued),
        ("l1d_cache_refill", misses),
        ("l2d_cache", 2.0 * misses),
        ("l2d_cache_refill", about(0.4) * misses),
        ("inst_spec", 0.9 * issued),
        ("sve_pred_spec", predicated),
        ("sve_pred_full_spec", predicated - partial - empty),
        ("sve_pred_partial_spec", partial),
        ("sve_pred_empty_spec", empty),
        ("fp_scale_ops_spec", about(1.2) * predicated),
        ("fp_fixed_ops_spec", about(0.02) * issued),
    ]
}

/// Writes the dump, and its truth beside it.
pub fn save(size: &Size, path: &Path) -> io::Result<()> {
    let (mut out, mut rng, mut truth) = (
        BufWriter::new(File::create(path)?),
        Rng(1),
        Truth::default(),
    );
    writeln!(
        out,
        "# auxscope synthetic\n# auxscope midr 0-{} 0x410fd4f1",
        size.cpus.saturating_sub(1)
    )?;
    for interval in 0..size.intervals {
        let end = u64::from(interval + 1) * INTERVAL_NS + rng.below(200_000);
        let of_cpu = |cpu: u32| {
            let is_edge = matches!(cpu % 8, 0 | 7);
            match 100 * u64::from(interval) / u64::from(size.intervals) {
                ..17 => counts(&PARSING, &mut rng),
                17..85 if is_edge => counts(&SOLVING_EDGES, &mut rng),
                17..65 => counts(&SOLVING, &mut rng),
                _ => counts(&GATHERING, &mut rng),
            }
        };
        let cpus: Vec<_> = (0..size.cpus).map(of_cpu).collect();
        let time = format!("{}.{:09}", end / 1_000_000_000, end % 1_000_000_000);
        for event in 0..20 {
            for (cpu, counts) in cpus.iter().enumerate() {
                let (name, count) = (counts[event].0, counts[event].1 as u64);
                // Nineteen events take turns on six counters.
                let percent = if event == 0 { 100 } else { 25 };
                writeln!(
                    out,
                    "{time},CPU{cpu},{count},,{name},{},{percent}.00,,",
                    INTERVAL_NS * percent / 100
                )?;
                *truth.totals.entry(name).or_default() += count;
                truth.rows += 1;
            }
        }
    }
    out.flush()?;
    write_truth(path, &truth)
}
