//! A comparison of sets as panels, for a terminal, Markdown or a report link.

use engine::dimension::FUNCTION;
use report::share::{self, Form, Included, Maker, Order, Progress};
use report::{
    Answer, Body, Cell, Diagnostic, Link, Page, Panel, Summary, TableBuilder, Tone, View, format,
    order,
};
use symbols::{Hidden, Redaction};

use super::sets::{Compared, Row, Side, Verdict};
use crate::params::Params;

fn change(row: &Row) -> Cell {
    let tone = match row.verdict {
        Verdict::Worse => Tone::Worse,
        Verdict::Better => Tone::Better,
        _ => Tone::Plain,
    };
    let cell = row
        .change_percent
        .map_or(Cell::Text("new".to_owned()), |it| {
            Cell::Labelled(
                it,
                format!(
                    "{}{}%",
                    if it > 0.0 { "+" } else { "" },
                    format::fixed(it, 1)
                ),
            )
        });
    cell.noted(tone, "")
}

fn verdict(row: &Row) -> &'static str {
    match row.verdict {
        Verdict::Worse => "worse",
        Verdict::Better => "better",
        Verdict::Changed => "changed",
        Verdict::WithinNoise if row.old == row.new => "the same",
        Verdict::WithinNoise => "within noise",
        Verdict::TooFewSamples => "too few samples",
    }
}

fn columns<'a>(title: &str, rows: &'a [&'a Row], redaction: &'a Redaction) -> TableBuilder<'a> {
    let noise = |row: usize| {
        rows[row]
            .noise_percent
            .map(|it| Cell::Labelled(it, format!("±{}%", format::fixed(it, 1))))
    };
    TableBuilder::new(rows.len())
        .code(title, |row| {
            redaction
                .symbol(rows[row].name.as_str().into())
                .into_owned()
        })
        .number("Old", "", |row| Cell::number(rows[row].old))
        .number("New", "", |row| Cell::number(rows[row].new))
        .text("Unit", |row| &*rows[row].unit)
        .only_if(rows.iter().any(|it| !it.unit.is_empty()))
        .number("Change", "", |row| change(rows[row]))
        .number("Noise", "", noise)
        .only_if(rows.iter().any(|it| it.noise_from.is_some()))
}

/// How tables are drawn.
struct Style<'a> {
    /// The most rows in one.
    rows: usize,
    /// Whether the rows within noise are listed, or only counted.
    with_noise: bool,
    /// Under one, the runs' names and diagnostics are left out too, since they hold paths.
    redaction: Option<&'a Redaction>,
    table: &'a dyn Fn(&str, &TableBuilder) -> Body,
}

fn whole_table(id: &str, builder: &TableBuilder) -> Body {
    Body::Table(builder.window(id, &View::default(), None, 0..builder.row_count()))
}

fn changes(
    id: &str,
    [title, noun]: [&str; 2],
    all: &[Row],
    style: &Style,
    link: fn(&Row) -> Link,
) -> Panel {
    let (most, with_noise, plain) = (style.rows, style.with_noise, Redaction::default());
    let redaction = style.redaction.unwrap_or(&plain);
    let wanted = all.iter().filter(|it| with_noise || it.is_real());
    let (count, shown) = (wanted.clone().count(), Vec::from_iter(wanted.take(most)));
    let left_out = [
        (count - shown.len(), "more"),
        (all.len() - count, "within noise"),
    ];
    let left_out = left_out
        .iter()
        .filter(|it| it.0 > 0)
        .map(|(count, why)| format!("{} {why}", format::count(*count as u64)));
    let left_out = Vec::from_iter(left_out).join(", and ");
    if count == 0 {
        return Panel::new(
            id,
            title,
            Body::Text(format!("No change stands out: {left_out}.")),
        );
    }
    let builder = columns(noun, &shown, redaction)
        .text("Verdict", |row| verdict(shown[row]))
        .link(|row| link(shown[row]));
    let note = if left_out.is_empty() {
        left_out
    } else {
        format!("Not shown: {left_out}.")
    };
    Panel::new(id, title, (style.table)(id, &builder)).note(note)
}

impl Compared {
    /// With at most so many rows in a table.
    pub fn panels(&self, rows: usize, with_noise: bool) -> Vec<Panel> {
        self.draw(&Style {
            rows,
            with_noise,
            redaction: None,
            table: &whole_table,
        })
    }

