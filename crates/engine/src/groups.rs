//! How a dimension divides the rows of one source.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::rc::Rc;

use model::{Code, Context, Machine, Profile, Row, SampledOp, Task};
use rustc_hash::FxHashMap;
use spe::SourceTable;
use units::Axis;

use crate::cache::Cached;
use crate::lists::parse_range;

/// The key of the group whose rows have no value, as of records without a CPU.
pub const NONE: &str = "none";
/// That group's number in a dimension that reads a field of the row.
pub(crate) const NO_FIELD: u64 = u64::MAX;

/// One value of a dimension.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Group {
    /// Groups sort by it, and a filter's ranges pick by it.
    pub number: Option<u64>,
    /// The filter's value that picks this group.
    pub key: String,
    /// Other values that pick it, perhaps together with other groups.
    pub aliases: Vec<String>,
    /// What people call it.
    pub label: String,
    pub detail: String,
    /// For a group that is a function or lies in one, its index in [`Code::functions`].
    pub function: Option<u32>,
    pub is_absent: bool,
}

impl Group {
    pub fn named(name: impl Into<String>) -> Self {
        let label = name.into();
        Self {
            key: label.clone(),
            label,
            ..Self::default()
        }
    }

    pub fn numbered(number: impl Into<u64>, label: impl Into<String>) -> Self {
        let number = number.into();
        Self {
            number: Some(number),
            key: number.to_string(),
            label: label.into(),
            ..Self::default()
        }
    }

    pub fn absent(label: &str) -> Self {
        Self {
            key: NONE.to_owned(),
            label: label.to_owned(),
            is_absent: true,
            ..Self::default()
        }
    }

    fn is_picked_by(&self, name: &str, range: Option<&RangeInclusive<u64>>) -> bool {
        self.key == name
            || self.aliases.iter().any(|alias| alias == name)
            || range
                .zip(self.number)
                .is_some_and(|(range, number)| range.contains(&number))
    }

    #[must_use]
    pub fn label(self, label: impl Into<String>) -> Self {
        Self {
            label: label.into(),
            ..self
        }
    }

    #[must_use]
    pub fn detail(self, detail: impl Into<String>) -> Self {
        Self {
            detail: detail.into(),
            ..self
        }
    }

    #[must_use]
    pub fn alias(mut self, alias: impl Into<String>) -> Self {
        self.aliases.push(alias.into());
        self
    }
}

/// A number that each row has for itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Time,
    Latency,
    DataAddress,
}

impl Field {
    #[inline]
    pub fn of(self, row: Row, ops: &[SampledOp]) -> Option<u64> {
        match self {
            Self::Time => Some(row.time()),
            Self::Latency => {
                (ops[row.op()].fields.has(spe::Field::TotalLatency)).then(|| row.latency())
            }
            Self::DataAddress => row.data_address(),
        }
    }
}

/// What decides a row's group. The lists hold the groups' numbers.
pub enum Keys {
    /// For each of [`Facets::contexts`].
    Context(Vec<u32>),
    /// For each of the code's instructions.
    Instruction(Vec<u32>),
    /// Each instruction is the group of its own number.
    EachInstruction,
    /// For each of [`Facets::source_tables`], and within that for each sampled operation.
    Op(Vec<Vec<u32>>),
    /// A group's number is the field, rounded down to a multiple of the step.
    Field(Field, u64),
}

/// Marks the groups that one value of a filter picks: a name, or the range that it spells.
type Picker = Box<dyn Fn(&str, Option<&RangeInclusive<u64>>, &mut [bool])>;

pub struct Groups {
    pub(crate) keys: Keys,
    /// 0 for groups of a [`Field`], which are not listed.
    pub(crate) len: usize,
    /// The group of every instruction, if they all have one.
    pub(crate) only: Option<u32>,
    describe: Box<dyn Fn(u64) -> Group>,
    picker: Option<Picker>,
}

impl Groups {
    pub fn new(keys: Keys, len: usize, describe: impl Fn(u64) -> Group + 'static) -> Self {
        let only = match &keys {
            Keys::Instruction(groups) if groups.iter().all(|&it| it == groups[0]) => {
                groups.first().copied()
            }
            _ => None,
        };
        Self {
            keys,
            len,
            only,
            describe: Box::new(describe),
            picker: None,
        }
    }

