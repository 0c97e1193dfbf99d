//! Adding up values of one measure, over groups or captures.

use crate::table::Value;

impl Value {
    /// That of both together. A portion keeps the first's whole. `None` for values that do not add up, such as metrics.
    pub fn plus(self, other: Self) -> Option<Self> {
        let add = u64::saturating_add;
        Some(match (self, other) {
            (Self::Absent, only) | (only, Self::Absent) => only,
            (Self::Count(a), Self::Count(b)) => Self::Count(add(a, b)),
            (Self::Duration(a), Self::Duration(b)) => Self::Duration(add(a, b)),
            (Self::Share(a, m), Self::Share(b, n)) => Self::Share(add(a, b), add(m, n)),
            (Self::Mean(a, m), Self::Mean(b, n)) => Self::Mean(add(a, b), add(m, n)),
            (Self::Portion(a, whole), Self::Portion(b, _)) => Self::Portion(add(a, b), whole),
            (
                Self::Weighted {
                    sum,
                    weight,
                    samples,
                    is_share,
                },
                Self::Weighted {
                    sum: more,
                    weight: heavier,
                    samples: further,
                    ..
                },
            ) => Self::Weighted {
                sum: add(sum, more),
                weight: add(weight, heavier),
                samples: add(samples, further),
                is_share,
            },
            (
                Self::Bounds {
                    low,
                    high,
                    samples: m,
                },
                Self::Bounds {
                    low: other_low,
                    high: other_high,
                    samples: n,
                },
            ) => {
                let mean = |a: f64, b: f64| (a * m as f64 + b * n as f64) / (m + n) as f64;
                Self::Bounds {
                    low: mean(low, other_low),
                    high: mean(high, other_high),
                    samples: m + n,
                }
            }
            _ => return None,
        })
    }
}
