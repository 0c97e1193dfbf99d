//! Branch stacks, which hold only taken branches.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use engine::dimension::{INSTRUCTION, Subject};
use engine::samples::Merge;
use engine::samples::branches::{Counts, Flow};
use engine::{Samples, Selection};
use report::{Body, Cell, Fact, Link, Panel, TableBuilder, format, order, parameter};

use super::edges::{exits, mispredicts, name};
use crate::filters::{self, code_link};
use crate::hues;
use crate::params::Params;

pub fn figures(samples: &Samples, flow: &Flow) -> Panel {
    let all = flow.total();
    let mut tiles = vec![
        Fact::new("Taken branches", format::count(all.records))
            .detail(format!("in the branch stacks of {}", samples.profile.name)),
    ];
    if all.judged > 0 {
        let basis = format!(
            "{} of {} taken branches",
            format::count(all.mispredicts),
            format::count(all.judged)
        );
        tiles.push(
            Fact::new("Mispredicted", format::share(all.mispredicts, all.judged)).detail(basis),
        );
    }
    if all.timed > 0 {
        let mean = format::fixed(all.cycles as f64 / all.timed as f64, 1);
        tiles.push(
            Fact::new("Between branches", format!("{mean} cycles"))
                .detail(format!("mean of {}", format::count(all.timed))),
        );
    }
    if flow.wrong_path > 0 {
        tiles.push(
            Fact::new("On a wrong path", format::count(flow.wrong_path))
                .detail("discarded, and not counted"),
        );
    }
    let note = "A branch stack holds only taken branches, so one that was wrongly predicted as taken is not seen. Filters on code and mode apply to each branch, and the others to its sample.";
    Panel::new("branch-figures", "", Body::Tiles(tiles)).note(note)
}

pub fn sites(samples: &Samples, params: &Params, flow: &Flow) -> Option<Panel> {
    let (choice, by) = params.dimension(parameter::BRANCHES_BY, samples, &[INSTRUCTION], |it| {
        matches!(it.subject, Subject::Code | Subject::CodePart)
    });
    let (by, mut sums) = (by?, BTreeMap::<u32, Counts>::new());
    let groups = samples.groups(by)?;
    for edge in &flow.edges {
        sums.entry(groups.of_instruction(edge.from))
            .or_default()
            .merge(edge.counts);
    }
    let mut rows = Vec::from_iter(sums);
    order::sort_by_key(&mut rows, |row| Reverse(row.1.records));
    let (group, counts) = (
        |row: usize| groups.group(rows[row].0.into()),
        |row: usize| &rows[row].1,
    );
    let (all, exits, is_each) = (flow.total(), exits(flow), by == INSTRUCTION);
    let link = |row: usize| -> Link {
        match is_each {
            true => code_link(&samples.code, rows[row].0 as usize),
            false => filters::link(by, &group(row)),
        }
    };
    let mut builder = TableBuilder::new(rows.len())
        .text(by.title, |row| group(row).label)
        .code(by.detail_title, |row| group(row).detail)
        .only_if(!by.detail_title.is_empty())
        .link(link)
        .searchable()
        .number("Taken branches", "", |row| counts(row).records)
        .sorted();
    if all.judged > 0 {
        builder = builder
            .number("Mispredicts", "", |row| mispredicts(counts(row)))
            .sorted()
            .number("Share", "", |row| {
                Cell::Portion(counts(row).mispredicts, all.mispredicts)
            })
            .help("Of all mispredicts")
            .number("Mispredict", "", |row| {
                Cell::Share(counts(row).mispredicts, counts(row).judged)
            })
            .shaded(hues::of_rate(&engine::measure::MISPREDICT))
            .help("Of the row's taken branches");
    }
    let builder = builder
        .number("Taken", "", |row| {
            flow.taken
                .get(&rows[row].0)
                .map_or(Cell::Absent, |&[taken, ran]| Cell::Share(taken, ran))
        })
        .shaded(hues::of_rate(&engine::measure::TAKEN))
        .help("Of the times that it is known to have run")
        .only_if(is_each && !flow.taken.is_empty())
        .text("Kind", |row| exits[&rows[row].0].kind(samples))
        .only_if(is_each)
        .text("Target", |row| exits[&rows[row].0].target(samples))
        .help("Where it went when it was taken")
        .only_if(is_each);
    let title = if all.judged > 0 {
        "Branches by mispredicts"
    } else {
        "Taken branches"
    };
    Some(Panel::new("branches", title, params.table("branches", &builder)).control(choice))
}

pub fn fall_throughs(samples: &Samples, params: &Params, flow: &Flow) -> Option<Panel> {
    let rows = &flow.fall_throughs;
    let (all, counts) = (
        rows.iter().map(|it| it.counts).sum::<Counts>(),
        |row: usize| &rows[row].counts,
    );
    let builder = TableBuilder::new(rows.len())
        .text("From", |row| name(samples, rows[row].first))
        .text("To", |row| name(samples, rows[row].last))
        .number("Runs", "", |row| counts(row).records)
        .sorted()
        .number("Share", "", |row| {
            Cell::Portion(counts(row).records, all.records)
        })
        .help("Of all runs")
        .number("Mean", "cycles", |row| {
            Cell::Mean(counts(row).cycles, counts(row).timed)
        })
        .only_if(all.timed > 0)
        .number("Cycles", "", |row| {
            Cell::Portion(counts(row).cycles, all.cycles)
        })
        .help("Share of the cycles of all runs")
        .only_if(all.timed > 0)
        .link(|row| code_link(&samples.code, rows[row].first as usize))
        .searchable();
    let panel = Panel::new(
        "fall-throughs",
        "Between branches",
        params.table("fall-throughs", &builder),
    );
    (!rows.is_empty()).then(|| {
        panel.note(
            "Code that ran straight through, from the target of one taken branch to the next.",
        )
    })
}
