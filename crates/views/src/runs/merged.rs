//! One query over several captures. Each adds its rows, and is then closed.

use std::collections::{BTreeMap, BTreeSet};

use engine::dimension::{FUNCTION, INSTRUCTION};
use engine::{Data, Dimension, Group, Measure, Selection, Value};
use model::Code;
use report::{Diagnostic, TimeUnit};
use rustc_hash::FxHashMap;

use crate::origin::{build, function_identity, host};
use crate::params::Params;
use crate::query::{self, Grouped};
use crate::setup::{self, Setup};
use crate::sources::Sources;

/// The dimensions that tell captures apart.
const RUN: &str = "run";
const HOST: &str = "host";

/// A group, and what tells it from those of the same name in other captures.
struct Member {
    group: Group,
    identity: String,
}

#[derive(Default)]
pub struct Merged {
    by: Vec<String>,
    names: Vec<String>,
    /// Those of the first capture, with its name and what it has samples of.
    first: Option<(String, String)>,
    measures: Vec<Measure>,
    unit: TimeUnit,
    totals: Vec<Value>,
    /// For each dimension: its groups, and their numbers by identity.
    members: Vec<(Vec<Member>, FxHashMap<String, u32>)>,
    rows: BTreeMap<Vec<u32>, Vec<Value>>,
    setups: BTreeSet<Setup>,
    diagnostics: Vec<Diagnostic>,
}

/// Code is matched by its build id and offset, or else by its names. An address holds only within its run.
fn member(by: Dimension, key: u64, mut group: Group, code: Option<&Code>, run: &str) -> Member {
    let identity = match code {
        Some(code) if by == FUNCTION => function_identity(code, &code.functions[key as usize]),
        Some(code) if by == INSTRUCTION && !group.is_absent => {
            let it = &code.instructions[key as usize];
            let (module, offset) = (code.module(it), code.offset(it));
            group.key = code.location_or_address(it);
            group.label.clone_from(&group.key);
            match build(code, module) {
                Some(build) => format!("{build}+{offset:#x}"),
                None if it.pc() == Some(offset) && code.function(it).symbol.is_none() => {
                    format!("{run} {offset:#x}")
                }
                None => format!("{} {}", code.module_name(module), group.key),
            }
        }
        _ => group.key.clone(),
    };
    Member { group, identity }
}

impl Merged {
    /// Each of `by` and `measures` may be a list.
    pub fn new(by: &[String], measures: &[String]) -> Self {
        let by = query::items(by);
        Self {
            members: by.iter().map(|_| Default::default()).collect(),
            by,
            names: query::items(measures),
            ..Self::default()
        }
    }

    /// Whether it groups by the run or the host, which one capture's query does not know.
    pub fn tells_runs_apart(&self) -> bool {
        self.by.iter().any(|it| it == RUN || it == HOST)
    }

    fn number(&mut self, place: usize, member: Member) -> u32 {
        let (all, numbers) = &mut self.members[place];
        *numbers.entry(member.identity.clone()).or_insert_with(|| {
            all.push(member);
            all.len() as u32 - 1
        })
    }

    fn check(
        &mut self,
        sources: &Sources,
        selection: &dyn Selection,
        run: &str,
    ) -> Result<(), String> {
        query::check_unique(self.by.iter().map(String::as_str))?;
        let unit = selection.facets().axis.unwrap_or_default().unit;
        let data = match (selection.source().data, &sources.samples) {
            (Data::Readings(_), _) if !self.by.iter().any(|it| it == RUN) => {
                return Err(format!(
                    "{run} is a dump, and dumps do not add up; group by run too"
                ));
            }
            (Data::Samples(_), Some(samples)) => {
                format!("samples of {}", samples.profile.event_name())
            }
            (Data::Calls, _) if unit == TimeUnit::Nanoseconds => "a trace".to_owned(),
            (Data::Calls, _) => "a trace without a clock".to_owned(),
            _ => "counts".to_owned(),
        };
        self.unit = unit;
        match self.first.get_or_insert((run.to_owned(), data.clone())) {
            (first, its) if *its != data => Err(format!(
                "{first} has {its}, and {run} has {data}; only like captures add up"
            )),
            _ => Ok(()),
        }
    }

