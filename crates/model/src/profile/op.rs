//! What a record is, apart from where and when. A capture has few distinct ones, so facts are derived once for each.

use spe::{Class, Field, Fields, Operation, Predicate, SourceTable, events};

use super::access::Access;

/// The privilege of the sampled instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Mode {
    #[default]
    Unknown,
    User,
    Kernel,
    /// Inside a virtual machine, whose addresses the host's mappings do not explain.
    Guest,
}

impl Mode {
    pub fn name(self) -> &'static str {
        ["unknown", "user", "kernel", "guest"][self as usize]
    }
}

#[derive(Clone, Copy, Debug)]
pub struct SampledOp {
    pub fields: Fields,
    pub operation: Option<Operation>,
    /// Clear without an Events packet.
    pub events: u64,
    pub source: Option<u16>,
    /// An ordinary sample's. Its class and events follow from this.
    pub access: Option<Access>,
    pub mode: Mode,
    /// The top byte of SPE's PC packet: exception level and Security state.
    pub pc_attributes: u8,
    pub class: Option<Class>,
    pub predicate: Option<Predicate>,
}

impl SampledOp {
    pub fn is(&self, class: Class) -> bool {
        self.class == Some(class)
    }

    /// Whether any of these [`events`] bits is set.
    pub fn has(&self, bits: u64) -> bool {
        self.events & bits != 0
    }

    /// All that is known of what kind of operation it is.
    pub fn describe(&self) -> Option<String> {
        (self.operation.map(Operation::describe)).or(self.access.map(Access::describe))
    }

    /// Whether it both reads and writes.
    pub fn is_atomic(&self) -> bool {
        self.operation.is_some_and(Operation::is_atomic)
            || self.access.is_some_and(|it| it.0.is_locked())
    }

    /// `DRAM (14)`; on a core whose values are not public, the value and what the events suggest.
    pub fn describe_source(&self, table: Option<SourceTable>) -> Option<String> {
        let Some(value) = self.source else {
            return self.access?.source_name();
        };
        Some(
            match (
                table.and_then(|table| table.lookup(value)),
                SourceTable::infer(self.events),
            ) {
                (Some((name, _)), _) => format!("{name} ({value})"),
                (None, Some(inferred)) => format!("{value} ({inferred} by its events)"),
                (None, None) => value.to_string(),
            },
        )
    }

    /// Whether the record says that the operation was speculative and discarded.
    pub fn is_discarded(&self) -> bool {
        self.fields.has(Field::Events) && !self.has(events::RETIRED)
    }
}
