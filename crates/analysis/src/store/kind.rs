//! What a record is, apart from where and when. A capture has few distinct kinds, so facts are derived once for each.

use spe::{Class, Field, Fields, InstructionAddress, Operation, Predicate, events};

use super::dictionary::Word;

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

impl Word for KindKey {
    #[inline]
    fn word(self) -> u64 {
        self.0.wrapping_mul(0x1_0000_01b3) ^ self.1
    }
}

impl KindKey {
    /// In place of a mode: the PC packet tells it.
    const BY_PC: usize = 4;

    /// From an SPE record's payloads, which are 0 where it has none.
    #[inline]
    pub fn of_record(fields: Fields, pc: u64, operation: u64, events: u64, source: u64) -> Self {
        let origin = pc & 0xff << 56 | (Self::BY_PC as u64) << 52;
        Self(
            events,
            u64::from(fields.bits()) | operation << 24 | source << 36 | origin,
        )
    }

    pub fn of_sample(fields: Fields, mode: Mode) -> Self {
        Self(0, u64::from(fields.bits()) | (mode as u64) << 52)
    }

    pub fn kind(self) -> Kind {
        let Self(events, rest) = self;
        let fields = Fields::from_bits(rest as u32 & 0xff_ffff);
        let operation = fields
            .has(Field::Operation)
            .then_some(Operation((rest >> 24 & 0xfff) as u16));
        let pc_attributes = (rest >> 56) as u8;
        let mode = match (rest >> 52 & 7) as usize {
            Self::BY_PC if !fields.has(Field::Pc) => Mode::Unknown,
            Self::BY_PC if InstructionAddress(rest).exception_level() == 0 => Mode::User,
            Self::BY_PC => Mode::Kernel,
            mode => [Mode::Unknown, Mode::User, Mode::Kernel, Mode::Guest][mode],
        };
        Kind {
            fields,
            operation,
            events,
            source: fields.has(Field::DataSource).then_some((rest >> 36) as u16),
            mode,
            pc_attributes,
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
