//! Gives stored records their thread and their site, once the whole file is known.

use std::collections::TryReserveError;
use std::ops::{Range, RangeInclusive};

use model::{
    Branch, CHUNK_ROWS, Chunk, Context, Dictionary, Frame, Numbering, Packed, Sites, Task, Within,
};
use perfdata::{Identity, Sideband};
use units::Span;

use super::branches::BranchResolver;
use super::chain::RawFrame;
use super::regions::{Process, Regions, Validity};
use super::stage::Origin;

/// What a site takes in the end: itself, its instruction, and its tally with and without a filter.
const SITE_BYTES: usize = 72;
/// The same for a frame or a branch with its sums, and for a context or a thread with its sums and its name.
const FRAME_BYTES: usize = 48;
const CONTEXT_BYTES: usize = 64;
const THREAD_BYTES: usize = 320;

const MANY_SITES: usize = 1 << 17;

/// How many entries the tables had at some point. They grow in the order of the records.
#[derive(Clone, Copy, Default)]
pub struct Lengths {
    sites: usize,
    frames: usize,
    branches: usize,
    contexts: usize,
    threads: usize,
}

impl Lengths {
    /// About the bytes that the tables take, with all that is made of them to show a profile.
    pub fn bytes(self) -> usize {
        let parts = [
            (self.sites, SITE_BYTES),
            (self.frames + self.branches, FRAME_BYTES),
            (self.contexts, CONTEXT_BYTES),
            (self.threads, THREAD_BYTES),
        ];
        parts.into_iter().fold(0, |sum, (count, each)| {
            count.saturating_mul(each).saturating_add(sum)
        })
    }
}

pub struct Tables<'a> {
    sites: Vec<Within>,
    regions: Regions<'a>,
    pub frames: Vec<Frame>,
    pub branches: Vec<Branch>,
    pub contexts: Vec<Context>,
    /// Each with its thread id.
    tasks: Vec<(Option<u32>, Identity<'a>)>,
}

impl Tables<'_> {
    /// Forgets what later records added.
    pub fn truncate(&mut self, lengths: Lengths) {
        fn cut<T>(table: &mut Vec<T>, len: usize) {
            table.truncate(len);
            table.shrink_to_fit();
        }
        cut(&mut self.sites, lengths.sites);
        cut(&mut self.frames, lengths.frames);
        cut(&mut self.branches, lengths.branches);
        cut(&mut self.contexts, lengths.contexts);
        cut(&mut self.tasks, lengths.threads);
    }

    pub fn tasks(&self) -> Vec<Task> {
        Task::all(&self.tasks)
    }

    pub fn take_sites(&mut self) -> Sites {
        use std::mem::take;
        self.regions.aliases.shrink_to_fit();
        Sites::new(
            take(&mut self.sites),
            take(&mut self.regions.regions),
            take(&mut self.regions.aliases),
        )
    }
}

/// The columns of the chunk at hand.
struct Columns {
    sites: Vec<Within>,
    aliases: Vec<u64>,
    ids: Vec<u32>,
    contexts: Vec<u32>,
    stacks: Vec<u32>,
}

pub struct Resolver<'a> {
    sideband: &'a Sideband,
    regions: Regions<'a>,
    raw_frames: Vec<RawFrame>,
    origins: Vec<Origin>,
    /// By operation, whether it is a guest's. Empty if none is.
    guests: Vec<bool>,
    /// Whether the chunks' times are the sideband's.
    is_timed: bool,
    /// The latest answer for each raw frame: the frame, and an index in `validities`.
    frame_of_raw: Vec<(u32, u32)>,
    /// The first is [`Validity::NEVER`].
    validities: Dictionary<Validity>,
    /// The raw frames of the chain at hand that have no answer yet.
    unknown: Vec<u32>,
    /// The `process` is the answer's here, not part of the question.
    context_of_origin: Vec<(u32, Validity)>,
    sites: Numbering<Within>,
    frames: Numbering<Frame>,
    branches: BranchResolver,
    contexts: Numbering<Context>,
    tasks: Dictionary<(Option<u32>, Identity<'a>)>,
    /// The sideband's process, if it has just one.
    only_pid: Option<u32>,
    columns: Columns,
}

