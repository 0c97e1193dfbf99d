//! What the headers of several runs agree on.

use std::collections::BTreeMap;

use perfdata::{Header, SymbolFile};

/// simpleperf saves only the symbols that a run met. Two builds at one path give none.
fn symbol_files<'a>(headers: impl Iterator<Item = &'a Header>) -> Vec<SymbolFile> {
    let mut by_path = BTreeMap::<&str, Vec<(&SymbolFile, Option<_>)>>::new();
    for features in headers.map(|it| &it.features) {
        for file in &features.symbol_files {
            let build = features.build_ids.iter().find(|it| it.path == file.path);
            by_path
                .entry(&file.path)
                .or_default()
                .push((file, build.map(|it| it.id)));
        }
    }
    let united = |files: Vec<(&SymbolFile, Option<_>)>| {
        let mut symbols = Vec::from_iter(files.iter().flat_map(|it| &it.0.symbols).cloned());
        symbols.sort_unstable();
        symbols.dedup();
        files
            .iter()
            .all(|it| it.1 == files[0].1)
            .then(|| SymbolFile {
                symbols,
                ..files[0].0.clone()
            })
    };
    by_path.into_values().filter_map(united).collect()
}

/// The first one, without what holds for one machine or boot, where they differ in that.
pub fn common<'a>(headers: impl Iterator<Item = &'a Header> + Clone) -> Header {
    let mut all = headers.clone().next().cloned().unwrap_or_default();
    let features = &mut all.features;
    for other in headers.clone().map(|it| &it.features) {
        features
            .hostname
            .take_if(|it| Some(&*it) != other.hostname.as_ref());
        features
            .kallsyms
            .take_if(|it| Some(&*it) != other.kallsyms.as_ref());
        features
            .arch
            .take_if(|it| Some(&*it) != other.arch.as_ref());
        features
            .cpuid
            .take_if(|it| Some(&*it) != other.cpuid.as_ref());
    }
    features.symbol_files = symbol_files(headers);
    all
}
