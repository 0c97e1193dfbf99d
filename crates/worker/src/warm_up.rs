//! A rehearsal while the user looks for a file.
//!
//! A browser compiles a function when it is first called, and optimizes it only after it has run for a while.
//! Left to the first capture, that takes longer than decoding a million records.

use std::cell::Cell;

use report::{Detail, Query, Role, View};
use views::Session;

use crate::host::{self, Slice};

const PIECES: u64 = 96;
const RECORDS_EACH: u64 = 2048;
/// A first look, and some filters.
const VIEWS: [&str; 4] = ["", "op=load", "op=branch", "with=l1d_access"];

thread_local! {
    static IS_OVER: Cell<bool> = const { Cell::new(false) };
}

/// Real work has come.
pub fn stop() {
    IS_OVER.set(true);
}

/// Appends a made-up SPE record: a load, a branch or another operation, at one of 65,536 PCs.
fn record(number: u64, out: &mut Vec<u8>) {
    let random = number.wrapping_mul(0x9e37_79b9_7f4a_7c15).to_be_bytes();
    let (address, class) = (
        (u64::from(random[0]) << 10 | u64::from(random[1]) << 2).to_le_bytes(),
        random[1] % 3,
    );
    let end = out.len() + 55;
    let mut packet = |header: u8, payload: &[u8]| {
        out.push(header);
        out.extend_from_slice(payload);
    };
    packet(0xb0, &address);
    packet(0x48 + class, &[0]);
    packet(0x98, &[random[2], random[3] & 1]);
    packet(0x52, &[random[4] | 2, 0]);
    match class {
        1 => packet(0xb2, &random),
        2 => packet(0xb1, &address),
        _ => {}
    }
    out.resize(end, 0);
    out.push(0x71);
    out.extend_from_slice(&(number + 1).to_le_bytes());
}

pub async fn run() {
    let (mut session, mut bytes) = (Session::default(), Vec::new());
    session.begin(Role::Main);
    session.open("rehearsal", None);
    for piece in 0..PIECES {
        host::breathe().await;
        if IS_OVER.get() {
            return;
        }
        bytes.clear();
        (piece * RECORDS_EACH..(piece + 1) * RECORDS_EACH)
            .for_each(|number| record(number, &mut bytes));
        session.push(&bytes);
    }
    session.finish();
    let queries = |fragment: &str| {
        let view = View::from_fragment(fragment).unwrap_or_default();
        let page = Query::Page {
            view: view.clone(),
            detail: Detail::screen(1024),
        };
        let timeline = Query::Timeline {
            view: view.clone(),
            bins: 512,
            first_track: 0,
            tracks: 1,
        };
        [page, timeline, Query::Details { view }]
    };
    for query in VIEWS.into_iter().flat_map(queries) {
        let mut task = session.ask(&query);
        loop {
            host::breathe().await;
            let slice = Slice::begin();
            if IS_OVER.get() {
                return;
            }
            if task.advance(&|| slice.has_time()).is_some() {
                break;
            }
        }
    }
}
