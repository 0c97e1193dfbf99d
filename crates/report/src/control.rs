//! The controls that a page, a panel or the timeline offers.

use serde::{Deserialize, Serialize};

use crate::Link;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Input {
    /// Values with their labels.
    Choice(Vec<(String, String)>),
    /// Values with their labels, of which any can be chosen. The control's value has commas between them.
    Several(Vec<(String, String)>),
    /// Free text, which may be pasted with line breaks.
    Text {
        placeholder: String,
        suggestions: Vec<String>,
        /// What the view has in place of a value, and why that is not understood.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        refused: Option<(String, String)>,
    },
    /// A button that follows a link.
    Button(Link),
}

/// Edits one parameter of the view.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Control {
    pub key: String,
    pub label: String,
    /// The value in force, which is the default when the view has none.
    pub value: String,
    pub input: Input,
}

impl Control {
    pub fn button(label: impl Into<String>, link: Link) -> Self {
        Self {
            key: String::new(),
            label: label.into(),
            value: String::new(),
            input: Input::Button(link),
        }
    }
}
