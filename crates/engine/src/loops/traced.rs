//! Loops, from a trace.

use model::loops::Graph;
use symbols::Flow;

use super::figures::Trips;
use super::hot::{HotLoop, Loops, least_amount, nest, with_amounts};
use crate::cache::pause;
use crate::calls::Calls;
use crate::dimension::{FUNCTION, Subject};
use crate::measure::INSTRUCTIONS;
use crate::selection::Selection;

/// The loops that have at least this share of the instructions. Filters within a function are ignored.
pub async fn of_trace(trace: &Calls<'_>, least_share: f64) -> Loops {
    let trace = trace.under(trace.filter.only(|it| it.subject != Subject::CodePart));
    let table = trace.table(&[FUNCTION], &[INSTRUCTIONS]).await;
    let (whole, mut all) = (table.total(0).amount(), Vec::new());
    let least = least_amount(whole, least_share);
    for row in (0..table.len()).filter(|&row| table.value(row, 0).amount() >= least) {
        pause().await;
        let function = table.key(row, 0) as u32;
        let Some(nest) = nest(&trace, &trace.flow.outline, function as usize) else {
            continue;
        };
        let (executed, graph) = (trace.executed(function).await.1, &nest.graph);
        let count = |row: usize| *executed.get(&graph.instructions[row].address).unwrap_or(&0);
        let flows = flows(graph, count);
        for mut it in with_amounts(trace.function(function), &nest, least, count) {
            it.trips = trips(&it, &flows, count);
            all.push(it);
        }
    }
    Loops::new(all, whole)
}

/// How often each edge was followed, where that follows from how often each row ran: the edges out of a block add up
/// to its count, and so do those into it, unless a jump to unknown places ran.
fn flows(graph: &Graph, count: impl Fn(usize) -> u64) -> Vec<Option<u64>> {
    let mut flows = vec![None; graph.edges.len()];
    let is_unknown =
        |block: usize| graph.last(block).flow == Flow::Jump && graph.outgoing[block].is_empty();
    let is_whole =
        (0..graph.blocks.len()).all(|it| !is_unknown(it) || count(graph.blocks[it].end - 1) == 0);
    let mut open = Vec::from_iter(0..graph.blocks.len());
    while let Some(block) = open.pop() {
        let rows = &graph.blocks[block];
        // Calls come into the first block too.
        let incoming = (block > 0 && is_whole).then(|| (&graph.incoming[block], count(rows.start)));
        for (edges, total) in incoming
            .into_iter()
            .chain([(&graph.outgoing[block], count(rows.end - 1))])
        {
            let rest = total.saturating_sub(edges.iter().filter_map(|&it| flows[it]).sum());
            let unknown = Vec::from_iter(edges.iter().copied().filter(|&it| flows[it].is_none()));
            if unknown.len() == 1 || rest == 0 {
                for edge in unknown {
                    flows[edge] = Some(rest);
                    open.push(graph.edges[edge].from);
                    open.extend(graph.edges[edge].to);
                }
            }
        }
    }
    flows
}

fn trips(of: &HotLoop, flows: &[Option<u64>], count: impl Fn(usize) -> u64) -> Option<Trips> {
    let (nest, shape) = (&of.nest, of.shape());
    let graph = &nest.graph;
    let headers = count(graph.blocks[shape.header].start);
    let back = nest
        .back_edges(shape)
        .map(|it| flows[it])
        .sum::<Option<u64>>();
    let (direct, aside): (Vec<_>, Vec<_>) = nest
        .entries(shape)
        .partition(|&it| graph.edges[it].to == Some(shape.header));
    let known = |edges: &[usize]| edges.iter().map(|&it| flows[it]).sum::<Option<u64>>();
    // An entry past the header starts an iteration too.
    let aside = known(&aside)?;
    let entries = known(&direct).filter(|_| shape.header > 0);
    match entries.or(back.map(|back| headers.saturating_sub(back))) {
        Some(entries) => Trips::counted(headers + aside, entries + aside, true),
        None if shape.header == 0 => None,
        None => {
            let source = |edge: usize| count(graph.blocks[graph.edges[edge].from].end - 1);
            let most = direct.iter().map(|&it| flows[it].unwrap_or(source(it)));
            Trips::counted(headers + aside, most.sum::<u64>() + aside, false)
        }
    }
}
