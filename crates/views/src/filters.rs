//! The view's filters. A dimension's key keeps the groups that it names, and the key with `!` after it leaves them out.

use engine::{Dimension, Group, dimension};
use model::Code;
use report::{Link, format, parameter};

/// The dimension that a key filters, and whether it excludes.
pub fn of_key(key: &str) -> Option<(Dimension, bool)> {
    let (name, is_excluded) = key
        .strip_suffix('!')
        .map_or((key, false), |name| (name, true));
    let dimension = dimension::by_key(name).filter(|&it| it != dimension::TIME);
    dimension.zip(Some(is_excluded))
}

/// Narrows the view to one group.
pub fn link(dimension: Dimension, group: &Group) -> Link {
    Link::to(dimension.key, &group.key)
}

/// Opens the Code tab at an instruction, or Hot spots where there is no code to show.
pub fn code_link(code: &Code, id: usize) -> Link {
    let instruction = &code.instructions[id];
    if !code.has_names() && !code.has_machine_code() {
        return Link::to(parameter::TAB, "hot")
            .and(parameter::BY, dimension::INSTRUCTION.id)
            .and(dimension::INSTRUCTION.key, code.instruction_key(id));
    }
    Link::to(parameter::TAB, "code")
        .and(dimension::FUNCTION.key, &code.function(instruction).key)
        .and(
            parameter::AT,
            format::address(code.listed_address(instruction)),
        )
        .and(parameter::SOURCE_FILE, "")
}

/// Picks a frame of a call tree by its name.
pub fn frame_link(by: Dimension, name: &str) -> Link {
    match name.strip_suffix(" (inlined)") {
        Some(name) => Link::to(dimension::INLINED.key, name),
        None => Link::to(
            if by == dimension::INLINED {
                dimension::FUNCTION
            } else {
                by
            }
            .key,
            name,
        ),
    }
}
