//! The bodies of records.

use std::io;

use crate::attr::{flag, sample::*};
use crate::bytes::Encoder;
use crate::wire::{kind, misc};
use crate::{CpuMode, Event, Mmap, Record, Sample, SampleId, Thread};

const NO_THREAD: Thread = Thread {
    pid: u32::MAX,
    tid: u32::MAX,
};

pub fn invalid(message: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, message)
}

fn bit(set: bool, bit: u16) -> u16 {
    if set { bit } else { 0 }
}

fn thread(out: &mut Encoder, thread: Thread) -> &mut Encoder {
    out.u32(thread.pid).u32(thread.tid)
}

fn first_id(event: &Event) -> u64 {
    event.ids.first().copied().unwrap_or(0)
}

pub fn cpu_map<'a>(cpus: &[i32], out: &'a mut Encoder) -> &'a mut Encoder {
    cpus.iter()
        .fold(out.u16(0).u16(cpus.len() as u16), |out, &cpu| {
            out.u16(cpu as u16)
        })
}

/// Fills `out` and returns the record's type and misc.
pub fn encode(record: &Record, events: &[Event], out: &mut Encoder) -> io::Result<(u32, u16)> {
    let event = |index: usize| {
        events
            .get(index)
            .ok_or_else(|| invalid("a record names no event"))
    };
    let (kind, misc, id) = match record {
        Record::Sample(record) => {
            sample(record, event(record.id.event)?, out)?;
            (kind::SAMPLE, record.cpumode as u16, None)
        }
        Record::DeferredCallchain(chain) => {
            out.words([chain.cookie, chain.callchain.iter().len() as u64])
                .words(chain.callchain.iter());
            (
                kind::CALLCHAIN_DEFERRED,
                CpuMode::User as u16,
                Some(chain.id),
            )
        }
        Record::Mmap(record) => {
            let (kind, misc) = mmap(record, out);
            (kind, misc, Some(record.id))
        }
        Record::Comm(comm) => {
            thread(out, comm.thread).text(&comm.name);
            (kind::COMM, bit(comm.exec, misc::COMM_EXEC), Some(comm.id))
        }
        Record::Fork(task) | Record::Exit(task) => {
            out.u32(task.thread.pid)
                .u32(task.parent.pid)
                .u32(task.thread.tid)
                .u32(task.parent.tid);
            out.u64(task.id.time.unwrap_or(0));
            let kind = if matches!(record, Record::Fork(_)) {
                kind::FORK
            } else {
                kind::EXIT
            };
            (kind, bit(task.synthesized, misc::FORK_EXEC), Some(task.id))
        }
        Record::Switch(switch) => {
            let kind = match switch.other {
                Some(other) => {
                    thread(out, other);
                    kind::SWITCH_CPU_WIDE
                }
                None => kind::SWITCH,
            };
            let misc =
                bit(switch.out, misc::SWITCH_OUT) | bit(switch.preempted, misc::SWITCH_PREEMPT);
            (kind, misc, Some(switch.id))
        }
        Record::Aux(aux) => {
            out.words([aux.offset, aux.size, aux.flags]);
            (kind::AUX, 0, Some(aux.id))
        }
        Record::Lost(id, count) => {
            out.words([first_id(event(id.event)?), *count]);
            (kind::LOST, 0, Some(*id))
        }
        Record::LostSamples(id, count) => {
            out.u64(*count);
            (kind::LOST_SAMPLES, 0, Some(*id))
        }
        Record::ItraceStart(id, running) => {
            thread(out, *running);
            (kind::ITRACE_START, 0, Some(*id))
        }
        Record::Ksymbol(symbol) => {
            out.u64(symbol.address).u32(symbol.length).u16(symbol.kind);
            out.u16(symbol.unregister.into()).text(&symbol.name);
            (kind::KSYMBOL, 0, Some(symbol.id))
        }
        Record::TextPoke(poke) => {
            out.u64(poke.address)
                .u16(poke.old.len() as u16)
                .u16(poke.new.len() as u16);
            out.raw(&poke.old).raw(&poke.new).align();
            (kind::TEXT_POKE, CpuMode::Kernel as u16, Some(poke.id))
        }
        Record::Auxtrace(header) => {
            out.words([header.size, header.offset, header.reference])
                .u32(header.index);
            out.u32(header.tid.unwrap_or(u32::MAX))
                .u32(header.cpu.unwrap_or(u32::MAX));
            (kind::AUXTRACE, 0, None)
        }
        Record::ThreadMap(threads) => {
            out.u64(threads.len() as u64);
            for (tid, name) in threads {
                out.u64(*tid as u64).fixed(name.as_bytes(), 15).u8(0);
            }
            (kind::THREAD_MAP, 0, None)
        }
        Record::CpuMap(cpus) => {
            cpu_map(cpus, out);
            (kind::CPU_MAP, 0, None)
        }
        Record::StatConfig(config) => {
            out.words([
                3,
                0,
                config.aggregation,
                1,
                config.interval_ms,
                2,
                config.scale.into(),
            ]);
            (kind::STAT_CONFIG, 0, None)
        }
        Record::Stat(stat) => {
            out.u64(first_id(event(stat.event)?))
                .u32(stat.cpu_index)
                .u32(stat.thread_index);
            out.words([stat.value, stat.enabled_ns, stat.running_ns]);
            (kind::STAT, 0, None)
        }
        Record::StatRound(round) => {
            out.words([round.last.into(), round.time_ns]);
            (kind::STAT_ROUND, 0, None)
        }
        Record::AuxtraceData(..) | Record::Damage(_) => {
            return Err(invalid("this is not a record"));
        }
    };
    if let Some(id) = id {
        let event = event(id.event)?;
        if event.attr.has(flag::SAMPLE_ID_ALL) {
            id_fields(&id, None, event, out);
            out.words(event.attr.samples(IDENTIFIER).then(|| first_id(event)));
        }
    }
    Ok((kind, misc))
}

