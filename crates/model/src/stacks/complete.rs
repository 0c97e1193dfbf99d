//! Rewrites a profile's call chains, and divides the sites at which a JIT has put one method after another.

use std::collections::TryReserveError;

use rustc_hash::FxHashMap;
use symbols::{Arch, Caller};

use super::unwinding::{Moment, Unwinding};
use crate::code::{Located, Modules, is_kernel};
use crate::numbering::{Numbering, Within};
use crate::profile::{Chunk, Frame, Packed, Profile, Row, Site, StackEnd, UserPart};
use crate::recording::Recording;

/// A browser has no room for a second copy of more records than this.
const LARGEST: usize = 1 << 30;

/// The profile with all that `modules` add to it, or `None` if it is complete as it is. Its sites keep their numbers.
pub fn complete(recording: &Recording, profile: &Profile, modules: &Modules) -> Option<Profile> {
    let is_arm = recording.arch() == Some(Arch::Aarch64);
    let is_reused = |site: Site| {
        let pid = site
            .mapping
            .and_then(|id| recording.sideband.mappings()[id as usize].pid);
        let jit = pid.or(site.pid).and_then(|pid| modules.jits.of(pid));
        jit.zip(site.pc).is_some_and(|(jit, pc)| jit.is_reused(pc))
    };
    let has_reuse = !modules.jits.is_empty() && profile.sites.iter().any(is_reused);
    let may_be_signed = |frame: &Frame| may_be_signed(&profile.sites.get(frame.site as usize));
    let is_needed = has_reuse
        || profile
            .chunks
            .iter()
            .any(|chunk| chunk.user_part.most() > 0)
        || is_arm && profile.frames.iter().any(may_be_signed);
    // Runs are completed before they are joined.
    if !is_needed || profile.is_joined || usize::BITS == 32 && profile.heap_size() > LARGEST {
        return None;
    }
    let mut work = Completion {
        recording,
        profile,
        modules,
        is_arm,
        unwinding: Unwinding::new(&recording.sideband, modules),
        done: profile.clone(),
        site_ids: FxHashMap::default(),
        shared_sites: Default::default(),
        frames: Numbering::default(),
        is_full: false,
        unwound: Vec::new(),
        known: FxHashMap::default(),
        recorded: Vec::new(),
    };
    work.unwind_copies();
    for (number, chunk) in profile.chunks.iter().enumerate() {
        work.rewrite(number, chunk, has_reuse).ok()?;
    }
    (!work.is_full).then(|| Profile {
        frames: work.frames.into_values(),
        ..work.done
    })
}

fn may_be_signed(site: &Site) -> bool {
    site.mapping.is_none() && site.pc.is_some_and(|pc| pc >> 36 != 0 && !is_kernel(pc))
}

/// Most of a stack's outer frames are those of the sample before.
#[derive(Default)]
struct LastStack {
    /// Its process, and how many mappings had been made by then.
    space: (Option<u32>, usize),
    /// Outermost first.
    frames: Vec<(Caller, Option<u32>)>,
}

struct Completion<'a> {
    recording: &'a Recording,
    profile: &'a Profile,
    modules: &'a Modules,
    is_arm: bool,
    unwinding: Unwinding<'a>,
    done: Profile,
    /// The new sites, each with its address in a jitdump if that depends on the time.
    site_ids: FxHashMap<(Site, Option<u64>), u32>,
    /// Those in binaries, by their address in a mapping that all processes share, and the id of each.
    shared_sites: (Numbering<Within>, Vec<u32>),
    frames: Numbering<Frame>,
    /// Whether memory ran out.
    is_full: bool,
    /// The innermost frame of each stack copy, and how many it has.
    unwound: Vec<(Option<u32>, u32)>,
    /// What a thread's recorded chain has become, where that does not depend on the time.
    known: FxHashMap<(u32, Option<usize>, UserPart), Option<u32>>,
    /// The sites of the chain at hand, innermost first.
    recorded: Vec<u32>,
}

