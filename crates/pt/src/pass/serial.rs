//! What stands in for the pipeline in a page, which static hosts allow no threads that share memory.

use super::follower::Sink;
use super::ledger::{Direct, Ledger};
use crate::{Stream, Survey, Timer};

pub(super) fn threads() -> usize {
    1
}

pub(super) fn surveying<T>(_: &mut [Survey], _: &[Stream], _: u64, work: impl FnOnce() -> T) -> T {
    work()
}

pub(super) fn run<T>(
    timer: &Timer,
    ledger: &mut Ledger,
    follow: impl FnOnce(&mut dyn Sink) -> T,
) -> T {
    follow(&mut Direct(timer, ledger))
}
