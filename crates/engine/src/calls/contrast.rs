//! What makes some calls of a function slower than others. Each pair has the typical calls first, and every figure
//! is a mean for one call.

use std::collections::BTreeMap;
use std::rc::Rc;

use model::ThreadState;
use pt::{Branch, Dissection, Pass, WholeCall};
use units::{Span, order};

use super::durations::Cohort;
use super::flow::SLICE;
use super::selected::Calls;
use crate::cache::Cached;

/// A part is listed by itself if it makes this share of the difference.
const NOTABLE: f64 = 0.03;

/// Where some of a call's time goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The call itself, a callee or a gap, with all that it calls.
    Function(u32),
    /// That function's own instructions.
    OwnCode(u32),
    /// So many callees, of which none makes a notable difference.
    OtherCallees(usize),
    /// The thread was off its CPU, by the records of context switches.
    Waiting(ThreadState),
    /// Tracing was off, and no record says that the thread had left its CPU.
    NotTraced,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Means {
    pub time: f64,
    /// Calls, or times off the CPU.
    pub count: f64,
    pub instructions: f64,
}

impl std::ops::AddAssign for Means {
    fn add_assign(&mut self, more: Self) {
        self.time += more.time;
        self.count += more.count;
        self.instructions += more.instructions;
    }
}

/// The times of the parts one deeper add up to its own.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    pub cause: Cause,
    pub depth: u32,
    pub means: [Means; 2],
}

impl Part {
    /// How much longer it takes in a slow call.
    pub fn extra(&self) -> f64 {
        self.means[1].time - self.means[0].time
    }
}

pub struct Contrast {
    /// The whole call comes first. Each part is followed by its own, those that add most first.
    pub parts: Vec<Part>,
    pub(crate) anatomies: [Rc<Anatomy>; 2],
}

impl Contrast {
    /// The innermost part that makes at least half of the difference, or else the largest of the call's own.
    /// A callee that is called twice as often is the cause itself, whatever it calls.
    pub fn culprit(&self) -> Option<usize> {
        let whole = self.parts.first().filter(|it| it.extra() > 0.0)?;
        let mut at = (self.parts.len() > 1).then_some(1)?;
        while let Some(next) = self.parts.get(at + 1)
            && self.parts[at].means[1].count < 2.0 * self.parts[at].means[0].count
            && next.depth > self.parts[at].depth
            && next.extra() >= whole.extra() / 2.0
        {
            at += 1;
        }
        Some(at)
    }
}

/// What ran in a cohort's calls.
pub(crate) struct Anatomy {
    pub tree: Vec<Branch>,
    /// By block.
    pub counts: Vec<u64>,
    pub calls: f64,
}

impl Cached for Anatomy {
    fn heap_size(&self) -> usize {
        size_of_val(&*self.tree) + size_of_val(&*self.counts)
    }
}

/// A function under a chain of callers, in either cohort.
#[derive(Default)]
struct Node {
    own: [Means; 2],
    total: [Means; 2],
    /// By function.
    children: BTreeMap<u32, usize>,
}

/// Node 0 is the call itself.
fn merged(anatomies: &[Rc<Anatomy>; 2]) -> Vec<Node> {
    let mut nodes = vec![Node::default()];
    for (side, anatomy) in anatomies.iter().enumerate() {
        let mut path = Vec::<usize>::new();
        for branch in &anatomy.tree {
            path.truncate(branch.depth as usize - 1);
            let next = nodes.len();
            let at = match path.last().zip(branch.node.function) {
                Some((&parent, function)) => {
                    *nodes[parent].children.entry(function).or_insert(next)
                }
                None => 0,
            };
            nodes.extend((at == next).then(Node::default));
            let means = |cost: pt::Cost, calls: u64| Means {
                time: cost.time as f64 / anatomy.calls,
                count: calls as f64 / anatomy.calls,
                instructions: cost.instructions as f64 / anatomy.calls,
            };
            nodes[at].own[side] += means(branch.node.own, 0);
            nodes[at].total[side] += means(branch.total, branch.node.calls);
            path.push(at);
        }
    }
    nodes
}

/// The parts of a function's node, each with its own node if it is a callee.
fn parts_of(
    nodes: &[Node],
    at: usize,
    function: u32,
    depth: u32,
    least: f64,
) -> Vec<(Part, Option<usize>)> {
    let part = |cause, means| Part {
        cause,
        depth,
        means,
    };
    let callees = nodes[at].children.iter();
    let callees =
        callees.map(|(&id, &node)| (part(Cause::Function(id), nodes[node].total), Some(node)));
    let (mut parts, minor): (Vec<_>, Vec<_>) = callees.partition(|it| it.0.extra().abs() >= least);
    match minor[..] {
        [] => {}
        [(only, _)] => parts.push((only, None)),
        _ => {
            let mut sum = part(Cause::OtherCallees(minor.len()), Default::default());
            for (callee, _) in minor {
                [0, 1]
                    .into_iter()
                    .for_each(|side| sum.means[side] += callee.means[side]);
            }
            parts.push((sum, None));
        }
    }
    if !parts.is_empty() || at == 0 {
        parts.push((part(Cause::OwnCode(function), nodes[at].own), None));
    }
    parts
}

