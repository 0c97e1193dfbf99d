//! Where a tab's panels go on the screen. It is told by their ids, so it also holds for a report of any age.

use crate::{Body, Panel, Width};

/// For each tab, the panels that share the main pane, with a title for when they are several. The main answer is first.
///
/// A `*` stands for any ending.
const SUB_TABS: &[(&str, &str, &[&str])] = &[
    ("overview", "Overview", &["*"]),
    (
        "sve",
        "Utilization",
        &["sve-heatmap", "counted-sve-heatmap", "not-full"],
    ),
    (
        "memory",
        "Contended cache lines",
        &["contended", "line-fields", "line-accesses"],
    ),
    (
        "memory",
        "Sources and latency",
        &["sources", "load-stages", "load-latency"],
    ),
    ("memory", "Addresses", &["addresses"]),
    ("memory", "Access patterns", &["patterns"]),
    ("memory", "Pages", &["pages"]),
    ("memory", "Data symbols", &["variables"]),
    (
        "calls",
        "Flame chart",
        &["pt-flame", "pt-durations", "pt-instructions"],
    ),
    ("calls", "Flame graph", &["pt-stacks-flame"]),
    ("calls", "Flame graph", &["stacks-flame"]),
    ("calls", "Call tree", &["pt-tree"]),
    ("calls", "Inverted tree", &["pt-stacks-inverted"]),
    (
        "calls",
        "Callers and callees",
        &["pt-stacks-totals", "pt-stacks-neighbours"],
    ),
    ("calls", "Call tree", &["stacks-tree"]),
    ("calls", "Inverted tree", &["stacks-inverted"]),
    (
        "calls",
        "Callers and callees",
        &["stacks-totals", "stacks-neighbours"],
    ),
    ("code", "Code", &["*"]),
    ("compare", "Listings", &["compare-before", "compare-after"]),
    ("counters", "Top-down", &["topdown-*"]),
    ("counters", "Metrics", &["metrics"]),
    ("events", "Metrics", &["metric-list", "command"]),
    ("events", "Events", &["events"]),
    ("events", "Quirks", &["quirks", "general-quirks"]),
    ("doctor", "Doctor", &["*"]),
    (
        "capture",
        "Summary",
        &[
            "diagnostics",
            "file",
            "machine",
            "spe",
            "dump",
            "pt-settings",
        ],
    ),
];

/// These stand beside the main pane, as all tiles do.
const ASIDES: &[&str] = &["predicates", "lengths", "counted-predicates-*"];

/// Panels that fill the main pane together.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SubTab {
    pub title: String,
    /// The id of its first own panel, which is its value of the view's `panel`.
    pub id: String,
    /// Places in the page's panels, in order.
    pub panels: Vec<usize>,
}

/// Each panel is in exactly one place.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    pub sub_tabs: Vec<SubTab>,
    pub asides: Vec<usize>,
}

fn is_among(patterns: &[&str], panel: &Panel) -> bool {
    patterns
        .iter()
        .any(|pattern| match pattern.strip_suffix('*') {
            Some(start) => panel.id.starts_with(start),
            None => panel.id == *pattern,
        })
}

impl Layout {
    /// Of the panels that are not listed, a table or a picture gets a sub-tab, and the rest join the first.
    pub fn of(tab: &str, panels: &[Panel]) -> Self {
        let is_aside = |&at: &usize| {
            matches!(panels[at].body, Body::Tiles(_)) || is_among(ASIDES, &panels[at])
        };
        let (mut asides, mut rest): (Vec<_>, Vec<_>) = (0..panels.len()).partition(is_aside);
        if rest.is_empty() {
            rest.append(&mut asides);
        }
        let sub_tab = |title: &str, own: Vec<usize>| {
            let first = &panels[*own.first()?];
            let is_alone = own.len() == 1 && !first.title.is_empty();
            let title = if is_alone { &first.title } else { title }.to_owned();
            Some(SubTab {
                title,
                id: first.id.clone(),
                panels: own,
            })
        };
        let mut sub_tabs = Vec::new();
        for (_, title, patterns) in SUB_TABS.iter().filter(|it| it.0 == tab) {
            let own = rest.extract_if(.., |at| is_among(patterns, &panels[*at]));
            sub_tabs.extend(sub_tab(title, own.collect()));
        }
        let is_large = |at: &mut usize| {
            matches!(
                panels[*at].body,
                Body::Table(_) | Body::Heatmap(_) | Body::Flame(_)
            )
        };
        let large = Vec::from_iter(rest.extract_if(.., is_large));
        let share_a_row = |&left: &usize, &right: &usize| {
            right == left + 1
                && [left, right]
                    .iter()
                    .all(|&at| panels[at].width != Width::Full)
        };
        for row in large.chunk_by(share_a_row) {
            sub_tabs.extend(sub_tab(&panels[row[0]].title, row.to_vec()));
        }
        // A sentence that says that nothing was found is no main answer.
        crate::order::sort_by_key(&mut sub_tabs, |it| {
            it.panels
                .iter()
                .all(|&at| matches!(panels[at].body, Body::Text(_)))
        });
        match sub_tabs.first_mut() {
            Some(first) => {
                first.panels.append(&mut rest);
                crate::order::sort_by(&mut first.panels, Ord::cmp);
            }
            None => sub_tabs.extend(sub_tab("", rest)),
        }
        Self { sub_tabs, asides }
    }

    /// The sub-tab that has the panel with this id, or else the first.
    pub fn shown(&self, panels: &[Panel], id: Option<&str>) -> Option<&SubTab> {
        let has_it = |it: &&SubTab| it.panels.iter().any(|&at| Some(&*panels[at].id) == id);
        self.sub_tabs.iter().find(has_it).or(self.sub_tabs.first())
    }
}
