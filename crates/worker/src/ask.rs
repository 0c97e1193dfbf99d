//! Answering queries, of which only the newest for each part of the screen matters.

use std::cell::RefCell;
use std::collections::BTreeMap;

use js_sys::Float64Array;
use report::message::Reply;
use report::{Answer, Query};
use wasm_bindgen::JsValue;

use crate::host::{self, Caller, Slice};
use crate::session::SESSION;

/// A query that has worked for so many milliseconds tells its progress, and gives a sketch first.
const LONG: f64 = 200.0;

#[derive(PartialEq, Eq, PartialOrd, Ord, Clone)]
enum Part {
    Page,
    Timeline,
    Details,
    Search,
    Table(String),
}

thread_local! {
    static NEWEST: RefCell<BTreeMap<Part, Caller>> = RefCell::default();
}

pub async fn answer(caller: Caller, query: Query) {
    let part = match &query {
        Query::Page { .. } => Part::Page,
        Query::Timeline { .. } => Part::Timeline,
        Query::Details { .. } => Part::Details,
        Query::Search { .. } => Part::Search,
        Query::Rows { panel, .. } => Part::Table(panel.clone()),
    };
    NEWEST.with_borrow_mut(|newest| newest.insert(part.clone(), caller));
    let is_newest = || NEWEST.with_borrow(|newest| newest[&part] == caller);
    let mut task = SESSION.with_borrow(|session| session.ask(&query));
    let (mut sketch, mut spent) = (task.take_sketch(), 0.0);
    loop {
        host::breathe().await;
        if !is_newest() {
            return caller.send(&Reply::Dropped);
        }
        let slice = Slice::begin();
        if let Some(work) = sketch.as_mut().filter(|_| spent >= LONG) {
            if let Some(answer) = work.advance(&|| slice.has_time()) {
                answer
                    .into_iter()
                    .for_each(|it| caller.send(&Reply::Sketch(it)));
                sketch = None;
            }
            continue;
        }
        if let Some(mut answer) = task.advance(&|| slice.has_time()) {
            let numbers = match &mut answer {
                Answer::Timeline(timeline) => {
                    Float64Array::from(&timeline.take_numbers()[..]).into()
                }
                _ => JsValue::UNDEFINED,
            };
            return caller.send_with(&Reply::Answer(answer), &numbers);
        }
        spent += slice.elapsed();
        if let Some(stage) = task.stage().filter(|_| spent >= LONG) {
            caller.send(&Reply::Working(stage));
        }
    }
}