    pub(crate) async fn add(
        &mut self,
        sources: &Sources<'_>,
        params: &Params,
        run: &str,
    ) -> Result<(), String> {
        let own = Vec::from_iter(
            self.by
                .iter()
                .filter(|it| *it != RUN && *it != HOST)
                .cloned(),
        );
        let (selection, by, measures) = query::choose(sources, &own, &self.names)?;
        self.check(sources, selection, run)?;
        // Without a measure named, every capture is asked for the first one's.
        self.names = measures.iter().map(|it| it.column().to_owned()).collect();
        let table = selection.table(&by, &measures).await;
        let sum = |sums: &mut Vec<Value>, value: &dyn Fn(usize) -> Value| {
            sums.resize(measures.len(), Value::Absent);
            sums.iter_mut().enumerate().try_for_each(|(at, sum)| {
                *sum = sum.plus(value(at)).ok_or(format!(
                    "the {} of {run} cannot be added to that of the others",
                    measures[at].column()
                ))?;
                Ok::<_, String>(())
            })
        };
        sum(&mut self.totals, &|at| {
            Value::Count(table.total(at).amount())
        })?;
        let whole = |name: Option<&str>| Member {
            group: Group {
                is_absent: name.is_none(),
                ..Group::named(name.unwrap_or("not recorded"))
            },
            identity: name.unwrap_or_default().to_owned(),
        };
        let (code, mut known) = (selection.facets().code.cloned(), FxHashMap::default());
        for row in 0..table.len() {
            let (mut key, mut dimensions) = (Vec::new(), by.iter().enumerate());
            for place in 0..self.by.len() {
                let number = match &*self.by[place] {
                    RUN => self.number(place, whole(Some(run))),
                    HOST => self.number(place, whole(host(sources.main))),
                    _ => {
                        let (at, &dimension) =
                            dimensions.next().expect("the others are the capture's own");
                        let group = table.key(row, at);
                        *known.entry((at, group)).or_insert_with(|| {
                            self.number(
                                place,
                                member(
                                    dimension,
                                    group,
                                    table.group(row, at),
                                    code.as_deref(),
                                    run,
                                ),
                            )
                        })
                    }
                };
                key.push(number);
            }
            sum(self.rows.entry(key).or_default(), &|at| {
                table.value(row, at)
            })?;
        }
        let of_run = |it: Diagnostic| Diagnostic {
            message: format!("{run}: {}", it.message),
            ..it
        };
        self.diagnostics.extend(
            query::warnings(sources, params, selection, &by)
                .await
                .into_iter()
                .map(of_run),
        );
        self.setups.insert(Setup::new(
            sources.main,
            &sources.machine,
            sources.samples.as_ref(),
        ));
        self.measures = measures;
        Ok(())
    }

    pub fn finish(mut self) -> Grouped {
        // Namesakes from different builds or places stay apart, and say which they are.
        for (members, _) in &mut self.members {
            let mut uses = BTreeMap::<String, u32>::new();
            members
                .iter()
                .for_each(|it| *uses.entry(it.group.key.clone()).or_default() += 1);
            for it in members
                .iter_mut()
                .filter(|it| uses[&it.group.key] > 1 && it.identity != it.group.key)
            {
                it.group.key += &format!(" [{}]", it.identity);
                it.group.label.clone_from(&it.group.key);
            }
        }
        self.diagnostics.splice(..0, setup::caveats(&self.setups));
        let (keys, values): (Vec<_>, Vec<_>) = self.rows.into_iter().unzip();
        let (members, totals, len) = (self.members, self.totals, keys.len());
        let group = move |row: usize, place: usize| {
            members[place].0[keys[row][place] as usize].group.clone()
        };
        let value = move |row: usize, place: usize| match values[row][place] {
            Value::Portion(part, _) => Value::Portion(part, totals[place].amount()),
            value => value,
        };
        let mut grouped = Grouped::new(
            self.by,
            self.measures,
            self.unit,
            len,
            Box::new(group),
            Box::new(value),
        );
        grouped.diagnostics = self.diagnostics;
        grouped
    }
}
