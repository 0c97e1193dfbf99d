//! A tab's content: panels of a few generic kinds.

use serde::{Deserialize, Serialize};
use units::{Axis, Diagnostic, Severity};

use crate::worth::Worth;
use crate::{Bars, Control, Flame, Heatmap, Histogram, Link, Table, is_default};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tab {
    /// The value of the view's `tab`.
    pub id: String,
    pub title: String,
}

/// An active filter. Removing it removes `key` from the view.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Chip {
    pub key: String,
    pub label: String,
}

/// What surrounds every tab.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    /// The names of the open files, the capture first.
    pub files: Vec<String>,
    /// The name of what it is compared with.
    #[serde(skip_serializing_if = "is_default")]
    pub baseline: Option<String>,
    /// Short labels such as the core, or `synthetic`.
    pub badges: Vec<String>,
    /// Choices that apply to every tab, such as the event or the core.
    pub controls: Vec<Control>,
    /// Diagnostics above `info`.
    pub problems: Vec<Diagnostic>,
    /// `None` hides the timeline.
    pub axis: Option<Axis>,
    /// Tells one trace from another. Its axis cannot, since that depends on the settings and the binaries.
    #[serde(skip_serializing_if = "is_default")]
    pub fingerprint: Option<u32>,
    pub tabs: Vec<Tab>,
    pub chips: Vec<Chip>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Page {
    pub summary: Summary,
    /// The tab shown, which is the first when the view names none that exists.
    pub tab: String,
    pub panels: Vec<Panel>,
}

/// A panel's share of a row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Width {
    #[default]
    Full,
    TwoThirds,
    Half,
    Third,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Panel {
    /// Unique in its page. A table's order is the view's `sort.ID`.
    pub id: String,
    pub title: String,
    /// A sentence under the title: what the figures rest on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub note: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub width: Width,
    #[serde(default, skip_serializing_if = "is_default")]
    pub controls: Vec<Control>,
    pub body: Body,
}

impl Panel {
    pub fn new(id: &str, title: impl Into<String>, body: Body) -> Self {
        Self {
            id: id.to_owned(),
            title: title.into(),
            note: String::new(),
            width: Width::Full,
            controls: Vec::new(),
            body,
        }
    }

    #[must_use]
    pub fn note(self, note: impl Into<String>) -> Self {
        Self {
            note: note.into(),
            ..self
        }
    }

    #[must_use]
    pub fn width(self, width: Width) -> Self {
        Self { width, ..self }
    }

    #[must_use]
    pub fn control(mut self, control: Control) -> Self {
        self.controls.push(control);
        self
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Body {
    /// Paragraphs, one a line.
    Text(String),
    /// Preformatted text with a Copy button.
    Code(String),
    /// Headline figures.
    Tiles(Vec<Fact>),
    Facts(Vec<Fact>),
    Findings(Vec<Finding>),
    Table(Table),
    Bars(Bars),
    Histogram(Histogram),
    Heatmap(Heatmap),
    Flame(Flame),
}

/// What a shared report leaves out unless asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Private {
    Host,
    Command,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Fact {
    pub label: String,
    pub value: String,
    #[serde(skip_serializing_if = "is_default")]
    pub detail: String,
    #[serde(skip_serializing_if = "is_default")]
    pub private: Option<Private>,
}

impl Fact {
    pub fn new(label: impl Into<String>, value: impl Into<String>) -> Self {
        Self {
            label: label.into(),
            value: value.into(),
            ..Self::default()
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
    pub fn private(self, private: Private) -> Self {
        Self {
            private: Some(private),
            ..self
        }
    }
}

/// A sentence with its evidence, and the view that shows it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Finding {
    pub severity: Severity,
    pub text: String,
    #[serde(skip_serializing_if = "is_default")]
    pub evidence: String,
    /// Absent unless it is a fault of the program.
    #[serde(skip_serializing_if = "is_default")]
    pub worth: Option<Worth>,
    #[serde(skip_serializing_if = "is_default")]
    pub link: Link,
}

impl From<Diagnostic> for Finding {
    fn from(diagnostic: Diagnostic) -> Self {
        Self {
            severity: diagnostic.severity,
            text: diagnostic.message,
            ..Self::default()
        }
    }
}
