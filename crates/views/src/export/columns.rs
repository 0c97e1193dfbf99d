//! Raw data as typed columns, a batch of rows at a time, with what tells one capture's rows from another's.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use model::Machine;
use rustc_hash::FxHashMap;

use super::line::{Line, Origin, Type};
use crate::origin::{build_id, host};
use crate::sources::Sources;

/// A batch ends at so many rows, or at so many bytes of distinct texts.
const MOST_ROWS: usize = 1 << 16;
const MOST_TEXT: usize = 16 << 20;
/// In [`Writer::by_id`], besides the places of texts.
const UNSEEN: u32 = u32::MAX;
const EMPTY: u32 = u32::MAX - 1;

pub struct Column {
    pub name: String,
    pub kind: Type,
    /// For each row, 1 if it has a value and else 0.
    pub is_present: Vec<i16>,
    /// Those that are present: a number's bits, or a text's place in `texts`.
    pub values: Vec<i64>,
    pub texts: Vec<String>,
}

/// The batches that wait to be taken.
pub(super) type Batches = Rc<RefCell<VecDeque<Vec<Column>>>>;

struct Writer {
    column: Column,
    by_text: FxHashMap<String, u32>,
    by_id: Vec<u32>,
}

impl Writer {
    fn new(name: &str, kind: Type) -> Self {
        let column = Column {
            name: name.to_owned(),
            kind,
            is_present: Vec::with_capacity(MOST_ROWS),
            values: Vec::with_capacity(MOST_ROWS),
            texts: Vec::new(),
        };
        Self {
            column,
            by_text: FxHashMap::default(),
            by_id: Vec::new(),
        }
    }

    #[inline]
    fn push(&mut self, value: Option<u64>) {
        self.column.is_present.push(value.is_some().into());
        if let Some(value) = value {
            self.column.values.push(value.cast_signed());
        }
    }

    #[inline]
    fn push_place(&mut self, place: u32) {
        self.push((place != EMPTY).then_some(place.into()));
    }

    fn place(&mut self, text: &str, bytes: &mut usize) -> u32 {
        if let Some(place) = text
            .is_empty()
            .then_some(EMPTY)
            .or_else(|| self.by_text.get(text).copied())
        {
            return place;
        }
        let place = self.column.texts.len() as u32;
        self.column.texts.push(text.to_owned());
        self.by_text.insert(text.to_owned(), place);
        *bytes += text.len();
        place
    }

    #[inline]
    fn push_text<T: AsRef<str>>(&mut self, id: usize, text: impl FnOnce() -> T, bytes: &mut usize) {
        if self.by_id.get(id).is_none_or(|&it| it == UNSEEN) {
            self.by_id.resize(self.by_id.len().max(id + 1), UNSEEN);
            self.by_id[id] = self.place(text().as_ref(), bytes);
        }
        self.push_place(self.by_id[id]);
    }
}

pub(super) struct Columns<'a> {
    machine: &'a Machine,
    /// Columns that are the same in every row.
    constants: Vec<(&'static str, &'a str)>,
    writers: Vec<Writer>,
    /// The writer of the next field.
    at: usize,
    rows: usize,
    text_bytes: usize,
    batches: Batches,
}

impl<'a> Columns<'a> {
    pub fn new(
        sources: &'a Sources,
        constants: &[(&'static str, &'a str)],
        batches: Batches,
    ) -> Self {
        Self {
            machine: &sources.machine,
            constants: [
                &[("host", host(sources.main).unwrap_or_default())],
                constants,
            ]
            .concat(),
            writers: Vec::new(),
            at: 0,
            rows: 0,
            text_bytes: 0,
            batches,
        }
    }

    #[inline]
    fn next(&mut self) -> (&mut Writer, &mut usize) {
        self.at += 1;
        (&mut self.writers[self.at - 1], &mut self.text_bytes)
    }

    /// The last batch may have no rows, and still tells the columns.
    pub fn end_batch(&mut self) {
        let rows = std::mem::take(&mut self.rows);
        let fresh = |it: &mut Writer| {
            let next = Writer::new(&it.column.name, it.column.kind);
            std::mem::replace(it, next).column
        };
        let constant = |&(name, text): &(&str, &str)| Column {
            name: name.to_owned(),
            kind: Type::Text,
            is_present: vec![i16::from(!text.is_empty()); rows],
            values: vec![0; if text.is_empty() { 0 } else { rows }],
            texts: vec![text.to_owned()],
        };
        let batch = (self.writers.iter_mut().map(fresh)).chain(self.constants.iter().map(constant));
        self.batches.borrow_mut().push_back(batch.collect());
        self.text_bytes = 0;
    }
}

impl Line for Columns<'_> {
    fn headings(&mut self, names: &[(Type, &str)]) {
        for &(kind, names) in names {
            self.writers
                .extend(names.split(' ').map(|name| Writer::new(name, kind)));
        }
    }

    fn end_headings(&mut self) {
        self.headings(&[
            (Type::Text, "core revision build_id"),
            (Type::Integer, "sampling_period"),
        ]);
    }

    #[inline]
    fn integer(&mut self, value: Option<u64>) {
        let writer = self.next().0;
        let most = if writer.column.kind == Type::Timestamp {
            u64::MAX
        } else {
            i64::MAX as u64
        };
        writer.push(value.map(|it| it.min(most)));
    }

    #[inline]
    fn address(&mut self, value: Option<u64>) {
        self.next().0.push(value);
    }

    fn real(&mut self, value: Option<f64>) {
        self.next().0.push(value.map(f64::to_bits));
    }

    fn whole(&mut self, value: u64) {
        self.real(Some(value as f64));
    }

    fn flag(&mut self, value: bool) {
        self.next().0.push(Some(value.into()));
    }

    fn text(&mut self, text: &str) {
        let (writer, bytes) = self.next();
        let place = writer.place(text, bytes);
        writer.push_place(place);
    }

    #[inline]
    fn text_of(&mut self, id: usize, text: &str) {
        let (writer, bytes) = self.next();
        writer.push_text(id, || text, bytes);
    }

    #[inline]
    fn end_row(
        &mut self,
        Origin {
            cpu,
            module,
            period,
        }: Origin,
    ) {
        // No machine has more CPUs, and a damaged number must not size a table.
        let (machine, cpu) = (self.machine, cpu.filter(|&it| it < 1 << 16));
        let id = |index: Option<u32>| index.map_or(0, |it| it as usize + 1);
        let (writer, bytes) = self.next();
        writer.push_text(
            id(cpu),
            || machine.core_type(cpu).unwrap_or_default().0,
            bytes,
        );
        let (writer, bytes) = self.next();
        let revision = || Some(machine.midr(cpu)?.revision?.to_string());
        writer.push_text(id(cpu), || revision().unwrap_or_default(), bytes);
        let (writer, bytes) = self.next();
        writer.push_text(
            id(module.map(|it| it.0)),
            || module.and_then(|it| build_id(it.1)).unwrap_or_default(),
            bytes,
        );
        self.integer(period);
        (self.at, self.rows) = (0, self.rows + 1);
        if self.rows >= MOST_ROWS || self.text_bytes >= MOST_TEXT {
            self.end_batch();
        }
    }

    fn take(&mut self) -> Vec<u8> {
        Vec::new()
    }
}