    /// For the Compare tab.
    pub(crate) fn page(&self, params: &Params) -> Vec<Panel> {
        let mut panels = self.draw(&Style {
            rows: usize::MAX,
            with_noise: false,
            redaction: None,
            table: &|id, table| params.table(id, table),
        });
        // Functions are the main answer.
        order::sort_by_key(&mut panels, |it| it.id == "changed-figures");
        panels
    }

    fn draw(&self, style: &Style) -> Vec<Panel> {
        let redaction = style.redaction;
        let side = |side: &Side, word: &str| {
            let runs = format::counted(side.runs.len() as u64, "run");
            redaction.map_or(format!("{word}: {}, {runs}.", side.name), |_| {
                format!("{word}: {runs}.")
            })
        };
        let failed = self.gates.iter().filter(|it| it.failed).count();
        let outcome = match (self.gates.len(), failed) {
            (0, _) => String::new(),
            (_, 0) => "Passed. ".to_owned(),
            (all, _) => format!(
                "Failed {failed} of {}. ",
                format::counted(all as u64, "gate")
            ),
        };
        let heading = format!(
            "{outcome}{} {}",
            side(&self.old, "Old"),
            side(&self.new, "New")
        );
        let mut panels = vec![Panel::new("sets", "", Body::Text(heading))];
        let mut warnings = Vec::from_iter(self.caveats.iter().map(Diagnostic::warning));
        match redaction {
            None => warnings.extend(self.diagnostics.iter().cloned()),
            Some(_) if self.diagnostics.is_empty() => {}
            Some(_) => warnings.push(Diagnostic::warning(
                "Some runs have problems, which the command's output lists.",
            )),
        }
        if !warnings.is_empty() {
            panels.push(Panel::new(
                "compare-caveats",
                "",
                Body::Findings(warnings.into_iter().map(Into::into).collect()),
            ));
        }
        let plain = Redaction::default();
        let redaction = redaction.unwrap_or(&plain);
        if !self.gates.is_empty() {
            let (gates, gated) = (
                &self.gates,
                Vec::from_iter(self.gates.iter().map(|it| &it.row)),
            );
            let builder = columns("Gate", &gated, redaction)
                .number("Limit", "", |row| {
                    Cell::Labelled(
                        gates[row].limit_percent,
                        format!("{}%", gates[row].limit_percent),
                    )
                })
                .text("Result", |row| match gates[row].failed {
                    true => "FAILED".to_owned(),
                    false => format!("passed: {}", verdict(gated[row])),
                });
            panels.push(Panel::new(
                "gates",
                "Gates",
                (style.table)("gates", &builder),
            ));
        }
        if !self.figures.is_empty() {
            panels.push(changes(
                "changed-figures",
                ["Whole runs", "Figure"],
                &self.figures,
                style,
                |_| Link::default(),
            ));
        }
        if let Some(cost) = &self.cost {
            panels.push(changes(
                "changed-functions",
                [&format!("Functions, by {cost}"), "Function"],
                &self.functions,
                style,
                |it| Link::to(FUNCTION.key, &it.name),
            ));
        }
        panels
    }

    /// A report link to the viewer at `base`. It holds the names of functions, and no directories.
    pub fn link(&self, base: &str) -> Result<String, share::Error> {
        let redaction = Redaction::new(Hidden {
            symbols: false,
            directories: true,
            source: true,
        });
        let tab = report::Tab {
            id: "compare".to_owned(),
            title: "Compare".to_owned(),
        };
        let page = Page {
            tab: tab.id.clone(),
            summary: Summary {
                files: vec!["Two sets of runs".to_owned()],
                tabs: vec![tab],
                ..Summary::default()
            },
            panels: self.draw(&Style {
                rows: 100,
                with_noise: true,
                redaction: Some(&redaction),
                table: &whole_table,
            }),
        };
        let mut maker = Maker::new(Order {
            form: Form::Link {
                base: base.to_owned(),
                most: share::LINK,
            },
            view: View::default(),
            title: String::new(),
            note: String::new(),
            included: Included::default(),
        });
        loop {
            if let Progress::Done(made) = maker.advance(&mut |_| Some(Answer::Page(page.clone()))) {
                return Ok(made?.text);
            }
        }
    }
}
