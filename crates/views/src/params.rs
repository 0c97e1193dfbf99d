//! A view's parameters, read once for each question.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use engine::{Dimension, Filter, Measure, Selection, dimension};
use model::Assumptions;
use report::parameter::{self, Parameter, Values};
use report::{Axis, Body, Control, Detail, Input, Span, TableBuilder, View, order};

use crate::filters;

#[derive(Clone)]
pub struct Params {
    pub view: View,
    pub detail: Detail,
    /// The table and rows that were asked for, when the question is not for a page.
    pub window: Option<(String, Range<usize>)>,
    /// Without the values that are not understood.
    pub filter: Filter,
    pub assumptions: Rc<Assumptions>,
    /// The order of the last long table, which each window on it needs again.
    orders: Rc<Orders>,
}

/// By the view, the panel and its number of rows.
#[derive(Default)]
pub struct Orders(RefCell<Vec<(OrderKey, Rc<Order>)>>);
/// Last, how the filter was thinned.
type OrderKey = (View, String, usize, Option<u32>);

struct Order {
    rows: Option<Vec<u32>>,
    /// Whether it has only the first of the table's rows.
    is_cut: bool,
}

/// A table of fewer rows is sorted again for each window.
const LONG_TABLE: usize = 1000;
const KEPT_ORDERS: usize = 3;

fn assumptions(view: &View) -> Assumptions {
    let text = |parameter: Parameter| view.get(parameter).map(str::to_owned);
    let members = |family: Parameter| {
        view.iter()
            .filter_map(move |(key, value)| Some((family.member(key)?.to_owned(), key, value)))
    };
    Assumptions {
        core: text(parameter::MIDR),
        baseline_core: text(parameter::BASELINE_MIDR),
        pmu_cores: members(parameter::PMU_MIDR)
            .map(|(pmu, _, core)| (pmu, core.to_owned()))
            .collect(),
        slots: view.parse(parameter::SLOTS).filter(|&slots| slots > 0),
        sve_bits: view.parse(parameter::SVE_BITS).filter(|&bits| bits > 0),
        mtc_period: view
            .parse(parameter::MTC_PERIOD)
            .filter(|&period| period < 16),
        tsc_art_ratio: view.get(parameter::TSC_ART_RATIO).and_then(parse_ratio),
        max_nonturbo_ratio: view.parse(parameter::MAX_NONTURBO_RATIO),
        bases: members(parameter::BASE)
            .filter_map(|(name, key, _)| Some((name, view.hex(key)?)))
            .collect(),
    }
}

/// `N:D`, as sysfs has it, or `N/D`.
pub fn parse_ratio(text: &str) -> Option<(u32, u32)> {
    let (numerator, denominator) = text.split_once([':', '/'])?;
    numerator
        .trim()
        .parse()
        .ok()
        .zip(denominator.trim().parse().ok())
}

impl Params {
    pub fn new(view: View, detail: Detail, orders: Rc<Orders>) -> Self {
        let mut filter = Filter {
            time: view.selection(),
            ..Filter::default()
        };
        for (key, values) in view.iter() {
            if let Some((dimension, is_excluded)) = filters::of_key(key) {
                // `check` reports the errors.
                values
                    .lines()
                    .for_each(|value| drop(filter.add(dimension, value, is_excluded)));
            }
        }
        Self {
            assumptions: Rc::new(assumptions(&view)),
            view,
            detail,
            window: None,
            filter,
            orders,
        }
    }

    /// The same, asking for some rows of one table.
    #[must_use]
    pub fn with_window(&self, id: &str, rows: Range<usize>) -> Self {
        Self {
            window: Some((id.to_owned(), rows)),
            ..self.clone()
        }
    }

    /// The selection, or else the whole axis.
    pub fn selected(&self, axis: Axis) -> Span {
        (self.filter.time.and_then(|span| span.within(axis.whole()))).unwrap_or(axis.whole())
    }

    /// The rows wanted of a table: those asked for, or a first screenful around `focus`.
    pub fn rows_wanted(&self, id: &str, focus: usize) -> Range<usize> {
        let rows = self.detail.rows as usize;
        match &self.window {
            Some((panel, window)) if panel == id => window.clone(),
            Some(_) => 0..0,
            None => {
                focus.saturating_sub(rows / 2)..focus.saturating_sub(rows / 2).saturating_add(rows)
            }
        }
    }

