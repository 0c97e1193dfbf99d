//! Several runs as one recording. They follow each other on its axis, and share their columns with it.

mod header;
mod profile;
mod slot;
mod tasks;

use std::collections::TryReserveError;
use std::rc::Rc;

use perfdata::SidebandJoiner;
use symbols::Library;
use units::{Diagnostic, format};

use crate::code::{Modules, embedded, objects};
use crate::dataset::Dataset;
use crate::machine::cpu_list;
use crate::profile::{Clock, Profile};
use crate::recording::Recording;
use crate::stacks::complete;
use profile::Joined;
use slot::Slot;
use tasks::Renumbering;

/// What two profiles must share to add up. Rates are biased by what the hardware was told to keep.
fn kind(recording: &Recording, profile: &Profile) -> impl Eq + use<> {
    let event = recording.event(profile).filter(|_| profile.is_spe);
    let filters = event.map(|it| {
        spe::Settings {
            config: it.attr.configs(),
        }
        .filters()
    });
    let kept = (
        filters.unwrap_or_default(),
        recording.access_filter(profile),
    );
    (
        profile.event_name(),
        profile.is_combined,
        profile.axis.unit,
        kept,
    )
}

/// For each run, its profiles of the kinds that all have, in the first one's order and unit.
fn joinable<'a>(runs: &[(u32, &'a Recording)]) -> Option<Vec<Vec<&'a Profile>>> {
    if runs.iter().any(|it| it.1.trace.is_some()) {
        return None;
    }
    let mut all = vec![Vec::<&Profile>::new(); runs.len()];
    for first in &runs.first()?.1.profiles {
        let wanted = kind(runs[0].1, first);
        let alike = |(&(_, run), taken): (&(u32, &'a Recording), &Vec<&Profile>)| {
            let is_free = |it: &&Profile| !taken.iter().any(|other| std::ptr::eq(*other, *it));
            run.profiles
                .iter()
                .filter(is_free)
                .find(|it| kind(run, it) == wanted)
        };
        let found: Option<Vec<_>> = runs.iter().zip(&all).map(alike).collect();
        if all[0]
            .first()
            .is_none_or(|it| it.axis.unit == first.axis.unit)
        {
            all.iter_mut()
                .zip(found.into_iter().flatten())
                .for_each(|(all, it)| all.push(it));
        }
    }
    (!all[0].is_empty()).then_some(all)
}

/// Each once, with the runs that have it.
fn diagnostics(runs: &[(String, Rc<Recording>)]) -> Vec<Diagnostic> {
    let (mut all, none) = (
        Vec::<(&Diagnostic, Vec<u32>)>::new(),
        Diagnostic::warning("It holds no samples."),
    );
    for (run, (_, recording)) in (0..).zip(runs) {
        for own in recording
            .diagnostics
            .iter()
            .chain(recording.is_empty().then_some(&none))
        {
            match all.iter_mut().find(|it| it.0 == own) {
                Some((_, runs)) => runs.push(run),
                None => all.push((own, vec![run])),
            }
        }
    }
    let of_runs = |(it, runs): (&Diagnostic, Vec<u32>)| {
        let noun = if runs.len() == 1 { "Run" } else { "Runs" };
        Diagnostic {
            message: format!("{noun} {}: {}", cpu_list(&runs), it.message),
            ..it.clone()
        }
    };
    all.into_iter().map(of_runs).collect()
}

impl Dataset {
    /// The runs that have anything, each with its number.
    fn sampled_runs(&self) -> Vec<(u32, &Recording)> {
        let runs = (0..).zip(self.runs.iter().map(|it| &*it.1));
        runs.filter(|it| !it.1.is_empty()).collect()
    }

    /// Whether its runs are samples of one event, kept by the same filters.
    pub fn can_join(&self) -> bool {
        joinable(&self.sampled_runs()).is_some()
    }

    /// The same files with all runs as the capture, if they are not that yet, can be, and fit in memory. `spare` is
    /// searched for the binaries that unwind their stacks.
    pub fn joined(&self, spare: Option<&Library>) -> Option<Self> {
        let runs = self.shown_run().map(|_| self.sampled_runs())?;
        let recording = self.join(&runs, &joinable(&runs)?, spare).ok()?;
        Some(Self {
            library: self.library.with_embedded(embedded(&recording)),
            recording: Some(Rc::new(recording)),
            ..self.clone()
        })
    }

    fn join(
        &self,
        runs: &[(u32, &Recording)],
        profiles: &[Vec<&Profile>],
        spare: Option<&Library>,
    ) -> Result<Recording, TryReserveError> {
        let (mut sideband, mut slots) = (SidebandJoiner::default(), Vec::<Slot>::new());
        for (&(run, recording), profiles) in runs.iter().zip(profiles) {
            let start = slots.last().map_or(0, |it| it.span.1.saturating_add(1));
            let slot = Slot::new(run, start, recording, profiles);
            let end = slot.span.1.saturating_add(1);
            let first_mapping = sideband.add(&recording.sideband, |time| slot.place(time), end);
            slots.push(Slot {
                first_mapping,
                ..slot
            });
        }
        let mut all = Recording {
            name: format::counted(self.runs.len() as u64, "run"),
            format: runs[0].1.format,
            header: header::common(runs.iter().map(|it| &it.1.header)),
            sideband: sideband.finish(),
            spe_metadata: runs[0].1.spe_metadata.clone(),
            diagnostics: diagnostics(&self.runs),
            ..Recording::default()
        };
        let mut joined = Vec::from_iter(profiles[0].iter().map(|it| Joined::like(it)));
        let (mut renumbering, module_of_file) = (Renumbering::default(), objects(&all.sideband).1);
        for ((&(run, recording), profiles), slot) in runs.iter().zip(profiles).zip(slots) {
            let alone = self.of_run(run as usize).expect("it is a run");
            let modules = Modules::new(&alone, recording, spare);
            let (mut module_now, of_file) =
                (vec![0; modules.all.len()], objects(&recording.sideband).1);
            let now = &all.sideband.mappings()[slot.first_mapping as usize..];
            for (own, now) in recording.sideband.mappings().iter().zip(now) {
                module_now[of_file[own.file.id as usize] as usize] =
                    module_of_file[now.file.id as usize];
            }
            for (joined, &profile) in joined.iter_mut().zip(profiles) {
                let completed = complete(recording, profile, &modules);
                joined.add(
                    completed.as_ref().unwrap_or(profile),
                    slot,
                    &renumbering,
                    &module_now,
                )?;
                if profile.is_spe && profile.clock != Clock::Order {
                    let place = |ticks| {
                        slot.start_of(profile)
                            + profile
                                .clock
                                .read(ticks)
                                .saturating_sub(profile.origin)
                                .min(profile.axis.len)
                    };
                    all.spe_gaps.extend(
                        recording
                            .spe_gaps
                            .iter()
                            .map(|&(cpu, ticks)| (cpu, place(ticks))),
                    );
                }
            }
            tasks::add_schedule(&mut all.schedule, &recording.schedule, slot, &renumbering);
            renumbering.pass(recording);
            all.size += recording.size;
            all.member_samples += recording.member_samples;
        }
        tasks::sort_schedule(&mut all.schedule);
        all.profiles = joined.into_iter().map(Joined::finish).collect();
        Ok(all)
    }
}
