//! What `auxscope query` prints: any measures by any dimensions, named as the exports' columns are.

use engine::measure::Formula;
use engine::{Dimension, Group, Measure, Selection, Value, dimension};
use report::export::Csv;
use report::{Body, Diagnostic, Panel, Severity, TableBuilder, TimeUnit, View};
use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::params::Params;
use crate::sources::{Sources, nouns};
use crate::{cells, diagnostics};

/// A field of a row.
#[derive(serde::Serialize)]
#[serde(untagged)]
enum Field {
    Absent,
    Integer(u64),
    Real(f64),
    Text(String),
}

/// The answer to a query. The largest first measure comes first, unless the first dimension is time.
pub struct Grouped {
    /// The dimensions' columns.
    by: Vec<String>,
    measures: Vec<Measure>,
    /// Each by row, and by place among the dimensions or the measures.
    group: Box<dyn Fn(usize, usize) -> Group>,
    value: Box<dyn Fn(usize, usize) -> Value>,
    order: Vec<usize>,
    unit: TimeUnit,
    /// Whatever may make the figures mislead, such as a filter that could not be applied.
    pub diagnostics: Vec<Diagnostic>,
}

/// The error says what the source has instead.
fn resolve(
    selection: &dyn Selection,
    by: &[Dimension],
    names: &[String],
) -> Result<Vec<Measure>, String> {
    let lacks = |what: &str, name: &str, known: Vec<&str>| {
        format!(
            "there is no {what} {name} in the {}; there are {}",
            nouns(selection),
            known.join(", ")
        )
    };
    if let Some(lacked) = by.iter().find(|&&it| selection.groups(it).is_none()) {
        let known = dimension::all().filter(|&it| selection.groups(it).is_some());
        return Err(lacks(
            "dimension",
            lacked.column,
            known.map(|it| it.column).collect(),
        ));
    }
    let offered = selection.measures();
    let measure = |name: &String| {
        (selection.measure(name)).ok_or_else(|| {
            lacks(
                "measure",
                name,
                offered.iter().map(Measure::column).collect(),
            )
        })
    };
    match names {
        [] => Ok(offered.iter().take(1).cloned().collect()),
        _ => names.iter().map(measure).collect(),
    }
}

/// The items of some lists.
pub(crate) fn items(lists: &[String]) -> Vec<String> {
    lists
        .iter()
        .flat_map(|it| engine::list_items(it))
        .map(str::to_owned)
        .collect()
}

pub(crate) fn check_unique<'a>(columns: impl Iterator<Item = &'a str>) -> Result<(), String> {
    let columns = Vec::from_iter(columns);
    match (1..columns.len()).find(|&at| columns[..at].contains(&columns[at])) {
        Some(at) => Err(format!("{} is asked for twice", columns[at])),
        None => Ok(()),
    }
}

type Chosen<'a> = (&'a dyn Selection, Vec<Dimension>, Vec<Measure>);

/// The first source that has all of the dimensions and measures.
pub(crate) fn choose<'a>(
    sources: &'a Sources,
    by: &[String],
    measures: &[String],
) -> Result<Chosen<'a>, String> {
    let known = || Vec::from_iter(dimension::all().map(|it| it.column)).join(", ");
    let dimension = |name: &String| {
        dimension::by_column(name)
            .ok_or_else(|| format!("there is no dimension {name}; there are {}", known()))
    };
    let by: Vec<Dimension> = by.iter().map(dimension).collect::<Result<_, _>>()?;
    let tries = sources
        .all()
        .into_iter()
        .map(|it| Ok::<_, String>((it, resolve(it, &by, measures)?)));
    let (selection, measures) =
        (tries.reduce(Result::or)).ok_or("these files hold no records, calls or counts")??;
    check_unique((by.iter().map(|it| it.column)).chain(measures.iter().map(Measure::column)))?;
    Ok((selection, by, measures))
}

pub(crate) async fn grouped(
    sources: &Sources<'_>,
    params: &Params,
    by: &[String],
    measures: &[String],
) -> Result<Grouped, String> {
    let (selection, by, measures) = choose(sources, by, measures)?;
    let table = selection.table(&by, &measures).await;
    let (columns, groups) = (
        by.iter().map(|it| it.column.to_owned()).collect(),
        table.clone(),
    );
    let mut grouped = Grouped::new(
        columns,
        measures,
        selection.facets().axis.unwrap_or_default().unit,
        table.len(),
        Box::new(move |row, place| groups.group(row, place)),
        Box::new(move |row, place| table.value(row, place)),
    );
    grouped.diagnostics = warnings(sources, params, selection, &by).await;
    Ok(grouped)
}