fn filled<T: Clone>(value: T, len: usize) -> Result<Vec<T>, TryReserveError> {
    let mut all = Vec::new();
    all.try_reserve_exact(len)?;
    all.resize(len, value);
    Ok(all)
}

impl<'a> Resolver<'a> {
    /// `origins`, `raw_frames` and `branches` are a builder's tables.
    pub fn new(
        sideband: &'a Sideband,
        origins: Vec<Origin>,
        raw_frames: Vec<RawFrame>,
        branches: BranchResolver,
        guests: Vec<bool>,
        is_timed: bool,
    ) -> Self {
        let mut validities = Dictionary::default();
        validities.id(Validity::NEVER);
        let mut pids = sideband.threads().map(|it| it.pid).filter(|&pid| pid != 0);
        let only_pid = pids.next().filter(|&first| pids.all(|pid| pid == first));
        Self {
            sideband,
            regions: Regions::new(sideband),
            origins,
            raw_frames,
            guests,
            is_timed,
            frame_of_raw: Vec::new(),
            validities,
            unknown: Vec::new(),
            context_of_origin: Vec::new(),
            sites: Numbering::default(),
            frames: Numbering::default(),
            branches,
            contexts: Numbering::default(),
            tasks: Dictionary::default(),
            only_pid,
            columns: Columns {
                sites: vec![Within::default(); CHUNK_ROWS],
                aliases: vec![0; CHUNK_ROWS],
                ids: vec![0; CHUNK_ROWS],
                contexts: vec![0; CHUNK_ROWS],
                stacks: vec![0; CHUNK_ROWS],
            },
        }
    }

    fn frame(&mut self, raw: u32, when: Validity) -> Result<u32, TryReserveError> {
        let (mut next, mut caller) = (Some(raw), None);
        self.unknown.clear();
        while let Some(raw) = next {
            let (frame, validity) = self.frame_of_raw[raw as usize];
            if self.validities.values[validity as usize].covers(when) {
                caller = Some((frame, validity));
                break;
            }
            self.unknown.push(raw);
            next = self.raw_frames[raw as usize].caller();
        }
        while let Some(raw) = self.unknown.pop() {
            let address = self.raw_frames[raw as usize].address();
            let window = self.regions.window(address, when, || when.from);
            let site = self.sites.id(window.site(address))?;
            let above = caller.map(|(_, id)| (id, self.validities.values[id as usize]));
            let validity = match above {
                Some((id, above)) if window.valid.covers(above) => id,
                _ => self
                    .validities
                    .id(above.map_or(window.valid, |above| above.1.and(window.valid))),
            };
            let frame = self.frames.id(Frame {
                caller: caller.map(|caller| caller.0),
                site,
            })?;
            self.frame_of_raw[raw as usize] = *caller.insert((frame, validity));
        }
        Ok(caller.map_or(0, |caller| caller.0))
    }

    /// The thread that an origin stands for at a time, its process if the origin tells, and for how long.
    fn thread(&self, origin: Origin, time: u64) -> (Option<u32>, Option<u32>, RangeInclusive<u64>) {
        if let Some(tid) = origin.context {
            // The id may be from another namespace. But a recording that follows one process holds no other.
            let is_stranger = tid != 0 && self.sideband.pid_of(tid, time).is_none();
            let pid = self
                .only_pid
                .filter(|_| is_stranger && origin.tid.is_some());
            return (Some(tid), pid, 0..=u64::MAX);
        }
        let turns = origin
            .cpu
            .filter(|_| !origin.exact && time != u64::MAX)
            .map_or(&[][..], |cpu| self.sideband.timeline(cpu));
        let (past, future) = turns.split_at(turns.partition_point(|turn| turn.0 <= time));
        let valid = past.last().map_or(0, |turn| turn.0)
            ..=future.first().map_or(u64::MAX, |turn| turn.0 - 1);
        match past.last().and_then(|turn| turn.1) {
            Some(thread) => (Some(thread.tid), Some(thread.pid), valid),
            None => (origin.tid, origin.pid, valid),
        }
    }

