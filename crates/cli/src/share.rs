//! The options of `auxscope report` that make a link or a report file.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Context;
use report::share::{self, Form, Included, Made, Order, Progress, file};
use views::FileKind;

use crate::input::Loaded;
use crate::output::{self, Output};
use crate::site;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Private {
    Host,
    Commands,
    Directories,
    Source,
}

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Sharing")]
#[command(group(clap::ArgGroup::new("shared").multiple(true).conflicts_with("json")))]
pub struct Args {
    /// Print a report link to the viewer at this address
    #[arg(long, value_name = "BASE_URL", group = "shared", value_parser = base_url)]
    link: Option<String>,
    /// Let the link take 60,000 characters and not 4,000
    #[arg(long, requires = "link")]
    detailed: bool,
    /// Write a report file, which opens in a browser by itself
    #[arg(long, value_name = "FILE", group = "shared")]
    html: Option<PathBuf>,
    /// The report's title
    #[arg(long, value_name = "TEXT", requires = "shared")]
    title: Option<String>,
    /// A note for its reader
    #[arg(long, value_name = "TEXT", requires = "shared")]
    note: Option<String>,
    /// Include what is otherwise left out
    #[arg(long, value_name = "WHAT", value_delimiter = ',', requires = "shared")]
    include: Vec<Private>,
    /// Leave out symbol names and annotated code
    #[arg(long, requires = "shared")]
    no_symbols: bool,
}

pub fn base_url(text: &str) -> Result<String, &'static str> {
    let rest = text.trim().split_once("://").filter(|(scheme, rest)| {
        matches!(&*scheme.to_lowercase(), "http" | "https") && !rest.is_empty()
    });
    rest.map(|_| text.trim().replace(' ', "%20"))
        .ok_or("expected the viewer's address, starting with https:// or http://")
}

impl Args {
    pub fn is_wanted(&self) -> bool {
        self.link.is_some() || self.html.is_some()
    }

    pub fn run(&self, loaded: Loaded) -> anyhow::Result<()> {
        if let Some(path) = &self.html {
            let mut output = Output::derive(path, FileKind::Other, &loaded.inputs)?;
            let (template, wasm) = (asset(file::TEMPLATE)?, asset(file::WASM)?);
            let report = self.make(&loaded, Form::File)?.text;
            let html = file::fill(&String::from_utf8(template)?, &wasm, &report);
            let html = html.context("the viewer's report file is damaged")?;
            (output.file.write_all(html.as_bytes()))
                .with_context(|| format!("cannot write {}", path.display()))?;
            output.commit()?;
        }
        if let Some(base) = self.link.clone() {
            let most = if self.detailed {
                share::DETAILED_LINK
            } else {
                share::LINK
            };
            let made = self.make(&loaded, Form::Link { base, most })?;
            if !made.left_out.is_empty() {
                output::say(format!("the link leaves out: {}", made.left_out.join(", ")));
            }
            writeln!(std::io::stdout(), "{}", made.text)?;
        }
        Ok(())
    }

    fn make(&self, loaded: &Loaded, form: Form) -> Result<Made, share::Error> {
        let order = Order {
            form,
            view: loaded.view.clone(),
            title: self.title.clone().unwrap_or_default(),
            note: self.note.clone().unwrap_or_default(),
            included: Included {
                host: self.include.contains(&Private::Host),
                commands: self.include.contains(&Private::Commands),
                directories: self.include.contains(&Private::Directories),
                symbols: !self.no_symbols,
                source: self.include.contains(&Private::Source),
            },
        };
        let mut sharing = loaded.session.share(order);
        loop {
            if let Progress::Done(made) = sharing.advance(&|| true) {
                return made;
            }
        }
    }
}

/// From the folder of assets that the page names.
fn asset(name: &str) -> anyhow::Result<Vec<u8>> {
    let index = String::from_utf8(site::index()?)?;
    let assets = index
        .split_once("data-assets=\"")
        .and_then(|(_, rest)| rest.split_once("/\""));
    let asset = assets.and_then(|(folder, _)| site::file(&format!("{folder}/{name}")));
    asset.with_context(|| format!("the viewer in this copy has no {name}"))
}
