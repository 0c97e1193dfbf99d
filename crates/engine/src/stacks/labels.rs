//! What the frames of a chain are called.

use model::{Code, Dictionary, short_names};

use super::tree::Tree;
use crate::dimension::{Dimension, FILE, INLINED, LINE, MODULE};

#[derive(Clone, Copy)]
struct Known {
    /// In `lists`.
    start: u32,
    len: u16,
    /// Whether a call from code of the same label makes no new node.
    merges: bool,
}

/// Gives each instruction its labels, outermost first.
pub(super) struct Labeller<'a> {
    code: &'a Code,
    by: Dimension,
    /// A name, and a line if the name is a path.
    labels: Dictionary<(String, Option<u32>)>,
    /// For each site, as a sample's and as a return address: 0, or its place in `known` plus one.
    places: Vec<[u32; 2]>,
    known: Vec<Known>,
    /// The labels of all that are known.
    lists: Vec<u32>,
}

impl<'a> Labeller<'a> {
    pub fn new(code: &'a Code, by: Dimension) -> Self {
        Self {
            code,
            by,
            labels: Dictionary::default(),
            places: vec![[0; 2]; code.of_site.len()],
            known: Vec::new(),
            lists: Vec::new(),
        }
    }

    #[cold]
    fn learn(&mut self, site: u32, is_return: bool) -> u32 {
        let (code, by) = (self.code, self.by);
        let instruction = code.at(site as usize);
        // A return address is that of the instruction after the call.
        let stated = code
            .stated(instruction)
            .map(|(symbols, at)| (symbols, at.wrapping_sub(is_return.into())));
        let function = (code.function(instruction).key.clone(), None);
        let labels = match stated {
            _ if by == MODULE => {
                vec![(code.module_name(code.module(instruction)).to_owned(), None)]
            }
            Some((symbols, address)) if by == INLINED => {
                let inlined = symbols.frames(address).into_iter().rev().skip(1);
                let inlined = inlined
                    .filter_map(|frame| Some((format!("{} (inlined)", frame.function?), None)));
                [function].into_iter().chain(inlined).collect()
            }
            Some((symbols, address)) if by == FILE || by == LINE => {
                vec![symbols.line(address).map_or(function, |(path, line)| {
                    (path, Some(if by == LINE { line } else { 0 }))
                })]
            }
            _ => vec![function],
        };
        self.known.push(Known {
            start: self.lists.len() as u32,
            len: labels.len().min(u16::MAX.into()) as u16,
            merges: [FILE, MODULE].contains(&by) || code.function(instruction).symbol.is_none(),
        });
        self.lists
            .extend(labels.into_iter().map(|label| self.labels.id(label)));
        self.places[site as usize][usize::from(is_return)] = self.known.len() as u32;
        self.known.len() as u32
    }

    /// The node of a site that was called from `node`. Calls within one file, one module or unnamed code make no new node.
    pub fn extend(&mut self, tree: &mut Tree, node: u32, site: u32, is_return: bool) -> u32 {
        let place = match self.places[site as usize][usize::from(is_return)] {
            0 => self.learn(site, is_return),
            place => place,
        };
        let Known { start, len, merges } = self.known[place as usize - 1];
        self.lists[start as usize..][..len.into()]
            .iter()
            .fold(node, |node, &label| {
                match merges && tree.label(node) == Some(label) {
                    true => node,
                    false => tree.child(node, label),
                }
            })
    }

    pub fn names(&self) -> Vec<String> {
        let labels = &self.labels.values;
        let short = short_names(
            labels
                .iter()
                .filter_map(|(path, line)| line.map(|_| &**path)),
        );
        let name = |(name, line): &(String, Option<u32>)| match line {
            None => name.clone(),
            Some(0) => short[&**name].to_owned(),
            Some(line) => format!("{}:{line}", short[&**name]),
        };
        labels.iter().map(name).collect()
    }
}
