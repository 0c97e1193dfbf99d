//! Puts what a drop has brought into a dataset.

use std::collections::BTreeSet;
use std::rc::Rc;

use model::diagnosis::Diagnosis;
use model::{Counts, Dataset, Recording};
use units::order;

use crate::batch::Batch;
use crate::recognise::{Whole, decode};
use crate::sequel::{self, Sequel};
use crate::{diagnosis, text};

/// Takes in a drop, and returns whether it brought a capture or dump.
///
/// A capture replaces what is open, and so does a dump that is no further pass of the open one. The binaries of one
/// run may not be those of the next, so only those stay whose build id it has.
/// Binaries that were dropped while nothing was open wait for their capture.
pub fn take(dataset: &mut Dataset, batch: &mut Batch, notices: &mut Vec<String>) -> bool {
    let mut runs = batch.take_recordings();
    let recorded =
        |(_, it): &mut (_, Recording)| Some((it.name.clone(), it.size, it.stats.take()?));
    let mut dumps = Vec::from_iter(runs.iter_mut().filter_map(recorded));
    let mut runs = Vec::from_iter(runs.into_iter().map(|(path, it)| (path, Rc::new(it))));
    // What `perf stat record` wrote is a dump, and no run of a capture.
    let recording =
        (runs.iter().find(|it| !it.1.is_empty()).or(runs.first())).map(|it| it.1.clone());
    runs.retain(|it| {
        !it.1.is_empty()
            || it
                .1
                .header
                .events
                .iter()
                .any(|event| event.attr.sample_period > 0)
    });
    order::sort_by_key(&mut runs, |it| {
        !recording
            .as_ref()
            .is_some_and(|first| Rc::ptr_eq(first, &it.1))
    });
    if runs.len() < 2 {
        runs.clear();
    }
    dumps.extend(batch.take_dumps(recording.is_some()));
    let further = Vec::from_iter(dumps.iter().skip(1).map(|it| it.0.clone()));
    let mut counts = text::join(dumps);
    let is_joined = recording.is_none() && add_pass(dataset, &mut counts, notices);
    let keeps_core = recording.is_none()
        && batch.texts.cpuinfo.is_none()
        && (dataset.counts.as_ref().zip(counts.as_ref()))
            .is_some_and(|(open, new)| sequel::keeps_core(&open.dump, &new.dump));
    // A dump among a folder of binaries and sources is no reason to close their capture.
    let has_symbols = !batch.stored.is_empty()
        || batch
            .wholes
            .iter()
            .any(|(kind, ..)| *kind == Whole::Symbols);
    if recording.is_none() && dataset.recording.is_some() && has_symbols {
        dataset.counts = dataset.counts.take().or(counts.take().map(Rc::new));
    }
    let new = Dataset {
        recording,
        runs,
        counts: counts.map(Rc::new),
        catalog: dataset.catalog.clone(),
        diagnosis: take_diagnosis(batch),
        ..Dataset::default()
    };
    let replaces = new.has_data();
    if replaces && (dataset.has_data() || dataset.is_left_over) {
        let library = dataset.library.for_builds(&build_ids(&new));
        let files = library
            .elves()
            .map(|(path, _)| symbols::file_name(path).to_owned())
            .collect();
        let cpuinfo = match keeps_core {
            true => std::mem::take(&mut dataset.cpuinfo),
            false => Vec::new(),
        };
        notices.extend((!cpuinfo.is_empty()).then(|| {
            "This dump names no core, so the /proc/cpuinfo of the last one still applies."
                .to_owned()
        }));
        *dataset = Dataset {
            library,
            files,
            cpuinfo,
            ..new
        };
    } else if replaces {
        *dataset = Dataset {
            library: std::mem::take(&mut dataset.library),
            files: std::mem::take(&mut dataset.files),
            cpuinfo: std::mem::take(&mut dataset.cpuinfo),
            ..new
        };
    } else if dataset.is_left_over {
        *dataset = Dataset::default();
    }
    dataset.files.extend(further);
    if let Some(recording) = dataset.recording.as_ref().filter(|_| replaces) {
        dataset.library.embedded = model::embedded(recording);
    }
    if let Some((path, midrs)) = batch.texts.cpuinfo.take() {
        dataset.cpuinfo = midrs;
        dataset.files.push(symbols::file_name(&path).to_owned());
        notices.extend((!replaces).then(|| format!("{path} now says which core each CPU is.")));
    }
    take_wholes(dataset, batch, notices);
    let hosts = order::distinct(dataset.runs.iter().map(|it| &it.1.header.features.hostname));
    if hosts.len() > 1 && dataset.library.forget_lists() {
        notices.push("These captures are of several hosts, so no kallsyms, perf map or jitdump is used. Open one capture with its own.".to_owned());
    }
    (batch.is_further_pass, batch.keeps_core) = (is_joined && !replaces, replaces && keeps_core);
    replaces || is_joined
}

