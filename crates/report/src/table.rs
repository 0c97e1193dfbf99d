//! A window on a table.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use crate::{FEW_SAMPLES, Hue, Link, format, is_default};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Tone {
    #[default]
    Plain,
    /// Uncertain, or within noise.
    Faint,
    Warning,
    Better,
    Worse,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Cell {
    /// No value, which is not zero.
    #[default]
    #[serde(rename = "a")]
    Absent,
    #[serde(rename = "t")]
    Text(String),
    #[serde(rename = "c")]
    Count(u64),
    /// Finite; see [`Cell::number`].
    #[serde(rename = "n")]
    Number(f64),
    /// So many samples of so many.
    #[serde(rename = "s")]
    Share(u64, u64),
    /// A sum over so many samples.
    #[serde(rename = "m")]
    Mean(u64, u64),
    /// A part of a whole that is no sample count, drawn as a percentage with a bar.
    #[serde(rename = "p")]
    Portion(u64, u64),
    /// A signed difference.
    #[serde(rename = "d")]
    Change(f64),
    /// A tick box; the row's link toggles it.
    #[serde(rename = "x")]
    Check(bool),
    /// A value that sorts and exports as the number, and shows as the text.
    #[serde(rename = "l")]
    Labelled(f64, String),
    /// A name that sorts by a number, as CPU 10 does after CPU 9.
    #[serde(rename = "r")]
    Ranked(u64, String),
    /// Another cell with a tone and a tooltip.
    #[serde(rename = "i")]
    Noted(Box<Cell>, Tone, String),
}

impl Cell {
    /// Absent unless finite, so that a division by zero shows as no value.
    pub fn number(value: f64) -> Self {
        if value.is_finite() {
            Self::Number(value)
        } else {
            Self::Absent
        }
    }

    #[must_use]
    pub fn noted(self, tone: Tone, tip: impl Into<String>) -> Self {
        Self::Noted(Box::new(self), tone, tip.into())
    }

    /// The cell without its notes.
    pub fn bare(&self) -> &Self {
        match self {
            Self::Noted(cell, ..) => cell.bare(),
            cell => cell,
        }
    }

    /// The number that the cell sorts by. Shares are percentages.
    pub fn value(&self) -> Option<f64> {
        match *self.bare() {
            Self::Count(count) | Self::Ranked(count, _) => Some(count as f64),
            Self::Number(value) | Self::Change(value) | Self::Labelled(value, _) => Some(value),
            Self::Share(part, whole) | Self::Portion(part, whole) if whole > 0 => {
                Some(100.0 * part as f64 / whole as f64)
            }
            Self::Mean(sum, count) if count > 0 => Some(sum as f64 / count as f64),
            Self::Check(on) => Some(u8::from(on).into()),
            _ => None,
        }
    }

    /// The cell as it is shown.
    pub fn text(&self) -> String {
        match (self.bare(), self.value()) {
            (Self::Text(text) | Self::Labelled(_, text) | Self::Ranked(_, text), _) => text.clone(),
            (Self::Count(count), _) => format::count(*count),
            (Self::Check(on), _) => (if *on { "yes" } else { "no" }).to_owned(),
            (Self::Share(..) | Self::Portion(..), Some(value)) => format::percent(value / 100.0),
            (Self::Mean(..), Some(value)) => format::fixed(value, 1),
            (Self::Change(_), Some(value)) if value > 0.0 => format!("+{}", format::number(value)),
            (_, Some(value)) => format::number(value),
            (_, None) => "–".to_owned(),
        }
    }

    pub fn tone(&self) -> Tone {
        match *self {
            Self::Noted(ref cell, Tone::Plain, _) => cell.tone(),
            Self::Noted(_, tone, _) => tone,
            Self::Share(_, samples) | Self::Mean(_, samples) if samples < FEW_SAMPLES => {
                Tone::Faint
            }
            Self::Absent => Tone::Faint,
            _ => Tone::Plain,
        }
    }

