//! Sampling and trace events, opened on every thread and CPU, with one pair of rings for each CPU.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, RawFd};

use libc::{ENOMEM, EPERM, ESRCH};
use perfdata::Attr;
use perfdata::attr::flag;

use super::Host;
use super::event::Event;
use super::kernel::{Kernel, page_size};
use super::open::Problem;
use super::ring::{Ring, Sizes};
use super::target::Scope;

const DATA_SIZE: usize = 512 << 10;
const AUX_SIZE: usize = 4 << 20;
/// The default sizes are halved down to this, until the limit on locked memory allows them.
const LEAST_SIZE: usize = 32 << 10;

pub struct Buffer {
    pub cpu: u32,
    pub ring: Ring,
    /// Each with whether it is a trace. The first owns the ring.
    events: Vec<(File, bool)>,
}

impl Buffer {
    pub fn enable_trace(&self, kernel: &dyn Kernel, enabled: bool) -> io::Result<()> {
        self.events
            .iter()
            .filter(|(_, trace)| *trace)
            .try_for_each(|(file, _)| kernel.enable(file, enabled))
    }
}

pub struct Buffers {
    /// Never empty.
    pub cpus: Vec<Buffer>,
    /// The events as they were opened, with their ids.
    pub events: Vec<perfdata::Event>,
    pub sizes: Sizes,
}

impl Buffers {
    /// Trace events must come first, since the event that maps an AUX ring has to be one.
    /// `size` is that of the AUX ring if there is one, else of the ring of records.
    pub fn open(
        host: &Host,
        events: &[Event],
        scope: &Scope,
        size: Option<usize>,
        snapshot: bool,
    ) -> Result<Self, Problem> {
        let traces = events.iter().any(|event| event.trace.is_some());
        let mut bytes = size.unwrap_or(if traces { AUX_SIZE } else { DATA_SIZE });
        loop {
            let aux = bytes.max(2 * page_size());
            let sizes = Sizes {
                data: if traces { aux.min(DATA_SIZE) } else { aux },
                aux,
                snapshot,
            };
            match Self::with_sizes(host, events, scope, sizes) {
                Err(Problem {
                    errno: Some(ENOMEM),
                    ..
                }) if size.is_none() && bytes > LEAST_SIZE => bytes /= 2,
                outcome => return outcome,
            }
        }
    }

    fn with_sizes(
        host: &Host,
        events: &[Event],
        scope: &Scope,
        sizes: Sizes,
    ) -> Result<Self, Problem> {
        let (kernel, mut cpus, mut opened) = (host.kernel, Vec::<Buffer>::new(), Vec::new());
        for event in events {
            let trace = event.trace.is_some();
            let aux_watermark = if trace && !sizes.snapshot {
                (sizes.aux / 4) as u32
            } else {
                0
            };
            let attr = Attr {
                flags: event.attr.flags | scope.flags(),
                aux_watermark,
                ..event.attr
            };
            let refused = |error: io::Error| Problem::refused(&host.machine, event, &error);
            let mut ids = Vec::new();
            for &cpu in scope.cpus.iter().filter(|&&cpu| event.has_cpu(cpu)) {
                for place in scope.places(Some(cpu)) {
                    let file = match kernel.open(&attr, place, None) {
                        Err(error) if error.raw_os_error() == Some(ESRCH) => continue,
                        opened => opened.map_err(refused)?,
                    };
                    ids.push(kernel.read(&file).map_err(refused)?.id);
                    if let Some(buffer) = cpus.iter_mut().find(|buffer| buffer.cpu == cpu) {
                        kernel
                            .redirect(&file, &buffer.events[0].0)
                            .map_err(refused)?;
                        buffer.events.push((file, trace));
                    } else {
                        let ring = Ring::map(&file, sizes, trace)
                            .map_err(|error| unmapped(&error, sizes))?;
                        cpus.push(Buffer {
                            cpu,
                            ring,
                            events: vec![(file, trace)],
                        });
                    }
                }
            }
            if ids.is_empty() {
                return Err(Problem::new(
                    "the process ended before it could be measured",
                    &[],
                ));
            }
            // Readers do not need this flag, and an old perf may refuse a bit that it does not know.
            let flags = attr.flags & !flag::BUILD_ID;
            opened.push(perfdata::Event {
                name: event.label(),
                ..perfdata::Event::new(Attr { flags, ..attr }, ids)
            });
        }
        Ok(Self {
            cpus,
            events: opened,
            sizes,
        })
    }

    fn files(&self) -> impl DoubleEndedIterator<Item = &File> {
        self.cpus
            .iter()
            .flat_map(|buffer| &buffer.events)
            .map(|(file, _)| file)
    }

    /// The sideband, which comes last, is on for as long as anything that it explains.
    pub fn enable(&self, kernel: &dyn Kernel, enabled: bool) -> io::Result<()> {
        match enabled {
            true => self
                .files()
                .rev()
                .try_for_each(|file| kernel.enable(file, true)),
            false => self.files().try_for_each(|file| kernel.enable(file, false)),
        }
    }

    /// Any event of a ring can wake the reader, which matters once the owner's thread has ended.
    pub fn descriptors(&self) -> Vec<RawFd> {
        self.files().map(File::as_raw_fd).collect()
    }
}

fn unmapped(error: &io::Error, sizes: Sizes) -> Problem {
    if !matches!(error.raw_os_error(), Some(EPERM | ENOMEM)) {
        return Problem::new(format!("cannot map a buffer: {error}"), &[]);
    }
    let what = format!(
        "cannot lock {} KiB for each CPU; lower --buffer, or raise kernel.perf_event_mlock_kb or `ulimit -l`",
        sizes.aux >> 10
    );
    Problem {
        errno: Some(ENOMEM),
        ..Problem::new(what, &[])
    }
}
