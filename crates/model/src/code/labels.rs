//! Instructions in named groups.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::instruction::Instruction;
use crate::dictionary::Dictionary;

/// What code without DWARF is listed as.
pub const NO_LINE: &str = "[no line]";

/// One way to divide the instructions into named groups.
#[derive(Default)]
pub struct Labels {
    pub names: Vec<Rc<str>>,
    pub of_instruction: Vec<u32>,
    /// An instruction of each group.
    pub examples: Vec<u32>,
    /// Whether each group lies in more than one function.
    pub spread: Vec<bool>,
}

impl Labels {
    pub(super) fn new(instructions: &[Instruction], names: impl Iterator<Item = String>) -> Self {
        let (mut labels, mut known) = (Self::default(), Dictionary::default());
        for (instruction, name) in names.enumerate() {
            let id = known.id(Rc::from(name));
            labels.of_instruction.push(id);
            if id as usize == labels.examples.len() {
                labels.examples.push(instruction as u32);
                labels.spread.push(false);
            }
            let function = |at: usize| instructions[at].function;
            labels.spread[id as usize] |=
                function(instruction) != function(labels.examples[id as usize] as usize);
        }
        labels.names = known.values;
        labels
    }
}

pub struct Lines {
    pub files: Labels,
    /// `kernels.c:14`
    pub lines: Labels,
}

/// What an instruction is listed as that accesses nothing, or nothing of a known type.
pub const NO_TYPE: &str = "[no type]";

pub struct Fields {
    pub types: Labels,
    /// `node.next`
    pub fields: Labels,
}

/// For each path, the shortest ending that no other has. Folders are private, and differ from build to build.
pub fn short_names<'a>(paths: impl IntoIterator<Item = &'a str>) -> FxHashMap<&'a str, &'a str> {
    let ending = |path: &'a str, folders: usize| {
        let cut = path.rmatch_indices(['/', '\\']).nth(folders);
        cut.map_or(path, |(at, _)| &path[at + 1..])
    };
    let mut open: Vec<&str> = paths.into_iter().collect();
    open.sort_unstable();
    open.dedup();
    let (mut names, mut folders) = (FxHashMap::default(), 0);
    while !open.is_empty() {
        let mut uses = FxHashMap::<&str, u32>::default();
        for path in &open {
            *uses.entry(ending(path, folders)).or_default() += 1;
        }
        open.retain(|&path| {
            let name = ending(path, folders);
            names.insert(path, name);
            uses[name] > 1
        });
        folders += 1;
    }
    names
}

#[cfg(test)]
mod tests {
    use super::short_names;

    #[test]
    fn a_name_has_only_the_folders_that_tell_it_apart() {
        let paths = ["/a/x/mod.rs", "/a/y/mod.rs", "/a/main.rs", "y/mod.rs"];
        let names = short_names(paths);
        assert_eq!(
            paths.map(|path| names[path]),
            ["x/mod.rs", "a/y/mod.rs", "main.rs", "y/mod.rs"]
        );
    }
}
