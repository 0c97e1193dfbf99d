//! The crate's front: files go in, answers come out.

use std::cell::{OnceCell, RefCell};
use std::sync::Arc;

use ingest::{Batch, Incoming};
use model::{Dataset, Machine, name_in};
use report::export::Export;
use report::message::{Preview, Swapped};
use report::share::Order;
use report::{Answer, Detail, Diagnostic, Opened, Query, Role, View, format, parameter};

use crate::export::{self, Exporter, TypedRows};
use crate::params::Params;
use crate::query::{self, Grouped};
use crate::runs::{self, Digest, Gate, Merged, Overall};
use crate::share::{Redacted, Sharing};
use crate::sources::Sources;
use crate::task::Task;
use crate::viewer::Viewer;
use crate::{diagnostics, json, timeline};

/// Past this size a capture is not kept beside the one that it will replace.
const LARGE_CAPTURE: u64 = 32 << 20;
/// wasm32 has 4 GiB in all, and binaries and answers need some.
const MEMORY_LIMIT: usize = if usize::BITS == 32 {
    3 << 30
} else {
    usize::MAX
};

/// A drop is `begin`, then `open`, `push` and `close` for each file, then `finish` or `cancel`.
#[derive(Default)]
pub struct Session {
    main: Dataset,
    baseline: Dataset,
    /// Of the files as they are now.
    viewer: OnceCell<Viewer>,
    /// The last report's, since the dialog makes one again at every change.
    redacted: RefCell<Option<Redacted>>,
    takes_runs: bool,
    role: Role,
    batch: Batch,
    file: Option<Incoming>,
}

impl Session {
    /// One that keeps all the captures of a drop, as runs.
    pub fn of_runs() -> Self {
        Self {
            takes_runs: true,
            ..Self::default()
        }
    }

    /// Starts a drop, and abandons any that is under way.
    pub fn begin(&mut self, role: Role) {
        self.cancel();
        (self.role, self.batch.takes_runs) = (role, self.takes_runs);
        let other = if role == Role::Main {
            &self.baseline
        } else {
            &self.main
        };
        self.batch.memory_limit = MEMORY_LIMIT.saturating_sub(other.heap_size());
    }

    /// Further captures of this drop are refused.
    pub fn end_runs(&mut self) {
        self.batch.takes_runs = false;
    }

    /// Reads this drop's unrecognised files as one of [`RAW_FORMATS`](crate::RAW_FORMATS).
    pub fn force_format(&mut self, format: &str) {
        self.batch.forced_format = Some(format.to_owned());
    }

    /// Records of this drop that do not fit in so many bytes are counted and left out.
    pub fn limit_memory(&mut self, bytes: usize) {
        self.batch.memory_limit = bytes;
    }

    /// Starts a file. `path` includes the folders that it was dropped in.
    pub fn open(&mut self, path: &str, size: Option<u64>) {
        self.close();
        self.file = Some(Incoming::new(path, size, 0));
    }

    /// Says when the open file was last modified, in seconds since 1970. It tells a source that is newer than its binary.
    pub fn set_modified(&mut self, seconds: Option<u64>) {
        if let Some(file) = &mut self.file {
            file.modified = seconds;
        }
    }

    /// Lets the open file be read at any offset, now and later. A large binary then costs only the sections that are needed.
    pub fn set_storage(&mut self, storage: Arc<dyn symbols::Storage>) {
        if let Some(file) = &mut self.file {
            file.storage = Some(storage);
        }
    }

    /// Takes the file's next bytes. The rest of it need not be read once this returns false.
    pub fn push(&mut self, bytes: &[u8]) -> bool {
        let Some(file) = &mut self.file else {
            return false;
        };
        self.batch.received += bytes.len() as u64;
        file.push(bytes, &mut self.batch);
        let wants_more = !file.is_skipped();
        if self.batch.capture_size() > LARGE_CAPTURE {
            self.close_replaced();
        }
        wants_more
    }

    /// Frees what the capture that is being read will replace. Returns whether there was anything.
    fn close_replaced(&mut self) -> bool {
        let had_data = self.dataset(self.role).has_data();
        if had_data {
            let dataset = self.edit(self.role);
            *dataset = Dataset {
                library: std::mem::take(&mut dataset.library),
                is_left_over: true,
                ..Dataset::default()
            };
        }
        had_data
    }

    /// About how many bytes the capture that is being read takes so far.
    pub fn capture_heap_size(&self) -> usize {
        self.batch.capture_heap_size()
    }

