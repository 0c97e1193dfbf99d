//! A kernel's calls as threads that run side by side. Which core holds a line is modelled.

use std::collections::HashMap;
use std::io::{self, Cursor};

use super::run::Run;
use crate::Rng;
use crate::spe::clock::START_TICKS;
use crate::spe::container::{Container, Stream};
use crate::spe::encode::{Operation, Sampled, event};
use crate::spe::program::PEER_CORE;
use crate::spe::{Format, Workload};

const PEER_CYCLES: u16 = 120;

/// Runs the threads an operation at a time each. A store takes its line from every other core.
fn side_by_side(mut threads: Vec<Vec<Sampled>>) -> Vec<Vec<Sampled>> {
    let mut holders = HashMap::<u64, u64>::new();
    for step in 0..threads.iter().map(Vec::len).max().unwrap_or(0) {
        for (ops, core) in threads.iter_mut().zip(0..) {
            let Some(op) = ops.get_mut(step) else {
                continue;
            };
            let line = holders.entry(op.address / 64).or_insert(u64::MAX);
            match op.operation {
                Operation::Store => *line = 1 << core,
                Operation::Load if *line >> core & 1 == 0 => {
                    *line |= 1 << core;
                    (op.data_source, op.latency) = (Some(PEER_CORE), op.latency + PEER_CYCLES);
                    op.events |= event::L1D_REFILL;
                }
                _ => {}
            }
        }
    }
    threads
}

/// A capture in which each call of a kernel of `binary` is a thread with a CPU of its own, and has so many records.
pub fn threaded_capture(binary: &'static [u8], run: &Run, records: u64) -> io::Result<Vec<u8>> {
    let calls = run.ops.chunk_by(|_, next| next.pc != run.ops[0].pc);
    let threads = side_by_side(calls.take(64).map(<[_]>::to_vec).collect());
    let (workload, mut out) = (
        Workload::emulated(binary, 4096, threads.len() as u32),
        Cursor::new(Vec::new()),
    );
    let (mut container, mut rng) = (
        Container::new(&mut out, &workload, &Format::default())?,
        Rng(1),
    );
    for ((ops, &(thread, _)), cpu) in threads.iter().zip(&workload.threads).zip(0..) {
        let (mut stream, end) = (Stream::default(), START_TICKS + 40 * records);
        for ticks in (START_TICKS..end).step_by(40) {
            let op = &ops[rng.below(ops.len() as u64) as usize];
            op.encode(Some(thread.tid), Some(ticks), true, &mut stream.bytes);
        }
        container.flush(&mut stream, thread, cpu, end, 0)?;
    }
    container.finish()?;
    Ok(out.into_inner())
}
