//! What tells one machine's captures and binaries from another's.

use std::rc::Rc;

use model::{Dataset, Module};
use report::format;

pub fn host(dataset: &Dataset) -> Option<&str> {
    let features = &dataset.recording.as_ref()?.header.features;
    features.hostname.as_deref().filter(|it| !it.is_empty())
}

/// In hexadecimal: the one that the capture has, or else its binary's.
pub fn build_id(module: &Module) -> Option<String> {
    let of_binary = || module.found.module.as_ref()?.elf()?.build_id();
    let bytes = (module.build_id.as_ref().map(|it| it.as_bytes())).or_else(of_binary)?;
    Some(bytes.iter().map(|byte| format!("{byte:02x}")).collect())
}

/// The names of the baseline and of the main files. Namesakes get their sizes, since their folders are private.
pub fn names_apart(pair: [&Dataset; 2]) -> [Option<String>; 2] {
    let names = pair.map(|it| it.names().into_iter().next());
    let sizes = pair.map(|it| {
        (it.recording.as_ref().map(|it| it.size))
            .or(it.counts.as_ref().map(|it| it.size))
            .unwrap_or(0)
    });
    let words = match sizes.map(format::bytes) {
        _ if names[0] != names[1] => return names,
        [old, new] if old == new => sizes.map(|it| format::counted(it, "byte")),
        rounded => rounded,
    };
    [0, 1].map(|at| Some(format!("{} of {}", names[at].as_ref()?, words[at])))
}

/// The same files with one of their runs as the capture.
pub fn of_run(dataset: &Dataset, run: usize) -> Option<Dataset> {
    let (_, recording) = dataset.runs.get(run)?;
    Some(Dataset {
        recording: Some(recording.clone()),
        library: dataset.library.with_embedded(model::embedded(recording)),
        ..dataset.clone()
    })
}

/// The place of the capture among its runs.
pub fn shown_run(dataset: &Dataset) -> Option<usize> {
    dataset.runs.iter().position(|it| {
        dataset
            .recording
            .as_ref()
            .is_some_and(|shown| Rc::ptr_eq(shown, &it.1))
    })
}

/// `2: web/perf.data`
pub fn run_name(dataset: &Dataset, run: usize) -> String {
    format!(
        "{run}: {}",
        dataset.library.redaction().path(&dataset.runs[run].0)
    )
}
