//! Known reasons that a PMU fails or misleads.

use std::sync::LazyLock;

use crate::{Core, data};

/// One way in which a PMU fails or misleads. `data/quirks.txt` lists the ids.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Quirk {
    /// Stable, such as `no-mode-filter`.
    pub id: &'static str,
    /// One line, with no full stop.
    pub title: &'static str,
    /// What the user sees.
    pub symptom: &'static str,
    /// Why.
    pub cause: &'static str,
    /// What to do.
    pub remedy: &'static str,
    /// Where this is documented.
    pub source: &'static str,
    cores: &'static str,
}

impl Quirk {
    /// Whether the quirk is particular to this core, or to chips built with it.
    pub fn concerns(&self, core: &Core) -> bool {
        self.cores.split_whitespace().any(|name| match name {
            "armv7" => core.architecture.starts_with("armv7"),
            "spe" => core.spe == Some(true),
            id => id == core.id,
        })
    }

    /// Whether the quirk comes from the system, whatever its core.
    pub fn is_general(&self) -> bool {
        self.cores.is_empty()
    }
}

/// Every known quirk.
pub fn quirks() -> &'static [Quirk] {
    static QUIRKS: LazyLock<Vec<Quirk>> = LazyLock::new(|| {
        let mut quirks = Vec::new();
        for line in data::lines(data::text!("quirks.txt")) {
            match (
                line.strip_prefix('['),
                line.split_once(": "),
                quirks.last_mut(),
            ) {
                (Some(id), ..) => quirks.push(Quirk {
                    id: id.trim_end_matches(']'),
                    ..Quirk::default()
                }),
                (_, Some(("title", text)), Some(quirk)) => quirk.title = text,
                (_, Some(("cores", text)), Some(quirk)) => quirk.cores = text,
                (_, Some(("symptom", text)), Some(quirk)) => quirk.symptom = text,
                (_, Some(("cause", text)), Some(quirk)) => quirk.cause = text,
                (_, Some(("remedy", text)), Some(quirk)) => quirk.remedy = text,
                (_, Some(("source", text)), Some(quirk)) => quirk.source = text,
                _ => unreachable!("a test reads every line of quirks.txt: {line}"),
            }
        }
        quirks
    });
    &QUIRKS
}

/// The quirk with this id.
pub fn quirk(id: &str) -> Option<&'static Quirk> {
    quirks().iter().find(|quirk| quirk.id == id)
}

/// The title, cause and remedy of each of these quirks, as alternatives in this order.
pub fn explain(ids: &[&str]) -> String {
    let quirks = ids.iter().filter_map(|id| quirk(id));
    let causes: Vec<_> = quirks
        .map(|quirk| format!("{}. {} {}", quirk.title, quirk.cause, quirk.remedy))
        .collect();
    causes.join(" Or: ")
}
