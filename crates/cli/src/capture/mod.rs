//! The commands that use `perf_event_open`.
//!
//! They see the system only through a [`Host`], so tests can put a sysfs tree and a simulated kernel
//! in its place.

mod buffers;
mod child;
pub mod doctor;
mod event;
mod kernel;
mod machine;
mod open;
mod pmu;
mod probe;
pub mod record;
mod ring;
pub mod stat;
mod target;
#[cfg(test)]
mod tests;
mod trace;

use kernel::{Kernel, Linux};
use machine::Machine;

/// What the system says of itself, and the way to ask it for events.
pub struct Host<'a> {
    machine: Machine,
    kernel: &'a dyn Kernel,
}

impl Host<'static> {
    /// The running system.
    pub fn local() -> Self {
        Self {
            machine: Machine::read("/".as_ref(), kernel::architecture()),
            kernel: &Linux,
        }
    }
}
