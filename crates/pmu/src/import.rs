//! Vendors' JSON: Arm's telemetry files, Arm's `data` repository, and perf's pmu-events.

use serde_json::Value;

use crate::data::{self, Definition};
use crate::{Core, Event, Midr, Revision};

/// The largest real file has under 1,000 events and 200 metrics.
const MAX_ENTRIES: usize = 10_000;

/// Why a file is not an event table.
#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    /// Not JSON.
    #[error("the event table is not valid JSON: {0}")]
    Json(#[from] serde_json::Error),
    /// JSON of another kind.
    #[error(
        "the JSON has no Arm events or metrics; expected a telemetry file of Arm's or a pmu-events file of perf's"
    )]
    Empty,
    /// A telemetry file with a damaged header.
    #[error(
        "the event table does not say which core it describes: implementer or part number is missing"
    )]
    NoCore,
    /// Past the limit.
    #[error("the event table has more than {MAX_ENTRIES} entries")]
    TooLarge,
}

/// The contents of one vendor's file, for [`crate::Catalog::add`].
#[derive(Clone, Debug)]
pub struct Import {
    /// The core that the file names. perf's files name none.
    pub core: Option<Core>,
    /// Its events.
    pub events: Vec<Event>,
    pub(crate) metrics: Vec<Definition>,
}

impl Import {
    /// Whether the start of a file looks like one of these.
    pub fn sniff(head: &[u8]) -> bool {
        let head = String::from_utf8_lossy(head);
        let keys = [
            "product_configuration",
            "pmu_architecture",
            "EventCode",
            "ArchStdEvent",
            "MetricExpr",
            "MetricName",
        ];
        head.trim_start_matches('\u{feff}')
            .trim_start()
            .starts_with(['{', '['])
            && keys.iter().any(|key| head.contains(&format!("\"{key}\"")))
    }

    /// Reads a whole file.
    pub fn parse(json: &[u8]) -> Result<Self, ImportError> {
        let root: Value =
            serde_json::from_slice(json.strip_prefix(b"\xef\xbb\xbf").unwrap_or(json))?;
        let import = if root["product_configuration"].is_object() {
            telemetry(&root)?
        } else if root["events"].is_array() {
            arm_data(&root)
        } else {
            pmu_events(&root)
        };
        match import.events.len() + import.metrics.len() {
            0 => Err(ImportError::Empty),
            1..=MAX_ENTRIES => Ok(import),
            _ => Err(ImportError::TooLarge),
        }
    }

    /// How many metrics the file defines.
    pub fn metric_count(&self) -> usize {
        self.metrics.len()
    }
}

fn text(value: &Value) -> String {
    value
        .as_str()
        .unwrap_or_default()
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
}

/// The files write numbers bare, or as strings in decimal or hex.
fn number<T: TryFrom<u64>>(value: &Value) -> Option<T> {
    let parsed = || {
        let digits = value.as_str()?.to_ascii_lowercase();
        digits.strip_prefix("0x").map_or_else(
            || digits.parse().ok(),
            |hex| u64::from_str_radix(hex, 16).ok(),
        )
    };
    value.as_u64().or_else(parsed)?.try_into().ok()
}

fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value
        .as_object()
        .into_iter()
        .flatten()
        .take(MAX_ENTRIES + 1)
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn core(name: String, midr: Midr) -> Core {
    Core {
        id: name.to_lowercase().replace(' ', "-"),
        name,
        implementer: midr.implementer,
        part: midr.part,
        from: midr.revision.unwrap_or_default(),
        sources: "imported".into(),
        ..Core::default()
    }
}

