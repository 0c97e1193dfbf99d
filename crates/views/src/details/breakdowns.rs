//! What the selection is made of. A click on a bar selects that part of it.

use engine::dimension::{self, DATA_SOURCE, FUNCTION, INSTRUCTION, LINE, THREAD};
use engine::{Data, Dimension, Measure, Samples, Selection, Value, measure};
use report::{Bar, Bars, Body, Hue, Link, Panel, format, order};

use super::subject::Subject;
use crate::cells;
use crate::histogram::latency_panel;

const MOST: usize = 6;

/// The heaviest of some bars that make up `total`, and the rest as one.
pub fn bars(id: &str, title: &str, mut items: Vec<Bar>, total: u64) -> Option<Panel> {
    items.retain(|bar| bar.value > 0.0);
    order::sort_by(&mut items, |a, b| b.value.total_cmp(&a.value));
    items.truncate(MOST);
    let rest = total.saturating_sub(items.iter().map(|bar| bar.value as u64).sum());
    items.first()?;
    items.extend((rest > 0).then(|| Bar {
        hue: Some(Hue::Grey),
        ..share("others", rest, total, Link::default())
    }));
    Some(Panel::new(
        id,
        title,
        Body::Bars(Bars {
            items,
            ..Bars::default()
        }),
    ))
}

pub fn share(label: &str, part: u64, total: u64, link: Link) -> Bar {
    Bar {
        text: format::share(part, total),
        ..Bar::share(label, part, total, link)
    }
}

/// `None` where it would tell nothing: the subject names the dimension, or nothing has a value for it.
async fn ranking(
    subject: &Subject,
    part: &dyn Selection,
    by: Dimension,
    measure: Measure,
    title: &str,
) -> Option<Panel> {
    part.groups(by).filter(|_| subject.value(by).is_none())?;
    let (dimensions, measures) = ([by], [measure]);
    let table = part.table(&dimensions, &measures).await;
    let (top, total) = (table.top(0, MOST), table.total(0).amount());
    top.iter().find(|&&row| !table.group(row, 0).is_absent)?;
    let bar = |row: usize| {
        let (group, value) = (table.group(row, 0), table.value(row, 0));
        let code = part.facets().code.filter(|_| by == INSTRUCTION);
        let instruction =
            code.map(|it| it.location_or_address(&it.instructions[table.key(row, 0) as usize]));
        let mut bar = share(
            instruction.as_ref().unwrap_or(&group.label),
            value.amount(),
            total,
            subject.link(|_| true).and(by.key, &group.key),
        );
        if let (Value::Count(count), false) = (value, measures[0] == measure::PERIOD) {
            bar.text = format!("{} · {}", format::count(count), bar.text);
        }
        bar
    };
    let title = format!(
        "{title}, by {}",
        cells::title(part, &measures[0]).to_lowercase()
    );
    bars(by.id, &title, top.into_iter().map(bar).collect(), total)
}

/// Inside a function its lines or instructions, and else its functions.
pub async fn code(subject: &Subject, part: &dyn Selection) -> Option<Panel> {
    let (code, is_sampled) = (part.facets().code?, part.facets().profile.is_some());
    let is_inside =
        |it: &(Dimension, String)| it.0 == FUNCTION || it.0.subject == dimension::Subject::CodePart;
    let (by, title) = match subject.parts.iter().any(is_inside) {
        false if code.has_names() => (FUNCTION, "Hottest functions"),
        // A trace would have to be decoded again for them.
        _ if !is_sampled || subject.value(INSTRUCTION).is_some() => return None,
        true if code.has_lines() && subject.value(LINE).is_none() => (LINE, "Hottest lines"),
        _ => (INSTRUCTION, "Hottest instructions"),
    };
    let measure = part.measures().into_iter().next()?;
    let finer = ranking(
        subject,
        part,
        INSTRUCTION,
        measure.clone(),
        "Hottest instructions",
    );
    match ranking(subject, part, by, measure, title).await {
        None if by == LINE => finer.await,
        panel => panel,
    }
}

pub async fn threads(subject: &Subject, part: &dyn Selection) -> Option<Panel> {
    let is_useful =
        part.facets().threads.len() > 1 && !matches!(part.source().data, Data::Readings(_));
    let measure = part.measures().into_iter().next().filter(|_| is_useful)?;
    ranking(subject, part, THREAD, measure, "Threads").await
}

/// The latencies, and where loads were served.
pub async fn of_loads(subject: &Subject, samples: &Samples<'_>) -> Vec<Panel> {
    let counts = samples.sums().await.latencies(samples.profile);
    let is_timed = samples.profile.has(spe::Field::TotalLatency) && counts.iter().any(|&it| it > 0);
    let mut latency = match is_timed {
        true => Some(latency_panel("latency", "Latency", samples).await),
        false => None,
    };
    if let Some(Body::Histogram(histogram)) = latency.as_mut().map(|it| &mut it.body) {
        for bar in &mut histogram.bars {
            bar.link.0.splice(..0, subject.link(|_| true).0);
        }
    }
    let sources = ranking(
        subject,
        samples,
        DATA_SOURCE,
        measure::LOADS,
        "Data sources",
    )
    .await;
    latency.into_iter().chain(sources).collect()
}
