//! Making a report of what is open.
//!
//! A report's answers are computed from a redacted copy of the files' text, so a view cannot show what is left out.

use std::sync::Arc;

use engine::dimension::{
    DATA_TYPE, FIELD, FILE, FUNCTION, HOST, INLINED, INSTRUCTION, LINE, LOOP, MODULE, Subject,
};
use report::share::{Maker, Order, Progress};
use report::{Answer, Detail, Query, Role, View, format, parameter};
use symbols::{Hidden, Redaction};

use crate::filters;
use crate::sources::Sources;
use crate::task::Task;
use crate::viewer::Viewer;

/// The same files with some kinds of text left out. Results hold names, so it has results of its own.
#[derive(Clone)]
pub struct Redacted {
    redaction: Arc<Redaction>,
    viewer: Viewer,
}

impl Redacted {
    fn new(live: &Viewer, hidden: Hidden) -> Self {
        let redaction = Arc::new(Redaction::new(hidden));
        let [main, baseline] =
            [Role::Main, Role::Baseline].map(|role| live.engine.dataset(role).redacted(&redaction));
        Self {
            viewer: Viewer::new(main, baseline),
            redaction,
        }
    }
}

/// A report under way.
pub struct Sharing {
    maker: Maker,
    viewer: Viewer,
    /// The answer that the maker waits for.
    asked: Option<(Query, Task<Answer>)>,
}

impl Sharing {
    /// `kept` is used again if it leaves out the same, and else replaced.
    pub(crate) fn new(live: &Viewer, kept: &mut Option<Redacted>, mut order: Order) -> Self {
        let included = order.included;
        let hidden = Hidden {
            symbols: !included.symbols,
            directories: !included.directories,
            source: !included.source || !included.symbols,
        };
        kept.take_if(|kept| kept.redaction.hidden() != hidden);
        let Redacted { redaction, viewer } = kept
            .get_or_insert_with(|| Redacted::new(live, hidden))
            .clone();
        let params = live.params(&order.view, Detail::screen(0));
        order.view = live
            .task(params, async move |sources, params| {
                shared_view(sources, &params.view, &redaction)
            })
            .finish();
        Self {
            maker: Maker::new(order),
            viewer,
            asked: None,
        }
    }

    /// `keep_going` is asked between slices of work.
    pub fn advance(&mut self, keep_going: &dyn Fn() -> bool) -> Progress {
        let mut is_first = true;
        self.maker.advance(&mut |query| {
            if !std::mem::take(&mut is_first) && !keep_going() {
                return None;
            }
            let asked = self.asked.take().filter(|(asked, _)| asked == query);
            let (query, mut task) =
                asked.unwrap_or_else(|| (query.clone(), self.viewer.ask(query)));
            let answer = task.advance(keep_going);
            self.asked = answer.is_none().then_some((query, task));
            answer
        })
    }
}