fn telemetry(root: &Value) -> Result<Import, ImportError> {
    let product = &root["product_configuration"];
    let field = |key| number(&product[key]).filter(|n: &u8| *n < 16).unwrap_or(0);
    let midr = Midr {
        implementer: number(&product["implementer"]).ok_or(ImportError::NoCore)?,
        part: number(&product["part_num"])
            .filter(|part| *part <= 0xfff)
            .ok_or(ImportError::NoCore)?,
        revision: Some(Revision {
            variant: field("major_revision"),
            revision: field("minor_revision"),
        }),
    };
    let core = Core {
        architecture: text(&product["architecture"]),
        slots: number(&product["num_slots"]).filter(|slots| *slots > 0),
        ..core(text(&product["product_name"]), midr)
    };
    let events = entries(&root["events"]).filter_map(|(name, event)| {
        // Later paragraphs are a manual's worth of detail.
        let first = event["description"]
            .as_str()
            .and_then(|text| text.lines().next());
        Some(Event {
            code: number(&event["code"])?,
            mnemonic: name.to_ascii_uppercase(),
            description: first.unwrap_or_default().into(),
        })
    });
    let mut groups = std::collections::HashMap::<_, Vec<_>>::new();
    for (group, members) in entries(&root["groups"]["metrics"]) {
        for name in items(&members["metrics"]).filter_map(Value::as_str) {
            groups.entry(name).or_default().push(group.clone());
        }
    }
    let metrics = entries(&root["metrics"]).map(|(name, metric)| Definition {
        name: name.clone(),
        groups: groups.remove(name.as_str()).unwrap_or_default(),
        formula: text(&metric["formula"]),
        unit: text(&metric["units"]),
        description: text(&metric["description"]),
    });
    Ok(Import {
        core: Some(core),
        events: events.collect(),
        metrics: metrics.collect(),
    })
}

fn arm_data(root: &Value) -> Import {
    let core = text(&root["cpuid"]).parse().ok().map(|midr| Core {
        architecture: text(&root["architecture"]),
        counters: number(&root["counters"]),
        ..core(text(&root["cpu"]), midr)
    });
    let events = items(&root["events"]).filter_map(|event| {
        Some(Event {
            code: number(&event["code"])?,
            mnemonic: text(&event["name"]).to_ascii_uppercase(),
            description: text(&event["description"]),
        })
    });
    Import {
        core,
        events: events.collect(),
        metrics: Vec::new(),
    }
}

fn pmu_events(root: &Value) -> Import {
    let mut import = Import {
        core: None,
        events: Vec::new(),
        metrics: Vec::new(),
    };
    // `Unit` marks another PMU's event, and `UMask` one of x86's.
    for entry in items(root)
        .filter(|entry| entry["Unit"].is_null() && entry["UMask"].is_null())
        .take(MAX_ENTRIES + 1)
    {
        let either = |keys: [&str; 2]| {
            keys.iter()
                .map(|key| text(&entry[key]))
                .find(|text| !text.is_empty())
                .unwrap_or_default()
        };
        let description = either(["BriefDescription", "PublicDescription"]);
        if entry["MetricExpr"].is_string() {
            // `ScaleUnit` runs a factor and a unit together: `100%`, `1per cycle`.
            let scale_unit = text(&entry["ScaleUnit"]);
            let unit = scale_unit.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
            let expression = text(&entry["MetricExpr"]);
            import.metrics.push(Definition {
                name: either(["MetricName", "ArchStdEvent"]),
                groups: text(&entry["MetricGroup"])
                    .replace("TopdownL", "Topdown_L")
                    .split_terminator(';')
                    .map(Into::into)
                    .collect(),
                formula: match &scale_unit[..scale_unit.len() - unit.len()] {
                    "" | "1" => expression,
                    scale => format!("{scale} * ({expression})"),
                },
                unit: unit.trim().into(),
                description,
            });
            continue;
        }
        let mnemonic = either(["EventName", "ArchStdEvent"]).to_ascii_uppercase();
        let common = data::common_events()
            .iter()
            .find(|event| event.mnemonic == mnemonic);
        if let Some(code) = number(&entry["EventCode"]).or(common.map(|event| event.code)) {
            import.events.push(Event {
                code,
                mnemonic,
                description,
            });
        }
    }
    unscale_references(&mut import.metrics, root);
    import
}

/// In perf, a metric that mentions another gets its value before `ScaleUnit`.
fn unscale_references(metrics: &mut [Definition], root: &Value) {
    let scales: std::collections::HashMap<_, _> = items(root)
        .filter_map(|entry| {
            let scale = entry["ScaleUnit"]
                .as_str()?
                .split(|c: char| !c.is_ascii_digit() && c != '.')
                .next()?;
            Some((
                entry["MetricName"]
                    .as_str()
                    .or(entry["ArchStdEvent"].as_str())?,
                scale,
            ))
            .filter(|_| !["", "1"].contains(&scale))
        })
        .collect();
    let is_break = |c: char| !c.is_ascii_alphanumeric() && c != '_';
    for metric in metrics {
        let pieces = metric.formula.split_inclusive(is_break).map(|piece| {
            let word = piece.trim_end_matches(is_break);
            match scales.get(word) {
                Some(scale) => format!("({word} / {scale}){}", &piece[word.len()..]),
                None => piece.into(),
            }
        });
        metric.formula = pieces.collect();
    }
}
