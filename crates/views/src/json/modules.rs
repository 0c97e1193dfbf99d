//! `modules`: where the samples fell, and which files named them.

use engine::Samples;
use engine::samples::ModuleTally;
use report::order;
use serde::Serialize;

#[derive(Serialize)]
pub struct Module {
    name: String,
    path: String,
    build_id: Option<String>,
    records: u64,
    unnamed_records: u64,
    files: Vec<String>,
}

/// The heaviest first.
pub async fn all(samples: Option<&Samples<'_>>) -> Option<Vec<Module>> {
    let (modules, mut tallies) = (&samples?.code.modules.all, samples?.modules().await);
    order::sort_by_key(&mut tallies, |it| std::cmp::Reverse(it.all.weight));
    let entry = |tally: &ModuleTally| {
        let module = &modules[tally.module];
        Module {
            name: module.name.clone(),
            path: module.path.clone(),
            build_id: module.build_id.map(|id| id.to_string()),
            records: tally.all.records(),
            unnamed_records: tally.unnamed.records(),
            files: module.found.files.clone(),
        }
    };
    Some(tallies.iter().map(entry).collect())
}
