//! A tree of stacks, as a flame graph and as tables.

use std::cmp::Ordering;

use engine::Dimension;
use engine::dimension::{FUNCTION, INLINED};
use engine::stacks::{Amount, CallTree, FrameTotal, Placed};
use report::{
    Body, Cell, Flame, FlameTrack, Frame, Link, Panel, Span, TableBuilder, TimeUnit, Tone, Width,
    format, parameter,
};
use rustc_hash::FxHashMap;

use crate::filters::frame_link;
use crate::params::Params;

/// Boxes this many times narrower than a pixel are kept, since the page zooms without asking again.
const ZOOM: u64 = 4;
const BOXES_PER_PIXEL: usize = 16;
const MOST_ROWS: usize = 100_000;
/// A change of so many standard errors is more than sampling noise.
const SURE: f64 = 3.0;

/// How a box's share changed, as [`Frame::change`] has it, and in words. Each side is the box and the whole.
fn change(before: [Amount; 2], after: [Amount; 2]) -> (i8, String) {
    let [old, new] = [before, after].map(|[own, all]| own.weight as f64 / all.weight.max(1) as f64);
    let [few, many] = [before, after].map(|[_, all]| all.samples.max(1) as f64);
    let pooled = (old * few + new * many) / (few + many);
    let is_sure =
        (new - old).abs() > SURE * (pooled * (1.0 - pooled) * (1.0 / few + 1.0 / many)).sqrt();
    let words = format!(
        "\n{} in the baseline{}",
        format::percent(old),
        if is_sure {
            ""
        } else {
            ": within sampling noise"
        }
    );
    (
        if is_sure {
            (100.0 * (new - old) / new.max(old)).round() as i8
        } else {
            0
        },
        words,
    )
}

/// The stacks of samples, or the calls of a trace.
pub struct Stacks<'a> {
    pub params: &'a Params,
    pub calls: &'a CallTree,
    pub by: Dimension,
    /// For a trace, what its weights count.
    pub unit: Option<TimeUnit>,
}