    /// What the value rests on.
    pub fn tip(&self) -> String {
        let doubt = if self.tone() == Tone::Faint {
            ": too few to be sure"
        } else {
            ""
        };
        match *self {
            Self::Noted(_, _, ref tip) => tip.clone(),
            Self::Share(part, whole @ 1..) => format!(
                "{} of {} samples{doubt}",
                format::count(part),
                format::count(whole)
            ),
            Self::Mean(_, samples @ 1..) => {
                format!("mean of {} samples{doubt}", format::count(samples))
            }
            _ => String::new(),
        }
    }

    /// Orders cells that have no number: text in either direction, then the absent.
    pub(crate) fn compare(&self, other: &Self, descending: bool) -> Ordering {
        match (self.bare(), other.bare()) {
            (Self::Text(a), Self::Text(b)) if descending => b.cmp(a),
            (Self::Text(a), Self::Text(b)) => a.cmp(b),
            (a, b) => matches!(b, Self::Text(_)).cmp(&matches!(a, Self::Text(_))),
        }
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<u64> for Cell {
    fn from(count: u64) -> Self {
        Self::Count(count)
    }
}

impl<T: Into<Cell>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Absent, Into::into)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ColumnKind {
    #[default]
    Number,
    /// Searchable.
    Text,
    /// Searchable, in a fixed-width font, with its spaces kept.
    Code,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Syntax {
    Source,
    Assembly,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Column {
    /// Unique in its table.
    pub title: String,
    #[serde(skip_serializing_if = "is_default")]
    pub unit: String,
    #[serde(skip_serializing_if = "is_default")]
    pub help: String,
    #[serde(skip_serializing_if = "is_default")]
    pub kind: ColumnKind,
    /// What its text is coloured as. Such a column is never cut short.
    #[serde(skip_serializing_if = "is_default")]
    pub syntax: Option<Syntax>,
    /// What its rates are shaded in, if not in the colour of any amount. Grey ones are not shaded.
    #[serde(skip_serializing_if = "is_default")]
    pub hue: Option<Hue>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Row {
    pub cells: Vec<Cell>,
    #[serde(skip_serializing_if = "is_default")]
    pub link: Link,
    /// Indents the first cell, in a tree.
    #[serde(skip_serializing_if = "is_default")]
    pub depth: u16,
    /// Highlights the row.
    #[serde(skip_serializing_if = "is_default")]
    pub marked: bool,
    /// For a row that has rows under it, what [`Folds`](crate::Folds) knows it by. A report does not store it.
    #[serde(skip_serializing_if = "is_default")]
    pub fold: Option<u32>,
    /// In a listing, the source line that ties it to rows of the other listing.
    #[serde(skip_serializing_if = "is_default")]
    pub line: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sort {
    pub column: u16,
    pub descending: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Table {
    pub columns: Vec<Column>,
    /// The rows from number `first`, of `total`.
    pub rows: Vec<Row>,
    #[serde(skip_serializing_if = "is_default")]
    pub first: u32,
    pub total: u32,
    /// `None` for a table whose order is its meaning: a listing, a tree, records by time.
    #[serde(skip_serializing_if = "is_default")]
    pub sort: Option<Sort>,
    /// Whether the view's `q` narrows the table.
    #[serde(skip_serializing_if = "is_default")]
    pub searchable: bool,
    /// It stands for a panel that is worked out once its sub-tab is on show.
    #[serde(skip_serializing_if = "is_default")]
    pub is_pending: bool,
    /// The row to scroll to at first.
    #[serde(skip_serializing_if = "is_default")]
    pub focus: u32,
    /// Branch arrows, from row to row.
    #[serde(skip_serializing_if = "is_default")]
    pub arrows: Vec<(u32, u32)>,
    /// The rows of a listing that cost anything, in order, each with its percentage of the costliest.
    #[serde(skip_serializing_if = "is_default")]
    pub heat: Vec<(u32, u8)>,
}
