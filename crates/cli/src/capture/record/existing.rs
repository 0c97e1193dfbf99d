//! Records for what was there before the recording began: the kernel, and running processes.

use std::io;

use perfdata::attr::flag;
use perfdata::{Comm, CpuMode, Mmap, Record, SampleId, Task, Thread};

use crate::capture::event::Event;
use crate::capture::machine::Machine;
use crate::capture::pmu::names;
use crate::capture::target::{Run, live_threads};
use crate::elf;

pub type Emit<'a> = dyn FnMut(&Record) -> io::Result<()> + 'a;

/// The last of `events` is the sideband's, to which the records are credited.
pub fn describe(machine: &Machine, events: &[Event], run: &Run, emit: &mut Emit) -> io::Result<()> {
    let id = SampleId {
        event: events.len() - 1,
        time: Some(0),
        cpu: Some(0),
        ..SampleId::default()
    };
    if events
        .iter()
        .any(|event| !event.attr.has(flag::EXCLUDE_KERNEL))
    {
        kernel(machine, id, emit)?;
    }
    let pids = match run.scope.threads.is_empty() {
        true => names(machine.path("proc"))
            .iter()
            .filter_map(|name| name.parse().ok())
            .collect(),
        false => run.pids.clone(),
    };
    let with_data = events[id.event].attr.has(flag::MMAP_DATA);
    pids.into_iter()
        .try_for_each(|pid| process(machine, pid, with_data, id, emit))
}

fn kernel(machine: &Machine, id: SampleId, emit: &mut Emit) -> io::Result<()> {
    let root = machine.path("");
    let mut map = |path: String, start: u64, length, pgoff| {
        let thread = Thread {
            pid: u32::MAX,
            tid: 0,
        };
        emit(&Record::Mmap(Mmap {
            id,
            cpumode: CpuMode::Kernel,
            thread,
            start,
            length,
            pgoff,
            executable: true,
            build_id: None,
            path: path.into(),
        }))
    };
    match elf::kernel_text(&root) {
        Some((text, anchor)) => map(
            format!("[kernel.kallsyms]{anchor}"),
            text.start,
            text.end - text.start,
            text.start,
        )?,
        // With its addresses hidden, the kernel can still be told from the rest.
        None if machine.arch.ends_with("64") => {
            map("[kernel.kallsyms]_text".into(), 0, u64::MAX, 0)?
        }
        None => {}
    }
    elf::kernel_modules(&root)
        .into_iter()
        .try_for_each(|(name, start, size)| map(format!("[{name}]"), start, size, 0))
}

fn process(
    machine: &Machine,
    pid: u32,
    with_data: bool,
    id: SampleId,
    emit: &mut Emit,
) -> io::Result<()> {
    let (main, mut maps) = (Thread { pid, tid: pid }, String::new());
    for tid in live_threads(machine, pid) {
        let thread = Thread { pid, tid };
        let (id, name) = (
            SampleId {
                thread: Some(thread),
                ..id
            },
            machine.text(&format!("proc/{pid}/task/{tid}/comm")),
        );
        if tid != pid {
            emit(&Record::Fork(Task {
                id,
                thread,
                parent: main,
                synthesized: true,
            }))?;
        }
        emit(&Record::Comm(Comm {
            id,
            thread,
            name: name.into(),
            exec: false,
        }))?;
        // A main thread that has exited lists no mappings, so they are read from one that lives.
        if maps.is_empty() {
            maps = machine.text(&format!("proc/{pid}/task/{tid}/maps"));
        }
    }
    let id = SampleId {
        thread: Some(main),
        ..id
    };
    let mut wanted = maps
        .lines()
        .filter_map(mapping)
        .filter(|mmap| mmap.executable || with_data);
    wanted.try_for_each(|mmap| {
        emit(&Record::Mmap(Mmap {
            id,
            thread: main,
            ..mmap
        }))
    })
}

/// A line of `/proc/PID/maps`: range, permissions, offset, device, inode, and a path that may hold spaces.
fn mapping(line: &str) -> Option<Mmap<'_>> {
    let hex = |text| u64::from_str_radix(text, 16).ok();
    let mut fields = line.splitn(6, ' ');
    let ((start, end), permissions, offset) = (
        fields.next()?.split_once('-')?,
        fields.next()?,
        fields.next()?,
    );
    let path = fields
        .nth(2)
        .map(str::trim_start)
        .filter(|path| !path.is_empty());
    Some(Mmap {
        cpumode: CpuMode::User,
        start: hex(start)?,
        length: hex(end)?.checked_sub(hex(start)?)?,
        pgoff: hex(offset)?,
        executable: permissions.contains('x'),
        path: path.unwrap_or("//anon").into(),
        ..Mmap::default()
    })
}
