//! The wasm core: an [`views::Session`] in a Web Worker, which speaks [`report::message`].
//!
//! Each request is a task. Tasks take turns at their `await`s, and none holds the session across one.

mod ask;
mod host;
mod load;
mod reserve;
mod session;
mod share;
mod storage;
mod stream;
mod warm_up;

use js_sys::Array;
use report::message::{Reply, Request};
use views::Session;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::spawn_local;

use host::Caller;
use session::SESSION;

#[wasm_bindgen(start)]
fn start() {
    std::panic::set_hook(Box::new(|panic| {
        Caller(0).send(&Reply::Died(format!("a bug: {panic}")))
    }));
    spawn_local(warm_up::run());
}

/// Takes one message from the page.
#[wasm_bindgen]
pub fn receive(message: &Array) {
    warm_up::stop();
    let caller = Caller(message.get(0).as_f64().unwrap_or_default() as u32);
    match serde_wasm_bindgen::from_value(message.get(1)) {
        Ok(Request::Open(role, sources)) => {
            load::enqueue(caller, role, sources, &message.get(2).unchecked_into())
        }
        Ok(Request::Ask(query)) => spawn_local(ask::answer(caller, query)),
        Ok(Request::CloseBaseline) => {
            share::cancel();
            SESSION.with_borrow_mut(Session::close_baseline);
            caller.send(&Reply::Dropped);
        }
        Ok(Request::Swap(view)) => {
            share::cancel();
            let swapped = SESSION.with_borrow_mut(|session| session.swap(&view));
            caller.send(&swapped.map_or(Reply::Dropped, Reply::Swapped));
        }
        Ok(Request::Share(order)) => spawn_local(share::make(caller, order)),
        Ok(Request::EndSharing) => {
            share::end_sharing();
            caller.send(&Reply::Dropped);
        }
        Ok(Request::Exports(view)) => caller.send(&Reply::Exports(
            SESSION.with_borrow(|session| session.exports(&view).finish()),
        )),
        Ok(Request::Export(export, view)) => spawn_local(share::export(caller, export, view)),
        Ok(Request::Cancel) => {
            share::cancel();
            load::cancel();
            caller.send(&Reply::Dropped);
        }
        Err(error) => caller.send(&Reply::Failed(error.to_string())),
    }
}
