//! Making a report of what is open.

use report::share::{Maker, Order, Progress};
use report::{Detail, View};

use crate::Session;
use crate::query::Cx;
use crate::trace::Trace;

/// A report under way.
pub struct Sharing {
    maker: Maker,
    has_names: bool,
}

impl Sharing {
    pub fn new(session: &Session, mut order: Order) -> Self {
        order.view = without_machine_details(&order.view);
        let has_names = order.included.symbols;
        if !has_names {
            order.view = nameless(session, &order.view);
        }
        let paths = paths(&session.cx(&order.view, Detail::screen(0), &|| true));
        Self {
            maker: Maker::new(order, paths),
            has_names,
        }
    }

    /// `keep_going` is asked between slices of work.
    pub fn advance(&mut self, session: &mut Session, keep_going: &dyn Fn() -> bool) -> Progress {
        let mut advance = |session: &Session| {
            let mut is_first = true;
            self.maker.advance(&mut |query| {
                let has_time = std::mem::take(&mut is_first) || keep_going();
                has_time.then(|| session.answer(query, keep_going).ok())?
            })
        };
        if self.has_names {
            advance(session)
        } else {
            session.without_names(advance)
        }
    }
}

/// A pasted /proc/cpuinfo can hold a board's serial number, so only the lines that name its cores stay.
fn without_machine_details(view: &View) -> View {
    let mut kept = view.clone();
    for (key, text) in view.iter() {
        if !pmu::Midr::from_cpuinfo(text).is_empty() {
            let lines = text.lines().map(str::trim);
            let lines =
                lines.filter(|line| line.starts_with("processor") || line.starts_with("CPU "));
            kept.set(key, lines.collect::<Vec<_>>().join("\n"));
        }
    }
    kept
}

fn paths(cx: &Cx) -> Vec<String> {
    let mut paths = Vec::new();
    for side in [cx.main, cx.baseline] {
        let mappings = side.recording.iter().flat_map(|it| it.sideband.mappings());
        let mapped = mappings.map(|mapping| mapping.file());
        let mapped = mapped.filter(|path| !path.starts_with("//"));
        paths.extend(mapped.chain(side.library.paths()).map(str::to_owned));
    }
    paths
}

/// The same view in the terms of a session without names. What was typed goes, since it may be a name.
fn nameless(session: &Session, view: &View) -> View {
    let mut view =
        view.only(|key| !["q", "inlined", "file", "line", "frame", "src", "at"].contains(&key));
    if view.get("tab") == Some("code") {
        view.set("tab", "");
    }
    let cx = session.cx(&view, Detail::screen(0), &|| true);
    let function = view.get("function").and_then(|key| {
        let sampled = cx.scope().and_then(|scope| {
            let function = scope.code.functions.iter().find(|it| it.key == key)?;
            Some(function.symbol.clone())
        });
        let traced = || {
            let trace = Trace::of(&cx).ok()??;
            Some(trace.function(trace.chosen_function()?).symbol.clone())
        };
        Some(match sampled.or_else(traced)? {
            Some((symbols, range)) => {
                let symbol = symbols.function(range.start)?;
                symbols::without_names(|| symbol.name().into_owned())
            }
            None => key.to_owned(),
        })
    });
    let pc = view.get("pc").and_then(|pc| pc.split(' ').next());
    view.with("function", function.unwrap_or_default())
        .with("pc", pc.unwrap_or_default())
}
