//! A filter, compiled to a mask over each dictionary so that a pass only looks up.

use std::rc::Rc;
use std::sync::OnceLock;

use model::{CHUNK_ROWS, Chunk, Marks, Profile, SampledOp};
use units::{Span, order};

use super::row_set::RowSet;
use super::rows::chunk_number;
use crate::cache::Cached;
use crate::dimension::{
    DATA_SOURCE, Dimension, EVENTS, FUNCTION, INSTRUCTION, MODE, MODULE, OP, PREDICATE, THREAD,
};
use crate::filter::{Condition, Filter, NumberTest};
use crate::groups::{Facets, Field, Groups, Keys};
use crate::lists::parse_range;

enum Test {
    Contexts(Vec<bool>),
    /// For each table of data sources, unless all are alike.
    Ops(Vec<Marks>),
    Sites(Marks),
    Field(Field, NumberTest),
}

impl Test {
    /// `passing` is for each of the groups, which must be listed.
    fn new(facets: &Facets, groups: &Groups, passing: &[bool]) -> Self {
        let marks = |groups: &[u32]| {
            groups
                .iter()
                .map(|&group| passing[group as usize])
                .collect::<Vec<_>>()
        };
        match &groups.keys {
            Keys::Context(groups) => Self::Contexts(marks(groups)),
            Keys::Op(tables) => {
                let mut all: Vec<_> = tables.iter().map(|groups| marks(groups)).collect();
                if all.iter().all(|other| *other == all[0]) {
                    all.truncate(1);
                }
                Self::Ops(
                    all.into_iter()
                        .map(|it| Marks::new(it.into_iter()))
                        .collect(),
                )
            }
            _ => {
                let of_site = facets.code.iter().flat_map(|code| &code.of_site);
                Self::Sites(Marks::new(
                    of_site.map(|&id| passing[groups.of_instruction(id) as usize]),
                ))
            }
        }
    }

    fn passes_all(&self) -> bool {
        match self {
            Self::Contexts(passing) => !passing.contains(&false),
            Self::Ops(all) => all.iter().all(Marks::has_all),
            Self::Sites(marks) => marks.has_all(),
            Self::Field(..) => false,
        }
    }

    /// The cheap tests come first, and spare the others.
    fn cost(&self) -> u8 {
        match self {
            Self::Contexts(_) => 0,
            Self::Ops(_) => 1,
            Self::Sites(_) => 2,
            Self::Field(..) => 3,
        }
    }
}

/// A row that has the word passes one of these.
fn having(
    word: &str,
    facets: &Facets,
    groups: impl Fn(Dimension) -> Option<Rc<Groups>>,
) -> Vec<Test> {
    let holds = |text: &str| text.to_lowercase().contains(word);
    let by_label = |groups: Rc<Groups>| {
        // "not SVE" must not be found by a search for SVE.
        let all = (0..groups.len as u64).map(|number| groups.group(number));
        let passing = Vec::from_iter(all.map(|group| !group.is_absent && holds(&group.label)));
        Test::new(facets, &groups, &passing)
    };
    let named = [
        THREAD,
        OP,
        PREDICATE,
        DATA_SOURCE,
        EVENTS,
        MODE,
        MODULE,
        FUNCTION,
    ];
    let mut tests = Vec::from_iter(named.into_iter().filter_map(&groups).map(by_label));
    let is_described = |op: &SampledOp| op.operation.is_some_and(|it| holds(&it.describe()));
    tests.extend(
        facets
            .profile
            .map(|it| Test::Ops(vec![Marks::new(it.ops.iter().map(is_described))])),
    );
    // Naming every instruction is slow, so only `saxpy+0x10` asks for it.
    tests.extend(
        groups(INSTRUCTION)
            .filter(|_| word.contains('+'))
            .map(by_label),
    );
    // An address is found whole, as that of the instruction or of the data.
    if word.starts_with("0x") && parse_range(word).is_some() {
        let address = Condition {
            included: vec![word.to_owned()],
            excluded: Vec::new(),
        };
        tests.extend(groups(INSTRUCTION).map(|it| Test::new(facets, &it, &address.passing(&it))));
        tests.push(Test::Field(Field::DataAddress, address.on_numbers()));
    }
    tests
}

#[derive(Clone)]
enum Verdict {
    None,
    Some(Box<RowSet>),
    All,
}

/// One page makes several passes, and only the first has to test the rows.
pub(super) struct RowFilter {
    time: Option<Span>,
    one_in: Option<u32>,
    /// A row must pass one test of each.
    clauses: Vec<Vec<Test>>,
    table_of_context: Vec<u8>,
    verdicts: Vec<OnceLock<Verdict>>,
}