    fn order(&self, id: &str, table: &TableBuilder) -> Rc<Order> {
        let key = (
            self.view.with(parameter::ZOOM, ""),
            id.to_owned(),
            table.row_count(),
            self.filter.one_in,
        );
        let (wanted, len) = (self.rows_wanted(id, table.focused_row()), table.row_count());
        let serves = |it: &Order| !it.is_cut || it.rows.iter().any(|rows| rows.len() >= wanted.end);
        let known = (self.orders.0.borrow().iter())
            .find(|it| it.0 == key && serves(&it.1))
            .map(|it| it.1.clone());
        known.unwrap_or_else(|| {
            let count = wanted.end.saturating_mul(8).max(LONG_TABLE);
            let first = (count < len / 4)
                .then(|| table.first_in_order(id, &self.view, count))
                .flatten();
            let order = Rc::new(Order {
                is_cut: first.is_some(),
                rows: first.or_else(|| table.order(id, &self.view)),
            });
            if len >= LONG_TABLE {
                let mut kept = self.orders.0.borrow_mut();
                kept.retain(|it| it.0 != key);
                kept.insert(0, (key, order.clone()));
                kept.truncate(KEPT_ORDERS);
            }
            order
        })
    }

    /// The rows that [`Self::table`] will show, if they are few and finding them reads no text.
    pub fn rows_in_view(&self, id: &str, table: &TableBuilder) -> Option<Vec<usize>> {
        let wanted = self.rows_wanted(id, table.focused_row());
        table
            .order_by_number(id, &self.view)
            .filter(|_| wanted.len() <= LONG_TABLE)?;
        let order = self.order(id, table);
        let rows = order
            .rows
            .as_ref()?
            .iter()
            .take(wanted.end)
            .skip(wanted.start);
        Some(rows.map(|&row| row as usize).collect())
    }

    /// A panel's table, searched and sorted as the view says. `id` is the panel's.
    pub fn table(&self, id: &str, table: &TableBuilder) -> Body {
        let (order, len) = (self.order(id, table), table.row_count());
        let wanted = self.rows_wanted(id, table.focused_row());
        let mut window = table.window(id, &self.view, order.rows.as_deref(), wanted);
        if order.is_cut {
            window.total = len as u32;
        }
        Body::Table(window)
    }

    /// A choice among things, each with its value and label, of which the first is the default. Also gives the one in force.
    pub fn choose<T>(
        &self,
        parameter: Parameter,
        options: impl IntoIterator<Item = (T, String, String)>,
    ) -> (Control, Option<T>) {
        let (mut things, options): (Vec<T>, Vec<(String, String)>) = options
            .into_iter()
            .map(|(thing, value, label)| (thing, (value, label)))
            .unzip();
        let chosen = options
            .iter()
            .position(|option| Some(&*option.0) == self.view.get(parameter))
            .unwrap_or(0);
        let control = Control {
            key: parameter.name.to_owned(),
            label: parameter.label.to_owned(),
            value: options
                .get(chosen)
                .map(|option| option.0.clone())
                .unwrap_or_default(),
            input: Input::Choice(options),
        };
        (
            control,
            (chosen < things.len()).then(|| things.swap_remove(chosen)),
        )
    }

    /// A choice among values with their labels. The control's `value` is the one in force.
    pub fn choice<V: AsRef<str>, L: AsRef<str>>(
        &self,
        parameter: Parameter,
        options: impl IntoIterator<Item = (V, L)>,
    ) -> Control {
        let option =
            |(value, label): (V, L)| ((), value.as_ref().to_owned(), label.as_ref().to_owned());
        self.choose(parameter, options.into_iter().map(option)).0
    }

    /// A choice among those of a parameter's own values that pass `keep`.
    pub fn declared_choice(&self, parameter: Parameter, keep: impl Fn(&str) -> bool) -> Control {
        let options = if let Values::Choice(options) = parameter.values {
            options
        } else {
            &[]
        };
        self.choice(
            parameter,
            options.iter().copied().filter(|option| keep(option.0)),
        )
    }

    /// A choice among those of a source's dimensions that pass `keep`, with the `usual` ones first.
    ///
    /// The view may also name one that is not offered, if the source has it.
    pub fn dimension(
        &self,
        parameter: Parameter,
        selection: &dyn Selection,
        usual: &[Dimension],
        keep: impl Fn(Dimension) -> bool,
    ) -> (Control, Option<Dimension>) {
        let mut offered = selection.dimensions();
        let named = self.view.get(parameter).and_then(dimension::by_id);
        offered
            .extend(named.filter(|&it| !offered.contains(&it) && selection.groups(it).is_some()));
        offered.retain(|&it| keep(it));
        order::sort_by_key(&mut offered, |it| {
            usual
                .iter()
                .position(|usual| usual == it)
                .unwrap_or(usual.len())
        });
        self.choose(
            parameter,
            offered
                .into_iter()
                .map(|it| (it, it.id.to_owned(), it.title.to_owned())),
        )
    }

    pub fn measure(
        &self,
        parameter: Parameter,
        measures: impl IntoIterator<Item = Measure>,
    ) -> (Control, Option<Measure>) {
        self.choose(
            parameter,
            measures
                .into_iter()
                .map(|it| (it.clone(), it.id().to_owned(), it.title().to_owned())),
        )
    }
}
