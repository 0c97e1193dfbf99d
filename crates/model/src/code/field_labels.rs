//! The type and the field that each instruction accesses. DWARF is read when a view first asks for them.

use super::Code;
use super::access::Addressing;
use super::labels::{Fields, Labels, NO_TYPE};

impl Code {
    pub fn fields(&self) -> &Fields {
        self.fields.get_or_init(|| {
            let mut order = Vec::from_iter(0..self.instructions.len());
            let function = |&id: &usize| self.instructions[id].function;
            order.sort_by_key(function);
            let mut names = vec![None; order.len()];
            for ids in order.chunk_by(|a, b| function(a) == function(b)) {
                let function = self.function(&self.instructions[ids[0]]);
                let addressing = std::cell::LazyCell::new(|| Addressing::of(function));
                for &id in ids {
                    let stated = self.stated(&self.instructions[id]).filter(|(symbols, at)| {
                        symbols.has_lines()
                            && symbols.effect(*at).is_some_and(|it| it.address.is_some())
                    });
                    let target = stated.and_then(|(_, at)| addressing.as_ref()?.target(at));
                    names[id] = target.map(|it| Box::new([it.type_name(), it.field()]));
                }
            }
            let labels = |which: usize| {
                let name = |it: &Option<Box<[String; 2]>>| {
                    it.as_ref().map_or(NO_TYPE, |it| &it[which]).to_owned()
                };
                Labels::new(&self.instructions, names.iter().map(name))
            };
            Fields {
                types: labels(0),
                fields: labels(1),
            }
        })
    }
}
