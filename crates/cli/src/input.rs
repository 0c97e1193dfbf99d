//! The files and view that `report` and `export` work on.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use anyhow::{Context, bail};
use indicatif::{ProgressBar, ProgressStyle};
use report::{Role, View};
use views::{FileKind, Session};
use walkdir::WalkDir;

use crate::bundle::{Bundle, Capture, Content, Search};
use crate::output::{Inputs, say};
use crate::runs::Run;
use crate::storage::OnDisk;

const BLOCK: usize = 256 << 10;

#[derive(clap::Args)]
pub struct Input {
    /// A capture, dump or bundle, and any files or folders that go with it; - is standard input
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// A capture or dump to compare with, and the files that go with it
    #[arg(long, value_name = "FILE")]
    pub baseline: Vec<PathBuf>,
    #[command(flatten)]
    pub options: Options,
}

/// How files are read.
#[derive(clap::Args)]
pub struct Options {
    /// A binary, debug file, symbol list or folder of them. BASE is the load bias, for a raw trace
    #[arg(long, value_name = "PATH[@BASE]", value_parser = binary)]
    binary: Vec<(PathBuf, Option<u64>)>,
    /// The core, when the file lacks it or has it wrong: a MIDR, or a name such as Graviton3 or "N2 r0p3"
    #[arg(long, value_name = "NAME", value_parser = core)]
    midr: Option<pmu::Midr>,
    /// The kind of a raw stream that is not recognised
    #[arg(long, value_name = "NAME", value_parser = views::RAW_FORMATS)]
    format: Option<String>,
    /// For raw Intel PT: the mtc_period that it was recorded with
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(..16))]
    mtc_period: Option<u8>,
    /// For raw Intel PT: /sys/bus/event_source/devices/intel_pt/tsc_art_ratio
    #[arg(long, value_name = "N:D", value_parser = ratio)]
    tsc_art_ratio: Option<String>,
    /// For raw Intel PT: /sys/bus/event_source/devices/intel_pt/max_nonturbo_ratio
    #[arg(long, value_name = "N")]
    max_nonturbo_ratio: Option<u8>,
    /// A parameter of the view, as in the viewer's URL: op=load, by=thread, event=cycles
    #[arg(long, value_name = "KEY=VALUE", value_parser = parameter)]
    set: Vec<(String, String)>,
    #[command(flatten)]
    search: Search,
}

/// The files, read.
pub struct Loaded {
    pub session: Session,
    pub view: View,
    /// Why some files are not used. These have been printed.
    pub refusals: Vec<String>,
    pub inputs: Inputs,
}

/// A file's name may hold an `@` of its own. The base is hexadecimal after `0x`, else decimal.
fn binary(text: &str) -> Result<(PathBuf, Option<u64>), String> {
    let Some((path, base)) = text.rsplit_once('@').filter(|_| !Path::new(text).exists()) else {
        return Ok((text.into(), None));
    };
    let hex = base.strip_prefix("0x").or(base.strip_prefix("0X"));
    match hex.map_or_else(|| base.parse(), |hex| u64::from_str_radix(hex, 16)) {
        Ok(base) if hex.is_some() || base % 4096 == 0 => Ok((path.into(), Some(base))),
        _ => Err("write the base in hexadecimal with 0x, as in prog@0x555555554000".to_owned()),
    }
}

fn core(text: &str) -> Result<pmu::Midr, pmu::IdentifyError> {
    pmu::Catalog::default().try_identify(text)
}

fn ratio(text: &str) -> Result<String, &'static str> {
    views::parse_ratio(text).ok_or("expected two whole numbers, as in 308:2")?;
    Ok(text.to_owned())
}

fn parameter(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}

impl Input {
    /// Fails when a file that was named cannot be read, or when nothing could be.
    pub fn load(&self) -> anyhow::Result<Loaded> {
        self.options
            .load(Session::default(), &self.files, &self.baseline)
    }

    /// The same with all captures in memory, as the page has them.
    pub fn load_runs(&self) -> anyhow::Result<Loaded> {
        self.options
            .load(Session::of_runs(), &self.files, &self.baseline)
    }
}

