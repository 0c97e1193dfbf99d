//! Gives stored records their time, thread and mapping, once the whole file is known.

use std::collections::TryReserveError;
use std::ops::RangeInclusive;

use perfdata::{Header, Sideband, TimeConv};
use report::{Axis, Span, TimeUnit};
use rustc_hash::FxHashMap;
use spe::Field;

use super::builder::{Builder, NO_PC, Origin};
use super::chunk::{CHUNK_ROWS, Chunk, Scale, run_ends};
use super::dictionary::push_id;
use super::packed::{Packed, Sparse, Unpacked};
use super::{AddressMap, Dictionary, Frame, Kind, Lane, Mode, Profile, Site, Thread};

/// What a profile's timestamps count.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Clock {
    Nanoseconds,
    /// Ticks, and how they become nanoseconds.
    Converted(TimeConv),
    /// Ticks of unknown length.
    Ticks,
    /// There are no timestamps, so the axis is the order of the records.
    Order,
}

impl Clock {
    /// The clock of a file's AUX trace.
    pub fn of_trace(header: &Header) -> Self {
        let conv = header.time_conv.filter(|conv| conv.mult != 0);
        conv.map_or(Self::Ticks, Self::Converted)
    }

    pub fn unit(self) -> TimeUnit {
        match self {
            Self::Nanoseconds | Self::Converted(_) => TimeUnit::Nanoseconds,
            Self::Ticks => TimeUnit::Ticks,
            Self::Order => TimeUnit::Records,
        }
    }

    /// A timestamp in the axis' unit.
    pub fn read(self, timestamp: u64) -> u64 {
        match self {
            Self::Converted(conv) => conv.to_ns(timestamp),
            _ => timestamp,
        }
    }

    /// How to convert a whole column by one multiplication, unless its values are far apart or the counter wraps among them.
    fn scale(self, column: &Packed) -> Option<Scale> {
        let Self::Converted(conv) = self else {
            return Some(Scale::from(column.least()));
        };
        let (least, range) = (column.least(), column.most() - column.least());
        let ticks = conv.short.map_or(least, |(cycles, mask)| {
            cycles.wrapping_add(least.wrapping_sub(cycles) & mask)
        });
        let shift = u32::try_from(conv.shift).ok().filter(|&shift| shift < 64)?;
        let fraction = ticks.wrapping_mul(conv.mult) & ((1 << shift) - 1);
        let start = conv.to_ns(least);
        let last =
            start.checked_add(range.checked_mul(conv.mult)?.checked_add(fraction)? >> shift)?;
        (last == conv.to_ns(column.most())).then_some(Scale {
            start,
            mult: conv.mult,
            fraction,
            shift,
        })
    }
}

/// An answer that holds for one process over a stretch of time.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Cached {
    process: Process,
    from: u64,
    until: u64,
    id: u32,
}

impl Cached {
    const NONE: Self = Self {
        process: Process::GUEST,
        from: 1,
        until: 0,
        id: 0,
    };

    #[inline]
    fn holds(&self, process: Process, time: u64) -> bool {
        self.holds_throughout(process, &(time..=time))
    }

    #[inline]
    fn holds_throughout(&self, process: Process, times: &RangeInclusive<u64>) -> bool {
        self.process == process && self.from <= *times.start() && *times.end() <= self.until
    }
}

/// A pid, or one of two values that no process has.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Process(u32);

impl Process {
    const UNKNOWN: Self = Self(u32::MAX);
    const GUEST: Self = Self(u32::MAX - 1);
}

struct Resolver<'a> {
    sideband: &'a Sideband,
    pcs: Vec<u64>,
    raw_frames: Vec<Frame>,
    origins: Vec<Origin>,
    /// The latest answer for each PC, and behind it one for each process that shares the PC.
    /// It is read for every record, so it is kept small: the site, and an index in `extents`.
    site_of_pc: Vec<(u32, u32)>,
    /// For whom and when answers hold. The first is [`Cached::NONE`].
    extents: Dictionary<Cached>,
    /// For this process and time, each PC below `id` is the site of the same number. Often that is all of them.
    settled: Cached,
    shared_sites: FxHashMap<(u32, Process), Cached>,
    frame_of_raw: FxHashMap<(u32, Process), Cached>,
    /// Its `process` is the answer's here, not part of the question.
    lane_of_origin: Vec<Cached>,
    sites: Vec<Site>,
    /// The sites of the PCs that have been looked up more than once. Most have one site, and need no entry.
    site_ids: FxHashMap<Site, u32>,
    frames: Dictionary<Frame>,
    lanes: Dictionary<Lane>,
    tids: Dictionary<Option<u32>>,
    /// For each lane, its process and the time of its last record.
    last_seen: Vec<(Process, u64)>,
}

