//! The top-down tree: which metric explains which, and what to do about it.

use crate::{Basis, EventName, Input, Metric, Table, data};

/// What a node's value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A share of all slots or cycles.
    OfWhole,
    /// A share of its parent.
    OfParent,
    /// A share that cuts across its siblings, and so does not compete with them.
    Overlap,
    /// A rate that hints at the cause, on a core that does not split the parent. Rates do not compare.
    Clue,
}

/// One step of the top-down method.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    /// The metric's name.
    pub metric: String,
    /// The index of an earlier node.
    pub parent: Option<usize>,
    /// What the value is.
    pub role: Role,
    /// What it means, in one line.
    pub meaning: String,
    /// What usually helps.
    pub advice: &'static str,
    /// Whether no node is below it.
    pub is_leaf: bool,
    /// The event whose samples find the code, as `perf record -e` and `auxscope record -e` take it.
    pub sample: String,
    /// The options of `auxscope record` that find the very instructions, if the design has SPE.
    pub spe_options: Option<&'static str>,
}

impl Table {
    /// The tree of this core and revision, parents first. Empty for a core that counts no stalls.
    pub fn topdown(&self) -> Vec<Node> {
        tree(self, &self.metrics)
    }
}

/// The tree over `metrics`, with the sampling events that `table` has.
pub(crate) fn tree(table: &Table, metrics: &[Metric]) -> Vec<Node> {
    let find = |name: &str| metrics.iter().find(|metric| metric.name == name);
    let has_slots = find("backend_bound").is_some();
    let mut nodes: Vec<Node> = Vec::new();
    for line in data::lines(data::text!("topdown.tsv")) {
        let cells: Vec<_> = line.split('\t').collect();
        let [name, parents, role, samples, spe, advice] = cells[..] else {
            unreachable!("a test reads every row of topdown.tsv");
        };
        let role = match role {
            "whole" => Role::OfWhole,
            "parent" => Role::OfParent,
            "overlap" => Role::Overlap,
            _ => Role::Clue,
        };
        let index = |name: &str| nodes.iter().position(|node| node.metric == name);
        let parent = parents.split(' ').find_map(index);
        let is_split = || (nodes.iter()).any(|it| it.parent == parent && it.role != Role::Clue);
        let fits = match parent {
            None => parents.is_empty() && has_slots != name.ends_with("_stalled_cycles"),
            Some(_) => role != Role::Clue || !is_split(),
        };
        let Some(metric) = find(name).filter(|_| fits) else {
            continue;
        };
        if let Some(parent) = parent {
            nodes[parent].is_leaf = false;
        }
        nodes.push(Node {
            metric: name.into(),
            parent,
            role,
            meaning: metric.description.clone(),
            advice,
            is_leaf: true,
            sample: sample(table, metric, samples),
            spe_options: Some(spe).filter(|spe| !spe.is_empty() && table.core.spe == Some(true)),
        });
    }
    nodes
}

/// A raw code means something only on a core whose formula uses it.
fn sample(table: &Table, metric: &Metric, names: &str) -> String {
    let usable = |name: &str| {
        let name = EventName::parse(name);
        let code = table.resolve(&name)?;
        (name.code().is_none() || metric.formula.events().any(|own| own == code)).then_some(code)
    };
    match names.split(' ').find_map(usable) {
        Some(code) if table.basis == Basis::Generic => table.input_name(Input::Event(code)),
        Some(code) if Some(code) != table.cycles() => format!("r{code:x}"),
        _ => "cycles".into(),
    }
}