/// Why some files gave no capture or dump.
#[derive(Debug)]
struct NoData(String);

impl std::fmt::Display for NoData {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl Options {
    /// `None` for a file that neither looks like a run nor turns out to be one.
    pub fn load_run(&self, run: &Run) -> anyhow::Result<Option<Loaded>> {
        match self.load(Session::default(), &run.files(), &[]) {
            Err(error) if run.kind == FileKind::Other && error.is::<NoData>() => {
                say(format!(
                    "skipped {}, which is no capture or dump",
                    run.path.display()
                ));
                Ok(None)
            }
            loaded => loaded.map(Some),
        }
    }

    fn load(
        &self,
        mut session: Session,
        files: &[PathBuf],
        baseline: &[PathBuf],
    ) -> anyhow::Result<Loaded> {
        if let Some(misread) = views::check(&self.view()).into_iter().next() {
            return Err(
                clap::Error::raw(clap::error::ErrorKind::InvalidValue, misread.message).into(),
            );
        }
        let (mut inputs, mut refusals) = (Inputs::default(), Vec::new());
        self.search.check()?;
        let binaries = self.binary.iter().map(|(path, _)| path);
        // A slip in the last name is told before the first file is read.
        for path in files.iter().chain(binaries.clone()).chain(baseline) {
            if path != Path::new("-") {
                path.metadata().with_context(|| unreadable(path))?;
            }
        }
        for (role, paths) in [
            (Role::Main, files.iter().chain(binaries).collect::<Vec<_>>()),
            (Role::Baseline, baseline.iter().collect()),
        ] {
            session.begin(role);
            self.format
                .iter()
                .for_each(|format| session.force_format(format));
            for (place, path) in paths.iter().enumerate() {
                if role == Role::Main && place == files.len() {
                    session.end_runs();
                }
                push_all(&mut session, path, &mut inputs, &mut refusals)?;
            }
            let opened = session.finish();
            refusals.extend(opened.refusals);
            if !opened.has_data {
                refusals.extend(
                    refusals
                        .is_empty()
                        .then(|| "there is no capture or dump among these files".to_owned()),
                );
                bail!(NoData(refusals.join("\n")));
            }
            refusals.extend(opened.notices);
            let needs = self.needs(&paths, &session, role)?;
            session.begin(role);
            push_found(&mut session, &needs, &mut inputs, &mut refusals);
            let opened = session.finish();
            refusals.extend(opened.refusals.into_iter().chain(opened.notices));
        }
        for (path, base) in &self.binary {
            base.iter()
                .for_each(|&base| session.set_bias(&path.to_string_lossy(), base));
        }
        refusals.iter().for_each(say);
        Ok(Loaded {
            session,
            view: self.view(),
            refusals,
            inputs,
        })
    }

    /// The files on this machine that explain the capture. A bundle or a pipe has brought its own.
    fn needs(&self, paths: &[&PathBuf], session: &Session, role: Role) -> anyhow::Result<Bundle> {
        let mut needs = Bundle::default();
        if let Some(capture) = paths
            .iter()
            .find_map(|path| Capture::of_loaded(path, session, role))
        {
            needs.add_needs(&capture, &self.search);
        }
        needs.add_sources(&self.search)?;
        Ok(needs)
    }