pub(crate) async fn warnings(
    sources: &Sources<'_>,
    params: &Params,
    selection: &dyn Selection,
    by: &[Dimension],
) -> Vec<Diagnostic> {
    let mut diagnostics = diagnostics::all(sources, params).await;
    diagnostics.retain(|it| it.severity > Severity::Info);
    // Beside a source that has the dimension, the page only notes this.
    diagnostics.extend(
        selection
            .unapplied()
            .into_iter()
            .filter(|_| sources.all().len() > 1)
            .map(|it| {
                Diagnostic::warning(format!(
                    "These figures are of the {}, which the filter on {} does not narrow.",
                    nouns(selection),
                    it.key
                ))
            }),
    );
    let is_of_cgroup = by.contains(&dimension::CGROUP) || params.filter.has(dimension::CGROUP);
    let dump = sources
        .readings
        .as_ref()
        .filter(|it| it.source() == selection.source() && !is_of_cgroup);
    diagnostics.extend(
        dump.and_then(diagnostics::dump::one_cgroup)
            .map(Diagnostic::warning),
    );
    diagnostics
}

fn is_range(measure: &Measure) -> bool {
    measure
        .definition()
        .is_some_and(|it| it.formula == Formula::LaneUse)
}

impl Grouped {
    pub(crate) fn new(
        by: Vec<String>,
        measures: Vec<Measure>,
        unit: TimeUnit,
        len: usize,
        group: Box<dyn Fn(usize, usize) -> Group>,
        value: Box<dyn Fn(usize, usize) -> Value>,
    ) -> Self {
        let mut order = Vec::from_iter(0..len);
        if by.first().is_some_and(|it| it == dimension::TIME.column) {
            order.sort_by_cached_key(|&row| group(row, 0).number.unwrap_or(u64::MAX));
        } else if !measures.is_empty() {
            let sizes =
                Vec::from_iter((0..len).map(|row| value(row, 0).number().unwrap_or(f64::MIN)));
            order.sort_by(|&a, &b| sizes[b].total_cmp(&sizes[a]));
        }
        Self {
            by,
            measures,
            group,
            value,
            order,
            unit,
            diagnostics: Vec::new(),
        }
    }

    pub fn truncate(&mut self, rows: usize) {
        self.order.truncate(rows);
    }

    /// A range takes two.
    fn columns(&self) -> Vec<String> {
        let measures = self
            .measures
            .iter()
            .flat_map(|measure| match measure.column() {
                name if is_range(measure) => vec![format!("{name}_low"), format!("{name}_high")],
                name => vec![name.to_owned()],
            });
        self.by.iter().cloned().chain(measures).collect()
    }

    fn fields(&self, row: usize) -> Vec<Field> {
        let group = |(place, by): (usize, &String)| match (self.group)(row, place) {
            Group {
                is_absent: true, ..
            } => Field::Absent,
            Group {
                number: Some(number),
                key,
                ..
            } if by == dimension::TIME.column || key == number.to_string() => {
                Field::Integer(number)
            }
            Group { key, .. } => Field::Text(key),
        };
        let mut fields: Vec<Field> = self.by.iter().enumerate().map(group).collect();
        for (place, measure) in self.measures.iter().enumerate() {
            match (self.value)(row, place) {
                Value::Bounds { low, high, .. } => {
                    fields.extend([low, high].map(|it| Field::Real(100.0 * it)))
                }
                _ if is_range(measure) => fields.extend([Field::Absent, Field::Absent]),
                Value::Count(count) | Value::Duration(count) => fields.push(Field::Integer(count)),
                value => fields.push(value.number().map_or(Field::Absent, Field::Real)),
            }
        }
        fields
    }

    pub fn csv(&self) -> Vec<u8> {
        let mut csv = Csv::default();
        self.columns().iter().for_each(|name| csv.text(name));
        csv.end_row();
        for &row in &self.order {
            for field in self.fields(row) {
                match field {
                    Field::Absent => csv.plain(""),
                    Field::Integer(number) => csv.plain(&number.to_string()),
                    Field::Real(number) => csv.plain(&number.to_string()),
                    Field::Text(text) => csv.text(&text),
                }
            }
            csv.end_row();
        }
        csv.finish()
    }

    /// For people: with labels, units and rounding.
    pub fn panel(&self) -> Panel {
        let order = &self.order;
        let mut builder = TableBuilder::new(order.len());
        for (place, by) in self.by.iter().enumerate() {
            builder = builder.text(by, move |row| (self.group)(order[row], place).label);
        }
        for (place, measure) in self.measures.iter().enumerate() {
            let unit = measure.definition().map_or("", |it| it.unit);
            builder = builder.number(measure.column(), unit, move |row| {
                cells::cell((self.value)(order[row], place), self.unit)
            });
        }
        Panel::new(
            "query",
            "",
            Body::Table(builder.window("query", &View::default(), None, 0..order.len())),
        )
    }
}

impl Serialize for Grouped {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        struct Rows<'a>(&'a Grouped);
        struct Row<'a>(&'a [String], Vec<Field>);
        impl Serialize for Rows<'_> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                let columns = self.0.columns();
                serializer.collect_seq(
                    self.0
                        .order
                        .iter()
                        .map(|&row| Row(&columns, self.0.fields(row))),
                )
            }
        }
        impl Serialize for Row<'_> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_map(self.0.iter().zip(&self.1))
            }
        }
        let mut map = serializer.serialize_map(Some(2))?;
        map.serialize_entry("rows", &Rows(self))?;
        map.serialize_entry("diagnostics", &self.diagnostics)?;
        map.end()
    }
}
