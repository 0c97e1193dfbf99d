//! The headline figures of SPE records and ordinary samples.

use engine::dimension::{FUNCTION, INSTRUCTION, MODE, MODULE, OP, THREAD};
use engine::samples::Sums;
use engine::{Count, Dimension, Samples, Selection, Tally, measure};
use model::{Mode, SampledOp, core_name};
use report::{Bar, Bars, Body, Fact, Link, Panel, TimeUnit, Width, format, order, parameter};
use spe::{Class, Field};

use crate::histogram::latency_panel;
use crate::params::Params;
use crate::{cells, filters};

const TOP: usize = 8;

pub async fn panels(samples: &Samples<'_>, params: &Params) -> Vec<Panel> {
    let (sums, profile) = (samples.sums().await, samples.profile);
    let mut panels = vec![Panel::new(
        "figures",
        "",
        Body::Tiles(tiles(samples, params, &sums)),
    )];
    if sums.all.records() == 0 {
        panels.push(Panel::new(
            "nothing",
            "",
            Body::Text(format!("No {} passes the filters.", profile.noun())),
        ));
        return panels;
    }
    let bar = |label: &str, link: Link, test: &dyn Fn(&SampledOp) -> bool| {
        Bar::share(label, sums.count(profile, test), sums.all.records(), link)
    };
    let bars = |mut items: Vec<Bar>| {
        items.retain(|bar| bar.value > 0.0);
        Body::Bars(Bars {
            stacked: false,
            items,
        })
    };
    if profile.is_spe {
        let mut mix = Vec::from(Class::ALL.map(|class| {
            bar(class.name(), Link::to(OP.key, class.name()), &|op| {
                op.is(class)
            })
        }));
        mix.push(bar("not recorded", Link::default(), &|op| {
            op.class.is_none()
        }));
        let note = match sums.count(profile, SampledOp::is_discarded) {
            0 => String::new(),
            discarded => format!(
                "Includes {} that were speculative and did not retire.",
                format::share(discarded, sums.all.records())
            ),
        };
        panels.push(
            Panel::new("mix", "Operation mix", bars(mix))
                .note(note)
                .width(Width::Third),
        );
    } else {
        let modes = [Mode::User, Mode::Kernel, Mode::Guest, Mode::Unknown].map(|mode| {
            bar(mode.name(), Link::to(MODE.key, mode.name()), &|op| {
                op.mode == mode
            })
        });
        panels.push(Panel::new("modes", "Samples by mode", bars(modes.into())).width(Width::Third));
    }
    let code = if samples.code.has_names() {
        (FUNCTION, "Top functions")
    } else if samples.code.functions.len() == 1 {
        (INSTRUCTION, "Top instructions")
    } else {
        (MODULE, "Top modules")
    };
    for (by, title) in [code, (THREAD, "Top threads")] {
        let body = bars(top(samples, by).await);
        panels.push(Panel::new(&format!("top-{}", by.id), title, body).width(Width::Third));
    }
    if profile.has(Field::TotalLatency) {
        panels.push(latency_panel("latency", "Total latency", samples).await);
    }
    panels
}

