//! Dimensions of the code that ran.

use std::rc::Rc;

use model::{Code, Labels, NO_LINE, NO_LOOP, NO_TYPE};
use units::format;

use super::definition::{Definition, Dimension, Subject, Syntax};
use crate::groups::{Facets, Group, Groups, Keys, NONE};
use crate::lists::parse_range;

pub const ALL: &[Dimension] = &[
    FUNCTION,
    INLINED,
    FILE,
    LINE,
    LOOP,
    INSTRUCTION,
    MODULE,
    DATA_TYPE,
    FIELD,
];

pub const FUNCTION: Dimension = &Definition {
    detail_title: "Module",
    is_offered: Some(|facets| facets.code.is_some_and(|code| code.has_names())),
    ..Definition::new(
        "function",
        "Function",
        Subject::Code,
        "The function. A module's unnamed code counts as one",
        functions,
    )
};

pub const INLINED: Dimension = &Definition {
    is_offered: Some(has_lines),
    ..Definition::new(
        "inlined",
        "Inlined function",
        Subject::CodePart,
        "The innermost function, inlined or not",
        |facets| labelled(facets, Code::inlined, |group, _| group),
    )
};

pub const FILE: Dimension = &Definition {
    is_offered: Some(has_lines),
    ..Definition::new(
        "file",
        "File",
        Subject::CodePart,
        "The source file, with only the folders that tell it apart",
        |facets| {
            labelled(
                facets,
                |code| &code.lines().files,
                |group, _| Group {
                    function: None,
                    ..group
                },
            )
        },
    )
};

pub const LINE: Dimension = &Definition {
    detail_title: "Function",
    is_offered: Some(has_lines),
    ..Definition::new(
        "line",
        "Line",
        Subject::CodePart,
        "The source line, as in kernels.c:14",
        |facets| labelled(facets, |code| &code.lines().lines, Group::detail),
    )
};

pub const LOOP: Dimension = &Definition {
    is_offered: Some(|facets| facets.code.is_some_and(|code| code.has_machine_code())),
    ..Definition::new(
        "loop",
        "Loop",
        Subject::CodePart,
        "The innermost loop, by where its iterations start, as in saxpy+0x20",
        |facets| labelled(facets, Code::loops, |group, _| group),
    )
};

pub const INSTRUCTION: Dimension = &Definition {
    key: "pc",
    column: "pc",
    detail_title: "Address",
    syntax: Syntax::Addresses,
    is_offered: Some(|facets| facets.code.is_some()),
    ..Definition::new(
        "instruction",
        "Instruction",
        Subject::CodePart,
        "The instruction, by its runtime address",
        instructions,
    )
};

pub const MODULE: Dimension = &Definition {
    is_offered: Some(|facets| facets.code.is_some()),
    ..Definition::new(
        "module",
        "Module",
        Subject::Code,
        "The program, library or kernel module",
        |facets| {
            let code = facets.code?.clone();
            let keys =
                Keys::Instruction(code.instructions.iter().map(|it| code.module(it)).collect());
            Some(Groups::new(keys, code.modules.all.len(), move |id| {
                Group::named(code.module_name(id as u32))
            }))
        },
    )
};

pub const DATA_TYPE: Dimension = &Definition {
    column: "data_type",
    is_offered: Some(has_types),
    ..Definition::new(
        "data-type",
        "Data type",
        Subject::Data,
        "The type that a load or store accesses, where DWARF tells",
        |facets| labelled(facets, |code| &code.fields().types, of_data),
    )
};

pub const FIELD: Dimension = &Definition {
    is_offered: Some(has_types),
    ..Definition::new(
        "field",
        "Field",
        Subject::Data,
        "The type and field that a load or store accesses, as in node.next",
        |facets| labelled(facets, |code| &code.fields().fields, of_data),
    )
};

fn has_types(facets: &Facets) -> bool {
    has_lines(facets) && facets.profile.is_some_and(|it| it.has_classes())
}

fn of_data(group: Group, _: String) -> Group {
    Group {
        function: None,
        ..group
    }
}

fn has_lines(facets: &Facets) -> bool {
    facets.code.is_some_and(|code| code.has_lines())
}

fn functions(facets: &Facets) -> Option<Groups> {
    let (code, named) = (facets.code?.clone(), facets.code?.clone());
    let keys = Keys::Instruction(code.instructions.iter().map(|it| it.function).collect());
    let groups = Groups::new(keys, code.functions.len(), move |id| {
        let function = &code.functions[id as usize];
        let group = Group::named(&function.key).detail(code.module_name(function.module));
        Group {
            function: Some(id as u32),
            ..group
        }
    });
    // A bare name picks all of its namesakes.
    Some(groups.picked_by(move |name, _, picked| {
        for (picked, function) in picked.iter_mut().zip(&named.functions) {
            *picked |= function.key == name || function.name == name;
        }
    }))
}

/// `finish` also gets the words for the functions in which a group lies.
fn labelled(
    facets: &Facets,
    labels: fn(&Code) -> &Labels,
    finish: fn(Group, String) -> Group,
) -> Option<Groups> {
    let code: Rc<Code> = facets.code?.clone();
    let (keys, len) = (
        labels(&code).of_instruction.clone(),
        labels(&code).names.len(),
    );
    Some(Groups::new(Keys::Instruction(keys), len, move |id| {
        let (labels, id) = (labels(&code), id as usize);
        let group = Group::named(&*labels.names[id]);
        if [NO_LINE, NO_LOOP, NO_TYPE].contains(&&*group.key) {
            return Group {
                is_absent: true,
                ..group
            };
        }
        let function = code.instructions[labels.examples[id] as usize].function;
        let others = if labels.spread[id] { " and others" } else { "" };
        let within = format!("{}{others}", code.functions[function as usize].key);
        finish(
            Group {
                function: Some(function),
                ..group
            },
            within,
        )
    }))
}

fn instructions(facets: &Facets) -> Option<Groups> {
    let (code, named) = (facets.code?.clone(), facets.code?.clone());
    let groups = Groups::new(Keys::EachInstruction, code.instructions.len(), move |id| {
        let instruction = &code.instructions[id as usize];
        Group {
            key: code.instruction_key(id as usize),
            label: code.location(instruction),
            detail: instruction.pc().map_or("no PC".to_owned(), format::address),
            function: Some(instruction.function),
            is_absent: instruction.pc().is_none(),
            ..Group::default()
        }
    });
    // An address picks all that ran there in any process. With ` in ` and a location, it picks one instruction.
    Some(groups.picked_by(move |name, range, picked| {
        let (address, location) = name
            .split_once(" in ")
            .map_or((name, None), |(address, rest)| (address, Some(rest)));
        let range = range.cloned().or_else(|| parse_range(address));
        named.visit_addresses(|pc, id| {
            if pc.map_or(address == NONE, |pc| {
                range.as_ref().is_some_and(|range| range.contains(&pc))
            }) {
                picked[id] |= location.is_none() || named.instruction_key(id) == name;
            }
        });
    }))
}