impl Resolver<'_> {
    #[inline(always)]
    fn latest_site(&self, pc: usize) -> Cached {
        let (id, extent) = self.site_of_pc[pc];
        Cached {
            id,
            ..self.extents.values[extent as usize]
        }
    }

    #[inline(never)]
    fn site(&mut self, pc: usize, process: Process, time: u64) -> Cached {
        let latest = self.latest_site(pc);
        if latest.holds(process, time) {
            return latest;
        }
        let found = self.look_up_site(pc, process, time);
        self.site_of_pc[pc] = (found.id, self.extents.id(Cached { id: 0, ..found }));
        let (next, settled) = (found.id + 1, self.settled);
        if (found.id, pc) == (settled.id, settled.id as usize) {
            self.settled = match pc {
                0 => Cached { id: next, ..found },
                _ if settled.process == process => Cached {
                    id: next,
                    from: settled.from.max(found.from),
                    until: settled.until.min(found.until),
                    process,
                },
                _ => settled,
            };
        }
        found
    }

    #[inline(never)]
    fn look_up_site(&mut self, pc: usize, process: Process, time: u64) -> Cached {
        let old = self.latest_site(pc);
        if old.process != process && old.from <= old.until {
            self.shared_sites
                .entry((pc as u32, old.process))
                .insert_entry(old);
            if let Some(shared) = self
                .shared_sites
                .get(&(pc as u32, process))
                .filter(|shared| shared.holds(process, time))
            {
                return *shared;
            }
        }
        let address = Some(self.pcs[pc]).filter(|&address| address != NO_PC);
        let pid = (process.0 < Process::GUEST.0).then_some(process.0);
        let found = address
            .filter(|_| process != Process::GUEST)
            .map(|address| self.sideband.mapping_at(pid, address, time));
        let mapping = found
            .as_ref()
            .and_then(|found| found.mapping)
            .map(|mapping| mapping.id);
        let (from, until) = found.map_or(0..=u64::MAX, |found| found.valid).into_inner();
        let site = Site {
            pc: address,
            mapping,
            pid: pid.filter(|_| mapping.is_none()),
        };
        let id = if old == Cached::NONE {
            push_id(&mut self.sites, site)
        } else {
            self.site_ids.insert(self.sites[old.id as usize], old.id);
            *self
                .site_ids
                .entry(site)
                .or_insert_with(|| push_id(&mut self.sites, site))
        };
        Cached {
            process,
            from,
            until,
            id,
        }
    }

    fn frame(&mut self, raw: u32, process: Process, time: u64) -> u32 {
        let (mut unknown, mut next, mut caller) = (Vec::new(), Some(raw), None::<Cached>);
        while let Some(raw) = next {
            caller = self
                .frame_of_raw
                .get(&(raw, process))
                .filter(|known| known.holds(process, time))
                .copied();
            next = caller.map_or(self.raw_frames[raw as usize].caller, |_| None);
            unknown.extend(caller.is_none().then_some(raw));
        }
        for raw in unknown.into_iter().rev() {
            let site = self.site(self.raw_frames[raw as usize].site as usize, process, time);
            let (from, until) = caller.map_or((site.from, site.until), |caller| {
                (caller.from.max(site.from), caller.until.min(site.until))
            });
            let id = self.frames.id(Frame {
                caller: caller.map(|caller| caller.id),
                site: site.id,
            });
            self.frame_of_raw.insert(
                (raw, process),
                *caller.insert(Cached {
                    process,
                    from,
                    until,
                    id,
                }),
            );
        }
        caller.map_or(0, |frame| frame.id)
    }

    /// The thread that an origin stands for at a time, and for how long.
    fn thread(&self, origin: Origin, time: u64) -> (Option<u32>, Option<u32>, RangeInclusive<u64>) {
        let turns = origin
            .cpu
            .filter(|_| !origin.exact && time != u64::MAX)
            .map_or(&[][..], |cpu| self.sideband.timeline(cpu));
        let (past, future) = turns.split_at(turns.partition_point(|turn| turn.0 <= time));
        let valid = past.last().map_or(0, |turn| turn.0)
            ..=future.first().map_or(u64::MAX, |turn| turn.0 - 1);
        match past.last().and_then(|turn| turn.1) {
            Some(thread) => (Some(thread.tid), Some(thread.pid), valid),
            None => (
                origin.tid,
                origin
                    .pid
                    .or_else(|| self.sideband.pid_of(origin.tid?, time)),
                valid,
            ),
        }
    }

    #[inline(never)]
    fn look_up_lane(&mut self, origin: usize, time: u64) {
        let (tid, pid, valid) = self.thread(self.origins[origin], time);
        let process = pid.map_or(Process::UNKNOWN, Process);
        let id = self.lanes.id(Lane {
            cpu: self.origins[origin].cpu,
            thread: self.tids.id(tid),
        });
        self.last_seen.resize(self.lanes.values.len(), (process, 0));
        let (from, until) = valid.into_inner();
        self.lane_of_origin[origin] = Cached {
            process,
            from,
            until,
            id,
        };
    }

    /// Renumbers a chunk's origins as lanes, and its PCs as sites. Its times must still be the clock's.
    fn resolve(
        &mut self,
        chunk: &mut Chunk,
        guests: &[bool],
        timed: bool,
        [sites, lanes, stacks]: &mut [Unpacked; 3],
    ) -> Result<(), TryReserveError> {
        let (times, has_stacks) = (chunk.times(), chunk.stack.most() > 0);
        let time_of = |row: usize| if timed { times(row) } else { u64::MAX };
        let (mut ends, mut is_renumbered) = (Vec::new(), false);
        chunk.site.unpack(sites);
        for mut run in chunk.runs() {
            let origin = chunk.row(run.start).lane();
            // A context switch divides a run.
            while !run.is_empty() {
                let (first, known) = (time_of(run.start), &self.lane_of_origin[origin]);
                if !known.holds(known.process, first) {
                    self.look_up_lane(origin, first);
                }
                let lane = self.lane_of_origin[origin];
                let rows = match time_of(run.end - 1) <= lane.until {
                    true => run.clone(),
                    false => chunk.during(run.clone(), Span(0, lane.until + 1)),
                };
                let during = first..=time_of(rows.end - 1);
                let is_settled =
                    guests.is_empty() && self.settled.holds_throughout(lane.process, &during);
                let settled = if is_settled { self.settled.id } else { 0 };
                let process_of =
                    |row: usize| match !guests.is_empty() && guests[chunk.row(row).kind()] {
                        true => Process::GUEST,
                        false => lane.process,
                    };
                if chunk.site.most() >= settled.into() {
                    for (row, id) in rows
                        .clone()
                        .zip(&mut sites[rows.clone()])
                        .filter(|it| *it.1 >= settled)
                    {
                        let (pc, process) = (*id as usize, process_of(row));
                        *id = match self.latest_site(pc) {
                            latest if latest.holds_throughout(process, &during) => latest.id,
                            _ => self.site(pc, process, time_of(row)).id,
                        };
                        is_renumbered |= *id as usize != pc;
                    }
                }
                if has_stacks {
                    for row in rows.clone() {
                        let frame =
                            |raw: usize| self.frame(raw as u32, process_of(row), time_of(row)) + 1;
                        stacks[row] = chunk.row(row).stack().map_or(0, frame);
                    }
                }
                lanes[rows.clone()].fill(lane.id);
                let seen = &mut self.last_seen[lane.id as usize];
                *seen = (lane.process, seen.1.max(*during.end()));
                ends.try_reserve(1)?;
                ends.push(rows.end as u16);
                run.start = rows.end;
            }
        }
        let rows = ..chunk.len;
        (chunk.lane, chunk.run_ends) = (Packed::new(&lanes[rows])?, ends.into());
        if is_renumbered {
            chunk.site = Packed::new(&sites[rows])?;
        }
        if has_stacks {
            chunk.stack = Packed::new(&stacks[rows])?;
        }
        Ok(())
    }

    fn threads(&self) -> Vec<Thread> {
        let mut latest = vec![(Process::UNKNOWN, 0); self.tids.values.len()];
        for (lane, &seen) in self.lanes.values.iter().zip(&self.last_seen) {
            let latest = &mut latest[lane.thread as usize];
            *latest = std::cmp::max_by_key(*latest, seen, |seen| seen.1);
        }
        let thread = |(&tid, (process, time)): (&Option<u32>, (Process, u64))| Thread {
            tid,
            pid: (process != Process::UNKNOWN).then_some(process.0),
            name: tid
                .and_then(|tid| self.sideband.thread_name(tid, time))
                .map(str::to_owned),
        };
        self.tids.values.iter().zip(latest).map(thread).collect()
    }
}

