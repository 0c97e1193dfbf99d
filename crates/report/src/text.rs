//! Panels as text for a terminal.

use crate::{Bar, Body, ColumnKind, Fact, Finding, Heatmap, Panel, Severity, Table, Tone, format};

/// The panels, one after another. Control characters from a file never reach the terminal.
pub fn plain_text(panels: &[Panel]) -> String {
    let mut lines = Vec::new();
    for panel in panels {
        let body = match &panel.body {
            Body::Text(text) | Body::Code(text) => text.lines().map(str::to_owned).collect(),
            Body::Tiles(facts) | Body::Facts(facts) => {
                aligned(facts.iter().map(fact).collect(), |_| false)
            }
            Body::Findings(findings) => findings.iter().flat_map(finding).collect(),
            Body::Table(rows) => table(rows),
            Body::Bars(bars) => aligned(
                bars.items
                    .iter()
                    .map(|bar| vec![bar.label.clone(), bar.text.clone()])
                    .collect(),
                |column| column == 1,
            ),
            Body::Histogram(histogram) => columns(&histogram.bars),
            Body::Heatmap(map) => heatmap(map),
            Body::Flame(_) => continue,
        };
        lines.extend(
            [&panel.title, &panel.note]
                .into_iter()
                .filter(|line| !line.is_empty())
                .cloned(),
        );
        lines.extend(body.into_iter().map(|line| format!("  {line}")));
        lines.push(String::new());
    }
    let printable = |line: &String| line.trim_end().replace(char::is_control, "\u{fffd}") + "\n";
    lines.iter().map(printable).collect()
}

fn fact(fact: &Fact) -> Vec<String> {
    vec![
        fact.label.clone(),
        if fact.detail.is_empty() {
            fact.value.clone()
        } else {
            format!("{} ({})", fact.value, fact.detail)
        },
    ]
}

fn finding(finding: &Finding) -> Vec<String> {
    let label = match finding.severity {
        Severity::Info => "",
        Severity::Warning => "warning: ",
        Severity::DataLoss => "data loss: ",
    };
    let evidence = Some(&finding.evidence)
        .filter(|evidence| !evidence.is_empty())
        .map(|evidence| format!("  {evidence}"));
    [format!("- {label}{}", finding.text)]
        .into_iter()
        .chain(evidence)
        .chain(finding.worth.iter().map(|it| format!("  {}.", it.text())))
        .collect()
}

fn table(table: &Table) -> Vec<String> {
    let mut grid = vec![
        table
            .columns
            .iter()
            .map(|column| column.title.clone())
            .collect::<Vec<_>>(),
    ];
    if table.columns.iter().any(|column| !column.unit.is_empty()) {
        grid.push(
            table
                .columns
                .iter()
                .map(|column| column.unit.clone())
                .collect(),
        );
    }
    let mut doubtful = false;
    for row in &table.rows {
        let mut cells: Vec<_> = row.cells.iter().map(|cell| cell.text()).collect();
        for (text, _) in cells
            .iter_mut()
            .zip(&row.cells)
            .filter(|(_, cell)| cell.tone() == Tone::Faint && cell.value().is_some())
        {
            text.insert(0, '~');
            doubtful = true;
        }
        if let Some(first) = cells.first_mut() {
            first.insert_str(0, &"  ".repeat(row.depth.into()));
        }
        grid.push(cells);
    }
    let mut lines = aligned(grid, |column| {
        table
            .columns
            .get(column)
            .is_some_and(|column| column.kind == ColumnKind::Number)
    });
    let more = u64::from(table.total).saturating_sub(table.rows.len() as u64);
    lines.extend((more > 0).then(|| format!("… and {} more", format::count(more))));
    lines.extend(doubtful.then(|| "~ uncertain".to_owned()));
    lines
}

fn columns(bars: &[Bar]) -> Vec<String> {
    let most = bars.iter().map(|bar| bar.value).fold(1.0, f64::max);
    let row = |bar: &Bar| {
        vec![
            bar.label.clone(),
            format::number(bar.value),
            "█".repeat((40.0 * bar.value / most).ceil() as usize),
        ]
    };
    aligned(bars.iter().map(row).collect(), |column| column < 2)
}

fn heatmap(map: &Heatmap) -> Vec<String> {
    let most = match map.ramp {
        crate::Ramp::Amount => map.measure.most(&map.rows).max(f64::MIN_POSITIVE),
        crate::Ramp::Waste | crate::Ramp::Use => 100.0,
    };
    let shade = |value: Option<f64>| {
        value.map_or(' ', |value| {
            ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'][((value / most * 8.0) as usize).min(7)]
        })
    };
    let rows = map.rows.iter().map(|row| {
        vec![
            "  ".repeat(row.depth.into()) + &row.name,
            (0..map.bins.len())
                .map(|bin| shade(map.measure.value(row, bin)))
                .collect(),
        ]
    });
    let mut lines = aligned(rows.collect(), |_| false);
    lines.push(format!(
        "{} over time; █ is {}",
        map.measure.name,
        map.measure.label(most)
    ));
    lines
}

fn aligned(grid: Vec<Vec<String>>, right: impl Fn(usize) -> bool) -> Vec<String> {
    // One very long name must not push every other row off the screen.
    let width = |column: usize| {
        grid.iter()
            .filter_map(|row| row.get(column))
            .map(|cell| cell.chars().count())
            .max()
            .unwrap_or(0)
            .min(60)
    };
    let widths: Vec<_> = (0..grid.iter().map(Vec::len).max().unwrap_or(0))
        .map(width)
        .collect();
    let pad = |(column, (cell, &width)): (usize, (&String, &usize))| {
        if right(column) {
            format!("{cell:>width$}")
        } else {
            format!("{cell:width$}")
        }
    };
    grid.iter()
        .map(|row| {
            row.iter()
                .zip(&widths)
                .enumerate()
                .map(pad)
                .collect::<Vec<_>>()
                .join("  ")
        })
        .collect()
}
