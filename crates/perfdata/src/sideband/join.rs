//! The sidebands of several recordings, laid end to end in time.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{MappedFile, Sideband};
use crate::{BuildId, SampleId};

/// What it builds knows the mappings, the losses and which threads there were, but not their names or turns.
#[derive(Default)]
pub struct SidebandJoiner {
    sideband: Sideband,
    /// A build is one file, wherever each machine keeps it.
    paths: FxHashMap<BuildId, Arc<str>>,
    file_ids: FxHashMap<(Arc<str>, Option<BuildId>, bool), usize>,
    is_begun: bool,
}

impl SidebandJoiner {
    fn file(&mut self, own: &MappedFile) -> Arc<MappedFile> {
        let path = match own.build_id.filter(|_| own.path.starts_with('/')) {
            Some(id) => self.paths.entry(id).or_insert_with(|| own.path.clone()),
            None => &own.path,
        };
        let (files, path) = (&mut self.sideband.files, path.clone());
        let key = (path.clone(), own.build_id, own.executable);
        let at = *self.file_ids.entry(key).or_insert(files.len());
        if at == files.len() {
            files.push(Arc::new(MappedFile {
                id: at as u32,
                path,
                ..*own
            }));
        }
        files[at].clone()
    }

    /// `time` must never fall, and must put all of `later` between the last `end` and this one.
    /// It returns the number that its first mapping now has.
    pub fn add(&mut self, later: &Sideband, time: impl Fn(u64) -> u64, end: u64) -> u32 {
        let files = Vec::from_iter(later.files.iter().map(|it| self.file(it)));
        let (all, first) = (
            &mut self.sideband,
            !std::mem::replace(&mut self.is_begun, true),
        );
        let first_mapping = all.spaces.mappings.len() as u32;
        all.spaces.append(&later.spaces, &files, &time, end);
        all.threads.pids.extend(&later.threads.pids);
        all.has_switches |= later.has_switches;
        let moved = |id: SampleId| SampleId {
            time: id.time.filter(|&it| it != 0).map(&time),
            ..id
        };
        all.aux.extend(later.aux.iter().map(|&it| crate::Aux {
            id: moved(it.id),
            ..it
        }));
        all.losses
            .extend(later.losses.iter().map(|&it| super::Loss {
                id: moved(it.id),
                ..it
            }));
        // These are known by their address alone, so only those hold on which all agree.
        let own = FxHashMap::from_iter(later.ksymbols.iter().map(|it| (it.address, &it.name)));
        match first {
            true => all.ksymbols.clone_from(&later.ksymbols),
            false => all
                .ksymbols
                .retain(|it| own.get(&it.address) == Some(&&it.name)),
        }
        first_mapping
    }

    pub fn finish(self) -> Sideband {
        self.sideband
    }
}
