//! The rows of an export of raw data, and their form as CSV.

use std::fmt::{Arguments, Write};

use model::Module;
use report::export::Csv;

/// What a column holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    /// A number that takes many values.
    Integer,
    /// One that takes few, such as a thread's.
    Id,
    /// It may take all 64 bits.
    Timestamp,
    CodeAddress,
    DataAddress,
    Real,
    Flag,
    Text,
}

/// Where a row comes from, within its capture.
#[derive(Clone, Copy, Default)]
pub struct Origin<'a> {
    pub cpu: Option<u32>,
    /// With its index.
    pub module: Option<(u32, &'a Module)>,
    pub period: Option<u64>,
}

/// Fields are given in the order of the headings. What a record lacks is `None`, or an empty text.
pub trait Line {
    /// Each type with the names of some columns, which spaces divide.
    fn headings(&mut self, names: &[(Type, &str)]);

    fn end_headings(&mut self);

    fn integer(&mut self, value: Option<u64>);

    fn address(&mut self, value: Option<u64>);

    fn real(&mut self, value: Option<f64>);

    /// A whole number in a column of reals.
    fn whole(&mut self, value: u64);

    fn flag(&mut self, value: bool);

    fn text(&mut self, text: &str);

    /// The same, where equal ids in one column have equal texts.
    fn text_of(&mut self, id: usize, text: &str);

    fn end_row(&mut self, origin: Origin);

    /// The bytes that are ready.
    fn take(&mut self) -> Vec<u8>;
}

#[derive(Default)]
pub struct CsvLine {
    csv: Csv,
    scratch: String,
}

impl CsvLine {
    fn put(&mut self, value: Arguments) {
        self.scratch.clear();
        _ = self.scratch.write_fmt(value);
        self.csv.plain(&self.scratch);
    }

    fn number(&mut self, number: Option<impl std::fmt::Display>) {
        match number {
            Some(number) => self.put(format_args!("{number}")),
            None => self.csv.plain(""),
        }
    }
}

impl Line for CsvLine {
    fn headings(&mut self, names: &[(Type, &str)]) {
        (names.iter().flat_map(|it| it.1.split(' '))).for_each(|name| self.csv.plain(name));
    }

    fn end_headings(&mut self) {
        self.csv.end_row();
    }

    fn integer(&mut self, value: Option<u64>) {
        self.number(value);
    }

    fn address(&mut self, value: Option<u64>) {
        match value {
            Some(address) => self.put(format_args!("{address:#x}")),
            None => self.csv.plain(""),
        }
    }

    fn real(&mut self, value: Option<f64>) {
        self.number(value);
    }

    fn whole(&mut self, value: u64) {
        self.number(Some(value));
    }

    fn flag(&mut self, value: bool) {
        self.number(Some(value));
    }

    fn text(&mut self, text: &str) {
        self.csv.text(text);
    }

    fn text_of(&mut self, _: usize, text: &str) {
        self.csv.text(text);
    }

    fn end_row(&mut self, _: Origin) {
        self.csv.end_row();
    }

    fn take(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.csv).finish()
    }
}
