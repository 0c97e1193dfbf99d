//! The Events tab, which also works with no file.

mod about;
mod difference;
mod lists;
mod subject;

use engine::readings::tables;
use model::name_in;
use pmu::Basis;
use report::{Panel, parameter};

use crate::params::Params;
use crate::picker::{has_picker, picker};
use crate::sources::Sources;
use crate::tab::{Section, Tab};
use subject::Subject;

pub const TAB: Tab = Tab {
    id: "events",
    title: "Events",
    sections: &[
        Section::Calls(super::packets::has_events, |trace, params| {
            Box::pin(async { vec![super::packets::panel(trace, params, pt::Listing::Events)] })
        }),
        Section::Files(has_picker, |sources, params| {
            Box::pin(async { panels(sources, params) })
        }),
    ],
};

fn panels(sources: &Sources, params: &Params) -> Vec<Panel> {
    let (clusters, readings) = (sources.machine.clusters(), &sources.readings);
    let (catalog, mut panels) = (&sources.main.catalog, Vec::new());
    let options = clusters
        .iter()
        .map(|&(midr, _)| (midr.to_string(), name_in(catalog, midr)));
    let cluster = params.choice(parameter::CLUSTER, options);
    let midr = cluster.value.parse().ok();
    let measured = readings.as_ref().map(|readings| {
        (
            readings,
            readings
                .event_sets()
                .iter()
                .filter(|set| set.midr == midr && set.leads)
                .collect(),
        )
    });
    let tables = match readings {
        Some(readings) if midr.is_none() => readings.topology.fallback.clone(),
        _ => tables(sources.engine, midr),
    };
    let subject = Subject {
        engine: sources.engine,
        catalog,
        machine: &sources.machine,
        params,
        midr,
        tables,
        measured,
    };

    let mut core = about::core(&subject);
    core.controls
        .extend((clusters.len() > 1).then_some(cluster));
    let versus = params
        .view
        .get(parameter::VERSUS)
        .and_then(|text| catalog.identify(text));
    core.controls
        .extend((subject.tables[0].basis != Basis::Generic).then(|| {
            picker(
                catalog,
                &params.view,
                parameter::VERSUS.name,
                parameter::VERSUS.label,
                versus,
            )
        }));
    panels.push(core);
    if let Some(other) = versus {
        panels.extend(difference::panels(&subject, other));
        return panels;
    }
    let mut list = params.declared_choice(parameter::LIST, |_| true);
    // With no core and no dump there is nothing to list but the cores.
    if midr.is_none()
        && readings.is_none()
        && params.view.get(parameter::LIST) != Some(&*list.value)
    {
        "cores".clone_into(&mut list.value);
    }
    let mut shown = match &*list.value {
        "metrics" => lists::metrics(&subject),
        "quirks" => about::quirks(&subject, true),
        "cores" => vec![lists::cores(&subject)],
        _ => [lists::events(&subject)]
            .into_iter()
            .chain(about::quirks(&subject, false))
            .collect(),
    };
    shown[0].controls.insert(0, list);
    panels.extend(shown);
    panels
}
