//! One sampled operation, as the hardware wrote it.

/// A packet that a record can hold once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Field {
    /// Address 0.
    Pc,
    /// Address 1.
    BranchTarget,
    /// Address 2.
    DataVirtual,
    /// Address 3.
    DataPhysical,
    /// Address 4: the target of the last taken branch before the operation.
    PreviousBranchTarget,
    VendorAddress6,
    VendorAddress7,
    /// Counter 0: cycles from dispatch to completion.
    TotalLatency,
    /// Counter 1: cycles from dispatch to issue.
    IssueLatency,
    /// Counter 2: cycles waiting for the MMU.
    TranslationLatency,
    /// Counter 4: issue latency in the alternate clock domain.
    AlternateLatency,
    VendorCounter6,
    VendorCounter7,
    ContextEl1,
    ContextEl2,
    Events,
    /// The class in bits 9:8 and the subclass in bits 7:0.
    Operation,
    DataSource,
    Timestamp,
}

impl Field {
    pub const COUNT: usize = Self::Timestamp as usize + 1;

    /// In the order of their numbers.
    const ALL: [Self; Self::COUNT] = [
        Self::Pc,
        Self::BranchTarget,
        Self::DataVirtual,
        Self::DataPhysical,
        Self::PreviousBranchTarget,
        Self::VendorAddress6,
        Self::VendorAddress7,
        Self::TotalLatency,
        Self::IssueLatency,
        Self::TranslationLatency,
        Self::AlternateLatency,
        Self::VendorCounter6,
        Self::VendorCounter7,
        Self::ContextEl1,
        Self::ContextEl2,
        Self::Events,
        Self::Operation,
        Self::DataSource,
        Self::Timestamp,
    ];
}

/// A set of [`Field`]s.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Fields(u32);

impl Fields {
    pub const fn of(fields: &[Field]) -> Self {
        let (mut bits, mut i) = (0, 0);
        while i < fields.len() {
            bits |= 1 << fields[i] as u8;
            i += 1;
        }
        Self(bits)
    }

    #[inline]
    pub const fn has(self, field: Field) -> bool {
        self.0 >> field as u8 & 1 == 1
    }

    pub const fn has_all(self, others: Self) -> bool {
        self.0 & others.0 == others.0
    }

    #[must_use]
    pub const fn union(self, others: Self) -> Self {
        Self(self.0 | others.0)
    }

    #[must_use]
    pub const fn intersection(self, others: Self) -> Self {
        Self(self.0 & others.0)
    }

    pub fn iter(self) -> impl Iterator<Item = Field> {
        Field::ALL.into_iter().filter(move |&field| self.has(field))
    }

    pub const fn from_bits(bits: u32) -> Self {
        Self(bits)
    }

    pub const fn bits(self) -> u32 {
        self.0
    }
}

/// The payloads of one record's packets. Nearly every packet is optional, and absent is not zero.
#[derive(Clone, Debug, Default)]
pub struct Record {
    pub(crate) fields: Fields,
    /// Indexed by [`Field`]; a slot that `fields` lacks holds an earlier record's value.
    pub(crate) values: [u64; Field::COUNT],
}

impl Record {
    #[inline]
    pub fn fields(&self) -> Fields {
        self.fields
    }

    #[inline]
    pub fn get(&self, field: Field) -> Option<u64> {
        self.fields
            .has(field)
            .then_some(self.values[field as usize])
    }

    /// The payload, or 0 for a caller that keeps [`Record::fields`] beside it.
    #[inline]
    pub fn or_zero(&self, field: Field) -> u64 {
        self.values[field as usize] & u64::from(self.fields.has(field)).wrapping_neg()
    }

    #[inline]
    pub fn set(&mut self, field: Field, value: u64) {
        self.fields = self.fields.union(Fields::of(&[field]));
        self.values[field as usize] = value;
    }
}

impl PartialEq for Record {
    fn eq(&self, other: &Self) -> bool {
        let same = |i: usize| self.fields.0 >> i & 1 == 0 || self.values[i] == other.values[i];
        self.fields == other.fields && (0..self.values.len()).all(same)
    }
}

const ADDRESS: u64 = (1 << 56) - 1;

/// The payload of a PC or branch target packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InstructionAddress(pub u64);

impl InstructionAddress {
    /// The 64-bit virtual address. A host kernel runs at EL2 with VHE, so both EL1 and EL2 are in the upper half.
    pub fn address(self) -> u64 {
        let upper = self.0 >> 63 == 1 && matches!(self.exception_level(), 1 | 2);
        self.0 & ADDRESS | if upper { !ADDRESS } else { 0 }
    }

    pub fn exception_level(self) -> u8 {
        (self.0 >> 61 & 3) as u8
    }

    /// The Security state, from NSE (bit 60) and NS (bit 63).
    pub fn security_state(self) -> &'static str {
        match (self.0 >> 60 & 1, self.0 >> 63) {
            (0, 0) => "Secure",
            (0, _) => "Non-secure",
            (_, 1) => "Realm",
            _ => "reserved",
        }
    }
}

/// A data virtual address without its tag. The address itself tells the half: a kernel also touches user memory.
#[inline]
pub fn data_address(payload: u64) -> u64 {
    payload & ADDRESS
        | if payload >> 52 & 0xf == 0xf {
            !ADDRESS
        } else {
            0
        }
}

/// A data physical address without its attributes.
pub fn physical_address(payload: u64) -> u64 {
    payload & ADDRESS
}