/// Makes a chunk's times those of `clock`. `before` records precede it.
fn set_times(chunk: &mut Chunk, clock: Clock, before: u64) -> Result<(), TryReserveError> {
    let rows = 0..chunk.len;
    let times: Vec<u64> = match clock.scale(&chunk.time) {
        _ if clock == Clock::Order => rows.map(|row| before + row as u64).collect(),
        Some(scale) => {
            chunk.scale = scale;
            return Ok(());
        }
        None => rows.map(|row| clock.read(chunk.time.get(row))).collect(),
    };
    let lanes: Vec<u32> = (0..chunk.len)
        .map(|row| chunk.lane.get(row) as u32)
        .collect();
    chunk.run_ends = run_ends(&times, &lanes)?;
    let ticks = std::mem::replace(&mut chunk.time, Packed::new(&times)?);
    if clock != Clock::Order {
        chunk.others.push((Field::Timestamp, Sparse::dense(ticks)));
    }
    chunk.scale = Scale::from(chunk.time.least());
    Ok(())
}

impl Builder {
    /// `clock` is what the timestamps count, if there are any. The axis begins at the first record.
    pub fn finish(
        &mut self,
        name: String,
        event: Option<usize>,
        is_spe: bool,
        clock: Clock,
        sideband: &Sideband,
    ) -> Profile {
        use std::mem::take;
        self.flush();
        let kinds: Vec<Kind> = take(&mut self.kinds)
            .all
            .values
            .into_iter()
            .map(|key| key.kind())
            .collect();
        let clock = if kinds.iter().any(|kind| kind.fields.has(Field::Timestamp)) {
            clock
        } else {
            Clock::Order
        };
        let unit = clock.unit();
        let mut guests: Vec<bool> = kinds.iter().map(|kind| kind.mode == Mode::Guest).collect();
        if !guests.contains(&true) {
            guests.clear();
        }
        let (pcs, origins) = (take(&mut self.pcs), take(&mut self.origins).values);
        self.pc_ids = AddressMap::default();
        let mut extents = Dictionary::default();
        let mut resolver = Resolver {
            sideband,
            site_of_pc: vec![(0, extents.id(Cached::NONE)); pcs.len()],
            extents,
            sites: Vec::with_capacity(pcs.len()),
            lane_of_origin: vec![Cached::NONE; origins.len()],
            pcs,
            origins,
            raw_frames: take(&mut self.frames).values,
            settled: Cached::NONE,
            shared_sites: FxHashMap::default(),
            frame_of_raw: FxHashMap::default(),
            site_ids: FxHashMap::default(),
            frames: Dictionary::default(),
            lanes: Dictionary::default(),
            tids: Dictionary::default(),
            last_seen: Vec::new(),
        };
        let mut chunks = take(&mut self.chunks);
        // Chunks from before the first timestamp have no time of their own.
        let first_time = chunks
            .iter()
            .map(|chunk| chunk.time.least())
            .find(|&time| time != 0);
        let (mut records, mut scratch) = (0, [[0; CHUNK_ROWS]; 3]);
        chunks.retain_mut(|chunk| {
            let resolved = (|| {
                if let (0, Some(time)) = (chunk.time.most(), first_time) {
                    chunk.time = Packed::new(&[time])?;
                }
                set_times(chunk, clock, records)?;
                resolver.resolve(chunk, &guests, unit == TimeUnit::Nanoseconds, &mut scratch)
            })();
            *(if resolved.is_ok() {
                &mut records
            } else {
                &mut self.left_out
            }) += chunk.len as u64;
            resolved.is_ok()
        });
        let origin = chunks.iter().map(|chunk| chunk.span().0).min().unwrap_or(0);
        chunks
            .iter_mut()
            .for_each(|chunk| chunk.scale.start -= origin);
        let len = chunks.iter().map(|chunk| chunk.span().1).max().unwrap_or(0);
        Profile {
            name,
            is_spe,
            event,
            records,
            axis: Axis { unit, len },
            clock,
            origin,
            chunks,
            kinds,
            threads: resolver.threads(),
            sites: resolver.sites,
            lanes: resolver.lanes.values,
            frames: resolver.frames.values,
        }
    }
}

impl Profile {
    /// Gives the profiles that count nanoseconds one axis, so that a selection means the same in each.
    /// It begins no later than `start`; its origin is returned.
    pub fn align(profiles: &mut [Self], start: Option<u64>) -> u64 {
        let is_timed = |profile: &Self| profile.axis.unit == TimeUnit::Nanoseconds;
        let timed = || profiles.iter().filter(|profile| is_timed(profile));
        let origin = timed()
            .map(|profile| profile.origin)
            .chain(start)
            .min()
            .unwrap_or(0);
        let len = timed()
            .map(|profile| (profile.origin - origin).saturating_add(profile.axis.len))
            .max()
            .unwrap_or(0);
        for profile in profiles.iter_mut().filter(|profile| is_timed(profile)) {
            let later = profile.origin - origin;
            profile
                .chunks
                .iter_mut()
                .for_each(|chunk| chunk.scale.start += later);
            (profile.origin, profile.axis.len) = (origin, len);
        }
        origin
    }
}
