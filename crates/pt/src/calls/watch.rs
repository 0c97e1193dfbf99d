//! The single calls of one function.

use std::ops::Range;

/// A call that was seen from start to end.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct WholeCall {
    /// The thread.
    pub thread: u32,
    /// From its start to its end.
    pub time: Range<u64>,
    /// The thread's instructions before its start and before its end. Unlike times, they tell all calls apart.
    pub instructions: Range<u64>,
    /// The number of frames under its own.
    pub(crate) frame: usize,
}

impl WholeCall {
    /// With any time that was not traced.
    pub fn duration(&self) -> u64 {
        self.time.end - self.time.start
    }
}

/// The whole calls of one function, as they end.
#[derive(Debug)]
pub(crate) struct Watch {
    pub function: u32,
    pub calls: Vec<WholeCall>,
}