impl<'a> Completion<'a> {
    /// A site's own address may be another process's.
    fn locate(&self, site: u32) -> Option<Located<'a>> {
        let Site { pc, mapping, .. } = self.done.sites.get(site as usize);
        let mapping = mapping.map(|id| &self.recording.sideband.mappings()[id as usize]);
        Some(self.modules.locate(mapping, pc?))
    }

    fn thread(&self, row: Row) -> u32 {
        self.profile.contexts[row.context()].thread
    }

    fn moment(&self, row: Row) -> Moment {
        Moment {
            pid: self.profile.threads[self.thread(row) as usize].pid,
            time: self.profile.sideband_time(row.time()),
        }
    }

    /// Where in its process's jitdump the code at a site was, if that depends on the time.
    fn generated(&self, site: Site, moment: Moment) -> Option<u64> {
        let owner = site
            .mapping
            .and_then(|id| self.recording.sideband.mappings()[id as usize].pid);
        self.modules
            .jits
            .of(owner.or(site.pid)?)?
            .reused_at(site.pc?, moment.time)
    }

    fn add_site(&mut self, site: Site, generated: Option<u64>) -> u32 {
        *self.site_ids.entry((site, generated)).or_insert_with(|| {
            let id = self.done.sites.push(site);
            self.done
                .generated
                .extend(generated.map(|stated| (id, stated)));
            id
        })
    }

    fn site_at(&mut self, moment: Moment, address: u64) -> u32 {
        let place = self.unwinding.places.at(moment, address);
        if let Some((own, shared)) = place.mapping.zip(place.shared) {
            let (address, owner) = (address - own.start + shared.start, shared.id);
            let (numbers, ids) = &mut self.shared_sites;
            if let Ok(number) = numbers.id(Within { address, owner }) {
                if number as usize == ids.len() {
                    let (pc, mapping) = (Some(address), Some(owner));
                    ids.push(self.done.sites.push(Site {
                        pc,
                        mapping,
                        pid: None,
                    }));
                }
                return ids[number as usize];
            }
        }
        let mapping = place.mapping.map(|it| it.id);
        let site = Site {
            pc: Some(address),
            mapping,
            pid: moment.pid.filter(|_| mapping.is_none()),
        };
        self.add_site(site, self.generated(site, moment))
    }

    /// A site of the profile, as it was at a moment.
    fn timed(&mut self, id: u32, moment: Moment) -> u32 {
        let site = self.profile.sites.get(id as usize);
        match self.generated(site, moment) {
            None => id,
            generated => self.add_site(site, generated),
        }
    }

    fn call(&mut self, caller: Option<u32>, site: u32) -> Option<u32> {
        let frame = self.frames.id(Frame { caller, site });
        self.is_full |= frame.is_err();
        frame.ok()
    }

    /// The copies can be read only in their own order, and other events have some of them.
    fn unwind_copies(&mut self) {
        let copies = &self.recording.user_parts.copies;
        let mut moments = vec![None; copies.count()];
        for chunk in self
            .profile
            .chunks
            .iter()
            .filter(|it| it.user_part.most() > 0)
        {
            for row in (0..chunk.len).map(|row| chunk.row(row)) {
                if let UserPart::Copy(number) = row.user_part() {
                    moments[number as usize] = Some(self.moment(row));
                }
            }
        }
        if moments.iter().all(Option::is_none) {
            return;
        }
        self.unwound = vec![(None, 0); moments.len()];
        self.done.stack_ends = vec![None::<StackEnd>; moments.len()];
        let (mut callers, mut last) = (Vec::new(), LastStack::default());
        copies.for_each(|number, registers, stack| {
            let Some(moment) = moments[number] else {
                return;
            };
            let end = self
                .unwinding
                .unwind(moment, registers, stack, &mut callers);
            let innermost = self.frames_of(moment, &callers, &mut last);
            self.unwound[number] = (innermost, callers.len() as u32);
            self.done.stack_ends[number] = Some(end);
        });
    }

    /// The innermost frame of an unwound stack.
    fn frames_of(
        &mut self,
        moment: Moment,
        callers: &[Caller],
        last: &mut LastStack,
    ) -> Option<u32> {
        let mappings = self.recording.sideband.mappings();
        let space = (
            moment.pid,
            mappings.partition_point(|it| it.time <= moment.time),
        );
        let has_jit = moment
            .pid
            .is_some_and(|pid| self.modules.jits.of(pid).is_some());
        if std::mem::replace(&mut last.space, space) != space || has_jit {
            last.frames.clear();
        }
        let pairs = callers.iter().rev().zip(&last.frames);
        let shared = pairs.take_while(|(new, old)| **new == old.0).count();
        last.frames.truncate(shared);
        let mut frame = last.frames.last().and_then(|it| it.1);
        for &caller in callers.iter().rev().skip(shared) {
            let site = self.site_at(moment, caller.site());
            frame = self.call(frame, site);
            last.frames.push((caller, frame));
        }
        frame
    }

    fn rewrite(
        &mut self,
        number: usize,
        chunk: &Chunk,
        has_reuse: bool,
    ) -> Result<(), TryReserveError> {
        let rows = || (0..chunk.len).map(|row| chunk.row(row));
        if has_reuse {
            let site = |row: Row| self.timed(row.site() as u32, self.moment(row));
            self.done.chunks[number].site = Packed::new(&Vec::from_iter(rows().map(site)))?;
        }
        if chunk.stack.most() > 0 || chunk.user_part.most() > 0 {
            let stack = |row: Row| self.remembered(row).map_or(0, |frame| frame + 1);
            self.done.chunks[number].stack = Packed::new(&Vec::from_iter(rows().map(stack)))?;
        }
        Ok(())
    }

    fn remembered(&mut self, row: Row) -> Option<u32> {
        let key = (self.thread(row), row.stack(), row.user_part());
        let has_jit = self
            .moment(row)
            .pid
            .is_some_and(|pid| self.modules.jits.of(pid).is_some());
        if has_jit || matches!(key.2, UserPart::Copy(_) | UserPart::Deferred(_)) {
            return self.stack(row);
        }
        self.known.get(&key).copied().unwrap_or_else(|| {
            let frame = self.stack(row);
            self.known.insert(key, frame);
            frame
        })
    }

    /// The innermost frame of a sample's whole stack.
    fn stack(&mut self, row: Row) -> Option<u32> {
        let (profile, moment) = (self.profile, self.moment(row));
        let mut recorded = std::mem::take(&mut self.recorded);
        recorded.clear();
        recorded.extend(profile.chain(row.stack()).map(|site| site as u32));
        let in_kernel = |site: &&u32| profile.sites.pc(**site as usize).is_some_and(is_kernel);
        let (kernel, user) = recorded.split_at(recorded.iter().take_while(in_kernel).count());
        let mut frame = match row.user_part() {
            // A chain of frame pointers that was recorded too may reach further.
            UserPart::Copy(number) if self.unwound[number as usize].1 as usize >= user.len() => {
                self.unwound[number as usize].0
            }
            UserPart::Deferred(number) => self.deferred(moment, number),
            UserPart::Link(link) => self.chained(moment, user, Some(link)),
            _ => self.chained(moment, user, None),
        };
        for &site in kernel.iter().rev() {
            frame = self.call(frame, site);
        }
        self.recorded = recorded;
        frame
    }

    fn deferred(&mut self, moment: Moment, number: u32) -> Option<u32> {
        let parts = &self.recording.user_parts;
        let chain = &parts.chains[*parts.deferred.get(&number)? as usize];
        chain.iter().rev().fold(None, |frame, &address| {
            let site = self.site_at(moment, address);
            self.call(frame, site)
        })
    }

    /// The innermost frame of a chain of frame pointers. On AArch64 it lacks the caller of a function without a frame.
    fn chained(&mut self, moment: Moment, sites: &[u32], link: Option<u64>) -> Option<u32> {
        let (&interrupted, callers) = sites.split_first()?;
        let mut frame = None;
        for &id in callers.iter().rev() {
            let site = self.profile.sites.get(id as usize);
            let id = match site.pc.filter(|_| self.is_arm && may_be_signed(&site)) {
                Some(signed) => {
                    let address = self.unwinding.places.unsigned(moment, signed);
                    self.site_at(moment, address)
                }
                None => self.timed(id, moment),
            };
            frame = self.call(frame, id);
        }
        if let (true, Some(link)) = (self.is_arm, link)
            && let Some(Located {
                stated: Some((symbols, address)),
                ..
            }) = self.locate(interrupted)
            && self.unwinding.is_leaf(symbols, address)
        {
            let link = self.unwinding.places.unsigned(moment, link);
            let first = frame.map(|frame| self.frames.values()[frame as usize].site);
            // Tables may lag behind a prologue that has made its frame.
            let linked = self
                .modules
                .locate(self.unwinding.places.at(moment, link).mapping, link);
            let first = first.and_then(|site| self.locate(site));
            if first.is_none_or(|it| (it.module, it.offset) != (linked.module, linked.offset)) {
                let site = self.site_at(moment, link.wrapping_sub(1));
                frame = self.call(frame, site);
            }
        }
        let site = self.timed(interrupted, moment);
        self.call(frame, site)
    }
}
