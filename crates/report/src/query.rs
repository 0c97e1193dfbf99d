//! What the page asks of a capture.

use serde::{Deserialize, Serialize};

use crate::{Details, Match, Page, Table, Timeline, View};

/// How much an answer may hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Detail {
    /// The width of the page's content in pixels: nothing narrower than one need be drawn.
    pub pixels: u32,
    /// Rows in a table's first window.
    pub rows: u32,
    pub heatmap_rows: u32,
    pub heatmap_columns: u32,
    /// Whether the slow panels of a sub-tab that is not on show are left [pending](Table::is_pending).
    pub is_lazy: bool,
}

impl Detail {
    pub fn screen(pixels: u32) -> Self {
        Self {
            pixels,
            rows: 80,
            heatmap_rows: 256,
            heatmap_columns: (pixels / 24).clamp(12, 96),
            is_lazy: false,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Query {
    Page {
        view: View,
        detail: Detail,
    },
    /// Another window on one of the page's tables.
    Rows {
        view: View,
        detail: Detail,
        panel: String,
        first: u32,
        count: u32,
    },
    Timeline {
        view: View,
        bins: u32,
        first_track: u32,
        tracks: u32,
    },
    /// About the view's subject, or else about all that passes its filters.
    Details {
        view: View,
    },
    /// The things in the open files whose names hold every word of `text`.
    Search {
        view: View,
        text: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Answer {
    Page(Page),
    Rows(Table),
    Timeline(Timeline),
    Details(Details),
    Search(Vec<Match>),
}

/// What came of a drop.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Opened {
    /// Whether it brought a new main capture or dump, so that the old view no longer applies.
    pub replaced: bool,
    /// Whether the new dump seems to be from the old one's machine, so that a chosen core still applies.
    pub keeps_core: bool,
    /// Whether there is anything to show now.
    pub has_data: bool,
    /// Tells the main capture or dump from others: its name, and on the next line its size.
    pub identity: String,
    /// Why files were refused.
    pub refusals: Vec<String>,
    /// What became of files that are no capture.
    pub notices: Vec<String>,
}
