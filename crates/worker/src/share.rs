//! Making reports and exports, a slice at a time.

use std::cell::{Cell, RefCell};

use js_sys::{Array, ArrayBuffer, Promise, Uint8Array};
use report::View;
use report::export::Export;
use report::message::{Progress, Reply};
use report::share::{self, Form, Made, Order, file};
use views::Piece;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::Blob;

use crate::host::{self, Caller, Slice};
use crate::session::SESSION;

thread_local! {
    /// Whose report is wanted.
    static SHARER: Cell<Option<Caller>> = const { Cell::new(None) };
    /// Counts the times that all work was given up.
    static ROUND: Cell<u32> = const { Cell::new(0) };
    static FILE_PARTS: RefCell<Option<Promise>> = const { RefCell::new(None) };
}

/// Takes the promise of the empty report file's text and the page's wasm.
#[wasm_bindgen]
pub fn expect_report_file(parts: Promise) {
    FILE_PARTS.set(Some(parts));
}

async fn report_file(made: &mut Made) -> Option<Blob> {
    let parts = JsFuture::from(FILE_PARTS.with_borrow(Clone::clone)?).await;
    let parts = Array::from(&parts.ok()?);
    let wasm = Uint8Array::new(parts.get(1).dyn_ref::<ArrayBuffer>()?).to_vec();
    let report = std::mem::take(&mut made.text);
    let html = file::fill(&parts.get(0).as_string()?, &wasm, &report)?;
    Blob::new_with_str_sequence(&Array::of1(&html.into())).ok()
}

pub fn end_sharing() {
    SHARER.set(None);
}

/// Must come before any change to the session's files.
pub fn cancel() {
    end_sharing();
    ROUND.set(ROUND.get() + 1);
}

pub async fn make(caller: Caller, order: Order) {
    SHARER.set(Some(caller));
    let is_file = order.form == Form::File;
    let mut sharing = SESSION.with_borrow(|session| session.share(order));
    let reply = loop {
        host::breathe().await;
        if SHARER.get() != Some(caller) {
            break Reply::Dropped;
        }
        let slice = Slice::begin();
        match sharing.advance(&|| slice.has_time()) {
            share::Progress::Pending => {}
            share::Progress::Done(Ok(mut made)) if is_file => match report_file(&mut made).await {
                Some(blob) => return caller.send_with(&Reply::Made(made), &blob),
                None => {
                    break Reply::Failed(
                        "The file's own viewer could not be loaded. Reload the page.".to_owned(),
                    );
                }
            },
            share::Progress::Done(Ok(made)) => break Reply::Made(made),
            share::Progress::Done(Err(error)) => break Reply::Failed(error.to_string()),
        }
    };
    caller.send(&reply);
}

/// Each piece becomes a blob at once, which the browser may keep on disk.
pub async fn export(caller: Caller, export: Export, view: View) {
    let (mut exporter, round, parts) = (
        SESSION.with_borrow(|session| session.export(export, &view)),
        ROUND.get(),
        Array::new(),
    );
    let mut progress = Progress {
        label: "Exporting".to_owned(),
        ..Progress::default()
    };
    loop {
        caller.send(&Reply::Progress(progress.clone()));
        host::breathe().await;
        if ROUND.get() != round {
            return caller.send(&Reply::Dropped);
        }
        let slice = Slice::begin();
        let piece = exporter.next(&|| slice.has_time());
        let (bytes, is_last) = match piece {
            Piece::More(bytes) => (bytes, false),
            Piece::Last(bytes) => (bytes, true),
            Piece::Refused(why) => {
                return caller.send(&Reply::Failed(format!("Nothing was exported: {why}.")));
            }
        };
        progress.done += bytes.len() as u64;
        let part = Blob::new_with_u8_array_sequence(&Array::of1(&Uint8Array::from(&bytes[..])));
        parts.push(&part.expect("bytes make a blob"));
        if is_last {
            let whole = Blob::new_with_blob_sequence(&parts).expect("blobs make a blob");
            return caller.send_with(&Reply::Exported, &whole);
        }
    }
}