/// The fields from TID to CPU, which only in a sample include an address.
fn id_fields(id: &SampleId, address: Option<u64>, event: &Event, out: &mut Encoder) {
    let field = |field, value| event.attr.samples(field).then_some(value);
    if event.attr.samples(TID) {
        thread(out, id.thread.unwrap_or(NO_THREAD));
    }
    out.words(field(TIME, id.time.unwrap_or(0)))
        .words(address.and_then(|address| field(ADDR, address)));
    out.words(field(ID, first_id(event)))
        .words(field(STREAM_ID, first_id(event)));
    if event.attr.samples(CPU) {
        out.u32(id.cpu.unwrap_or(u32::MAX)).u32(0);
    }
}

fn sample(sample: &Sample, event: &Event, out: &mut Encoder) -> io::Result<()> {
    let attr = &event.attr;
    let fixed = IDENTIFIER | IP | TID | TIME | ADDR | ID | STREAM_ID | CPU | PERIOD;
    let stacks = CALLCHAIN | BRANCH_STACK | REGS_USER | STACK_USER;
    if attr.samples(!(fixed | stacks | WEIGHT | WEIGHT_STRUCT | DATA_SRC | PHYS_ADDR | AUX)) {
        return Err(invalid(
            "the event asks for sample fields that cannot be written",
        ));
    }
    let field = |field, value: Option<u64>| attr.samples(field).then(|| value.unwrap_or(0));
    out.words(field(IDENTIFIER, Some(first_id(event))))
        .words(field(IP, sample.ip));
    id_fields(&sample.id, Some(sample.addr.unwrap_or(0)), event, out);
    out.words(field(PERIOD, Some(sample.period)));
    if attr.samples(CALLCHAIN) {
        out.u64(sample.callchain.iter().len() as u64)
            .words(sample.callchain.iter());
    }
    if attr.samples(BRANCH_STACK) {
        sample.branches.encode(attr.branch_sample_type, out);
    }
    if attr.samples(REGS_USER) {
        sample.registers.encode(attr.sample_regs_user, out);
    }
    if attr.samples(STACK_USER) {
        // The kernel leaves room for the whole copy, and then says how much it filled.
        let filled = sample.stack.len();
        let room = filled
            .max(attr.sample_stack_user as usize)
            .next_multiple_of(8);
        match filled {
            0 => out.u64(0),
            _ => out
                .u64(room as u64)
                .fixed(sample.stack, room)
                .u64(filled as u64),
        };
    }
    let [second, third] = sample.more_weights.map(u64::from);
    let weight = sample.weight.unwrap_or(0) | second << 32 | third << 48;
    out.words(field(WEIGHT | WEIGHT_STRUCT, Some(weight)))
        .words(field(DATA_SRC, sample.data_src))
        .words(field(PHYS_ADDR, sample.phys_addr));
    if attr.samples(AUX) {
        out.u64(sample.aux.len().next_multiple_of(8) as u64)
            .raw(sample.aux);
    }
    Ok(())
}

fn mmap(mmap: &Mmap, out: &mut Encoder) -> (u32, u16) {
    const MAP_PRIVATE: u32 = 2;
    thread(out, mmap.thread).words([mmap.start, mmap.length, mmap.pgoff]);
    let misc = mmap.cpumode as u16 | bit(!mmap.executable, misc::MMAP_DATA);
    if mmap.cpumode == CpuMode::Kernel && mmap.build_id.is_none() {
        out.text(&mmap.path);
        return (kind::MMAP, misc);
    }
    let id = mmap.build_id.as_ref().map_or(&[][..], |id| id.as_bytes());
    out.fixed(&[id.len() as u8], 4).fixed(id, 20);
    out.u32(if mmap.executable { 0b101 } else { 0b011 })
        .u32(MAP_PRIVATE)
        .text(&mmap.path);
    (kind::MMAP2, misc | bit(!id.is_empty(), misc::MMAP_BUILD_ID))
}
