//! The code that a trace reaches and that is not at hand.

use std::cmp::Reverse;

use engine::Calls;
use report::order;

/// A module that the trace reaches and whose code is missing.
pub struct Needed {
    pub name: String,
    pub path: Option<String>,
    pub build_id: Option<String>,
    pub advice: &'static str,
    pub time: u64,
}

/// The costliest first.
pub fn needed(trace: &Calls) -> Vec<Needed> {
    let names = trace.names();
    let describe = |(function, time): (u32, u64)| {
        let number = trace.function(function).module;
        let id = Some(number).filter(|&id| id != names.unmapped_kernel());
        let module = id
            .filter(|&id| id != 0)
            .map(|id| &names.modules.all[id as usize]);
        let path = module.map_or("", |module| &module.path);
        let is_kernel = || {
            trace.sideband().mappings().iter().any(|mapping| {
                mapping.pid.is_none() && module.is_some_and(|it| it.full_path == mapping.file())
            })
        };
        let (name, advice) = match (id, path) {
            (Some(0), _) if !names.placed.is_empty() && trace.has_flow() => (
                "other binaries",
                "Add the program's libraries, and give their load addresses",
            ),
            (Some(0), _) if trace.sideband().mappings().is_empty() => (
                "the program",
                "Add the program and its libraries, and give their load addresses",
            ),
            (Some(0), _) => (
                "unmapped addresses",
                "The recording does not say what was mapped there",
            ),
            _ if id.is_none() || is_kernel() => {
                let name = if id.is_none() || path.starts_with("[kernel") {
                    "the kernel"
                } else {
                    names.module_name(number)
                };
                (
                    name,
                    "Record with --kcore and open the folder; vmlinux is not the code that ran",
                )
            }
            (_, "[vdso]") => (
                "the vDSO",
                "Add the copy in ~/.debug/[vdso] of the recording machine",
            ),
            _ if !path.starts_with('/') || path.starts_with("//") => (
                "generated code",
                "No file holds it; a perf-PID.map names its addresses",
            ),
            _ => (
                names.module_name(number),
                "Add this file from the recording machine",
            ),
        };
        Needed {
            name: name.to_owned(),
            path: Some(path.to_owned()).filter(|path| !path.is_empty()),
            build_id: module
                .and_then(|module| module.build_id)
                .map(|id| symbols::hex(id.as_bytes())),
            advice,
            time,
        }
    };
    let mut needed: Vec<_> = trace.missing_code().into_iter().map(describe).collect();
    // The kernel's generated code has no mapping, and is listed with the rest of it.
    order::sort_by_key(&mut needed, |needed| {
        (needed.name.clone(), needed.path.is_none())
    });
    needed.dedup_by(|next, kept| {
        let is_same = next.name == kept.name && next.path.is_none();
        kept.time += if is_same { next.time } else { 0 };
        is_same
    });
    order::sort_by_key(&mut needed, |needed| Reverse(needed.time));
    needed
}
