//! `auxscope export --as parquet`: one file, or a partitioned data set of many runs.

mod file;
mod text;

use std::io::{self, IsTerminal};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use report::Severity;
use views::FileKind;
use views::TypedRows;

use crate::input::{Input, Loaded};
use crate::output::{Output, OutputFolder, say};
use crate::runs::{self, Run};

/// What is escaped in the name of a partition, and the name that stands for null.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
const NO_HOST: &str = "__HIVE_DEFAULT_PARTITION__";

fn rows(loaded: &Loaded, run: &str) -> Result<TypedRows> {
    let problems = loaded.session.diagnostics(&loaded.view).into_iter();
    problems
        .filter(|it| it.severity > Severity::Info)
        .for_each(|it| say(format!("{run}: {}", it.message)));
    loaded
        .session
        .typed_rows(&loaded.view, run)
        .map_err(|why| anyhow!("{run}: {why}"))
}

pub fn run(input: &Input, output: Option<&Path>) -> Result<()> {
    let found = runs::find(&input.files)?;
    let sure = Vec::from_iter(found.iter().filter(|it| it.kind != FileKind::Other));
    let is_file = output.is_none_or(|path| path.extension().is_some_and(|it| it == "parquet"));
    let has_folder = input.files.iter().any(|path| {
        runs::is_folder_of_runs(path) && sure.iter().any(|run| run.path.starts_with(path))
    });
    if runs::are_several_captures(&found) || has_folder && (sure.len() > 1 || !is_file) {
        return data_set(
            input,
            &found,
            output.context("several runs make a folder of files; name it with -o")?,
        );
    }
    let loaded = input.load()?;
    let name = sure
        .first()
        .copied()
        .or(found.first())
        .map_or("", |it| &it.name);
    let rows = rows(&loaded, name)?;
    let Some(path) = output else {
        ensure!(
            !io::stdout().is_terminal(),
            "Parquet is not text; name a file with -o"
        );
        return file::write(rows, io::stdout());
    };
    let mut output = Output::derive(path, FileKind::Other, &loaded.inputs)?;
    file::write(rows, &mut output.file)
        .with_context(|| format!("cannot write {}", path.display()))?;
    output.commit()
}

/// `KIND/host=HOST/run-N.parquet`. Each run is closed before the next is read.
fn data_set(input: &Input, runs: &[Run], path: &Path) -> Result<()> {
    let (folder, mut count) = (OutputFolder::create(path)?, 0);
    for run in runs {
        let Some(loaded) = input.options.load_run(run)? else {
            continue;
        };
        let rows = rows(&loaded, &run.name)?;
        let host = rows.host.as_ref().map_or(NO_HOST.to_owned(), |it| {
            utf8_percent_encode(it, ESCAPED).to_string()
        });
        let file =
            folder.add(&Path::new(rows.kind).join(format!("host={host}/run-{count}.parquet")));
        (file
            .map_err(Into::into)
            .and_then(|file| file::write(rows, file)))
        .with_context(|| format!("cannot write {}", path.display()))?;
        count += 1;
    }
    folder.commit()
}
