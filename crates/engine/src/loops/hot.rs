//! A loop with its figures.

use std::cmp::Reverse;
use std::ops::RangeInclusive;
use std::rc::Rc;

use model::loops::{Arithmetic, Loop, Nest};
use model::{Code, Function};
use units::order;

use super::figures::{Lanes, Trips};
use crate::cache::Cached;
use crate::selection::Selection;

pub struct HotLoop {
    pub function: Function,
    pub nest: Rc<Nest>,
    index: usize,
    /// Of [`Loops::whole`], with the loops inside it and without its callees.
    pub amount: u64,
    /// Those of its instructions that were sampled. Empty for a trace.
    pub instructions: Vec<usize>,
    pub trips: Option<Trips>,
    pub lanes: Option<Lanes>,
}

impl HotLoop {
    pub fn shape(&self) -> &Loop {
        &self.nest.loops[self.index]
    }

    pub fn name(&self) -> String {
        self.nest.name(&self.function, self.shape())
    }

    pub fn address(&self) -> u64 {
        self.nest.address(self.shape())
    }

    /// The file and line of its last branch back, which is where the source says to go on.
    pub fn line(&self) -> Option<(String, u32)> {
        let graph = &self.nest.graph;
        let latch = self
            .nest
            .back_edges(self.shape())
            .map(|it| graph.edges[it].from)
            .max()?;
        self.function
            .symbol
            .as_ref()?
            .0
            .line(graph.last(latch).address)
    }

    /// Its useful lanes at some vector length.
    pub fn lanes_at(&self, bits: u32) -> Option<RangeInclusive<f64>> {
        self.lanes.as_ref()?.at(bits, &self.trips?)
    }

    pub fn arithmetic(&self) -> Arithmetic {
        Arithmetic::of(self.nest.body(self.shape()))
    }
}

#[derive(Default)]
pub struct Loops {
    /// The hottest nest first. Each loop is followed by those inside it.
    pub all: Vec<HotLoop>,
    /// The weight of the samples that pass the filter, or a trace's instructions.
    pub whole: u64,
}

impl Loops {
    /// `all` has, with each loop, those around it.
    pub(super) fn new(all: Vec<HotLoop>, whole: u64) -> Self {
        let path = |it: &HotLoop| {
            let outwards = std::iter::successors(Some(it.index), |&at| it.nest.loops[at].parent);
            let same = || all.iter().filter(|other| Rc::ptr_eq(&other.nest, &it.nest));
            let places = outwards.filter_map(|at| same().find(|other| other.index == at));
            let mut path = Vec::from_iter(places.map(|it| (Reverse(it.amount), it.name())));
            path.reverse();
            path
        };
        let paths = Vec::from_iter(all.iter().map(path));
        let mut all = Vec::from_iter(paths.into_iter().zip(all));
        order::sort_by(&mut all, |a, b| a.0.cmp(&b.0));
        let all = all.into_iter().map(|it| it.1).collect();
        Self { all, whole }
    }
}

struct Kept(Option<Rc<Nest>>);

impl Cached for Kept {
    fn heap_size(&self) -> usize {
        (self.0.as_ref()).map_or(0, |nest| 128 * nest.graph.instructions.len())
    }
}

/// The loops of one of the code's functions, whatever the filter.
pub fn nest(selection: &dyn Selection, code: &Code, function: usize) -> Option<Rc<Nest>> {
    let key = (selection.source().clone(), function);
    let find = || Kept(Nest::of(&code.functions[function]).map(Rc::new));
    selection.engine().cached(key, find).0.clone()
}

/// The loops of a function that have at least `least`, where `amount` is that of a row of its instructions.
pub(super) fn with_amounts(
    function: &Function,
    nest: &Rc<Nest>,
    least: u64,
    amount: impl Fn(usize) -> u64,
) -> Vec<HotLoop> {
    let one = |(index, shape)| HotLoop {
        function: function.clone(),
        nest: nest.clone(),
        index,
        amount: nest.rows(shape).map(&amount).fold(0, u64::saturating_add),
        instructions: Vec::new(),
        trips: None,
        lanes: None,
    };
    let all = nest.loops.iter().enumerate().map(one);
    all.filter(|it| it.amount >= least).collect()
}

pub(super) fn least_amount(whole: u64, share: f64) -> u64 {
    ((whole as f64 * share).ceil() as u64).max(1)
}
