//! A limit on how much worse a figure may get.

use std::str::FromStr;

use engine::compare::Change;
use pmu::EventName;

/// `NAME=PERCENT` or `NAME@FUNCTION=PERCENT`.
#[derive(Clone, Debug)]
pub struct Gate {
    pub(super) name: String,
    pub(super) percent: f64,
    /// Where a sign says so.
    pub(super) wants_more: Option<bool>,
}

impl FromStr for Gate {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text
            .rsplit_once('=')
            .map(|(name, limit)| (name.trim(), limit.trim()));
        let (name, limit) = parts
            .filter(|it| !it.0.is_empty())
            .ok_or("expected NAME=PERCENT, as in cycles=5")?;
        let percent = limit
            .trim_end_matches('%')
            .trim()
            .parse::<f64>()
            .ok()
            .filter(|it| it.is_finite());
        Ok(Self {
            name: name.to_owned(),
            percent: percent
                .ok_or("expected a percentage after the last =, such as 5 or 2.5")?
                .abs(),
            wants_more: limit
                .starts_with(['+', '-'])
                .then(|| limit.starts_with('-')),
        })
    }
}

impl Gate {
    /// The figure and the function, unless the whole name is a dump's, such as `ipc@cortex-a53`.
    pub(super) fn of_function(&self) -> Option<(&str, &str)> {
        self.name.split_once('@')
    }

    pub(super) fn is_failed_by(&self, change: Change, wants_more: bool) -> bool {
        let worse = if wants_more {
            -change.difference()
        } else {
            change.difference()
        };
        // A change of exactly the limit passes, however it is rounded.
        !change.is_noise() && 100.0 * worse > (self.percent + 1e-9) * change.before.abs()
    }
}

/// Whether a name as typed may stand for a figure: in any case, and without its PMU or modifiers.
pub(super) fn is_name_of(typed: &str, figure: &str) -> bool {
    let is_same = |name: &str| {
        name.replace('-', "_")
            .eq_ignore_ascii_case(&typed.replace('-', "_"))
    };
    is_same(figure) || is_same(EventName::parse(figure).body)
}
