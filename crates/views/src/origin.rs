//! What tells one machine's captures and binaries from another's.

use model::{Code, Dataset, Function, Module};
use report::format;

pub fn host(dataset: &Dataset) -> Option<&str> {
    dataset.recording.as_ref()?.host()
}

/// In hexadecimal: the one that the capture has, or else its binary's.
pub fn build_id(module: &Module) -> Option<String> {
    let of_binary = || module.found.module.as_ref()?.elf()?.build_id();
    let bytes = (module.build_id.as_ref().map(|it| it.as_bytes())).or_else(of_binary)?;
    Some(bytes.iter().map(|byte| format!("{byte:02x}")).collect())
}

/// perf pads a short one with zeros.
pub fn build(code: &Code, module: u32) -> Option<String> {
    build_id(&code.modules.all[module as usize]).map(|it| it.trim_end_matches('0').to_owned())
}

/// What makes a function the same in two captures: its build id and offset, or else its name.
pub fn function_identity(code: &Code, function: &Function) -> String {
    let start = function.symbol.as_ref().map_or(0, |it| it.1.start);
    build(code, function.module).map_or(function.key.clone(), |build| format!("{build}+{start:#x}"))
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
        _ if names[0] != names[1] || !pair[0].runs.is_empty() => return names,
        [old, new] if old == new => sizes.map(|it| format::counted(it, "byte")),
        rounded => rounded,
    };
    [0, 1].map(|at| Some(format!("{} of {}", names[at].as_ref()?, words[at])))
}
