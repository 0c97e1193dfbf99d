//! Answers that keep the program's names to themselves.

use std::cell::Cell;

thread_local! {
    static IS_ON: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work` with each symbol named after its address, as in `sym_81c`, and with no DWARF.
/// Symbols keep their extents and binaries their code, so every figure stays the same.
pub fn without_names<T>(work: impl FnOnce() -> T) -> T {
    let before = IS_ON.replace(true);
    let result = work();
    IS_ON.set(before);
    result
}

pub(crate) fn is_on() -> bool {
    IS_ON.get()
}

/// What stands for the name of the symbol at `start`, if names are hidden.
pub(crate) fn stand_in(start: u64) -> Option<String> {
    is_on().then(|| format!("sym_{start:x}"))
}