    /// Memory has run short. The capture that is being read gets that of the one it replaces, or else stops growing.
    pub fn relieve_memory(&mut self) {
        if !self.is_reading_capture() || self.close_replaced() {
            return;
        }
        match self.dataset(self.role).is_left_over {
            true => *self.edit(self.role) = Dataset::default(),
            false => self.limit_memory(0),
        }
    }

    /// Whether the drop under way has brought a capture.
    pub fn is_reading_capture(&self) -> bool {
        self.batch.capture_size() > 0
    }

    /// A picture of the capture that is being read, once there is something to draw.
    pub fn preview(&self, bins: u32) -> Option<Preview> {
        self.batch
            .preview(bins.min(timeline::MOST_BINS))
            .map(timeline::preview)
    }

    pub fn close(&mut self) {
        if let Some(file) = self.file.take() {
            file.close(&mut self.batch);
        }
    }

    pub fn cancel(&mut self) {
        (self.file, self.batch) = (None, Batch::default());
    }

    fn dataset(&self, role: Role) -> &Dataset {
        match role {
            Role::Main => &self.main,
            Role::Baseline => &self.baseline,
        }
    }

    /// See [`folder::read_first`](ingest::folder::read_first).
    pub fn reads_first(paths: &[&str]) -> Vec<bool> {
        ingest::folder::read_first(paths)
    }

    /// See [`folder::may_be_data`](ingest::folder::may_be_data).
    pub fn may_be_data(paths: &[&str]) -> Vec<bool> {
        ingest::folder::may_be_data(paths)
    }

    /// See [`folder::named`](ingest::folder::named).
    pub fn names(&self, role: Role, paths: &[&str]) -> Vec<bool> {
        ingest::folder::named(paths, self.dataset(role))
    }

    /// The capture that is open.
    pub fn recording(&self, role: Role) -> Option<&model::Recording> {
        self.dataset(role).recording.as_deref()
    }

    /// Forgets every result.
    fn edit(&mut self, role: Role) -> &mut Dataset {
        (self.viewer, self.redacted) = Default::default();
        match role {
            Role::Main => &mut self.main,
            Role::Baseline => &mut self.baseline,
        }
    }

    pub fn finish(&mut self) -> Opened {
        self.close();
        let (mut batch, mut notices) = (std::mem::take(&mut self.batch), Vec::new());
        let had_files = batch.has_files();
        let brought_data = ingest::take(self.edit(self.role), &mut batch, &mut notices);
        let mut refusals = batch.refusals;
        refusals.append(&mut batch.faults);
        // A folder holds many files that nobody meant to open. They are an error only when nothing else came.
        let list = if brought_data || had_files {
            &mut notices
        } else {
            batch.unknown.append(&mut batch.paperwork);
            &mut refusals
        };
        match batch.unknown.len() {
            ..=3 => list.append(&mut batch.unknown),
            count => list.push(format!(
                "Skipped {}. The first is {}",
                format::counted(count as u64, "file"),
                batch.unknown[0]
            )),
        }
        Opened {
            replaced: brought_data && !batch.is_further_pass && self.role == Role::Main,
            keeps_core: batch.keeps_core,
            has_data: self.main.has_data(),
            identity: self.identity(),
            refusals,
            notices,
        }
    }

    fn identity(&self) -> String {
        let (capture, dump) = (&self.main.recording, &self.main.counts);
        let size = capture
            .as_ref()
            .map(|it| it.size)
            .or(dump.as_ref().map(|it| it.size));
        let name = self.main.names().into_iter().next().unwrap_or_default();
        format!("{name}\n{}", size.unwrap_or(0))
    }

    /// Says where a binary that was opened as `path` was loaded, for a capture that has no mappings.
    pub fn set_bias(&mut self, path: &str, bias: u64) {
        self.edit(Role::Main).biases.insert(path.to_owned(), bias);
    }

    pub fn close_baseline(&mut self) {
        *self.edit(Role::Baseline) = Dataset::default();
    }