    #[inline(never)]
    fn look_up_context(&mut self, origin: usize, time: u64) -> Result<(), TryReserveError> {
        let (tid, pid, running) = self.thread(self.origins[origin], time);
        let (mut identity, named) = match tid {
            Some(tid) => self.sideband.identity(tid, time),
            None => (Identity::default(), 0..=u64::MAX),
        };
        identity.pid = pid.or(identity.pid);
        let valid = Validity {
            process: identity.pid.map_or(Process::UNKNOWN, Process),
            from: *running.start().max(named.start()),
            until: *running.end().min(named.end()),
        };
        self.tasks.try_reserve(1)?;
        let context = Context {
            cpu: self.origins[origin].cpu,
            thread: self.tasks.id((tid, identity)),
        };
        self.context_of_origin[origin] = (self.contexts.id(context)?, valid);
        Ok(())
    }

    /// Finds the sites of some rows of one process.
    #[inline(never)]
    fn place(
        &mut self,
        chunk: &Chunk,
        rows: Range<usize>,
        during: Validity,
        time_of: impl Fn(usize) -> u64,
    ) {
        let (pcs, columns) = (chunk.site.view(), &mut self.columns);
        let places = columns.sites[rows.clone()]
            .iter_mut()
            .zip(&mut columns.aliases[rows.clone()]);
        for (row, (site, alias)) in rows.zip(places) {
            let pc = pcs.get(row);
            let window = self.regions.window(pc, during, || time_of(row));
            (*site, *alias) = (window.site(pc), window.alias.into());
        }
    }

    /// The same with their stacks, for rows of one context.
    fn resolve_rows(
        &mut self,
        chunk: &Chunk,
        mut rows: Range<usize>,
        process: Process,
        time_of: impl Fn(usize) -> u64 + Copy,
    ) -> Result<(), TryReserveError> {
        while !rows.is_empty() {
            let is_guest = |row: usize| self.guests.get(chunk.row(row).op()) == Some(&true);
            let (mut alike, mut process) = (rows.clone(), process);
            if !self.guests.is_empty() {
                alike.end = rows
                    .clone()
                    .find(|&row| is_guest(row) != is_guest(rows.start))
                    .unwrap_or(rows.end);
                process = if is_guest(rows.start) {
                    Process::GUEST
                } else {
                    process
                };
            }
            let (from, until) = (time_of(alike.start), time_of(alike.end - 1));
            self.place(
                chunk,
                alike.clone(),
                Validity {
                    process,
                    from,
                    until,
                },
                time_of,
            );
            rows.start = alike.end;
            for row in alike.take(if chunk.stack.most() > 0 {
                CHUNK_ROWS
            } else {
                0
            }) {
                self.columns.stacks[row] = match chunk.row(row).stack() {
                    Some(raw) => self.frame(raw as u32, Validity::at(process, time_of(row)))? + 1,
                    None => 0,
                };
            }
        }
        Ok(())
    }

    /// The chunk's contexts must be in `columns`.
    fn resolve_branches(
        &mut self,
        chunk: &Chunk,
        time_of: impl Fn(usize) -> u64,
    ) -> Result<Option<Packed>, TryReserveError> {
        let site = |row: usize, address| {
            let thread = self.contexts.values()[self.columns.contexts[row] as usize].thread;
            let process = match self.tasks.values[thread as usize].1.pid {
                _ if self.guests.get(chunk.row(row).op()) == Some(&true) => Process::GUEST,
                pid => pid.map_or(Process::UNKNOWN, Process),
            };
            let when = Validity::at(process, time_of(row));
            self.sites.id(self
                .regions
                .window(address, when, || when.from)
                .site(address))
        };
        let resolved = chunk
            .branches
            .as_ref()
            .map(|stacks| self.branches.resolve(stacks, chunk.len, site));
        resolved.transpose()
    }

