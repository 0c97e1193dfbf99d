//! What a record is, apart from where and when. A capture has few distinct kinds, so facts are derived once for each.

use spe::{Class, Field, Fields, Operation, Predicate, events};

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
pub struct Kind {
    pub fields: Fields,
    pub operation: Option<Operation>,
    /// Clear without an Events packet.
    pub events: u64,
    pub source: Option<u16>,
    pub mode: Mode,
    /// The top byte of SPE's PC packet: exception level and Security state.
    pub pc_attributes: u8,
    pub class: Option<Class>,
    pub predicate: Option<Predicate>,
}

/// A [`Kind`] as the dictionary sees it: the events, and everything else.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct KindKey(u64, u64);

impl KindKey {
    #[inline]
    pub fn new(record: &spe::Record, pc_attributes: u8, mode: Mode) -> Self {
        let rest = u64::from(record.fields().bits())
            | record.or_zero(Field::Operation) << 24
            | record.or_zero(Field::DataSource) << 36
            | u64::from(pc_attributes) << 52
            | (mode as u64) << 60;
        Self(record.or_zero(Field::Events), rest)
    }

    pub fn kind(self) -> Kind {
        let Self(events, rest) = self;
        let fields = Fields::from_bits(rest as u32 & 0xff_ffff);
        let operation = fields
            .has(Field::Operation)
            .then_some(Operation((rest >> 24 & 0xfff) as u16));
        Kind {
            fields,
            operation,
            events,
            source: fields.has(Field::DataSource).then_some((rest >> 36) as u16),
            mode: [Mode::Unknown, Mode::User, Mode::Kernel, Mode::Guest][(rest >> 60 & 3) as usize],
            pc_attributes: (rest >> 52) as u8,
            class: operation.map(Operation::class),
            predicate: Predicate::of(operation, events),
        }
    }
}

impl Kind {
    pub fn is(&self, class: Class) -> bool {
        self.class == Some(class)
    }

    /// Whether any of these [`events`] bits is set.
    pub fn has(&self, bits: u64) -> bool {
        self.events & bits != 0
    }

    /// Whether it is an SVE operation with a full, partial or empty predicate.
    pub fn is_predicated(&self) -> bool {
        self.predicate
            .is_some_and(|state| state != Predicate::Unpredicated)
    }

    /// Whether the record says that the operation was speculative and discarded.
    pub fn is_discarded(&self) -> bool {
        self.fields.has(Field::Events) && !self.has(events::RETIRED)
    }
}