/// Moves `new` into the open dump if it is a further pass of that, and returns whether it is.
fn add_pass(dataset: &mut Dataset, new: &mut Option<Counts>, notices: &mut Vec<String>) -> bool {
    let Some((open, next)) = dataset.counts.as_ref().zip(new.as_ref()) else {
        return false;
    };
    let (first, name) = (open.name.clone(), next.name.clone());
    match sequel::judge(&open.dump, &next.dump) {
        Sequel::Fresh => false,
        Sequel::Doubtful(why) => {
            notices.push(format!("{name} is not taken for a further pass of {first}: {why}. To combine them, open both together."));
            false
        }
        Sequel::Pass => {
            let size = open.size;
            let own = |open: Rc<Counts>| {
                Rc::try_unwrap(open).map_or_else(|it| it.dump.clone(), |it| it.dump)
            };
            let open = dataset
                .counts
                .take()
                .map(|it| (first.clone(), size, own(it)));
            let next = new.take().map(|it| (it.name, it.size, it.dump));
            dataset.counts = text::join(open.into_iter().chain(next).collect()).map(Rc::new);
            notices.push(format!(
                "Added {name} as a further pass of {first}. To see it alone, choose its run."
            ));
            dataset.files.push(name);
            true
        }
    }
}

/// Takes the binaries, sources and vendors' tables.
fn take_wholes(dataset: &mut Dataset, batch: &mut Batch, notices: &mut Vec<String>) {
    let mut added = batch.stored.len() as u64;
    for (path, file, modified) in std::mem::take(&mut batch.stored) {
        dataset.library.add_elf(&path, file, modified);
        dataset.files.push(symbols::file_name(&path).to_owned());
    }
    for (kind, path, bytes, modified) in std::mem::take(&mut batch.wholes) {
        let outcome = match kind {
            Whole::Diagnosis => Err("only one doctor's report is shown at a time".to_owned()),
            Whole::EventTable => {
                match import(dataset, decode(&bytes).as_bytes()) {
                    Ok(gain) => notices.push(format!("{path}: {gain}.")),
                    Err(error) => batch.refuse(&path, &error.to_string()),
                }
                continue;
            }
            Whole::Symbols => dataset
                .library
                .add_dated(&path, bytes, modified)
                .map(drop)
                .map_err(|error| error.to_string()),
        };
        match outcome {
            Ok(()) => {
                dataset.files.push(symbols::file_name(&path).to_owned());
                added += 1;
            }
            Err(why) => batch.refuse(&path, &why),
        }
    }
    if added > 0 && !dataset.has_data() {
        notices.push(format!(
            "Kept {} for symbols and source. Now open the capture.",
            units::format::counted(added, "file")
        ));
    }
}

fn build_ids(dataset: &Dataset) -> Vec<&[u8]> {
    let files = dataset.recording.iter().flat_map(|it| it.sideband.files());
    let ids: BTreeSet<_> = files
        .filter_map(|it| Some(it.build_id.as_ref()?.as_bytes()))
        .collect();
    ids.into_iter().collect()
}

/// Adds a vendor's file to the catalog, and says what it held.
fn import(dataset: &mut Dataset, json: &[u8]) -> Result<String, pmu::ImportError> {
    use units::format::counted;
    let import = pmu::Import::parse(json)?;
    let (events, metrics) = (import.events.len() as u64, import.metric_count() as u64);
    let core = import
        .core
        .as_ref()
        .map_or("the core that is chosen", |core| &core.name);
    let gain = format!(
        "read {} and {} for {core}",
        counted(events, "event"),
        counted(metrics, "metric")
    );
    dataset.catalog.add(import);
    Ok(gain)
}

fn take_diagnosis(batch: &mut Batch) -> Option<(String, Diagnosis)> {
    let index = batch
        .wholes
        .iter()
        .position(|(kind, ..)| *kind == Whole::Diagnosis)?;
    let (_, path, bytes, _) = batch.wholes.remove(index);
    let diagnosis = diagnosis::parse(&decode(&bytes)).inspect_err(|why| batch.refuse(&path, why));
    Some((symbols::file_name(&path).to_owned(), diagnosis.ok()?))
}
