//! A listing with costs, as two tables.
//!
//! The view's `at` is a cursor, not a filter: a stated address or `FILE:LINE`. `src` picks among the inlined files.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use engine::Dimension;
use engine::dimension::{FILE, FUNCTION, LINE};
use model::{Listing, short_names};
use report::{
    Cell, Control, Input, Link, Panel, Syntax, TableBuilder, Tone, Width, format, order, parameter,
};
use rustc_hash::FxHashMap;
use symbols::{Library, Version};

use crate::params::Params;

/// Source lines shown before and after those that have code.
const CONTEXT: u32 = 3;
const LISTED_FUNCTIONS: usize = 100;
const LONGEST_NAME: usize = 60;
/// The strip of heat has no more marks.
const MOST_MARKS: usize = 256;
/// A hot spot is among so many costliest instructions, and has this percentage of the first one's cost.
const HOT_SPOTS: (usize, u8) = (20, 5);

/// The costliest of some rows, in their order, each with its percentage of the first.
fn heat(amounts: impl Iterator<Item = (usize, u64)>) -> Vec<(u32, u8)> {
    let mut amounts = Vec::from_iter(amounts.filter(|it| it.1 > 0));
    order::sort_by_key(&mut amounts, |it| Reverse(it.1));
    amounts.truncate(MOST_MARKS);
    let most = amounts.first().map_or(1.0, |it| it.1 as f64);
    amounts.sort_unstable();
    (amounts
        .into_iter()
        .map(|(row, amount)| (row as u32, (100.0 * amount as f64 / most).ceil() as u8)))
    .collect()
}

/// A choice among the heaviest functions, and the chosen one. Each has its number and its amount.
pub fn function_choice<'k>(
    params: &Params,
    mut amounts: Vec<(usize, u64)>,
    chosen: usize,
    key: impl Fn(usize) -> &'k str,
) -> Control {
    let all = amounts.iter().fold(0, |all, it| it.1.saturating_add(all));
    let own = amounts.iter().copied().find(|it| it.0 == chosen);
    order::sort_by_key(&mut amounts, |it| Reverse(it.1));
    amounts.truncate(LISTED_FUNCTIONS.min(params.detail.rows as usize));
    amounts.extend(Some(own.unwrap_or((chosen, 0))).filter(|it| !amounts.contains(it)));
    let option = |(function, amount): (usize, u64)| {
        let key = key(function);
        let name: String = key.chars().take(LONGEST_NAME).collect();
        let dots = if name.len() < key.len() { "…" } else { "" };
        (
            key.to_owned(),
            format!("{name}{dots} · {}", format::share(amount, all)),
        )
    };
    Control {
        key: FUNCTION.key.to_owned(),
        label: FUNCTION.title.to_owned(),
        value: key(chosen).to_owned(),
        input: Input::Choice(amounts.into_iter().map(option).collect()),
    }
}

/// What was measured on an instruction.
pub trait Cost: Copy + Default {
    /// Gives a source line the cost of one more of its instructions.
    fn add(&mut self, other: &Self);

    /// The listing opens at the row that has most.
    fn heat(&self) -> impl Ord;

    /// What it costs, for the strip of heat.
    fn amount(&self) -> u64;

    /// Whether the filters single it out.
    fn is_picked(&self) -> bool {
        false
    }
}

/// A column of both tables.
pub struct Figure<C> {
    pub title: &'static str,
    pub help: &'static str,
    pub hue: Option<report::Hue>,
    pub cell: Box<dyn Fn(&C) -> Cell>,
}

/// How much of a function to show.
#[derive(Clone, Copy)]
pub enum Extent<'a> {
    Whole,
    /// The assembly alone, with the id that its rows are asked for by.
    Assembly(&'a str),
}

pub struct Annotated<'a, C> {
    params: &'a Params,
    library: &'a Library,
    function: &'a str,
    listing: &'a Listing,
    /// The short name of each of the listing's paths.
    names: FxHashMap<&'a str, &'a str>,
    costs: BTreeMap<usize, C>,
    figures: Vec<Figure<C>>,
}

