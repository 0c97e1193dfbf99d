//! How full the predicates of SPE's SVE operations were, where and when.

use engine::dimension::{FUNCTION, INSTRUCTION, PREDICATE};
use engine::measure::{self, EMPTY, FULL, LANE_USE, NOT_FULL, PARTIAL, PREDICATED, UNPREDICATED};
use engine::samples::Sums;
use engine::{Count, Samples, Selection, Tally};
use model::{SampledOp, core_name};
use report::{Bar, Bars, Body, Fact, Link, Panel, Width, format, parameter};
use spe::{Class, Operation, Predicate, Settings};

use super::heatmap::{heatmap, only_sve};
use crate::params::Params;
use crate::{cells, hues};

pub async fn panels(samples: &Samples<'_>, params: &Params) -> Vec<Panel> {
    let sums = samples.sums().await;
    let all = &sums.all;
    if all.sve() == 0 {
        return vec![Panel::new(
            "no-sve",
            "No SVE operations",
            Body::Text(why_none(samples)),
        )];
    }
    let state = |(state, count): (Predicate, Count)| Bar {
        hue: Some(hues::of_predicate(state)),
        ..Bar::share(
            state.name(),
            all[count],
            all.sve(),
            Link::to(PREDICATE.key, state.name()),
        )
    };
    let states = Body::Bars(Bars {
        stacked: true,
        items: Predicate::ALL
            .into_iter()
            .zip(Count::SVE)
            .map(state)
            .collect(),
    });
    let lengths = sums.counts_by(samples.profile, |op| op.operation?.vector_bits());
    let length = |(bits, count): (u32, u64)| {
        let label = if bits > 2048 {
            "over 2,048 bits".to_owned()
        } else {
            format!("{} bits", format::count(bits.into()))
        };
        Bar::share(label, count, all.sve(), Link::default())
    };
    let lengths = Body::Bars(Bars {
        stacked: false,
        items: lengths.into_iter().map(length).collect(),
    });

    let (ranking, lane_use) = ranking(samples, params, all).await;
    vec![
        Panel::new(
            "sve-figures",
            "",
            Body::Tiles(tiles(samples, &sums, lane_use)),
        ),
        heatmap(samples, params, all).await,
        Panel::new("predicates", "Predicates", states)
            .note("Unpredicated includes full operations that do not report their predicate.")
            .width(Width::Half),
        Panel::new("lengths", "Vector lengths", lengths)
            .note("The width that each operation works on, whatever its predicate.")
            .width(Width::Half),
        ranking,
    ]
}

fn tiles(samples: &Samples, sums: &Sums, lane_use: engine::Value) -> Vec<Fact> {
    let share = |title: &str, part: u64, whole: u64, nouns: &str| {
        Fact::new(title, format::share(part, whole)).detail(format!(
            "{} of {} {nouns}",
            format::count(part),
            format::count(whole)
        ))
    };
    let of_sve = |title: &str, nouns: &str, is_memory: bool, test: fn(Operation) -> bool| {
        let is_among = |it: &Operation| it.is_sve() && (it.class() != Class::Other) == is_memory;
        let among = |op: &SampledOp| op.operation.filter(is_among);
        let part = sums.count(samples.profile, |op| among(op).is_some_and(test));
        share(
            title,
            part,
            sums.count(samples.profile, |op| among(op).is_some()),
            nouns,
        )
    };
    let all = &sums.all;
    let widest = measure::lane_use(all[Count::Full], all[Count::Partial], all.predicated(), 0);
    vec![
        Fact::new(
            "Lane use",
            cells::cell(lane_use, samples.profile.axis.unit).text(),
        )
        .detail(match lane_use == widest {
            true => "bounds: SPE does not say which lanes",
            false => "bounds, given each instruction's element size",
        }),
        share(
            "Full predicates",
            all[Count::Full],
            all.predicated(),
            "predicated",
        ),
        share("SVE operations", all.sve(), all.records(), "operations"),
        of_sve(
            "Gather/scatter",
            "SVE loads and stores",
            true,
            Operation::is_gather_scatter,
        ),
        of_sve(
            "Floating point",
            "SVE data operations",
            false,
            Operation::is_floating_point,
        ),
    ]
}

fn why_none(samples: &Samples) -> String {
    if samples.profile.has_sve() {
        return "No SVE operation passes the filters.".to_owned();
    }
    let attr = samples
        .profile
        .event
        .and_then(|event| samples.recording.header.events.get(event))
        .map(|event| event.attr);
    let is_filtered = attr.is_some_and(|attr| {
        Settings {
            config: attr.configs(),
        }
        .drops_arithmetic()
    });
    let midr = samples.machine.midr(None);
    let mut lines = vec![format!(
        "None of the {} is of an SVE operation.",
        format::counted(samples.profile.records, "record")
    )];
    match midr.filter(|&midr| pmu::Core::find(midr).is_some_and(|core| core.sve_bits == Some(0))) {
        Some(midr) => lines.push(format!("{} does not have SVE.", core_name(midr))),
        None => {
            lines.extend(is_filtered.then(|| "The capture keeps only loads, stores or branches, which leaves out SVE arithmetic. Record without load_filter, store_filter and branch_filter to see it.".to_owned()));
            lines.push("If the core has SVE, check that the program was built for it (-march=armv8-a+sve, or -mcpu=native). SPE cannot tell Advanced SIMD arithmetic from scalar on most cores.".to_owned());
        }
    }
    lines.join("\n")
}

/// Also gives the lane use of all rows together.
async fn ranking(samples: &Samples<'_>, params: &Params, all: &Tally) -> (Panel, engine::Value) {
    let (by_choice, by) =
        params.dimension(parameter::BY, samples, &[FUNCTION, INSTRUCTION], |_| true);
    let by = by.unwrap_or(INSTRUCTION);
    let measures = [
        NOT_FULL,
        PREDICATED,
        FULL,
        PARTIAL,
        EMPTY,
        LANE_USE,
        UNPREDICATED,
    ];
    let table = &*only_sve(samples).table(&[by], &measures).await;
    let place = |wanted: &engine::Measure| measures.iter().take_while(|&it| it != wanted).count();
    let rows = &Vec::from_iter(0..table.len());
    let mut builder = cells::named(samples, table, by, rows);
    for (at, measure) in measures.iter().enumerate() {
        builder = cells::table_column(builder, samples, (table, at), measure)
            .only_if(all.predicated() > 0 || ![FULL, PARTIAL, EMPTY].contains(measure));
        if *measure == NOT_FULL {
            builder = builder.sorted();
        }
    }
    let body = params.table("not-full", &builder);
    let panel = Panel::new("not-full", "Where predicates were not full", body);
    (panel.control(by_choice), table.total(place(&LANE_USE)))
}
