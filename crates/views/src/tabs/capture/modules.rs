//! Which modules have symbols, and what would give the others some.

use engine::dimension::MODULE;
use engine::{Samples, Tally, measure};
use model::Module;
use report::{Cell, Link, Panel, TableBuilder, Tone, format, order, parameter};
use symbols::{Match, file_name};

use crate::cells::measure_column;
use crate::params::Params;

/// What would name a module's code.
fn advice(module: &Module) -> String {
    let name = file_name(&module.path);
    match &module.found.module {
        Some(symbols) if symbols.is_stripped() => "Stripped: drop its debug file".to_owned(),
        Some(_) => "No symbol covers these addresses".to_owned(),
        None if !module.found.refused.is_empty() => {
            format!("Wrong build: drop the {name} that ran")
        }
        None if name == "[unknown]" => "The capture has no mapping for these addresses".to_owned(),
        None if name.starts_with("[kernel") => {
            "Drop vmlinux, or a copy of /proc/kallsyms".to_owned()
        }
        None if name == "[vdso]" => "Drop the vdso from perf's build-id cache".to_owned(),
        None if name.contains(".ko") => format!("Drop {name}, or a copy of /proc/kallsyms"),
        None if module.name.starts_with('[') || module.path.starts_with("/memfd:") => {
            "Generated code: drop jit-PID.dump or perf-PID.map".to_owned()
        }
        None => format!("Drop {name}"),
    }
}

fn build_id(module: &Module) -> Cell {
    module.build_id.map(|id| id.to_string()).into()
}

/// A table of modules, with their records and their share of all.
async fn listed<'a>(samples: &'a Samples<'a>, rows: &'a [(&Module, Tally)]) -> TableBuilder<'a> {
    let all = samples.sums().await.all;
    let names = TableBuilder::new(rows.len()).text(MODULE.title, |row| &*rows[row].0.name);
    let column = |builder, measure: engine::Measure| {
        measure_column(builder, samples, &measure.clone(), move |row| {
            measure.of_tally(&rows[row].1, &all)
        })
    };
    column(column(names, measure::RECORDS), measure::SHARE).sorted()
}

pub async fn missing_symbols(samples: &Samples<'_>, params: &Params) -> Vec<Panel> {
    let tallies = samples.modules().await.into_iter();
    let rows: Vec<_> = (tallies.filter(|it| it.unnamed.records() > 0))
        .map(|it| (&samples.code.modules.all[it.module], it.unnamed))
        .collect();
    if rows.is_empty() {
        return Vec::new();
    }
    let builder = listed(samples, &rows)
        .await
        .text("What to do", |row| advice(rows[row].0))
        .code("Build id", |row| build_id(rows[row].0))
        .link(|row| Link::to(MODULE.key, &rows[row].0.name));
    let unnamed: Tally = rows.iter().map(|row| row.1).sum();
    let note = format!(
        "No function is known for {} of the {}. Files and folders can be dropped on the page at any time.",
        format::share(unnamed.weight, samples.sums().await.all.weight),
        samples.profile.nouns()
    );
    let table = params.table("missing-symbols", &builder);
    vec![Panel::new("missing-symbols", "Missing symbols", table).note(note)]
}

/// The few files that would name the most, if that is worth the trouble.
pub async fn missing_files(samples: &Samples<'_>, params: &Params) -> Vec<Panel> {
    const MOST: usize = 5;
    let (tallies, all) = (samples.modules().await, samples.sums().await.all);
    // Nothing names the addresses of module 0, which no mapping holds.
    let rows = (tallies.iter().filter(|it| it.module != 0))
        .map(|it| (&samples.code.modules.all[it.module], it.unnamed));
    let lacks_file = |module: &Module| {
        module
            .found
            .module
            .as_ref()
            .is_none_or(|it| it.is_stripped())
    };
    let mut rows = Vec::from_iter(
        rows.filter(|(module, unnamed)| lacks_file(module) && unnamed.weight > all.weight / 100),
    );
    order::sort_by_key(&mut rows, |row| std::cmp::Reverse(row.1.weight));
    rows.truncate(MOST);
    if rows.is_empty() {
        return Vec::new();
    }
    let builder = listed(samples, &rows)
        .await
        .text("What to do", |row| advice(rows[row].0))
        .code("Path", |row| &*rows[row].0.path)
        .link(|row| Link::to(parameter::TAB, "hot").and(MODULE.key, &rows[row].0.name));
    let unnamed: Tally = rows.iter().map(|row| row.1).sum();
    let note = format!(
        "These would name {} of the {}.",
        format::share(unnamed.weight, all.weight),
        samples.profile.nouns()
    );
    let table = params.table("missing-files", &builder);
    vec![Panel::new("missing-files", "Missing files", table).note(note)]
}

pub async fn all(samples: &Samples<'_>, params: &Params) -> Vec<Panel> {
    let samples = &samples.unfiltered();
    let tallies = samples.modules().await;
    let module = |row: usize| &samples.code.modules.all[tallies[row].module];
    let symbols = |row: usize| {
        let Some(symbols) = &module(row).found.module else {
            return match tallies[row].unnamed.records() {
                0 => Cell::from("names"),
                _ => Cell::from("none").noted(Tone::Warning, advice(module(row))),
            };
        };
        let parts = [
            Some(if symbols.is_stripped() {
                "exported names"
            } else {
                "names"
            }),
            symbols.has_lines().then_some("lines"),
            symbols.has_code().then_some("code"),
        ];
        parts
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(", ")
            .into()
    };
    let from = |row: usize| {
        let found = &module(row).found;
        let files: Vec<&str> = found.files.iter().map(|path| file_name(path)).collect();
        let how = match found.matched {
            Some(Match::BuildId) => ", by build id",
            Some(Match::Name) => ", by name",
            Some(Match::Embedded) => "the capture",
            None => "",
        };
        Some(files.join(" and ") + how).filter(|text| !text.is_empty())
    };
    let rows = Vec::from_iter((0..tallies.len()).map(|row| (module(row), tallies[row].all)));
    let builder = listed(samples, &rows)
        .await
        .number("Unnamed", "", |row| tallies[row].unnamed.records())
        .help("Not covered by any symbol")
        .text("Symbols", symbols)
        .text("From", from)
        .code("Build id", |row| build_id(module(row)))
        .code("Path", |row| &*module(row).path)
        .link(|row| Link::to(parameter::TAB, "hot").and(MODULE.key, &module(row).name));
    let panel = Panel::new("modules", "Modules", params.table("modules", &builder));
    vec![panel.note("Of the whole capture, whatever the filters.")]
}
