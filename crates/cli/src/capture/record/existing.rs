//! Records for what was there before the recording began: the kernel, and running processes.

use std::collections::HashMap;
use std::io;

use perfdata::attr::flag;
use perfdata::{BuildId, Comm, CpuMode, Mmap, Record, SampleId, Task, Thread};

use crate::capture::event::Event;
use crate::capture::machine::Machine;
use crate::capture::pmu::names;
use crate::capture::target::{Run, live_threads};
use crate::elf;

pub type Emit<'a> = dyn FnMut(&Record) -> io::Result<()> + 'a;
/// By device and inode.
type BuildIds = HashMap<String, Option<BuildId>>;

/// The last of `events` is the sideband's, to which the records are credited.
fn at_start(events: &[Event]) -> SampleId {
    SampleId {
        event: events.len() - 1,
        time: Some(0),
        cpu: Some(0),
        ..SampleId::default()
    }
}

pub fn processes(
    machine: &Machine,
    events: &[Event],
    run: &Run,
    emit: &mut Emit,
) -> io::Result<()> {
    let pids = match run.scope.threads.is_empty() {
        true => names(machine.path("proc"))
            .iter()
            .filter_map(|name| name.parse().ok())
            .collect(),
        false => run.pids.clone(),
    };
    let (id, mut known) = (at_start(events), BuildIds::new());
    let with_data = events[id.event].attr.has(flag::MMAP_DATA);
    pids.into_iter()
        .try_for_each(|pid| process(machine, pid, with_data, id, &mut known, emit))
}

/// Describes the kernel and its modules, if any event can see them.
pub fn kernel(machine: &Machine, events: &[Event], emit: &mut Emit) -> io::Result<()> {
    if events
        .iter()
        .all(|event| event.attr.has(flag::EXCLUDE_KERNEL))
    {
        return Ok(());
    }
    let id = at_start(events);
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
    known: &mut BuildIds,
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
        .filter(|(mmap, _)| mmap.executable || with_data);
    wanted.try_for_each(|(mmap, inode)| {
        let look_up = || elf::identify_file(&backing_file(machine, pid, &mmap)?)?;
        let is_binary = mmap.executable && mmap.path.starts_with('/');
        emit(&Record::Mmap(Mmap {
            id,
            thread: main,
            build_id: is_binary
                .then(|| *known.entry(inode).or_insert_with(look_up))
                .flatten(),
            ..mmap
        }))
    })
}

/// The file that a process has mapped, even in a container or after it was replaced on disk.
fn backing_file(machine: &Machine, pid: u32, mmap: &Mmap) -> Option<std::path::PathBuf> {
    let own = |path: &str| machine.path(&format!("proc/{pid}/{path}"));
    let is_program = own("exe").read_link().is_ok_and(|path| path == *mmap.path);
    let places = [
        // Only a privileged user may follow these links.
        Some(own(&format!(
            "map_files/{:x}-{:x}",
            mmap.start,
            mmap.start + mmap.length
        ))),
        is_program.then(|| own("exe")),
        Some(own(&format!("root{}", mmap.path))),
    ];
    places.into_iter().flatten().find(|path| path.is_file())
}

/// A line of `/proc/PID/maps`: range, permissions, offset, device, inode, and a path that may hold
/// spaces. The device and inode are returned as one key.
fn mapping(line: &str) -> Option<(Mmap<'_>, String)> {
    let hex = |text| u64::from_str_radix(text, 16).ok();
    let mut fields = line.splitn(6, ' ');
    let ((start, end), permissions, offset) = (
        fields.next()?.split_once('-')?,
        fields.next()?,
        fields.next()?,
    );
    let inode = format!("{} {}", fields.next()?, fields.next()?);
    let path = fields
        .next()
        .map(str::trim_start)
        .filter(|path| !path.is_empty());
    let mmap = Mmap {
        cpumode: CpuMode::User,
        start: hex(start)?,
        length: hex(end)?.checked_sub(hex(start)?)?,
        pgoff: hex(offset)?,
        executable: permissions.contains('x'),
        path: path.unwrap_or("//anon").into(),
        ..Mmap::default()
    };
    Some((mmap, inode))
}
