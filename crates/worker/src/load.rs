//! Reading drops into the session, one after another.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

use futures_util::future::{AbortHandle, AbortRegistration, Abortable};
use js_sys::{Array, Date, Reflect};
use report::message::{Progress, Reply, Source};
use report::{Opened, Role, format};
use views::Session;
use wasm_bindgen::JsCast;
use wasm_bindgen_futures::spawn_local;
use web_sys::Blob;

use crate::host::{self, Caller, Slice};
use crate::reserve::Reserve;
use crate::session::SESSION;
use crate::storage::Dropped;
use crate::stream::Stream;

/// Enough of a file to tell what it is, even through gzip.
const HEAD: i32 = 256 << 10;

/// Milliseconds before the first picture, and between later ones. A load that is over sooner draws none.
const FIRST_PREVIEW: f64 = 400.0;
const PREVIEW_EVERY: f64 = 1000.0;
/// Milliseconds between reports of progress. Each report makes the page paint, which takes a core from reading the file.
const PROGRESS_EVERY: f64 = 100.0;
const PREVIEW_BINS: u32 = 256;

#[derive(Clone)]
enum Place {
    Blob(Blob),
    Url(String),
}

type File = (String, Place);

/// Takes out the files whose paths `pick` marks.
fn take(files: &mut Vec<File>, pick: impl FnOnce(&[&str]) -> Vec<bool>) -> Vec<File> {
    let mut marks = pick(&Vec::from_iter(files.iter().map(|file| &*file.0))).into_iter();
    files
        .extract_if(.., |_| marks.next() == Some(true))
        .collect()
}

/// How far a drop has come, and when the page last heard of it.
struct Pace {
    progress: Progress,
    reported: f64,
    slice: Slice,
}

struct Job {
    caller: Caller,
    role: Role,
    /// By path, so that the same files give the same result in whatever order they were picked.
    files: Vec<File>,
    /// Those of a large folder that are read only if something names them.
    waiting: Vec<File>,
    stop: AbortHandle,
    stopped: RefCell<Option<AbortRegistration>>,
}

thread_local! {
    /// The first is being read.
    static JOBS: RefCell<VecDeque<Rc<Job>>> = RefCell::default();
    /// What the main capture's folders have left unread. A later drop may name it.
    static WAITING: RefCell<Vec<File>> = RefCell::default();
}

fn current() -> Option<Rc<Job>> {
    JOBS.with_borrow(|jobs| jobs.front().cloned())
}

pub fn enqueue(caller: Caller, role: Role, sources: Vec<Source>, blobs: &Array) {
    let file = |(index, Source { path, url }): (u32, Source)| {
        let blob = || Place::Blob(blobs.get(index).unchecked_into());
        (path, url.map_or_else(blob, Place::Url))
    };
    let mut files: Vec<_> = (0..).zip(sources).map(file).collect();
    report::order::sort_by(&mut files, |a, b| a.0.cmp(&b.0));
    let (stop, stopped) = AbortHandle::new_pair();
    let job = Rc::new(Job {
        caller,
        role,
        files: take(&mut files, Session::reads_first),
        waiting: files,
        stop,
        stopped: Some(stopped).into(),
    });
    match current() {
        Some(running) => spawn_local(supersede(running, job.clone())),
        None => spawn_local(work()),
    }
    JOBS.with_borrow_mut(|jobs| jobs.push_back(job));
}

pub fn cancel() {
    JOBS.with_borrow(|jobs| jobs.iter().for_each(|job| job.stop.abort()));
}

/// Gives up a capture that `next` would only replace. Binaries and dumps wait their turn, and join it.
async fn supersede(running: Rc<Job>, next: Rc<Job>) {
    if running.role == next.role
        && next.brings_capture().await
        && SESSION.with_borrow(Session::is_reading_capture)
    {
        running.stop.abort();
    }
}

async fn work() {
    while let Some(job) = current() {
        job.caller.send(&job.run().await);
        JOBS.with_borrow_mut(VecDeque::pop_front);
    }
}

impl Job {
    async fn brings_capture(&self) -> bool {
        for (path, place) in &self.files {
            let Place::Blob(blob) = place else { continue };
            let Ok(head) = blob.slice_with_i32_and_i32(0, HEAD) else {
                continue;
            };
            let (mut trial, mut stream) = (Session::default(), Stream::of(&head));
            trial.begin(self.role);
            trial.open(path, None);
            while let Ok(Some(chunk)) = stream.read().await
                && trial.push(chunk)
            {}
            if !trial.is_reading_capture() {
                trial.close();
            }
            if trial.is_reading_capture() {
                return true;
            }
        }
        false
    }

    async fn run(&self) -> Reply {
        let stopped = self.stopped.take().expect("a job runs once");
        let mut opened = None;
        if Abortable::new(self.read_needed(&mut opened), stopped)
            .await
            .is_err()
        {
            SESSION.with_borrow_mut(Session::cancel);
            let has_data = Self::finish().has_data;
            return opened.map_or(Reply::Abandoned { has_data }, Reply::Opened);
        }
        Reply::Opened(opened.unwrap_or_default())
    }