impl Calls<'_> {
    async fn anatomy(&self, function: u32, cohort: &Cohort) -> Rc<Anatomy> {
        type State = (Option<Pass>, Vec<Vec<WholeCall>>, Option<Dissection>);
        let index = &self.flow.index;
        let start = || {
            (
                None,
                index.legs(cohort.calls.clone()),
                Some(Dissection::new(function)),
            )
        };
        let step = |(pass, legs, done): &mut State| {
            if pass.is_none()
                && let Some(leg) = legs.pop()
            {
                *pass = done.take().map(|so_far| Pass::dissect(index, &leg, so_far));
            }
            if let Some(over) = pass.take_if(|it| self.advance_quietly(it, SLICE / 4)) {
                *done = over.finish_dissection();
            }
            let left = legs.iter().map(Vec::len).sum::<usize>() as f32;
            self.engine
                .note_progress(1.0 - left / cohort.calls.len().max(1) as f32);
            pass.is_none() && legs.is_empty()
        };
        let finish = |(.., done): State| {
            let done = done.expect("each leg gives it back");
            Anatomy {
                tree: done.tree(),
                counts: done.into_counts(),
                calls: cohort.calls.len().max(1) as f64,
            }
        };
        let key = (self.source.clone(), function, cohort.clone());
        self.engine.resumed(key, start, step, finish).await
    }

    /// The time that a cohort's calls were not traced, by [`ThreadState`]. That of a running thread is the rest.
    fn untraced(&self, cohort: &Cohort, anatomy: &Anatomy) -> [Means; 4] {
        let (schedule, threads) = (&self.recording.schedule, self.threads());
        let mut sums = [Means::default(); 4];
        for call in cohort
            .calls
            .iter()
            .filter(|_| self.capture.origin.is_some())
        {
            let [start, end] =
                [call.time.start, call.time.end].map(|it| self.capture.sideband_time(it));
            let (tid, span) = (threads[call.thread as usize].tid, Span(start, end));
            // A thread is a task for each of its names.
            let tasks = schedule.tasks.partition_point(|it| it.tid < tid)
                ..schedule.tasks.partition_point(|it| it.tid <= tid);
            for (during, state) in tasks.flat_map(|task| schedule.states(task, span)) {
                sums[state as usize] += Means {
                    time: during.within(span).map_or(0, |it| it.len()) as f64 / anatomy.calls,
                    count: 1.0 / anatomy.calls,
                    instructions: 0.0,
                };
            }
        }
        let all = cohort
            .calls
            .iter()
            .map(WholeCall::duration)
            .fold(0, u64::saturating_add);
        let traced = anatomy.tree.first().map_or(0, |it| it.total.time);
        let mut left = all.saturating_sub(traced) as f64 / anatomy.calls;
        // A trace of the kernel goes on for a moment after the record of a switch.
        for waiting in &mut sums[1..] {
            waiting.time = waiting.time.min(left);
            left -= waiting.time;
        }
        sums[ThreadState::Running as usize] = Means {
            time: left,
            ..Means::default()
        };
        sums
    }

    pub async fn contrast(&self, function: u32, cohorts: [&Cohort; 2]) -> Contrast {
        let anatomies = [
            self.anatomy(function, cohorts[0]).await,
            self.anatomy(function, cohorts[1]).await,
        ];
        let nodes = merged(&anatomies);
        let untraced = [0, 1].map(|side| self.untraced(cohorts[side], &anatomies[side]));
        let mut whole = Part {
            cause: Cause::Function(function),
            depth: 0,
            means: nodes[0].total,
        };
        let mut own = Vec::new();
        for state in ThreadState::ALL {
            let means = untraced.map(|it| it[state as usize]);
            let cause = match state {
                ThreadState::Running => Cause::NotTraced,
                _ => Cause::Waiting(state),
            };
            [0, 1]
                .into_iter()
                .for_each(|side| whole.means[side].time += means[side].time);
            own.extend(means.iter().any(|it| it.time > 0.0).then_some((
                Part {
                    cause,
                    depth: 1,
                    means,
                },
                None,
            )));
        }
        let least = (NOTABLE * whole.extra().abs()).max(f64::MIN_POSITIVE);
        own.extend(parts_of(&nodes, 0, function, 1, least));
        let (mut parts, mut waiting) = (vec![whole], Vec::new());
        loop {
            order::sort_by(&mut own, |a, b| a.0.extra().total_cmp(&b.0.extra()));
            waiting.append(&mut own);
            let Some((part, node)) = waiting.pop() else {
                return Contrast { parts, anatomies };
            };
            if let (Cause::Function(callee), Some(node)) = (part.cause, node) {
                own = parts_of(&nodes, node, callee, part.depth + 1, least);
            }
            parts.push(part);
        }
    }
}
