//! The Memory tab: where loads were served, how long they took, which addresses, and which lines threads fought over.

mod contention;
mod fields;
mod heatmap;
mod latency;
mod nodes;
mod pages;
mod patterns;
mod sources;
mod variables;

use engine::dimension::{FUNCTION, INSTRUCTION, OP};
use engine::measure::{L1_MISS, LATENCY_SHARE, LLC_MISS, LOADS, MEAN_LATENCY, TLB_WALK};
use engine::samples::Sums;
use engine::samples::memory::{self, has_memory, touches_memory};
use engine::{Count, Samples, Selection, Value};
use report::{Body, Fact, Panel, format, parameter};
use spe::Class;

use crate::cells;
use crate::lazy::{Lazy, pending};
use crate::params::Params;
use crate::tab::{Section, Tab};

pub const TAB: Tab = Tab {
    id: "memory",
    title: "Memory",
    sections: &[Section::Samples(has_memory, |samples, params| {
        Box::pin(panels(samples, params))
    })],
};

const WHO_LOADS: &str = "Who loads";

async fn panels(samples: &Samples<'_>, params: &Params) -> Vec<Panel> {
    let (sums, has_classes) = (samples.sums().await, samples.profile.has_classes());
    let (loads, touches) = (
        sums.all[Count::Loads],
        sums.count(samples.profile, touches_memory),
    );
    if loads + touches == 0 {
        let text = Body::Text("No load or store passes the filters.".to_owned());
        return vec![Panel::new("no-memory", "", text)];
    }
    let (mut panels, has_lines) = (Lazy::default(), has_classes && touches > 0);
    panels.now(has_classes.then(|| figures(samples, &sums)));
    // Whoever has picked one cache line came to see who uses it.
    let is_on_line = heatmap::Zoom::of(samples).is_on_one_line();
    if has_lines && is_on_line {
        panels.now(contention::panels(samples, params).await);
    }
    if loads > 0 {
        let work = async { [sources::panel(samples, params).await] };
        panels.later([pending("sources", "Loads by data source")], work);
    }
    let stand_ins = ["load-stages", "load-latency"].map(|id| pending(id, ""));
    panels.later(stand_ins, latency::panels(samples, params));
    if touches > 0 {
        let work = async { [heatmap::panel(samples, params).await] };
        panels.later([pending("addresses", heatmap::TITLE)], work);
    }
    if has_lines && !is_on_line {
        contention::add(&mut panels, samples, params).await;
    }
    if touches > 0 {
        let work = async { [patterns::panel(samples, params).await] };
        panels.later([pending("patterns", patterns::TITLE)], work);
    }
    if has_lines && loads > 0 {
        let work = async { [pages::panel(samples, params).await] };
        panels.later([pending("pages", pages::TITLE)], work);
    }
    if loads > 0 && nodes::is_offered(samples).await {
        let work = async { [nodes::panel(samples, params).await] };
        panels.later([pending("nodes", nodes::TITLE)], work);
    }
    if touches > 0 && !memory::variables(samples).is_empty() {
        let work = async { [variables::panel(samples, params).await] };
        panels.later([pending("variables", variables::TITLE)], work);
    }
    if loads > 0 {
        panels.later([pending("loads", WHO_LOADS)], who_loads(samples, params));
    }
    panels.finish(TAB.id, params).await
}

fn figures(samples: &Samples, sums: &Sums) -> Panel {
    let count = |title: &str, class: Class| {
        let count = sums.count(samples.profile, |op| op.is(class));
        Fact::new(title, format::count(count)).detail(format!(
            "{} of the {}",
            format::share(count, sums.all.records()),
            samples.profile.nouns()
        ))
    };
    let all = &sums.all;
    let share = |title: &str, part: Count| {
        Fact::new(
            title,
            format::share(all.amount(part), all.amount(Count::Loads)),
        )
        .detail(cells::basis(
            samples.profile,
            all[part],
            all[Count::Loads],
            "loads",
        ))
    };
    let tiles = [
        (Class::Load, count("Loads", Class::Load)),
        (Class::Store, count("Stores", Class::Store)),
        (Class::Load, share("L1 misses", Count::L1Refills)),
        (Class::Load, share("LLC misses", Count::LlcMisses)),
        (Class::Load, share("TLB walks", Count::TlbWalks)),
    ];
    // An event of loads says nothing about stores.
    let is_sampled =
        |class: Class| samples.profile.is_spe || samples.profile.ops.iter().any(|op| op.is(class));
    let tiles = tiles
        .into_iter()
        .filter(|it| is_sampled(it.0))
        .map(|it| it.1)
        .collect();
    let note = samples.recording.access_filter(samples.profile).map(|kept| {
        format!("Only {kept} were sampled. Rates and latencies are of those, not of all that the program made.")
    });
    Panel::new("memory-figures", "", Body::Tiles(tiles)).note(note.unwrap_or_default())
}

async fn who_loads(samples: &Samples<'_>, params: &Params) -> Option<Panel> {
    let (choice, by) = params.dimension(parameter::BY, samples, &[FUNCTION, INSTRUCTION], |_| true);
    let (by, loads) = (
        by?,
        samples.under(samples.filter.with(OP, Class::Load.name())),
    );
    let measures = [
        LOADS,
        LATENCY_SHARE,
        MEAN_LATENCY,
        L1_MISS,
        LLC_MISS,
        TLB_WALK,
    ];
    let table = &*loads.table(&[by], &measures).await;
    let rows = Vec::from_iter(0..table.len());
    let mut builder = cells::named(samples, table, by, &rows);
    for (at, measure) in measures.iter().enumerate() {
        if table.total(at) != Value::Absent {
            builder = cells::table_column(builder, samples, (table, at), measure);
            if [LOADS, LATENCY_SHARE].contains(measure) {
                builder = builder.sorted();
            }
        }
    }
    Some(Panel::new("loads", WHO_LOADS, params.table("loads", &builder)).control(choice))
}