fn tiles(samples: &Samples, params: &Params, sums: &Sums) -> Vec<Fact> {
    let profile = samples.profile;
    let contexts = || sums.contexts_in_use(profile);
    let cpus = order::distinct(contexts().filter_map(|context| context.cpu)).len() as u64;
    let tasks = contexts().map(|context| &profile.threads[context.thread as usize]);
    let threads =
        order::distinct(tasks.filter_map(|task| task.tid.and(Some(task.last)))).len() as u64;
    let places = [(cpus, "CPU"), (threads, "thread")]
        .into_iter()
        .filter(|place| place.0 > 0)
        .map(|(count, noun)| format::counted(count, noun));
    let places = places.collect::<Vec<_>>().join(", ");
    let of_all = if !samples.filter.is_empty() {
        format!("of {}", format::count(profile.records))
    } else {
        profile.name.clone()
    };
    let mut tiles = vec![
        Fact::new(
            if profile.is_spe { "Records" } else { "Samples" },
            format::count(sums.all.records()),
        )
        .detail(of_all),
    ];
    if profile.axis.unit != TimeUnit::Records {
        let title = if samples.filter.time.is_some() {
            "Selection"
        } else {
            "Duration"
        };
        tiles.push(
            Fact::new(
                title,
                format::duration(params.selected(profile.axis).len(), profile.axis.unit),
            )
            .detail(&places),
        );
    }
    let clusters = samples.machine.clusters();
    let cores = Vec::from_iter(clusters.into_iter().map(|(midr, _)| core_name(midr)));
    let arch = samples.recording.header.features.arch.clone();
    match (&cores[..], arch) {
        ([], None) => {}
        ([], Some(arch)) => tiles.push(Fact::new("Machine", arch)),
        (cores, arch) => {
            tiles.push(Fact::new("Core", cores.join(" + ")).detail(arch.unwrap_or_default()))
        }
    }
    if !profile.is_spe {
        tiles.push(
            Fact::new("Event count", format::count(sums.all.weight))
                .detail("the sum of the samples' periods"),
        );
    }
    tiles.extend(rate_tiles(samples, &sums.all));
    tiles
}

fn rate_tiles(samples: &Samples, all: &Tally) -> Vec<Fact> {
    let (profile, mut tiles) = (samples.profile, Vec::new());
    if let timed @ 1.. = all.amount(Count::WithLatency) {
        let mean = format!(
            "{} cycles",
            format::fixed(all.cycles() as f64 / timed as f64, 1)
        );
        tiles.push(
            Fact::new("Mean latency", mean).detail(match profile.is_weighted() {
                true => "weighted by period".to_owned(),
                false => format!("{} in all", format::count(all.latency)),
            }),
        );
    }
    let loads = samples.recording.access_filter(profile);
    let rates = [
        (
            "L1 misses",
            Count::L1Refills,
            all[Count::Loads],
            loads.as_deref().unwrap_or("loads"),
        ),
        (
            "Mispredicts",
            Count::Mispredicts,
            all[Count::Branches],
            "branches",
        ),
        (
            "Full predicates",
            Count::Full,
            all.predicated(),
            "SVE operations",
        ),
    ];
    for (title, part, whole, nouns) in rates.into_iter().filter(|rate| rate.2 > 0) {
        let share = match profile.is_weighted() {
            true => format::share(all.amount(part), all.amount(Count::Loads)),
            false => format::share(all[part], whole),
        };
        tiles.push(Fact::new(title, share).detail(cells::basis(profile, all[part], whole, nouns)));
    }
    tiles
}

/// The heaviest groups, and the rest as one.
async fn top(samples: &Samples<'_>, by: Dimension) -> Vec<Bar> {
    let table = samples
        .table(&[by], &[measure::PERIOD, measure::RECORDS])
        .await;
    let rows = table.top(0, if table.len() > TOP { TOP - 1 } else { TOP });
    let all = [0, 1].map(|measure| table.total(measure).amount());
    let bar = |label: String, [weight, records]: [u64; 2], link: Link| Bar {
        label,
        value: weight as f64,
        text: format!(
            "{} · {}",
            format::count(records),
            format::share(weight, all[0])
        ),
        link,
        ..Bar::default()
    };
    let (mut bars, mut rest, code) = (Vec::new(), all, &samples.code);
    for &row in &rows {
        let group = table.group(row, 0);
        let own = [0, 1].map(|measure| table.value(row, measure).amount());
        let label = match by == INSTRUCTION {
            true => code.location_or_address(&code.instructions[table.key(row, 0) as usize]),
            false => group.label.clone(),
        };
        rest = [0, 1].map(|at| rest[at].saturating_sub(own[at]));
        bars.push(bar(label, own, filters::link(by, &group)));
    }
    let others = format!(
        "{} others",
        format::count((table.len() - rows.len()) as u64)
    );
    let link = Link::to(parameter::TAB, "hot").and(parameter::BY, by.id);
    bars.push(Bar {
        hue: Some(report::Hue::Grey),
        ..bar(others, rest, link)
    });
    bars
}