    /// Makes the baseline the main files, and those the baseline. `None` if there is no baseline.
    pub fn swap(&mut self, view: &View) -> Option<Swapped> {
        if !self.baseline.has_data() {
            return None;
        }
        let assumptions = self.viewer().params(view, Detail::screen(0)).assumptions;
        let machine = Machine::of_baseline(&self.baseline, &self.main, &assumptions);
        self.edit(Role::Main);
        std::mem::swap(&mut self.main, &mut self.baseline);
        // The vendors' tables serve both, and are kept with the main files.
        std::mem::swap(&mut self.main.catalog, &mut self.baseline.catalog);

        // Filters go, since times and ids are those of one side.
        let kept = [
            parameter::TAB,
            parameter::PANEL,
            parameter::PER,
            parameter::COMPARE_BY,
            parameter::PMU_MIDR,
            parameter::SLOTS,
            parameter::SVE_BITS,
        ];
        let mut swapped =
            view.only(|key| parameter::find(key).is_some_and(|it| kept.contains(&it)));
        for (a, b) in [
            (parameter::MIDR, parameter::BASELINE_MIDR),
            (parameter::RUN, parameter::BASELINE_RUN),
        ] {
            swapped.set(a, view.get(b).unwrap_or_default());
            swapped.set(b, view.get(a).unwrap_or_default());
        }
        // Only a baseline borrows its core, so the new main dump must be told.
        if machine.is_borrowed() {
            let stated = machine
                .main_core()
                .map(|midr| name_in(&self.main.catalog, midr));
            let core = view.get(parameter::MIDR).map(str::to_owned).or(stated);
            swapped.set(parameter::MIDR, core.unwrap_or_default());
        }
        Some(Swapped {
            view: swapped,
            identity: self.identity(),
        })
    }

    fn viewer(&self) -> &Viewer {
        self.viewer
            .get_or_init(|| Viewer::new(self.main.clone(), self.baseline.clone()))
    }

    pub fn ask(&self, query: &Query) -> Task<Answer> {
        self.viewer().ask(query)
    }

    /// What `auxscope report --json` prints.
    pub fn report(&self, view: &View) -> json::Report {
        let params = self.viewer().params(view, Detail::screen(1024));
        self.viewer()
            .task(params, async |sources, params| {
                json::report(sources, params).await
            })
            .finish()
    }

    /// What `auxscope query` prints. Each of `by` and `measures` may be a list. The error says what the files have instead.
    pub fn query(
        &self,
        view: &View,
        by: &[String],
        measures: &[String],
    ) -> Result<Grouped, String> {
        let (by, measures, params) = (
            query::items(by),
            query::items(measures),
            self.viewer().params(view, Detail::screen(0)),
        );
        self.viewer()
            .task(params, async move |sources, params| {
                query::grouped(sources, params, &by, &measures).await
            })
            .finish()
    }

    /// Adds these files' rows to a query over several captures. `run` is their name there.
    pub fn merge(&self, view: &View, run: &str, mut merged: Merged) -> Result<Merged, String> {
        let run = run.to_owned();
        self.run(view, async move |sources, params| {
            merged.add(sources, params, &run).await.map(|()| merged)
        })
    }

    /// Adds these files to the report of several captures.
    pub fn add_to(&self, view: &View, run: &str, mut overall: Overall) -> Overall {
        let run = run.to_owned();
        self.run(view, async move |sources, params| {
            overall.add(sources, params, &run).await;
            overall
        })
    }

    /// What `auxscope compare` keeps of these files: a digest for each run in them.
    pub fn digests(&self, view: &View, name: &str, gates: &[Gate]) -> Vec<Digest> {
        let (name, gates) = (name.to_owned(), gates.to_vec());
        self.run(view, async move |sources, params| {
            runs::digests(sources, params, &name, &gates).await
        })
    }

    pub fn diagnostics(&self, view: &View) -> Vec<Diagnostic> {
        self.run(view, async |sources, params| {
            diagnostics::all(sources, params).await
        })
    }

    fn run<T>(&self, view: &View, work: impl AsyncFnOnce(&Sources, &Params) -> T + 'static) -> T {
        self.viewer()
            .task(self.viewer().params(view, Detail::screen(0)), work)
            .finish()
    }

    /// The raw data. `run` is these files' name in its rows.
    pub fn typed_rows(&self, view: &View, run: &str) -> Result<TypedRows, String> {
        TypedRows::new(
            self.viewer(),
            self.viewer().params(view, Detail::screen(0)),
            run,
        )
    }

    /// What there is to export besides tables. The first is the raw data.
    pub fn exports(&self, view: &View) -> Task<Vec<Export>> {
        let params = self.viewer().params(view, Detail::screen(0));
        self.viewer()
            .task(params, async |sources, _| export::offered(sources))
    }

    pub fn export(&self, export: Export, view: &View) -> Exporter {
        Exporter::new(
            self.viewer(),
            export,
            self.viewer().params(view, Detail::screen(1024)),
        )
    }

    pub fn share(&self, order: Order) -> Sharing {
        Sharing::new(self.viewer(), &mut self.redacted.borrow_mut(), order)
    }
}