    pub fn view(&self) -> View {
        let mut view = View::default();
        self.midr.iter().for_each(|midr| view.set("midr", midr));
        let number = |value: Option<u8>| value.map(|value| value.to_string());
        for (key, value) in [
            ("mtc-period", number(self.mtc_period)),
            ("tsc-art-ratio", self.tsc_art_ratio.clone()),
            ("max-nonturbo-ratio", number(self.max_nonturbo_ratio)),
        ] {
            view.set(key, value.unwrap_or_default());
        }
        self.set
            .iter()
            .for_each(|(key, value)| view.add(key, value));
        view
    }
}

fn unreadable(path: &Path) -> String {
    format!("cannot read {}", path.display())
}

/// Fails if `path` itself cannot be read. Whatever cannot be read inside a folder is a refusal.
fn push_all(
    session: &mut Session,
    path: &Path,
    inputs: &mut Inputs,
    refusals: &mut Vec<String>,
) -> anyhow::Result<()> {
    if path == Path::new("-") {
        inputs.has_stdin = true;
        let pushed = push(session, "standard input", None, io::stdin().lock());
        return pushed.context("cannot read standard input");
    }
    if !path.is_dir() {
        inputs.named.push(path.into());
        return push_file(session, path).with_context(|| unreadable(path));
    }
    path.read_dir().with_context(|| unreadable(path))?;
    for entry in WalkDir::new(path).sort_by_file_name() {
        let (place, pushed) = match entry {
            Ok(entry) => match entry.path().metadata() {
                // A pipe is read when it is named, and not when it merely lies in a folder.
                Ok(found) if !found.is_file() => continue,
                // A link to nothing is no file.
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                _ => (entry.path().to_owned(), push_file(session, entry.path())),
            },
            Err(error) => {
                let place = error.path().unwrap_or(path).to_owned();
                (place, error.into_io_error().map_or(Ok(()), Err))
            }
        };
        match pushed {
            Ok(()) => inputs.in_folders.push(place),
            Err(error) => refusals.push(format!("{}: {error}", unreadable(&place))),
        }
    }
    Ok(())
}

/// A file that the user gave takes the place of one of its name that was found.
fn push_found(
    session: &mut Session,
    needs: &Bundle,
    inputs: &mut Inputs,
    refusals: &mut Vec<String>,
) {
    let given = inputs.named.iter().chain(&inputs.in_folders);
    let given: HashSet<_> = given
        .filter_map(|path| Some(path.file_name()?.to_owned()))
        .collect();
    for (name, content) in needs.members() {
        if name.file_name().is_some_and(|name| given.contains(name)) {
            continue;
        }
        let shown = name.to_string_lossy();
        let pushed = match content {
            Content::Bytes(bytes) => push(session, &shown, None, &bytes[..]),
            Content::File(path) => File::open(path).and_then(|file| {
                inputs.in_folders.push(path.clone());
                let (path, found) = (path.clone(), file.metadata()?);
                push(session, &shown, Some(OnDisk { path, found }), file)
            }),
        };
        refusals.extend(
            pushed
                .err()
                .map(|error| format!("{}: {error}", unreadable(name))),
        );
    }
}

fn push_file(session: &mut Session, path: &Path) -> io::Result<()> {
    let file = File::open(path)?;
    let found = Some(file.metadata()?).filter(|found| found.is_file());
    let on_disk = found.map(|found| OnDisk {
        path: path.into(),
        found,
    });
    push(session, &path.to_string_lossy(), on_disk, file)
}

fn push(
    session: &mut Session,
    name: &str,
    on_disk: Option<OnDisk>,
    file: impl Read,
) -> io::Result<()> {
    let found = on_disk.as_ref().map(|it| &it.found);
    let size = found.map(|it| it.len());
    let modified = found.and_then(|it| it.modified().ok()?.duration_since(UNIX_EPOCH).ok());
    let progress = size
        .filter(|&size| size > 256 << 20)
        .map_or_else(ProgressBar::hidden, ProgressBar::new);
    let style = ProgressStyle::with_template("reading {bytes} of {total_bytes} {wide_bar}")
        .map_err(io::Error::other)?;
    let progress = progress
        .with_style(style)
        .with_finish(indicatif::ProgressFinish::AndClear);
    let (mut file, mut block) = (progress.wrap_read(file), vec![0; BLOCK]);
    session.open(name, size);
    session.set_modified(modified.map(|it| it.as_secs()));
    on_disk
        .into_iter()
        .for_each(|it| session.set_storage(Arc::new(it)));
    loop {
        let len = file.read(&mut block)?;
        if len == 0 || !session.push(&block[..len]) {
            return Ok(());
        }
    }
}
