//! The Counters tab: all that a dump holds.

use engine::Readings;
use pmu::Basis;
use report::{Body, Panel, Role, order, parameter};

use crate::dump::{guide, passes, places, printed, series, tables, topdown};
use crate::params::Params;
use crate::picker::picker;
use crate::tab::{Section, Tab};

pub const TAB: Tab = Tab {
    id: "counters",
    title: "Counters",
    sections: &[Section::Readings(
        |_| true,
        |readings, params| Box::pin(panels(readings, params)),
    )],
};

async fn panels(readings: &Readings<'_>, params: &Params) -> Vec<Panel> {
    let mut panels = Vec::from_iter(core_pickers(readings, params));
    panels.extend(topdown::pictures(readings));
    panels.extend(guide::panels(readings, params));
    panels.extend(topdown::over_time(readings, params).await);
    let quantities = series::quantities(readings);
    if let (plot, Some(quantity)) = series::plot_choice(params, "Colour", &quantities) {
        let heatmap = series::heatmap(readings, params, "counter-heatmap", None, quantity).await;
        panels.extend(heatmap.map(|panel| panel.control(plot)));
    }
    let tables: [fn(&Readings, &Params) -> Option<Panel>; 6] = [
        tables::metrics,
        tables::counts,
        places::places,
        passes::table,
        printed::table,
        tables::missing,
    ];
    panels.extend(
        tables
            .into_iter()
            .filter_map(|table| table(readings, params)),
    );
    panels
}

/// A picker for each PMU of several.
pub fn core_pickers(readings: &Readings, params: &Params) -> Option<Panel> {
    let pmus = readings
        .event_sets()
        .iter()
        .filter(|set| set.table.basis != Basis::Generic)
        .filter_map(|set| set.pmu.as_deref());
    let pmus = order::distinct(pmus);
    let text =
        "Each kind of core has its own PMU and its own table. Their counts are not added up.";
    let mut panel = Panel::new("which-core", "Which core?", Body::Text(text.to_owned()));
    let machine = &readings.topology.machine;
    let picker = |pmu: &str| {
        picker(
            &readings.engine.dataset(Role::Main).catalog,
            &params.view,
            &parameter::PMU_MIDR.of(pmu),
            pmu,
            machine.of_pmu(pmu),
        )
    };
    panel.controls.extend(pmus.into_iter().map(picker));
    (!panel.controls.is_empty()).then_some(panel)
}