impl<'a, C: Cost> Annotated<'a, C> {
    /// `function` is its name. `costs` has the listing's rows that have any.
    pub fn new(
        params: &'a Params,
        library: &'a Library,
        function: &'a str,
        listing: &'a Listing,
        costs: BTreeMap<usize, C>,
        figures: Vec<Figure<C>>,
    ) -> Self {
        Self {
            params,
            library,
            function,
            listing,
            names: short_names(listing.paths()),
            costs,
            figures,
        }
    }

    /// The lines of one file on a row's inline stack, innermost first.
    fn lines_in(&self, path: &'a str, row: usize) -> impl Iterator<Item = u32> {
        let frames = self.listing.frames(row).iter();
        frames.filter_map(move |frame| frame.line.filter(|_| frame.file.as_deref() == Some(path)))
    }

    /// The file that the view names, else the function's own, unless only an inlined one was dropped.
    fn path(&self, hottest: usize) -> Option<&'a str> {
        let Params { view, filter, .. } = self.params;
        let named = |name: &str| {
            let ends_so = |path: &&str| {
                path.strip_suffix(name)
                    .is_some_and(|rest| rest.is_empty() || rest.ends_with(['/', '\\']))
            };
            let exact = self
                .names
                .iter()
                .find(|known| *known.1 == name)
                .map(|known| *known.0);
            exact.or_else(|| self.listing.paths().find(ends_so))
        };
        let first = |dimension: Dimension| {
            engine::list_items(filter.conditions.get(dimension)?.included.first()?).next()
        };
        let file_of = |line: Option<&'a str>| Some(line?.rsplit_once(':')?.0);
        let wanted = [
            view.get(parameter::SOURCE_FILE),
            file_of(first(LINE)),
            first(FILE),
            file_of(view.get(parameter::AT)),
        ];
        let outermost_first = self.listing.frames(hottest).iter().rev();
        let candidates = outermost_first
            .filter_map(|frame| frame.line.and(frame.file.as_deref()))
            .chain(self.listing.paths());
        let is_dropped = |path: &&str| !self.library.sources(path).is_empty();
        let candidates: Vec<&str> = candidates.collect();
        (wanted.into_iter().flatten().find_map(named))
            .or_else(|| candidates.iter().copied().find(is_dropped))
            .or(candidates.first().copied())
    }

    /// The source, if there are lines, and the assembly with its `note`.
    pub fn panels(&self, extent: Extent, function_choice: Control, note: String) -> Vec<Panel> {
        let hottest = (self.costs.iter()).max_by_key(|(row, cost)| (cost.heat(), Reverse(**row)));
        let hottest = hottest.map_or(0, |(row, _)| *row);
        match extent {
            Extent::Whole => self.whole(hottest, function_choice, note),
            Extent::Assembly(id) => {
                vec![
                    self.assembly(id, self.path(hottest), &BTreeSet::new(), hottest)
                        .note(note),
                ]
            }
        }
    }

    fn whole(&self, hottest: usize, function_choice: Control, note: String) -> Vec<Panel> {
        let (params, rows) = (self.params, 0..self.listing.rows.len());
        let at = params.view.get(parameter::AT).unwrap_or_default();
        let at_row = params
            .view
            .hex(parameter::AT)
            .and_then(|address| self.listing.row_at(address));
        let hottest = at_row.unwrap_or(hottest);
        let path = self.path(hottest);
        let at_line = path.and_then(|path| {
            let line = at
                .strip_prefix(self.names[path])?
                .strip_prefix(':')?
                .parse::<u32>()
                .ok()?;
            Some((path, line))
        });
        let marked: BTreeSet<usize> = match (at_row, at_line) {
            (Some(row), _) => [row].into(),
            (_, Some((path, line))) => rows
                .filter(|&row| self.lines_in(path, row).any(|it| it == line))
                .collect(),
            _ => rows
                .filter(|row| self.costs.get(row).is_some_and(|cost| cost.is_picked()))
                .collect(),
        };
        let heat = |row: &usize| (self.costs.get(row).map(|cost| cost.heat()), Reverse(*row));
        let focus = marked.iter().copied().max_by_key(heat).unwrap_or(hottest);
        let assembly = self.assembly("assembly", path, &marked, focus).note(note);
        let assembly = self
            .next_hot_spot(at_row)
            .into_iter()
            .fold(assembly, Panel::control);
        let Some(path) = path else {
            return vec![assembly.control(function_choice)];
        };
        let marked: BTreeSet<u32> = match at_line {
            Some((_, line)) => [line].into(),
            None => marked
                .iter()
                .filter_map(|&row| self.lines_in(path, row).next())
                .collect(),
        };
        let focus = at_line.map(|at| at.1).or(self.lines_in(path, focus).next());
        let layout = params.declared_choice(parameter::LAYOUT, |_| true);
        let width = if layout.value == "beside" {
            Width::Half
        } else {
            Width::Full
        };
        let mut source = self.source(path, &marked, focus).control(function_choice);
        if self.names.len() > 1 {
            let names = order::distinct(self.names.values().copied());
            source = source.control(Control {
                value: self.names[path].to_owned(),
                ..params.choice(
                    parameter::SOURCE_FILE,
                    names.iter().map(|name| (name, name)),
                )
            });
        }
        vec![source.width(width), assembly.control(layout).width(width)]
    }

    /// Leads from one hot spot to the next less costly, and from anywhere else to the costliest.
    fn next_hot_spot(&self, at: Option<usize>) -> Option<Control> {
        let mut rows = Vec::from_iter(
            self.costs
                .iter()
                .map(|(&row, cost)| (Reverse(cost.amount()), row)),
        );
        rows.sort_unstable();
        let least = (rows.first()?.0.0 / 100)
            .saturating_mul(HOT_SPOTS.1.into())
            .max(1);
        rows.truncate(HOT_SPOTS.0);
        rows.retain(|it| it.0.0 >= least);
        let next = rows
            .iter()
            .position(|it| Some(it.1) == at)
            .map_or(0, |place| (place + 1) % rows.len());
        let address = self.listing.rows[rows.get(next)?.1].instruction.address;
        Some(Control::button(
            "Next hot spot",
            Link::to(parameter::AT, format::address(address)),
        ))
    }

    fn assembly(
        &self,
        id: &str,
        path: Option<&'a str>,
        marked: &BTreeSet<usize>,
        focus: usize,
    ) -> Panel {
        let (listing, cost) = (self.listing, |row: usize| self.costs.get(&row));
        let instruction = |row: usize| &listing.rows[row].instruction;
        let has_text = listing
            .rows
            .iter()
            .any(|row| !row.instruction.text.is_empty());
        let line = |row: usize| {
            let place = |frame: &symbols::Frame| {
                let file = frame.file.as_deref().and_then(|path| self.names.get(path));
                let place = file
                    .zip(frame.line)
                    .map_or(String::new(), |(file, line)| format!(" at {file}:{line}"));
                format!(
                    "{}{place}",
                    frame.function.as_deref().unwrap_or(self.function)
                )
            };
            let stack: Vec<String> = listing.frames(row).iter().map(place).collect();
            let line = path.and_then(|path| self.lines_in(path, row).next());
            let line = line.map_or(Cell::from(""), |line| {
                Cell::Labelled(line.into(), line.to_string())
            });
            line.noted(Tone::Plain, stack.join("\ninlined in "))
        };
        let builder = TableBuilder::new(listing.rows.len())
            .code("Address", |row| format!("{:x}", instruction(row).address))
            .help("As the binary states it, and as objdump prints it")
            .code("Instruction", |row| &*instruction(row).text)
            .listing(
                Syntax::Assembly,
                |row| self.lines_in(path?, row).next(),
                heat(self.costs.iter().map(|(&row, cost)| (row, cost.amount()))),
            )
            .only_if(has_text)
            .arrows(listing.arrows())
            .link(|row| Link::to(parameter::AT, format::address(instruction(row).address)))
            .marked(|row| marked.contains(&row))
            .focus(focus);
        let builder = self
            .with_costs(builder, cost)
            .number("Line", "", line)
            .help("Hover over a line number for the functions inlined there")
            .only_if(path.is_some());
        Panel::new(id, "Assembly", self.params.table(id, &builder))
    }

    /// The lines of a file that must reach to line `last`, or none, with a note that says why.
    fn text(&self, path: &str, last: u32) -> (Vec<&'a str>, String) {
        let (name, compiled) = (self.names[path], &self.listing.compiled[path]);
        let mut sources = self.library.sources(path);
        let is_dropped = !sources.is_empty();
        sources.retain(|source| source.version(compiled) != Version::Other);
        let why = match sources[..] {
            [] if is_dropped => format!(
                "The {name} that was dropped has another checksum than the one that was compiled. Drop that version."
            ),
            [] => format!("Drop {name}, or the folder that holds it, to read it here."),
            [only] if only.text.lines().count() < last as usize => format!(
                "The {name} that was dropped has no line {last}. Drop the version that was compiled."
            ),
            [only] => {
                let note = match only.version(compiled) {
                    Version::Newer => format!(
                        "{name} is newer than the binary. If it was edited since the build, the figures stand beside the wrong text."
                    ),
                    _ => format!("{name}. A line includes the code that is inlined at it."),
                };
                return (only.text.lines().collect(), note);
            }
            ref several => format!(
                "{} dropped files could be {name}. Drop the folder above them, so that their paths tell them apart.",
                several.len()
            ),
        };
        (Vec::new(), why)
    }

    fn source(&self, path: &'a str, marked: &BTreeSet<u32>, focus: Option<u32>) -> Panel {
        let (mut costs, name) = (BTreeMap::<u32, Option<C>>::new(), self.names[path]);
        for row in 0..self.listing.rows.len() {
            for line in order::distinct(self.lines_in(path, row)) {
                let sum = costs.entry(line).or_default();
                if let Some(cost) = self.costs.get(&row) {
                    sum.get_or_insert_default().add(cost);
                }
            }
        }
        let (first, last) = (
            costs.keys().next().copied().unwrap_or(1),
            costs.keys().last().copied().unwrap_or(1),
        );
        let (text, note) = self.text(path, last);
        let numbers: Vec<u32> = match text.len() as u32 {
            0 => costs.keys().copied().collect(),
            len => (first.saturating_sub(CONTEXT).max(1)..=last.saturating_add(CONTEXT).min(len))
                .collect(),
        };
        let cost = |row: usize| costs.get(&numbers[row]).and_then(Option::as_ref);
        let builder = TableBuilder::new(numbers.len())
            .number("Line", "", |row| {
                Cell::Labelled(numbers[row].into(), numbers[row].to_string())
            })
            .code("Source", |row| expand_tabs(text[numbers[row] as usize - 1]))
            .listing(
                Syntax::Source,
                |row| Some(numbers[row]),
                heat((0..numbers.len()).filter_map(|row| Some((row, cost(row)?.amount())))),
            )
            .only_if(!text.is_empty())
            .link(|row| match costs.contains_key(&numbers[row]) {
                true => Link::to(parameter::AT, format!("{name}:{}", numbers[row])),
                false => Link::default(),
            })
            .marked(|row| marked.contains(&numbers[row]))
            .focus(numbers.binary_search(&focus.unwrap_or(first)).unwrap_or(0));
        Panel::new(
            "source",
            "Source",
            self.params.table("source", &self.with_costs(builder, cost)),
        )
        .note(note)
    }

    /// Rows without a cost stay blank.
    fn with_costs<'s>(
        &'s self,
        builder: TableBuilder<'s>,
        cost: impl Fn(usize) -> Option<&'s C> + Copy + 's,
    ) -> TableBuilder<'s> {
        self.figures.iter().fold(builder, |builder, figure| {
            let cell = move |row| {
                cost(row)
                    .map(&figure.cell)
                    .filter(|cell| cell.value().is_some())
                    .unwrap_or("".into())
            };
            builder
                .number(figure.title, "", cell)
                .help(figure.help)
                .shaded(figure.hue)
        })
    }
}

fn expand_tabs(line: &str) -> String {
    let mut expanded = String::new();
    let mut column = 0;
    for letter in line.trim_end().chars() {
        let (letter, count) = if letter == '\t' {
            (' ', 4 - column % 4)
        } else {
            (letter, 1)
        };
        expanded.extend(std::iter::repeat_n(letter, count));
        column += count;
    }
    expanded
}