impl Stacks<'_> {
    fn id(&self, panel: &str) -> String {
        format!("{}-{panel}", self.unit.map_or("stacks", |_| "pt-stacks"))
    }

    fn words(&self, amount: Amount) -> String {
        match self.unit {
            Some(unit) => format::duration(amount.weight, unit),
            None => format::counted(amount.samples, "sample"),
        }
    }

    fn frame_title(&self) -> &'static str {
        if self.by == INLINED {
            FUNCTION
        } else {
            self.by
        }
        .title
    }

    fn amount_title(&self) -> &'static str {
        match self.unit {
            None => "Samples",
            Some(TimeUnit::Instructions) => "Instructions",
            Some(_) => "Time",
        }
    }

    fn amount(&self, amount: Amount) -> Cell {
        match self.unit {
            None => amount.samples.into(),
            Some(TimeUnit::Instructions) => amount.weight.into(),
            Some(_) => Cell::Labelled(amount.weight as f64, self.words(amount)),
        }
    }

    fn own_share(&self, own: Amount) -> Cell {
        Cell::Portion(own.weight, self.calls.tree.total().weight)
            .noted(Tone::Plain, self.words(own))
    }

    /// The stacks that have a frame with every word of the view's search, each counted once.
    fn found(&self) -> Option<String> {
        let (search, tree) = (self.params.view.get(parameter::SEARCH)?, &self.calls.tree);
        let names = self.calls.names.iter();
        let matches = Vec::from_iter(names.map(|name| report::has_words(name, search)));
        let sums = tree.totals(|_, callee| matches[callee as usize].then_some(0));
        Some(
            sums.get(&0)
                .map_or("No frame matches the search".to_owned(), |&sum| {
                    let share = format::share(sum.weight, tree.total().weight);
                    format!("Frames that match: {share} · {}", self.words(sum))
                }),
        )
    }

    pub fn flame(&self, baseline: Option<&CallTree>) -> Panel {
        let (params, calls) = (self.params, self.calls);
        let (all, top) = (
            calls.tree.total(),
            params.declared_choice(parameter::TOP, |_| true),
        );
        let (pixels, is_inverted) = (params.detail.pixels.max(1), top.value == "sampled");
        let least = (all.weight / (u64::from(pixels) * ZOOM)).max(1);
        let most = (pixels as usize).saturating_mul(BOXES_PER_PIXEL);
        let placed = calls.tree.flame(is_inverted, least, most);
        let frame = |placed: &Placed| Frame {
            span: placed.span,
            depth: placed.depth,
            name: calls.name(placed.label).to_owned(),
            tip: format!(
                "{} · {}",
                format::share(placed.amount.weight, all.weight),
                self.words(placed.amount)
            ),
            link: frame_link(self.by, calls.name(placed.label)),
            ..Frame::default()
        };
        let mut frames = Vec::from_iter(placed.iter().map(frame));
        if let Some(other) = baseline.filter(|it| it.tree.total().samples > 0) {
            let labels: FxHashMap<&str, u32> =
                other.names.iter().map(String::as_str).zip(0..).collect();
            let amounts = other.tree.amounts_in(is_inverted, &placed, |label| {
                labels.get(calls.name(label)).copied()
            });
            for ((frame, placed), before) in frames.iter_mut().zip(&placed).zip(amounts) {
                let (change, words) = change([before, other.tree.total()], [placed.amount, all]);
                frame.change = Some(change);
                frame.tip += &words;
            }
        }
        let flame = Flame {
            timed: false,
            span: Span(0, all.weight.max(1)),
            tracks: vec![FlameTrack {
                name: String::new(),
                frames,
            }],
            found: self.found().unwrap_or_default(),
        };
        Panel::new(&self.id("flame"), "Flame graph", Body::Flame(flame)).control(top)
    }

    /// From the outermost callers down, or from the innermost code up.
    pub fn tree(&self, is_inverted: bool) -> Panel {
        let (params, calls) = (self.params, self.calls);
        let (all, least) = (
            calls.tree.total().weight,
            params.declared_choice(parameter::TREE, |_| true),
        );
        let (id, title, note) = match is_inverted {
            false => ("tree", "Call tree", "Under each row is what it calls."),
            true => (
                "inverted",
                "Inverted tree",
                "At the top is the code that ran, and under each row what calls it.",
            ),
        };
        let weight = (least.value.parse()).map_or(1, |parts: u64| (all / parts).max(1));
        let mut rows = calls.tree.flame(is_inverted, weight, MOST_ROWS);
        rows.sort_unstable_by_key(|row| (row.span.0, row.depth));
        let name = |row: usize| calls.name(rows[row].label);
        let builder = TableBuilder::new(rows.len())
            .text(self.frame_title(), name)
            .number("Total", "", |row| {
                Cell::Portion(rows[row].amount.weight, all)
            })
            .help("The stacks that hold this row and those above it")
            .sorted()
            .number(self.amount_title(), "", |row| self.amount(rows[row].amount))
            .number("Self", "", |row| self.own_share(rows[row].own))
            .only_if(!is_inverted)
            .depth(|row| rows[row].depth)
            .link(|row| frame_link(self.by, name(row)))
            .searchable();
        let cut = if rows.len() == MOST_ROWS {
            " The deepest rows are left out."
        } else {
            ""
        };
        let id = self.id(id);
        Panel::new(&id, title, params.table(&id, &builder))
            .note(format!("{note}{cut}"))
            .control(least)
    }

    /// Every frame's totals, beside the callers and callees of the view's `frame`. Also gives that frame's name.
    pub fn callers_and_callees(&self) -> Option<([Panel; 2], &str)> {
        let (view, calls) = (&self.params.view, self.calls);
        let named = view.get(parameter::FRAME).or(view.get(FUNCTION.key));
        let found = named.and_then(|name| calls.find(name));
        let focus = found.or_else(|| calls.heaviest())?;
        let mut neighbours = self.neighbours(focus);
        if let (Some(named), None) = (named, found) {
            neighbours = neighbours.note(format!(
                "No stack holds {named}, so these are of the marked row."
            ));
        }
        let panels = [self.totals(focus), neighbours].map(|it| it.width(Width::Half));
        Some((panels, calls.name(focus.label)))
    }

    fn totals(&self, focus: FrameTotal) -> Panel {
        let (rows, all) = (&self.calls.frames, self.calls.tree.total().weight);
        let name = |row: usize| self.calls.name(rows[row].label);
        let builder = TableBuilder::new(rows.len())
            .text(self.frame_title(), name)
            .number("Total", "", |row| {
                Cell::Portion(rows[row].total.weight, all)
            })
            .help("In it or in anything that it calls")
            .sorted()
            .number(self.amount_title(), "", |row| self.amount(rows[row].total))
            .number("Self", "", |row| self.own_share(rows[row].own))
            .link(|row| Link::to(parameter::FRAME, name(row)))
            .marked(|row| rows[row] == focus)
            .searchable();
        let id = self.id("totals");
        Panel::new(&id, "Total and self", self.params.table(&id, &builder))
            .note("A click shows a row's callers and callees.")
    }

    /// The heaviest caller and callee are next to the focus.
    fn neighbours(&self, focus: FrameTotal) -> Panel {
        let mut rows = self.calls.callers(focus.label);
        rows.reverse();
        let middle = rows.len();
        rows.push((focus.label, focus.total));
        rows.extend(self.calls.callees(focus.label));
        let name = |row: usize| self.calls.name(rows[row].0);
        let builder = TableBuilder::new(rows.len())
            .text("Relation", |row| match row.cmp(&middle) {
                Ordering::Less => "caller",
                Ordering::Equal => "",
                Ordering::Greater => "callee",
            })
            .text("Name", name)
            .number(self.amount_title(), "", |row| self.amount(rows[row].1))
            .number("Share", "", |row| {
                Cell::Portion(rows[row].1.weight, focus.total.weight)
            })
            .help("Of the marked row's total. With recursion, shares can add up to more than all")
            .link(|row| Link::to(parameter::FRAME, name(row)))
            .marked(|row| row == middle)
            .focus(middle);
        let id = self.id("neighbours");
        Panel::new(&id, "Callers and callees", self.params.table(&id, &builder))
            .note("Of the marked row. A click moves up or down the chain.")
    }
}
