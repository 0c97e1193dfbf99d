//! Writing out what passes the view's filters, a piece at a time, so that no export is held whole.

mod bolt;
mod calls;
mod columns;
mod counters;
mod firefox;
mod line;
mod offer;
mod perfetto;
mod records;
mod sink;
mod tracks;
mod typed;

use report::export::{Export, table_csv};

use crate::page;
use crate::params::Params;
use crate::sources::Sources;
use crate::task::Task;
use crate::viewer::Viewer;
pub use columns::Column;
use line::CsvLine;
pub use line::Type;
use offer::check_filters;
pub use offer::offered;
use sink::{PIECE, Sink};
pub use typed::TypedRows;

pub enum Piece {
    /// May be empty.
    More(Vec<u8>),
    Last(Vec<u8>),
    /// Why there is nothing to write, or no more.
    Refused(String),
}

pub struct Exporter {
    task: Task<Result<(), String>>,
    sink: Sink,
}

impl Exporter {
    pub(crate) fn new(viewer: &Viewer, export: Export, params: Params) -> Self {
        let sink = Sink::default();
        let out = sink.clone();
        let task = viewer.task(params, async move |sources, params| {
            write(&export, sources, params, &out).await
        });
        Self { task, sink }
    }

    /// It must not be asked again after the last piece.
    pub fn next(&mut self, keep_going: &dyn Fn() -> bool) -> Piece {
        match self.task.advance(&|| self.sink.is_empty() && keep_going()) {
            None => Piece::More(self.sink.take()),
            Some(Ok(())) => Piece::Last(self.sink.take()),
            Some(Err(why)) => Piece::Refused(why),
        }
    }
}

async fn write(
    export: &Export,
    sources: &Sources<'_>,
    params: &Params,
    out: &Sink,
) -> Result<(), String> {
    check_filters(params)?;
    let line = &mut CsvLine::default();
    match export {
        Export::Table(id) => table(id, sources, params, out).await,
        Export::Records => records::write(sources.samples.as_ref(), line, out).await,
        Export::Counters => counters::write(sources.readings.as_ref(), params, line, out).await,
        Export::Calls => calls::write(sources.calls.as_ref(), line, out).await,
        Export::Perfetto => perfetto::write(sources, out).await,
        Export::Firefox => firefox::write(sources, out).await,
        Export::Bolt => bolt::write(sources, out).await,
    }
}

async fn table(id: &str, sources: &Sources<'_>, params: &Params, out: &Sink) -> Result<(), String> {
    let mut done = 0;
    loop {
        let table = page::rows(sources, &params.with_window(id, done..done + PIECE)).await;
        if table.columns.is_empty() {
            return Err(format!("this view has no table {id}"));
        }
        done += table.rows.len();
        out.send(table_csv(&table)).await;
        if table.rows.is_empty() || done >= table.total as usize {
            return Ok(());
        }
    }
}