impl RowFilter {
    /// `groups` gives those of each dimension that the source has.
    pub fn new(
        filter: &Filter,
        facets: &Facets,
        groups: impl Fn(Dimension) -> Option<Rc<Groups>>,
    ) -> Self {
        let mut clauses = Vec::new();
        for (&dimension, condition) in &filter.conditions {
            clauses.extend(groups(dimension).map(|groups| match groups.keys {
                Keys::Field(field, _) => vec![Test::Field(field, condition.on_numbers())],
                _ => vec![Test::new(facets, &groups, &condition.passing(&groups))],
            }));
        }
        clauses.extend(
            filter
                .words
                .iter()
                .map(|word| having(word, facets, &groups)),
        );
        clauses.retain(|tests| !tests.iter().any(Test::passes_all));
        order::sort_by_key(&mut clauses, |tests| tests.iter().map(Test::cost).max());
        let by_table = clauses
            .iter()
            .flatten()
            .any(|test| matches!(test, Test::Ops(all) if all.len() > 1));
        Self {
            time: filter.time,
            one_in: filter.one_in,
            clauses,
            table_of_context: if by_table {
                facets.source_tables().1
            } else {
                Vec::new()
            },
            verdicts: vec![OnceLock::new(); facets.profile.map_or(0, |it| it.chunks.len())],
        }
    }

    pub fn passes_all(&self) -> bool {
        self.clauses.is_empty() && self.time.is_none() && self.one_in.is_none()
    }

    /// The rows that pass in the chunk with this number.
    pub fn rows(&self, profile: &Profile, number: usize) -> RowSet {
        let chunk = &profile.chunks[number];
        let verdict = self.verdicts[number].get_or_init(|| {
            let rows = self.select(profile, chunk, None);
            match rows.len() {
                0 => Verdict::None,
                len if len == chunk.len() => Verdict::All,
                _ => Verdict::Some(rows.into()),
            }
        });
        match verdict {
            Verdict::None => RowSet::EMPTY,
            Verdict::Some(rows) => (**rows).clone(),
            Verdict::All => RowSet::of(0..chunk.len()),
        }
    }

    /// The rows of `chunk` that pass and lie `within` a span.
    pub fn select(&self, profile: &Profile, chunk: &Chunk, within: Option<Span>) -> RowSet {
        // Steps of the golden ratio spread evenly, and never fall in with the turns of the CPUs.
        let draw = chunk_number(profile, chunk).wrapping_mul(0x9e37_79b9);
        if self.one_in.is_some_and(|it| draw > u32::MAX / it.max(1)) {
            return RowSet::EMPTY;
        }
        let mut bounds = [self.time, within].into_iter().flatten();
        let mut rows = match bounds.try_fold(chunk.span(), Span::within) {
            None => return RowSet::EMPTY,
            Some(span) if span == chunk.span() => RowSet::of(0..chunk.len()),
            Some(span) => chunk.runs().map(|run| chunk.during(run, span)).collect(),
        };
        for tests in &self.clauses {
            if rows.len() > 0 {
                let passing = tests
                    .iter()
                    .map(|test| self.narrow(test, profile, chunk, rows.clone()));
                rows = passing.fold(RowSet::EMPTY, |all, more| all.union(&more));
            }
        }
        rows
    }

    fn narrow(&self, test: &Test, profile: &Profile, chunk: &Chunk, mut rows: RowSet) -> RowSet {
        let runs_of = |keep: &dyn Fn(usize) -> bool| -> RowSet {
            chunk
                .runs()
                .filter(|run| keep(chunk.row(run.start).context()))
                .collect()
        };
        match test {
            Test::Contexts(passing) => rows.intersection(&runs_of(&|context| passing[context])),
            Test::Sites(marks) => rows.marked(&chunk.site, marks),
            Test::Ops(all) if all.len() == 1 => rows.marked(&chunk.op, &all[0]),
            Test::Ops(all) => (0..)
                .zip(all)
                .fold(RowSet::EMPTY, |passing, (table, marks)| {
                    let own = rows
                        .intersection(&runs_of(&|context| self.table_of_context[context] == table));
                    passing.union(&own.marked(&chunk.op, marks))
                }),
            // A record without a latency holds 0, so a range above that needs no look at its operation.
            Test::Field(Field::Latency, NumberTest { included, excluded })
                if profile.is_spe
                    && excluded.is_empty()
                    && matches!(&included[..], [Some(range)] if *range.start() > 0) =>
            {
                let (least, most) = included[0]
                    .clone()
                    .map_or((1, 0), std::ops::RangeInclusive::into_inner);
                let mut values = [0; CHUNK_ROWS];
                chunk.latency.unpack(&mut values);
                rows.retain_values(&values, |it| (least <= it.into()) & (most >= it.into()));
                rows
            }
            Test::Field(field, test) => {
                rows.retain(|row| test.passes(field.of(chunk.row(row), &profile.ops)));
                rows
            }
        }
    }
}

impl Cached for RowFilter {
    /// As it will be once every chunk has been tested.
    fn heap_size(&self) -> usize {
        let tests = self.clauses.iter().flatten().map(|test| match test {
            Test::Contexts(passing) => passing.len(),
            Test::Ops(all) => all.iter().map(Marks::heap_size).sum(),
            Test::Sites(marks) => marks.heap_size(),
            Test::Field(..) => 0,
        });
        tests
            .map(|bytes| bytes + self.verdicts.len() * size_of::<RowSet>())
            .sum::<usize>()
            + size_of_val(&*self.verdicts)
    }
}
