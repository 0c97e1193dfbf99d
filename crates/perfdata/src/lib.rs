//! The perf.data container and its sideband, read and written.
//!
//! [`Reader`] takes a file in chunks of any size and hands [`Record`]s to a [`Sink`]. [`Sideband`]
//! collects those that say what ran where, and answers by time. [`Writer`] is the reader's inverse.
//!
//! ```
//! # fn load(chunks: &[&[u8]]) -> Result<(), perfdata::Error> {
//! use perfdata::{Header, Reader, Record, SidebandBuilder};
//!
//! let (mut reader, mut sideband) = (Reader::new(), SidebandBuilder::default());
//! let mut sink = |_: &Header, record: Record<'_>| sideband.add(&record);
//! for chunk in chunks {
//!     reader.push(chunk, &mut sink)?;
//! }
//! reader.finish(&mut sink)?;
//! let sideband = sideband.finish(reader.header());
//! let found = sideband.mapping_at(Some(42), 0x40_1000, 1_000_000);
//! # Ok(()) }
//! ```

pub mod attr;
mod branch;
mod bytes;
mod context;
mod damage;
mod header;
mod limits;
pub mod memory;
mod read;
mod record;
mod registers;
mod sample;
mod sideband;
mod wire;
mod write;

pub use attr::Attr;
pub use branch::{Branch, BranchKind, Branches};
pub use bytes::{ByteOrder, Words};
pub use context::{CpuMode, SampleId, Thread};
pub use damage::{Damage, DamageKind, Error};
pub use header::*;
pub use read::{Reader, Sink};
pub use record::*;
pub use registers::Registers;
pub use sample::{Counter, Counters, Sample};
pub use sideband::{
    Identity, Loss, LossKind, MappedFile, Mapping, MappingAt, Sideband, SidebandBuilder,
    SidebandJoiner,
};
pub use wire::sniff;
pub use write::Writer;
