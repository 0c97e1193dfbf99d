//! The raw data of a capture or dump as batches of typed columns, for Parquet.

use report::export::Export;

use super::columns::{Batches, Column, Columns};
use super::offer::{check_filters, offered};
use super::sink::Sink;
use super::{calls, counters, records};
use crate::origin::host;
use crate::params::Params;
use crate::sources::Sources;
use crate::task::Task;
use crate::viewer::Viewer;

/// It gives at least one batch, or an error.
pub struct TypedRows {
    /// `spe`, `samples`, `calls` or `readings`, which have different columns.
    pub kind: &'static str,
    pub host: Option<String>,
    task: Option<Task<Result<(), String>>>,
    batches: Batches,
}

impl TypedRows {
    /// `run` names the capture in its rows.
    pub(crate) fn new(viewer: &Viewer, params: Params, run: &str) -> Result<Self, String> {
        let about = viewer.task(params.clone(), async |sources, _| {
            let export = offered(sources).into_iter().next()?;
            let kind = match export {
                Export::Calls => "calls",
                Export::Counters => "readings",
                _ if sources.samples.as_ref()?.profile.is_spe => "spe",
                _ => "samples",
            };
            Some((export, kind, host(sources.main).map(str::to_owned)))
        });
        let (export, kind, host) = about
            .finish()
            .ok_or("these files hold no records, calls or counts")?;
        let (batches, run) = (Batches::default(), run.to_owned());
        let out = batches.clone();
        let task = viewer.task(params, async move |sources, params| {
            write(&export, sources, params, &run, out).await
        });
        Ok(Self {
            kind,
            host,
            task: Some(task),
            batches,
        })
    }
}

async fn write(
    export: &Export,
    sources: &Sources<'_>,
    params: &Params,
    run: &str,
    batches: Batches,
) -> Result<(), String> {
    check_filters(params)?;
    let constants = match (export, &sources.samples) {
        // A dump's rows have a `run` of their own.
        (Export::Counters, _) => vec![("file", run)],
        (Export::Records, Some(samples)) => vec![("run", run), ("event", &*samples.profile.name)],
        _ => vec![("run", run)],
    };
    let (mut line, out) = (Columns::new(sources, &constants, batches), Sink::default());
    match export {
        Export::Calls => calls::write(sources.calls.as_ref(), &mut line, &out).await?,
        Export::Counters => {
            counters::write(sources.readings.as_ref(), params, &mut line, &out).await?
        }
        _ => records::write(sources.samples.as_ref(), &mut line, &out).await?,
    }
    line.end_batch();
    Ok(())
}

impl Iterator for TypedRows {
    type Item = Result<Vec<Column>, String>;

    fn next(&mut self) -> Option<Self::Item> {
        let is_idle = || self.batches.borrow().is_empty();
        if is_idle()
            && let Some(result) = self.task.as_mut()?.advance(&is_idle)
        {
            self.task = None;
            if let Err(why) = result {
                return Some(Err(why));
            }
        }
        self.batches.borrow_mut().pop_front().map(Ok)
    }
}
