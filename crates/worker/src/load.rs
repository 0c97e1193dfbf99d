//! Reading drops into the session, one after another.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use analysis::Session;
use js_sys::Array;
use report::Role;
use report::message::{Progress, Reply, Source};
use wasm_bindgen::JsCast;
use wasm_bindgen_futures::spawn_local;
use web_sys::Blob;

use crate::SESSION;
use crate::host::{self, Caller};
use crate::stream::Stream;

enum Place {
    Blob(Blob),
    Url(String),
}

struct Job {
    caller: Caller,
    role: Role,
    /// By path, so that the same files give the same result in whatever order they were picked.
    files: Vec<(String, Place)>,
    cancelled: Cell<bool>,
}

thread_local! {
    /// The first is being read.
    static JOBS: RefCell<VecDeque<Rc<Job>>> = RefCell::default();
}

pub fn enqueue(caller: Caller, role: Role, sources: Vec<Source>, blobs: &Array) {
    let file = |(index, Source { path, url }): (u32, Source)| {
        (
            path,
            url.map_or_else(
                || Place::Blob(blobs.get(index).unchecked_into()),
                Place::Url,
            ),
        )
    };
    let mut files: Vec<_> = (0..).zip(sources).map(file).collect();
    files.sort_by(|a, b| a.0.cmp(&b.0));
    JOBS.with_borrow_mut(|jobs| {
        jobs.push_back(Rc::new(Job {
            caller,
            role,
            files,
            cancelled: Cell::new(false),
        }));
        if jobs.len() == 1 {
            spawn_local(work());
        }
    });
}

pub fn cancel() {
    JOBS.with_borrow(|jobs| jobs.iter().for_each(|job| job.cancelled.set(true)));
}

async fn work() {
    while let Some(job) = JOBS.with_borrow(|jobs| jobs.front().cloned()) {
        job.caller.send(&job.run().await);
        JOBS.with_borrow_mut(VecDeque::pop_front);
    }
}

impl Job {
    async fn run(&self) -> Reply {
        let size = |(_, place): &(String, Place)| match place {
            Place::Blob(blob) => Some(blob.size() as u64),
            Place::Url(_) => None,
        };
        let mut progress = Progress {
            total: self.files.iter().map(size).sum(),
            ..Progress::default()
        };
        let mut faults = Vec::new();
        SESSION.with_borrow_mut(|session| session.begin(self.role));
        for (path, place) in self.files.iter().take_while(|_| !self.cancelled.get()) {
            progress.label.clone_from(path);
            faults.extend(
                self.read(path, place, &mut progress)
                    .await
                    .err()
                    .map(|why| format!("{path}: {why}.")),
            );
        }
        if self.cancelled.get() {
            SESSION.with_borrow_mut(Session::cancel);
        }
        let mut opened = SESSION.with_borrow_mut(Session::finish);
        // A large capture has pushed out the old one by the time that it is cancelled, and the page must hear of that.
        if self.cancelled.get() && opened.has_data {
            return Reply::Dropped;
        }
        opened.refusals.splice(0..0, faults);
        Reply::Opened(opened)
    }

    async fn read(&self, path: &str, place: &Place, progress: &mut Progress) -> Result<(), String> {
        let (mut stream, size) = match place {
            Place::Blob(blob) => (Stream::of(blob), Some(blob.size() as u64)),
            Place::Url(url) => {
                let stream = Stream::fetch(url).await?;
                progress.total = stream.size.map(|size| size.saturating_add(progress.done));
                (stream, None)
            }
        };
        let (before, mut chunk, mut has_time) = (progress.done, Vec::new(), host::slice());
        // A file that cannot be read at all must not be taken for an empty one.
        let mut has_more = stream.read(&mut chunk).await?;
        SESSION.with_borrow_mut(|session| session.open(path, size));
        self.caller.send(&Reply::Progress(progress.clone()));
        while has_more
            && !self.cancelled.get()
            && SESSION.with_borrow_mut(|session| session.push(&chunk))
        {
            progress.done += chunk.len() as u64;
            if !has_time() {
                progress.total = progress.total.filter(|&total| total >= progress.done);
                self.caller.send(&Reply::Progress(progress.clone()));
                host::breathe().await;
                has_time = host::slice();
            }
            has_more = stream.read(&mut chunk).await?;
        }
        progress.done = size.map_or(progress.done, |size| before + size);
        Ok(())
    }
}
