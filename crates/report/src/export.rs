//! Tables as CSV and findings as Markdown.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::{Body, Cell, Column, ColumnKind, Finding, Panel, Severity, Summary, Table};

/// What the worker and `auxscope export` write.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Export {
    /// Every row of the table in the panel with this id, as CSV.
    Table(String),
    /// Every SPE record or sample that passes the filters, as CSV.
    Records,
    /// Every call of a PT trace that does, as CSV.
    Calls,
    /// Every reading of a dump, as CSV.
    Counters,
    /// Calls and samples in the Trace Event format, for Perfetto.
    Perfetto,
    /// The same in Firefox Profiler's own format.
    Firefox,
    /// The branches of one binary, as BOLT's pre-aggregated profile.
    Bolt,
}

/// Text that a spreadsheet will not run as a formula: an apostrophe goes before what would start one.
pub fn inert(text: &str) -> Cow<'_, str> {
    let is_formula =
        text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula {
        format!("'{text}").into()
    } else {
        text.into()
    }
}

/// Rows of CSV (RFC 4180, with line feeds), to be taken a piece at a time.
pub struct Csv(csv::Writer<Vec<u8>>);

impl Default for Csv {
    fn default() -> Self {
        Self(
            csv::WriterBuilder::new()
                .flexible(true)
                .from_writer(Vec::new()),
        )
    }
}

impl Csv {
    /// A field that the product wrote itself, such as a number.
    pub fn plain(&mut self, field: &str) {
        self.0
            .write_field(field)
            .expect("a vector takes every write");
    }

    pub fn text(&mut self, text: &str) {
        self.plain(&inert(text));
    }

    pub fn end_row(&mut self) {
        self.0
            .write_record(None::<&[u8]>)
            .expect("a vector takes every write");
    }

    pub fn finish(self) -> Vec<u8> {
        self.0.into_inner().expect("a vector takes every write")
    }
}

fn heading(column: &Column, first: Option<&Cell>) -> String {
    let is_share = matches!(first, Some(Cell::Share(..) | Cell::Portion(..)));
    match &*column.unit {
        "" if is_share => format!("{} (%)", column.title),
        "" => column.title.clone(),
        unit => format!("{} ({unit})", column.title),
    }
}

/// A window of a table, with the headings if it is the first. Figures are unrounded, and an absent one is an empty field.
pub fn table_csv(table: &Table) -> Vec<u8> {
    let mut csv = Csv::default();
    let is_tree = table.rows.iter().any(|row| row.depth > 0);
    if table.first == 0 {
        for (at, column) in table.columns.iter().enumerate() {
            let mut cells = table
                .rows
                .iter()
                .filter_map(|row| Some(row.cells.get(at)?.bare()));
            csv.text(&heading(column, cells.find(|cell| **cell != Cell::Absent)));
        }
        csv.end_row();
    }
    for row in &table.rows {
        for (at, cell) in row.cells.iter().enumerate() {
            match (cell.bare(), cell.value()) {
                (Cell::Text(text) | Cell::Ranked(_, text), _) if is_tree && at == 0 => {
                    csv.text(&("  ".repeat(row.depth.min(200).into()) + text));
                }
                (Cell::Count(count), _) => csv.plain(&count.to_string()),
                // A range's value is only its middle.
                (Cell::Labelled(_, text), _) if text.contains('–') => csv.text(text),
                (Cell::Text(_) | Cell::Ranked(..) | Cell::Check(_), _) => csv.text(&cell.text()),
                (_, value) => csv.plain(&value.map(|it| it.to_string()).unwrap_or_default()),
            }
        }
        csv.end_row();
    }
    csv.finish()
}

/// Text that Markdown shows as it is, on one line.
fn literal(text: &str) -> String {
    let mut escaped = String::new();
    for letter in text.chars() {
        if "\\`*_[]<>&|~#@$!".contains(letter) {
            escaped.push('\\');
        }
        escaped.push(if letter.is_control() { ' ' } else { letter });
    }
    escaped
}

/// The panels that are text, findings or tables.
pub fn markdown(panels: &[Panel]) -> String {
    let mut text = String::new();
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    for panel in panels {
        if !panel.title.is_empty() {
            text += &format!("#### {}\n\n", literal(&panel.title));
        }
        match &panel.body {
            Body::Text(words) => text += &format!("{}\n", literal(words)),
            Body::Findings(all) => text.extend(
                all.iter()
                    .map(|it| format!("- **Warning:** {}\n", literal(&it.text))),
            ),
            Body::Table(table) => {
                let rule = |it: &Column| {
                    if it.kind == ColumnKind::Number {
                        "--:"
                    } else {
                        "---"
                    }
                    .to_owned()
                };
                text += &line(table.columns.iter().map(|it| literal(&it.title)).collect());
                text += &line(table.columns.iter().map(rule).collect());
                text.extend(
                    table
                        .rows
                        .iter()
                        .map(|row| line(row.cells.iter().map(|it| literal(&it.text())).collect())),
                );
            }
            _ => {}
        }
        text += "\n";
        if !panel.note.is_empty() {
            text += &format!("{}\n\n", literal(&panel.note));
        }
    }
    text
}

/// The findings as a list, under a line that says what they are about.
pub fn findings_markdown(title: &str, summary: &Summary, findings: &[Finding]) -> String {
    let chips = summary.chips.iter().map(|chip| &chip.label);
    let about = summary
        .files
        .iter()
        .take(1)
        .chain(&summary.badges)
        .chain(chips);
    let about: Vec<_> = about.map(|text| literal(text)).collect();
    let mut text = format!("### {}\n\n{}\n\n", literal(title), about.join(" · "));
    for (number, finding) in (1..).zip(findings) {
        let label = match finding.severity {
            Severity::Info => "",
            Severity::Warning => "**Warning:** ",
            Severity::DataLoss => "**Data loss:** ",
        };
        text += &format!("{number}. {label}{}\n", literal(&finding.text));
        if !finding.evidence.is_empty() {
            text += &format!("   - {}\n", literal(&finding.evidence));
        }
        if let Some(worth) = &finding.worth {
            text += &format!("   - {}. {}\n", worth.text(), literal(&worth.reasoning));
        }
    }
    if findings.is_empty() {
        text += "Nothing stands out.\n";
    }
    text
}