/// The view that picks the same among redacted names. Each parameter is redacted as the kind of text that it holds.
fn shared_view(sources: &Sources, live: &View, redaction: &Redaction) -> View {
    let (hidden, mut view) = (redaction.hidden(), View::default());
    let has_directory = |text: &str| hidden.directories && text.contains(['/', '\\']);
    let place = |text: &str| match text.rsplit_once(':') {
        Some((path, line)) if line.parse::<u32>().is_ok() => {
            format!("{}:{line}", redaction.source_path(path))
        }
        _ if text == model::NO_LINE => text.to_owned(),
        _ => redaction.source_path(text),
    };
    let code = |text: &str| code_name(sources, text, redaction);
    let location = |text: &str| match text.rsplit_once("+0x") {
        Some((name, offset)) if u64::from_str_radix(offset, 16).is_ok() => {
            format!("{}+0x{offset}", code(name))
        }
        _ if text == model::NO_LOOP => text.to_owned(),
        _ => code(text),
    };
    let instruction = |text: &str| match text.split_once(" in ") {
        Some((address, rest)) => format!("{address} in {}", location(rest)),
        None => text.to_owned(),
    };
    // A host is known by the number of its first run. One that is not here gets a number that none has.
    let host = |text: &str| {
        let machines = sources.machine.runs().iter().chain([&*sources.machine]);
        match machines
            .filter_map(|it| it.run.host.as_ref())
            .find(|it| it.1 == text)
        {
            Some((number, _)) => number.to_string(),
            None if text == engine::NONE || engine::parse_range(text).is_some() => text.to_owned(),
            None => u32::MAX.to_string(),
        }
    };
    for (key, value) in live.iter() {
        if let Some((dimension, _)) = filters::of_key(key) {
            let is_one_name = |line: &&str| known_code(sources, line, redaction).is_some();
            let items = value.lines().flat_map(|line| match is_one_name(&line) {
                true => vec![line],
                false => engine::list_items(line).collect(),
            });
            let is_typed = [DATA_TYPE, FIELD].contains(&dimension);
            let shown = |item: &str| match dimension {
                _ if dimension == FUNCTION || dimension == INLINED => code(item),
                _ if is_typed && item != model::NO_TYPE => {
                    redaction.symbol(item.into()).into_owned()
                }
                _ if dimension == HOST => host(item),
                _ if dimension == LOOP => location(item),
                _ if dimension == INSTRUCTION => instruction(item),
                _ if dimension == FILE || dimension == LINE => place(item),
                _ if dimension == MODULE && has_directory(item) => redaction.source_path(item),
                _ => item.to_owned(),
            };
            match is_typed
                || dimension == HOST
                || matches!(dimension.subject, Subject::Code | Subject::CodePart)
            {
                true => items.for_each(|item| view.add(key, &shown(item))),
                false => view.set(key, value),
            }
            continue;
        }
        let shown = match parameter::find(key) {
            // A report has no details, and holds every row of a tree.
            Some(parameter::SELECT | parameter::FOLD) => continue,
            Some(parameter::FRAME) => match value.strip_suffix(" (inlined)") {
                Some(name) => format!("{} (inlined)", redaction.symbol(name.into())),
                None => known_code(sources, value, redaction).unwrap_or_else(|| place(value)),
            },
            Some(parameter::AT) if live.hex(key).is_some() => value.to_owned(),
            Some(parameter::AT | parameter::SOURCE_FILE) => place(value),
            // A search may be any part of a name, a track's name any name, and a hash can be guessed.
            Some(parameter::SEARCH | parameter::PIN | parameter::FLAME_ZOOM)
                if hidden.symbols || has_directory(value) =>
            {
                continue;
            }
            Some(parameter::TAB) if hidden.symbols && value == "code" => continue,
            Some(found) if found.values == parameter::Values::Core => core(sources, value),
            Some(_) => value.to_owned(),
            // What is not understood stays so, but its value could be anything.
            None => "…".to_owned(),
        };
        view.set(key, shown);
    }
    // The reader needs the load addresses of a raw trace to see the same.
    let has_trace = sources.main.recording.iter().any(|it| it.trace.is_some());
    for (path, &bias) in sources.main.biases.iter().filter(|_| has_trace) {
        let key = parameter::BASE.of(symbols::file_name(path));
        if view.get(&key).is_none() {
            view.set(&key, format::address(bias));
        }
    }
    view
}

/// A name that the capture lacks counts as a symbol's, and so still matches nothing.
fn code_name(sources: &Sources, text: &str, redaction: &Redaction) -> String {
    known_code(sources, text, redaction)
        .unwrap_or_else(|| redaction.symbol(text.into()).into_owned())
}

/// Redacts the name of a module, or the name or key of a function, if `text` is one.
fn known_code(sources: &Sources, text: &str, redaction: &Redaction) -> Option<String> {
    let function = sources.all().into_iter().find_map(|selection| {
        let mut functions = selection.facets().code?.functions.iter();
        Some(
            functions
                .find(|it| it.key == text || it.name == text)?
                .symbol
                .clone(),
        )
    });
    let is_module = || {
        Some(
            sources
                .engine
                .modules(Role::Main)?
                .all
                .iter()
                .any(|it| it.name == text),
        )
    };
    let bounds = function.or_else(|| is_module()?.then_some(None))?;
    // A key is a symbol's signature or name, and then perhaps a module and a number. Unnamed code has no symbol.
    let symbol = bounds
        .as_ref()
        .and_then(|(symbols, range)| symbols.function(range.start));
    let Some(symbol) = symbol else {
        return Some(text.to_owned());
    };
    [symbol.signature(), symbol.name()]
        .into_iter()
        .find_map(|name| {
            let rest = text.strip_prefix(&*name)?;
            Some(format!("{}{rest}", redaction.symbol(name)))
        })
}

/// Of pasted text, only what names cores stays. A /proc/cpuinfo can hold a board's serial number.
fn core(sources: &Sources, text: &str) -> String {
    if !pmu::Midr::from_cpuinfo(text).is_empty() {
        let lines = text.lines().map(str::trim);
        let lines = lines.filter(|line| line.starts_with("processor") || line.starts_with("CPU "));
        lines.collect::<Vec<_>>().join("\n")
    } else if sources.main.catalog.identify(text).is_some() {
        text.to_owned()
    } else {
        "…".to_owned()
    }
}
