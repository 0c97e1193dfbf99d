//! The command palette's search of the open files.

use engine::dimension::{CPU, FUNCTION, MODULE, PROCESS, THREAD};
use engine::readings::tables;
use engine::{Dimension, Selection};
use report::{Link, Match, format, order, parameter, search_rank};

use crate::filters;
use crate::picker::has_picker;
use crate::sources::Sources;

/// Of each kind.
const MOST: usize = 8;

/// With its rank; the best is least.
type Ranked = (u8, Match);

/// The groups that have anything under the filters, the heaviest first. Following one selects it.
async fn groups(selection: &dyn Selection, by: Dimension, text: &str) -> Vec<Ranked> {
    let (dimensions, measures) = ([by], selection.measures());
    let table = selection.table(&dimensions, &measures[..1]).await;
    let total = table.total(0).amount();
    let rank = |row: usize| {
        let group = Some(table.group(row, 0)).filter(|group| !group.is_absent)?;
        Some((
            search_rank(text, &group.label, "")?,
            std::cmp::Reverse(table.value(row, 0).amount()),
            row,
        ))
    };
    let mut ranks = Vec::from_iter((0..table.len()).filter_map(rank));
    ranks.sort_unstable();
    let found = |(rank, amount, row): (u8, std::cmp::Reverse<u64>, usize)| {
        let group = table.group(row, 0);
        let share = (total > 0).then(|| format::share(amount.0, total));
        let details = Some(group.detail.clone())
            .filter(|it| !it.is_empty())
            .into_iter()
            .chain(share);
        (
            rank,
            found(
                by.title,
                &group.label,
                &Vec::from_iter(details).join(" · "),
                filters::link(by, &group),
            ),
        )
    };
    ranks.into_iter().take(MOST).map(found).collect()
}

fn found(kind: &str, name: &str, detail: &str, link: Link) -> Match {
    Match {
        kind: kind.to_owned(),
        name: name.to_owned(),
        detail: detail.to_owned(),
        link,
    }
}

fn best(text: &str, all: impl Iterator<Item = Match>) -> Vec<Ranked> {
    let mut all =
        Vec::from_iter(all.filter_map(|it| Some((search_rank(text, &it.name, &it.detail)?, it))));
    order::sort_by_key(&mut all, |it| it.0);
    all.truncate(MOST);
    all
}

/// Opens a tab at a panel, searched for a name.
fn listed(tab: &str, panel: &str, name: &str) -> Link {
    Link::to(parameter::TAB, tab)
        .and(parameter::PANEL, panel)
        .and(parameter::SEARCH, name)
}

/// What was sampled or counted, and the metrics that follow from it.
fn measured(sources: &Sources, text: &str) -> Vec<Ranked> {
    let profiles = sources.main.recording.iter().flat_map(|it| &it.profiles);
    let sampled = profiles.map(|it| {
        found(
            "Sampled event",
            &it.name,
            &format::counted(it.records, it.noun()),
            Link::to(parameter::EVENT, &it.name),
        )
    });
    let mut all = best(text, sampled);
    if let Some(readings) = &sources.readings {
        let events =
            (0..readings.run.counters.len() as u32).map(|counter| &*readings.event(counter).name);
        let events = order::distinct(events).into_iter();
        all.extend(best(
            text,
            events.map(|name| {
                found(
                    "Counted event",
                    name,
                    "",
                    listed("counters", "counts", name),
                )
            }),
        ));
        let metrics = readings
            .useful_sets()
            .flat_map(|set| set.available().map(|at| &set.table.metrics[at]));
        let metrics =
            std::collections::BTreeMap::from_iter(metrics.map(|it| (&it.name, &it.description)));
        let metric = |(name, about): (&String, &String)| {
            found("Metric", name, about, listed("counters", "metrics", name))
        };
        all.extend(best(text, metrics.into_iter().map(metric)));
    }
    all
}

/// The core's events and metrics, whether or not they were counted.
fn documented(sources: &Sources, text: &str) -> Vec<Ranked> {
    let tables = tables(
        sources.engine,
        sources.machine.clusters().first().map(|it| it.0),
    );
    let Some(table) = tables.first().filter(|_| has_picker(sources)) else {
        return Vec::new();
    };
    let link = |list: &str, name: &str| {
        listed("events", "", name)
            .and(parameter::LIST, list)
            .and(parameter::VERSUS, "")
    };
    let events = table.events.iter().map(|it| {
        found(
            "Core's event",
            &it.mnemonic,
            &it.description,
            link("events", &it.mnemonic),
        )
    });
    let metrics = table.metrics.iter().map(|it| {
        found(
            "Core's metric",
            &it.name,
            &it.description,
            link("metrics", &it.name),
        )
    });
    [best(text, events), best(text, metrics)].concat()
}

/// `text` is in lower case. Without any, it gives the heaviest functions.
pub async fn search(sources: &Sources<'_>, text: &str) -> Vec<Match> {
    let (mut all, is_blank) = (Vec::new(), text.trim().is_empty());
    for &by in &[FUNCTION, THREAD, PROCESS, MODULE, CPU][..if is_blank { 1 } else { 5 }] {
        let has_it =
            |it: &&dyn Selection| it.dimensions().contains(&by) && !it.measures().is_empty();
        if let Some(selection) = sources.all().into_iter().find(has_it) {
            all.extend(groups(selection, by, text).await);
        }
    }
    if !is_blank {
        all.extend(measured(sources, text));
        all.extend(documented(sources, text));
    }
    order::sort_by_key(&mut all, |it| it.0);
    all.into_iter().map(|it| it.1).collect()
}
