//! Intel Processor Trace: packets, time, control flow and call stacks. Bytes in, no I/O.
//!
//! A [`Joiner`] makes a [`Stream`] of the pieces of one buffer, and a [`Reader`] gives its timed [`Packet`]s.
//! A [`Survey`] holds what a stream says without the code. With the code, which a [`Machine`] supplies, a [`Pass`]
//! follows every instruction. It leaves a [`Profile`], a coarse [`Chart`] and an [`Index`], from which
//! another pass decodes any window again.
//!
//! *Ticks* are those of the time stamp counter, or byte offsets in a stream without timing packets.
//! *Time* is the axis that the [`Machine`] makes of them.

#![deny(missing_docs)]

mod calls;
mod clock;
mod flow;
mod packet;
mod pass;
mod reader;
mod settings;
mod stream;
mod survey;
mod text;

pub use calls::{
    Branch, Bucket, BusyCall, Chart, Cost, Dissection, FunctionTotal, Node, Part, Parts, Profile,
    Slice, Split, Visit, WholeCall, Window, function_totals,
};
pub use flow::{
    Block, Code, Function, Gap, GapCount, Machine, Pace, Place, Role, Timer, Transfer, Turn,
};
pub use packet::{FupRole, Packet};
pub use pass::{Index, Pass, Trace};
pub use reader::{Reader, sniff};
pub use settings::Settings;
pub use stream::{Joiner, Stream};
pub use survey::{Entry, Listing, Survey, Tally};
