//! Queries, answers and view state as plain data.
//!
//! A live capture computes answers, a shared report stores them, the page draws them and the terminal prints them.
//! These types are also the stored format: a field or variant may be added, with a default, but never renamed or removed.

mod chart;
mod columns;
mod control;
mod details;
pub mod export;
mod fold;
mod layout;
pub mod message;
mod page;
pub mod parameter;
mod query;
pub mod share;
mod table;
mod table_builder;
mod text;
mod view;
mod worth;

pub use chart::{
    Band, Bar, Bars, Category, Flame, FlameTrack, Frame, Heatmap, Histogram, Hue, Look, Mark,
    Measure, Ramp, Reading, Series, Timeline, Track, Wait,
};
pub use control::{Control, Input};
pub use details::{Action, Details, Match, Verb, has_words, search_rank};
pub use fold::{Folds, row_hash};
pub use layout::{Layout, SubTab};
pub use page::{Body, Chip, Fact, Finding, Page, Panel, Private, Summary, Tab, Width};
pub use query::{Answer, Detail, Opened, Query};
pub use table::{Cell, Column, ColumnKind, Row, Sort, Syntax, Table, Tone};
pub use table_builder::TableBuilder;
pub use text::plain_text;
pub use units::{
    Axis, Bins, Diagnostic, FEW_SAMPLES, Role, Severity, Span, TimeUnit, format, order,
};
pub use view::{Link, View};

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
pub use worth::{Basis, Worth};
