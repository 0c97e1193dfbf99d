//! From the engine's series to the rows of tracks and heatmaps.

use engine::measure::{self, Formula};
use engine::{Dimension, Group, Measure, Selection};
use report::{Reading, Series};

use crate::{cells, filters, sources};

/// How to read the sums and counts of a measure.
pub fn scale(selection: &dyn Selection, measure: &Measure) -> report::Measure {
    let Some(definition) = measure.definition() else {
        return report::Measure::new(measure.title(), Reading::Level, "", "");
    };
    let reading = match definition.formula {
        Formula::Mean => Reading::Mean,
        Formula::Share | Formula::LaneUse => Reading::Share,
        Formula::Total | Formula::TotalOfSome | Formula::Portion => Reading::Total,
    };
    let profile = selection.facets().profile;
    let nouns = match definition.nouns {
        "" if profile.is_some() => sources::nouns(selection),
        nouns => nouns,
    };
    match profile {
        Some(profile) if *measure == measure::PERIOD => {
            let unit = match &*profile.name {
                name if name.contains("-clock") => "ns",
                name if name.contains("cycles") => "cycles",
                _ => "events",
            };
            report::Measure::new(&profile.name, reading, unit, nouns)
        }
        _ if *measure == measure::RECORDS => {
            report::Measure::new(cells::title(selection, measure), reading, nouns, nouns)
        }
        _ => report::Measure::new(definition.title, reading, definition.unit, nouns),
    }
}

/// A row that is named after its group, and filters to it.
pub fn named(by: Dimension, group: Group, series: engine::Series) -> Series {
    Series {
        link: filters::link(by, &group),
        name: group.label,
        detail: group.detail,
        sums: series.sums,
        counts: series
            .counts
            .into_iter()
            .map(|count| count.min(u32::MAX.into()) as u32)
            .collect(),
        guesses: series.guesses,
        ..Series::default()
    }
}