    /// Gives groups that are too many to describe a quicker way to be picked.
    #[must_use]
    pub fn picked_by(
        self,
        picker: impl Fn(&str, Option<&RangeInclusive<u64>>, &mut [bool]) + 'static,
    ) -> Self {
        Self {
            picker: Some(Box::new(picker)),
            ..self
        }
    }

    /// One group for all rows, since none has a value.
    pub fn absent(facets: &Facets, label: &'static str) -> Self {
        Self::new(Keys::Context(vec![0; facets.contexts.len()]), 1, |_| {
            Group::absent(label)
        })
    }

    pub fn group(&self, number: u64) -> Group {
        (self.describe)(number)
    }

    /// Whether it divides the code.
    pub fn is_of_code(&self) -> bool {
        matches!(self.keys, Keys::Instruction(_) | Keys::EachInstruction)
    }

    /// The group of an instruction, if it [divides the code](Self::is_of_code).
    #[inline]
    pub fn of_instruction(&self, instruction: u32) -> u32 {
        match &self.keys {
            Keys::Instruction(groups) => groups[instruction as usize],
            _ => instruction,
        }
    }

    /// The label of the group that a value picks, if it picks just one.
    pub fn only_label(&self, value: &str) -> Option<String> {
        let mut picked = vec![false; self.len];
        self.pick(value, parse_range(value).as_ref(), &mut picked);
        let mut groups = (0..).zip(picked).filter(|(_, is_picked)| *is_picked);
        groups
            .next()
            .filter(|_| groups.next().is_none())
            .map(|(group, _)| self.group(group).label)
    }

    pub(crate) fn pick(
        &self,
        name: &str,
        range: Option<&RangeInclusive<u64>>,
        picked: &mut [bool],
    ) {
        if let Some(picker) = &self.picker {
            return picker(name, range, picked);
        }
        for (number, picked) in (0..).zip(picked) {
            *picked |= self.group(number).is_picked_by(name, range);
        }
    }
}

impl Cached for Groups {
    fn heap_size(&self) -> usize {
        match &self.keys {
            Keys::Context(groups) if self.picker.is_some() => {
                size_of_val(&**groups) + self.len * 2 * size_of::<Task>()
            }
            Keys::Context(groups) => size_of_val(&**groups) + self.len * 2 * size_of::<Group>(),
            Keys::Instruction(groups) => size_of_val(&**groups),
            Keys::Op(groups) => groups.iter().map(|it| size_of_val(&**it)).sum(),
            Keys::EachInstruction | Keys::Field(..) => 0,
        }
    }
}

/// What a source knows about its rows. A dimension is written once against this, and works on each source that has
/// the part that it reads.
#[derive(Clone, Copy)]
pub struct Facets<'a> {
    /// Where rows ran: a thread on a CPU.
    pub contexts: &'a [Context],
    pub threads: &'a [Task],
    /// In a dump, one for each context.
    pub places: &'a [counters::Place],
    pub code: Option<&'a Rc<Code>>,
    pub profile: Option<&'a Profile>,
    pub machine: &'a Machine,
    pub axis: Option<Axis>,
}

/// Numbers the distinct groups in their order. `None` if all are absent.
fn listed(groups: Vec<Group>, keys: impl FnOnce(Vec<u32>) -> Keys) -> Option<Groups> {
    let mut distinct: Vec<&Group> = groups.iter().collect();
    distinct.sort_unstable_by_key(|group| (group.is_absent, *group));
    distinct.dedup_by_key(|group| &group.key);
    distinct.first().filter(|first| !first.is_absent)?;
    let numbers: BTreeMap<&str, u32> = distinct.iter().map(|group| &*group.key).zip(0..).collect();
    let keys = keys(groups.iter().map(|group| numbers[&*group.key]).collect());
    let distinct: Vec<Group> = distinct.into_iter().cloned().collect();
    Some(Groups::new(keys, distinct.len(), move |number| {
        distinct[number as usize].clone()
    }))
}

