//! The page's end of the worker that holds the capture.

use std::collections::BTreeMap;

use futures_channel::oneshot;
use js_sys::{Array, Float64Array};
use leptos::prelude::*;
use report::message::{Preview, Progress, Reply, Request, Stage};
use report::{Answer, Page, Query};
use serde::Serialize;
use wasm_bindgen::prelude::*;
use web_sys::{ErrorEvent, MessageEvent, Worker, WorkerOptions, WorkerType};

use crate::browser;

#[derive(Default)]
struct Line {
    worker: Option<Running>,
    sent: u32,
    /// The number of the last request for a page.
    newest_page: u32,
    waiting: BTreeMap<u32, oneshot::Sender<(Reply, JsValue)>>,
}

struct Running {
    worker: Worker,
    _listener: Closure<dyn Fn(web_sys::Event)>,
}

#[derive(Clone, Copy)]
pub struct Engine {
    line: StoredValue<Line, LocalStorage>,
    /// Whether a request has had no reply yet.
    pub busy: RwSignal<bool>,
    pub progress: RwSignal<Progress>,
    pub preview: RwSignal<Option<Preview>>,
    /// That of a long query, while it runs.
    pub stage: RwSignal<Option<Stage>>,
    /// An approximate answer to the last request for a page.
    pub sketch: RwSignal<Option<Page>>,
    /// Why the worker last died.
    pub death: RwSignal<Option<String>>,
}

impl Engine {
    pub fn new() -> Self {
        Self {
            line: StoredValue::new_local(Line::default()),
            busy: RwSignal::new(false),
            progress: RwSignal::default(),
            preview: RwSignal::default(),
            stage: RwSignal::default(),
            sketch: RwSignal::default(),
            death: RwSignal::new(None),
        }
    }

    /// The worker, started if need be. It fetches the decoders by itself, so the page never waits for them.
    pub fn start(self) -> Option<Worker> {
        if let Some(running) = &self.line.read_value().worker {
            return Some(running.worker.clone());
        }
        let options = WorkerOptions::new();
        options.set_type(WorkerType::Module);
        let worker =
            Worker::new_with_options(&browser::asset("start-worker.js")?, &options).ok()?;
        let listener = Closure::<dyn Fn(_)>::new(move |event: web_sys::Event| {
            match event.dyn_ref::<MessageEvent>() {
                Some(message) => self.receive(&message.data().unchecked_into()),
                None => self.die(
                    event
                        .dyn_ref()
                        .map_or("it could not be loaded".to_owned(), ErrorEvent::message),
                ),
            }
        });
        worker.set_onmessage(Some(listener.as_ref().unchecked_ref()));
        worker.set_onerror(Some(listener.as_ref().unchecked_ref()));
        self.line.write_value().worker = Some(Running {
            worker: worker.clone(),
            _listener: listener,
        });
        Some(worker)
    }

    /// Ends the worker and frees all that it held. Whoever waits for a reply gets [`Reply::Dropped`].
    pub fn stop(self) {
        let mut line = self.line.write_value();
        if let Some(running) = line.worker.take() {
            running.worker.set_onmessage(None);
            running.worker.set_onerror(None);
            running.worker.terminate();
        }
        line.waiting.clear();
        self.busy.set(false);
        self.stage.set(None);
        self.sketch.set(None);
    }

    fn die(self, reason: String) {
        self.death.set(Some(reason));
        self.stop();
    }

    fn receive(self, message: &Array) {
        let mut reply = serde_wasm_bindgen::from_value(message.get(1))
            .unwrap_or_else(|error| Reply::Failed(error.to_string()));
        if let Reply::Answer(Answer::Timeline(timeline)) = &mut reply {
            let (all, mut end) = (message.get(2).unchecked_into::<Float64Array>(), 0);
            timeline.put_numbers(|len| {
                end += len;
                all.subarray(end - len, end).to_vec()
            });
        }
        let number = message.get(0).as_f64().unwrap_or_default() as u32;
        match reply {
            Reply::Progress(progress) => self.progress.set(progress),
            Reply::Preview(preview) => self.preview.set(Some(preview)),
            Reply::Working(stage) => self.stage.set(Some(stage)),
            Reply::Sketch(Answer::Page(page)) if number == self.line.read_value().newest_page => {
                self.sketch.set(Some(page))
            }
            Reply::Sketch(_) => {}
            Reply::Died(reason) => self.die(reason),
            reply => {
                let mut line = self.line.write_value();
                if let Some(caller) = line.waiting.remove(&number) {
                    _ = caller.send((reply, message.get(2)));
                }
                if number == line.newest_page {
                    self.sketch.set(None);
                }
                self.stage.set(None);
                self.busy.set(!line.waiting.is_empty());
            }
        }
    }

    /// Sends the request at once, and returns its reply with the attachment.
    pub fn call(
        self,
        request: &Request,
        attachment: &JsValue,
    ) -> impl Future<Output = (Reply, JsValue)> + use<> {
        let (caller, reply) = oneshot::channel();
        let serializer =
            serde_wasm_bindgen::Serializer::new().serialize_large_number_types_as_bigints(true);
        let number = self.line.read_value().sent + 1;
        let post = |worker: Worker| {
            worker
                .post_message(&Array::of3(
                    &number.into(),
                    &request.serialize(&serializer).ok()?,
                    attachment,
                ))
                .ok()
        };
        if self.start().and_then(post).is_some() {
            let mut line = self.line.write_value();
            line.sent = number;
            if let Request::Ask(Query::Page { .. }) = request {
                line.newest_page = number;
            }
            line.waiting.insert(number, caller);
            self.busy.set(true);
        } else {
            let reason =
                "The decoders are not available here. Open the capture in the auxscope viewer.";
            _ = caller.send((Reply::Failed(reason.to_owned()), JsValue::UNDEFINED));
        }
        async { reply.await.unwrap_or((Reply::Dropped, JsValue::UNDEFINED)) }
    }
}
