//! Reports and exports: making them from a capture, and showing a report in a capture's place.

pub mod dialog;
pub mod export;
pub mod stored;

use std::sync::Arc;

use leptos::prelude::*;
use report::share::{Included, Replay, file};

/// What the user has filled in. It lasts while the dialog is closed, and goes with the capture.
#[derive(Clone, Default, PartialEq)]
struct Draft {
    title: String,
    note: String,
    included: Included,
    is_detailed: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Sharing {
    /// The report on show.
    pub stored: RwSignal<Option<Arc<Replay>>>,
    draft: RwSignal<Draft>,
}

impl Sharing {
    pub fn is_summary(self) -> bool {
        self.stored.read().is_some()
    }

    pub fn forget(self) {
        self.stored.set(None);
        self.draft.set(Draft::default());
    }
}

/// Whether this page is a report file, which has no decoders.
pub fn is_report_file() -> bool {
    document().get_element_by_id(file::ELEMENT).is_some()
}
