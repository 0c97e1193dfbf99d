//! The tabs. Each declares its `TAB`, and is listed here.

mod branches;
mod calls;
mod capture;
mod code;
mod compare;
mod counters;
pub mod doctor;
mod events;
mod hot_spots;
mod loops;
mod memory;
mod off_cpu;
mod overview;
mod packets;
mod records;
mod runs;
mod slow_calls;
mod sve;
mod targets;

use crate::tab::Tab;

/// In the order in which they are shown.
pub const ALL: &[Tab] = &[
    overview::TAB,
    runs::TAB,
    hot_spots::TAB,
    loops::TAB,
    sve::TAB,
    memory::TAB,
    branches::TAB,
    calls::TAB,
    slow_calls::TAB,
    off_cpu::TAB,
    code::TAB,
    compare::TAB,
    counters::TAB,
    events::TAB,
    records::TAB,
    doctor::TAB,
    capture::TAB,
];
