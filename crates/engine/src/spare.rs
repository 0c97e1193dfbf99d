//! The last very large table that was dropped.
//!
//! In wasm, its hole would be cut up before the next filter asks for the like, and the memory would grow again.

use std::any::Any;
use std::cell::Cell;

thread_local! {
    static SPARE: Cell<Option<Box<dyn Any>>> = const { Cell::new(None) };
}

pub fn keep(table: impl Any) {
    if cfg!(target_family = "wasm") {
        SPARE.set(Some(Box::new(table)));
    }
}

pub fn take<T: Any>() -> Option<T> {
    SPARE.take()?.downcast().ok().map(|it| *it)
}

pub fn clear() {
    SPARE.take();
}
