//! The colours of the tracks of SPE records and ordinary samples.

use engine::dimension::{DATA_SOURCE, FUNCTION, MODE, MODULE, OP, PREDICATE, THREAD};
use engine::samples::Split;
use engine::{Dimension, Filter, Samples, Selection};
use report::{Category, Link, Reading, parameter};
use spe::Predicate;

use super::colours::{self, Parts};
use super::tracks::{Added, Tracks};
use crate::hues;
use crate::params::Params;

const OFFERED: [Dimension; 7] = [FUNCTION, MODULE, THREAD, PREDICATE, DATA_SOURCE, OP, MODE];

/// First comes what suits the tab, or else what tells anything apart.
fn offered(samples: &Samples, params: &Params) -> Vec<Option<Dimension>> {
    let (mut offered, available) = (OFFERED.to_vec(), samples.dimensions());
    offered.retain(|&it| available.contains(&it) && (it != PREDICATE || samples.profile.has_sve()));
    let suits_tab = |&it: &Dimension| match params.view.get(parameter::TAB) {
        Some("sve") => it == PREDICATE,
        Some("memory") => it == DATA_SOURCE,
        _ => false,
    };
    let divides = |&it: &Dimension| match it {
        _ if it == MODULE => samples.code.functions.len() > 1,
        _ if it == THREAD => samples.profile.threads.len() > 1,
        _ => true,
    };
    let first = offered.iter().position(suits_tab);
    if let Some(first) = first.or_else(|| offered.iter().position(divides)) {
        offered[..=first].rotate_right(1);
    }
    offered.into_iter().map(Some).chain([None]).collect()
}

/// Each with the value of a filter that picks it.
async fn categories(samples: &Samples<'_>, by: Dimension) -> Vec<(Category, String)> {
    if by == PREDICATE {
        let category = |state: Predicate| {
            let category = Category {
                name: state.name().to_owned(),
                hue: hues::of_predicate(state),
                link: Link::to(by.key, state.name()),
            };
            (category, state.name().to_owned())
        };
        return Predicate::ALL.map(category).into();
    }
    if by == DATA_SOURCE
        && let levels = hues::levels(samples).await
        && !levels.is_empty()
    {
        return levels;
    }
    let measure = samples.measures().remove(0);
    let usual = colours::largest(&samples.unfiltered(), by, measure.clone()).await;
    colours::in_turn(by, &usual, &colours::largest(samples, by, measure).await)
}

/// `added` begin at the timeline's track `first`. `subject` is the filter that picks what is selected.
pub async fn add(
    samples: &Samples<'_>,
    params: &Params,
    subject: Option<Filter>,
    added: &Added,
    first: usize,
    tracks: &mut Tracks,
) {
    if tracks.palette.is_none() {
        let by = colours::choose(offered(samples, params), params, tracks);
        let categories = match by {
            Some(by) => categories(samples, by).await,
            None => Vec::new(),
        };
        tracks.set_palette(by, categories);
    }
    let (bins, own) = (tracks.timeline.bins, first..tracks.timeline.tracks.len());
    let is_total = crate::series::scale(samples, &added.height).reading == Reading::Total;
    let wholes = tracks.timeline.tracks[own.clone()]
        .iter()
        .map(|it| &it.series);
    let whole = |it: &report::Series| match is_total {
        true => it.sums.clone(),
        false => it.counts.iter().map(|&it| it.into()).collect(),
    };
    let (wholes, height) = (wholes.map(whole).collect(), [added.height.clone()]);
    let parts = async |filter: &Filter, split: Option<&Split>| {
        let part = samples.under(filter.clone());
        let mut all = vec![Parts::new(); split.map_or(1, |it| it.values.len())];
        for of_track in part
            .split_over_time(Some(added.by), &added.groups, bins, &height, split)
            .await
        {
            for (parts, own) in all.iter_mut().zip(of_track.into_iter().flatten()) {
                parts.push(match is_total {
                    true => own.sums,
                    false => own.counts.into_iter().map(|it| it as f64).collect(),
                });
            }
        }
        Vec::from_iter(all.into_iter().map(|it| colours::fractions(it, &wholes)))
    };
    colours::paint(samples, params, subject, own, tracks, parts).await;
}