    /// Renumbers a chunk's origins as contexts, and its PCs as sites. Its times must still be the clock's. After an
    /// error it is as it was.
    pub fn resolve(&mut self, chunk: &mut Chunk) -> Result<(), TryReserveError> {
        if self.context_of_origin.is_empty() {
            self.frame_of_raw = filled((0, 0), self.raw_frames.len())?;
            self.context_of_origin = filled((0, Validity::NEVER), self.origins.len())?;
        }
        let (times, is_timed, mut ends) = (chunk.times(), self.is_timed, Vec::new());
        let time_of = |row: usize| if is_timed { times(row) } else { u64::MAX };
        for mut run in chunk.runs() {
            let origin = chunk.row(run.start).context();
            // A context switch or a new name divides a run.
            while !run.is_empty() {
                let (first, known) = (time_of(run.start), self.context_of_origin[origin].1);
                if !known.covers(Validity::at(known.process, first)) {
                    self.look_up_context(origin, first)?;
                }
                let (context, valid) = self.context_of_origin[origin];
                let rows = match time_of(run.end - 1) <= valid.until {
                    true => run.clone(),
                    false => chunk.during(run.clone(), Span(0, valid.until + 1)),
                };
                self.resolve_rows(chunk, rows.clone(), valid.process, time_of)?;
                self.columns.contexts[rows.clone()].fill(context);
                ends.try_reserve(1)?;
                ends.push(rows.end as u16);
                run.start = rows.end;
            }
        }
        let (rows, columns) = (..chunk.len, &mut self.columns);
        self.sites
            .ids(&columns.sites[rows], &mut columns.ids[rows])?;
        let (site, context) = (
            Packed::new(&columns.ids[rows])?,
            Packed::new(&columns.contexts[rows])?,
        );
        let alias = Packed::new(&columns.aliases[rows])?;
        let stack =
            Packed::new(&columns.stacks[..if chunk.stack.most() > 0 { chunk.len } else { 0 }])?;
        let branches = self.resolve_branches(chunk, time_of)?;
        if let Some((branches, stacks)) = branches.zip(chunk.branches.as_mut()) {
            stacks.branches = branches;
        }
        chunk.stack = stack;
        (chunk.site, chunk.alias, chunk.context, chunk.run_ends) =
            (site, alias, context, ends.into());
        Ok(())
    }

    /// Makes room for the sites to come, once so many chunks of all have brought very many.
    ///
    /// Doubling would move a JIT's millions again and again, and leave holes that wasm cannot give back.
    pub fn expect(&mut self, done: usize, total: usize) {
        let (seen, records) = (self.sites.values().len(), (done * CHUNK_ROWS) as f64);
        if seen < MANY_SITES || self.sites.has_room(CHUNK_ROWS) || seen as f64 > records {
            return;
        }
        // As if the records were drawn evenly from a pool of sites. Where some are hot, that is too few.
        let among = |pool: f64, records: f64| pool * -(-records / pool).exp_m1();
        let mut pools = std::iter::successors(Some(seen as f64), |it| Some(it * 1.02)).take(256);
        let pool = pools.find(|&pool| among(pool, records) >= seen as f64);
        let expected = pool.map_or(f64::MAX, |pool| {
            1.02 * among(pool, (total * CHUNK_ROWS) as f64)
        });
        let most = (8 * seen).min(seen + (total - done) * CHUNK_ROWS);
        self.sites
            .reserve((expected as usize).max(seen + seen / 4).min(most));
    }

    pub fn lengths(&self) -> Lengths {
        Lengths {
            sites: self.sites.values().len(),
            frames: self.frames.values().len(),
            branches: self.branches.count(),
            contexts: self.contexts.values().len(),
            threads: self.tasks.values.len(),
        }
    }

    /// [`Lengths::bytes`], and what does not shrink with them.
    pub fn bytes(&self) -> usize {
        self.lengths()
            .bytes()
            .saturating_add(self.regions.heap_size())
    }

    pub fn finish(self) -> Tables<'a> {
        Tables {
            sites: self.sites.into_values(),
            regions: self.regions,
            frames: self.frames.into_values(),
            branches: self.branches.finish(),
            contexts: self.contexts.into_values(),
            tasks: self.tasks.values,
        }
    }
}
