//! What the page and its worker say to each other.
//!
//! A message is the array `[number, message, attachment]`. Each request gets one reply of the same number, besides progress.

use serde::{Deserialize, Serialize};

use crate::{Answer, Opened, Query, Role};

/// A file to read: from `url`, or else from the blob at the same place in the attachment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    pub path: String,
    pub url: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Request {
    Open(Role, Vec<Source>),
    Ask(Query),
    /// Gives up every load and export.
    Cancel,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    pub label: String,
    /// In bytes.
    pub done: u64,
    pub total: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Reply {
    Progress(Progress),
    Opened(Opened),
    Answer(Answer),
    /// The request was cancelled, or a newer one took its place.
    Dropped,
    Failed(String),
    /// The worker panicked and must be replaced.
    Died(String),
}