impl Facets<'_> {
    /// The run and the CPU of a context.
    fn seat(&self, context: &Context) -> (Option<u32>, Option<u32>) {
        let task = self.threads.get(context.thread as usize);
        (task.and_then(|it| it.run), context.cpu)
    }

    /// The machine that a context ran on.
    pub fn machine_of(&self, context: &Context) -> &Machine {
        self.machine.of_run(self.seat(context).0)
    }

    /// `group` also gets the machine that the CPU is of.
    pub fn by_cpu(&self, group: impl Fn(&Machine, Option<u32>) -> Group) -> Option<Groups> {
        let seats = Vec::from_iter(BTreeSet::from_iter(
            self.contexts.iter().map(|it| self.seat(it)),
        ));
        let groups = seats
            .iter()
            .map(|&(run, cpu)| group(self.machine.of_run(run), cpu));
        listed(groups.collect(), |of_seat| {
            let number =
                |it: &Context| of_seat[seats.partition_point(|&seat| seat < self.seat(it))];
            Keys::Context(self.contexts.iter().map(number).collect())
        })
    }

    pub fn by_thread(&self, group: impl FnMut(&Task) -> Group) -> Option<Groups> {
        listed(self.threads.iter().map(group).collect(), |of_thread| {
            Keys::Context(
                self.contexts
                    .iter()
                    .map(|it| of_thread[it.thread as usize])
                    .collect(),
            )
        })
    }

    /// For groups of threads that have an id, of which there can be too many to describe them all.
    ///
    /// `place` gives a task's id and which of that id's groups it is in. A group is described from what
    /// `first_task` makes of its first, and can be picked by no more than its id, a key that begins `ID.`, and that task's name.
    pub fn by_id(
        &self,
        place: impl Fn(&Task) -> Option<(u32, u32)>,
        first_task: impl Fn(&Task) -> Task,
        describe: impl Fn(&Task) -> Group + 'static,
    ) -> Option<Groups> {
        let rank = |(task, index)| (place(task).is_none(), place(task), index);
        let mut ranks: Vec<(_, _, usize)> = self.threads.iter().zip(0..).map(rank).collect();
        ranks.sort_unstable();
        ranks.first()?.1?;
        let (mut of_thread, mut firsts) = (vec![0; ranks.len()], Vec::new());
        for group in ranks.chunk_by(|a, b| a.1 == b.1) {
            group
                .iter()
                .for_each(|it| of_thread[it.2] = firsts.len() as u32);
            firsts.push((
                group[0].1.map(|it| it.0),
                first_task(&self.threads[group[0].2]),
            ));
        }
        let keys = Keys::Context(
            self.contexts
                .iter()
                .map(|it| of_thread[it.thread as usize])
                .collect(),
        );
        let (len, shared) = (firsts.len(), Rc::new((firsts, describe)));
        let own = shared.clone();
        let groups = Groups::new(keys, len, move |number| own.1(&own.0[number as usize].1));
        Some(groups.picked_by(move |name, range, picked| {
            let ((firsts, describe), named_id) = (
                &*shared,
                name.split('.').next().and_then(|it| it.parse().ok()),
            );
            for (picked, (id, task)) in picked.iter_mut().zip(firsts) {
                let may_be_named =
                    id.is_none() || *id == named_id || task.name.as_deref() == Some(name);
                *picked |= range
                    .zip(*id)
                    .is_some_and(|(range, id)| range.contains(&id.into()))
                    || may_be_named && describe(task).is_picked_by(name, range);
            }
        }))
    }

    pub fn by_place(&self, group: impl Fn(&counters::Place) -> Group) -> Option<Groups> {
        listed(self.places.iter().map(group).collect(), Keys::Context)
    }

    /// `group` also gets the meanings of data sources on the core that wrote the record.
    pub fn by_op(
        &self,
        group: impl Fn(&SampledOp, Option<SourceTable>) -> Group,
    ) -> Option<Groups> {
        let (ops, group) = (&self.profile?.ops, &group);
        let tables = self.source_tables().0.into_iter();
        let groups = tables.flat_map(|table| ops.iter().map(move |op| group(op, table)));
        listed(groups.collect(), |numbers| {
            Keys::Op(numbers.chunks(ops.len()).map(<[u32]>::to_vec).collect())
        })
    }

    /// The distinct meanings of data sources, and the index of each context's.
    pub fn source_tables(&self) -> (Vec<Option<SourceTable>>, Vec<u8>) {
        let (mut tables, mut of_cpu) = (model::Dictionary::default(), FxHashMap::default());
        let index = |context: &Context| {
            let index = || tables.id(self.machine_of(context).source_table(context.cpu)) as u8;
            *of_cpu.entry(self.seat(context)).or_insert_with(index)
        };
        let of_context = self.contexts.iter().map(index).collect();
        (tables.values, of_context)
    }
}
