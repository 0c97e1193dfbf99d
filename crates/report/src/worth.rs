//! The most that fixing a finding can gain.

use serde::{Deserialize, Serialize};

/// What a [`Worth`] is a share of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Basis {
    #[default]
    Operations,
    /// The sum of sampled latencies. They overlap, so it is not time.
    Latency,
    Cycles,
    Slots,
    Time,
    Instructions,
    TraceBytes,
}

impl Basis {
    fn words(self) -> &'static str {
        match self {
            Self::Operations => "operations",
            Self::Latency => "sampled latency",
            Self::Cycles => "cycles",
            Self::Slots => "slots",
            Self::Time => "traced time",
            Self::Instructions => "instructions",
            Self::TraceBytes => "the trace's bytes",
        }
    }
}

/// An upper bound on a gain.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Worth {
    pub per_mille: u16,
    pub of: Basis,
    /// Why no more can be gained, and what that assumes.
    pub reasoning: String,
}

impl Worth {
    /// `share` is rounded as the evidence shows it, but never to nothing, and is at most the whole.
    pub fn new(share: f64, of: Basis, reasoning: impl Into<String>) -> Self {
        Self {
            per_mille: (share.clamp(0.001, 1.0) * 1000.0).round() as u16,
            of,
            reasoning: reasoning.into(),
        }
    }

    /// `Worth up to 35.4% of sampled latency`
    pub fn text(&self) -> String {
        let (whole, tenths) = (self.per_mille / 10, self.per_mille % 10);
        format!("Worth up to {whole}.{tenths}% of {}", self.of.words())
    }
}