    fn finish() -> Opened {
        crate::share::cancel();
        SESSION.with_borrow_mut(Session::finish)
    }

    /// Reads the files, and then those that they name. `opened` has the outcome so far.
    async fn read_needed(&self, opened: &mut Option<Opened>) {
        let had_data = SESSION.with_borrow(|session| session.recording(self.role).is_some());
        let (mut waiting, mut first) = (self.waiting.clone(), self.read_drop(&self.files).await);
        if !first.has_data && !waiting.is_empty() {
            // The capture or dump may be one of many with its extension.
            let others = take(&mut waiting, Session::may_be_data);
            first = Opened {
                notices: Vec::new(),
                ..self.read_drop(&others).await
            };
        }
        let (own, is_main) = (waiting.len(), self.role == Role::Main);
        if is_main && !(had_data && first.replaced) {
            waiting.append(&mut WAITING.take());
        }
        let opened = opened.insert(first);
        loop {
            let named = SESSION
                .with_borrow(|session| take(&mut waiting, |paths| session.names(self.role, paths)));
            if named.is_empty() {
                break;
            }
            let more = self.read_drop(&named).await;
            opened.refusals.extend(more.refusals);
        }
        if let Some((example, _)) = waiting.first().filter(|_| own > 0) {
            opened.notices.push(format!(
                "Left {} unread that neither the capture nor a binary names, such as {example}. To use one, drop it by itself.",
                format::counted(waiting.len() as u64, "file"),
            ));
        }
        if is_main {
            WAITING.set(waiting);
        }
    }

    async fn read_drop(&self, files: &[File]) -> Opened {
        crate::share::cancel();
        SESSION.with_borrow_mut(|session| session.begin(self.role));
        let faults = self.read_all(files).await;
        let mut opened = Self::finish();
        opened.refusals.splice(0..0, faults);
        opened
    }

    /// Returns why files could not be read.
    async fn read_all(&self, files: &[File]) -> Vec<String> {
        let size = |(_, place): &File| match place {
            Place::Blob(blob) => Some(blob.size() as u64),
            Place::Url(_) => None,
        };
        let mut pace = Pace {
            progress: Progress {
                total: files.iter().map(size).sum(),
                ..Progress::default()
            },
            reported: 0.0,
            slice: Slice::SPENT,
        };
        let (mut faults, mut reserve) = (Vec::new(), Reserve::default());
        for (path, place) in files {
            pace.progress.label.clone_from(path);
            if let Err(why) = self.read(path, place, &mut pace, &mut reserve).await {
                faults.push(format!("{path}: {why}."));
            }
        }
        faults
    }

    async fn read(
        &self,
        path: &str,
        place: &Place,
        Pace {
            progress,
            reported,
            slice,
        }: &mut Pace,
        reserve: &mut Reserve,
    ) -> Result<(), String> {
        let (mut stream, size) = match place {
            Place::Blob(blob) => (Stream::of(blob), Some(blob.size() as u64)),
            Place::Url(url) => {
                let stream = Stream::fetch(url).await?;
                progress.total = stream.size.map(|size| size.saturating_add(progress.done));
                (stream, None)
            }
        };
        let (before, mut preview_due) = (progress.done, Date::now() + FIRST_PREVIEW);
        // A file that cannot be read at all must not be taken for an empty one.
        let mut next = stream.read().await?;
        let modified = match place {
            Place::Blob(blob) => Reflect::get(blob, &"lastModified".into()).ok(),
            Place::Url(_) => None,
        };
        let seconds = modified.and_then(|it| Some((it.as_f64()? / 1000.0) as u64));
        SESSION.with_borrow_mut(|session| {
            session.open(path, size);
            session.set_modified(seconds);
            if let Place::Blob(blob) = place {
                session.set_storage(Arc::new(Dropped(blob.clone())));
            }
        });
        while let Some(chunk) = next
            && SESSION.with_borrow_mut(|session| session.push(chunk))
        {
            progress.done += chunk.len() as u64;
            if !reserve.keep_up(SESSION.with_borrow(Session::capture_heap_size)) {
                SESSION.with_borrow_mut(Session::relieve_memory);
            }
            if !slice.has_time() {
                if Date::now() - *reported > PROGRESS_EVERY {
                    progress.total = progress.total.filter(|&total| total >= progress.done);
                    self.caller.send(&Reply::Progress(progress.clone()));
                    *reported = Date::now();
                }
                if self.role == Role::Main && Date::now() > preview_due {
                    if let Some(preview) =
                        SESSION.with_borrow(|session| session.preview(PREVIEW_BINS))
                    {
                        self.caller.send(&Reply::Preview(preview));
                    }
                    preview_due = Date::now() + PREVIEW_EVERY;
                }
                host::breathe().await;
                *slice = Slice::begin();
            }
            next = stream.read().await?;
        }
        progress.done = size.map_or(progress.done, |size| before + size);
        Ok(())
    }
}
