//! The Operation Type packet, and what it says about SVE lanes together with the events.

use crate::events::{PREDICATE_EMPTY, PREDICATE_NOT_FULL};

/// An atomic that returns a value is a load.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Load,
    Store,
    Branch,
    Other,
}

impl Class {
    pub const ALL: [Self; 4] = [Self::Load, Self::Store, Self::Branch, Self::Other];

    pub fn name(self) -> &'static str {
        ["load", "store", "branch", "other"][self as usize]
    }
}

/// All that a record says about an SVE operation's lanes: there is no mask and no count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Predicate {
    Full,
    Partial,
    Empty,
    /// No predicate, or a full one on an operation that does not report PRED.
    Unpredicated,
}

impl Predicate {
    pub const ALL: [Self; 4] = [Self::Full, Self::Partial, Self::Empty, Self::Unpredicated];

    pub fn name(self) -> &'static str {
        ["full", "partial", "empty", "unpredicated"][self as usize]
    }

    /// `None` unless the record is of an SVE operation.
    ///
    /// An empty predicate sets both event bits, so bit 18 is tested first. Neither bit depends on PRED,
    /// which older cores leave clear on loads.
    pub fn of(operation: Option<Operation>, events: u64) -> Option<Self> {
        if events & PREDICATE_EMPTY != 0 {
            Some(Self::Empty)
        } else if events & PREDICATE_NOT_FULL != 0 {
            Some(Self::Partial)
        } else {
            let operation = operation.filter(|operation| operation.is_sve())?;
            Some(if operation.bit(2) {
                Self::Full
            } else {
                Self::Unpredicated
            })
        }
    }
}

/// The class in bits 9:8 and the subclass in bits 7:0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Operation(pub u16);

impl Operation {
    fn bit(self, bit: u8) -> bool {
        self.0 >> bit & 1 == 1
    }

    fn matches(self, mask: u16, value: u16) -> bool {
        self.0 & (0x300 | mask) == value
    }

    pub fn class(self) -> Class {
        match self.0 >> 8 {
            1 if self.bit(0) => Class::Store,
            1 => Class::Load,
            2 => Class::Branch,
            _ => Class::Other,
        }
    }

    /// SVE data processing, or an SVE or SME load or store.
    pub fn is_sve(self) -> bool {
        self.matches(0x89, 0x008) || self.matches(0x0a, 0x108)
    }

    fn is_sme_array(self) -> bool {
        self.matches(0x89, 0x088)
    }

    /// EVL: the width that an SVE operation works on, whatever its predicate. 4096 stands for "over 2048".
    pub fn vector_bits(self) -> Option<u32> {
        self.is_sve().then(|| 32 << (self.0 >> 4 & 7))
    }

    pub fn is_gather_scatter(self) -> bool {
        self.matches(0x8a, 0x188)
    }

    /// Only data processing has the flag, and outside SVE and SME only with FEAT_SPE_FPF.
    pub fn is_floating_point(self) -> bool {
        self.0 >> 8 == 0 && self.bit(1)
    }

    /// A read-modify-write, which is a load if it returns a value.
    pub fn is_atomic(self) -> bool {
        self.matches(0xe6, 0x106)
    }

    pub fn is_conditional_branch(self) -> bool {
        self.class() == Class::Branch && self.bit(0)
    }

    pub fn is_indirect_branch(self) -> bool {
        self.class() == Class::Branch && self.bit(1)
    }

    /// Every field of the subclass, in words.
    pub fn describe(self) -> String {
        let mut words = vec![self.class().name().to_owned()];
        let mut flags = |flags: &[(u8, &str)]| {
            words.extend(
                flags
                    .iter()
                    .filter(|(bit, _)| self.bit(*bit))
                    .map(|(_, name)| (*name).to_owned()),
            )
        };
        let subclass = self.0 & 0xff;
        let kind = if let Some(bits) = self.vector_bits() {
            flags(&[
                (2, "predicated"),
                if self.0 >> 8 == 0 {
                    (1, "FP")
                } else {
                    (7, "gather/scatter")
                },
            ]);
            if bits > 2048 {
                "SVE over 2048-bit".to_owned()
            } else {
                format!("SVE {bits}-bit")
            }
        } else if self.is_sme_array() {
            flags(&[(1, "FP")]);
            match subclass >> 3 & 0xe | subclass >> 2 & 1 {
                size @ 0..=11 => format!("SME {}-bit tile", 128 << size),
                15 => "SME whole ZA array".to_owned(),
                _ => "SME reserved size".to_owned(),
            }
        } else {
            let (kind, bits): (&str, &[(u8, &str)]) = match (self.0 >> 8, subclass) {
                (0, 0..=7) => ("", &[(2, "Advanced SIMD"), (1, "FP"), (0, "conditional")]),
                (1, 0x00 | 0x01) => ("", &[]),
                (1, 0x04 | 0x05) => ("SIMD/FP", &[]),
                (1, 0x10 | 0x11) => ("unspecified registers", &[]),
                (1, 0x14 | 0x15) => ("allocation tag", &[]),
                (1, 0x20 | 0x21) => ("memory copy", &[]),
                (1, 0x25) => ("memory set", &[]),
                (1, 0x30 | 0x31) => ("NV2 system register", &[]),
                (1, 0x40 | 0x41 | 0x44 | 0x45) => ("GCS", &[(2, "not a call or return")]),
                (1, _) if subclass & 0xe2 == 2 => (
                    "",
                    &[(2, "atomic"), (3, "exclusive"), (4, "acquire/release")],
                ),
                (2, 0..=0x1f) => (
                    ["", "call", "return", "jump"][usize::from(subclass >> 3)],
                    &[(0, "conditional"), (1, "indirect"), (2, "GCS")],
                ),
                _ => return format!("{}, reserved type {:#05x}", self.class().name(), self.0),
            };
            flags(bits);
            kind.to_owned()
        };
        if !kind.is_empty() {
            words.insert(1, kind);
        }
        words.join(", ")
    }
}
