//! BOLT's pre-aggregated profile of one binary: `B FROM TO COUNT MISPREDICTED` for each branch that was taken, and
//! `F FIRST LAST COUNT` for code that ran straight through. Addresses are as the binary states them, and 0 outside it.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::rc::Rc;

use engine::calls::Address;
use engine::dimension::MODULE;
use engine::samples::branches::{self, Place};
use engine::{Calls, Filter, Samples};
use model::{Code, Modules};
use report::order;

use super::sink::Sink;
use crate::sources::Sources;

/// The length of an AArch64 instruction.
const A64: u64 = 4;

struct Flow {
    code: Rc<Code>,
    /// With the count and the mispredicts.
    taken: Vec<([Address; 2], [u64; 2])>,
    fall_throughs: Vec<([Address; 2], u64)>,
}

/// PT does not say which branches were mispredicted.
async fn of_trace(trace: Calls<'_>) -> Flow {
    let branches = trace.followed_branches().await;
    let taken = branches.taken.into_iter();
    Flow {
        code: trace.flow.outline.clone(),
        taken: taken.map(|(ends, count)| (ends, [count, 0])).collect(),
        fall_throughs: branches.fall_throughs,
    }
}

async fn of_samples(samples: Samples<'_>) -> Flow {
    let (flow, code) = (branches::flow(&samples).await, &samples.code);
    let address = |place: Place| (place.module, place.stated);
    let ranges = flow.ranges(code);
    let mut fall_throughs =
        Vec::from_iter(ranges.map(|(ends, it)| (ends.map(address), it.records)));
    // SPE sees no further than a branch that was not taken.
    if samples.profile.is_spe {
        let untaken = |(&branch, &[taken, all]): (&u32, &[u64; 2])| {
            let (module, from) = address(Place::of(code, branch)?);
            let ends = [from?, from?.checked_add(A64)?].map(|it| (module, Some(it)));
            (all > taken).then(|| (ends, all - taken))
        };
        fall_throughs.extend(flow.taken.iter().filter_map(untaken));
    }
    let taken = flow.taken_edges(code);
    Flow {
        code: code.clone(),
        taken: (taken.map(|(ends, it)| (ends.map(address), [it.records, it.mispredicts])))
            .collect(),
        fall_throughs,
    }
}

fn sampled<'a>(sources: &'a Sources) -> Option<&'a Samples<'a>> {
    let has_binary = |samples: &Samples| {
        (0..samples.code.modules.all.len() as u32).any(|it| is_binary(&samples.code.modules, it))
    };
    (sources.samples.as_ref()).filter(|it| branches::has_branches(it) && has_binary(it))
}

pub fn is_offered(sources: &Sources) -> bool {
    sources.calls.iter().any(Calls::has_flow) || sampled(sources).is_some()
}

async fn flow(sources: &Sources<'_>, narrow: fn(&Filter) -> Filter) -> Result<Flow, String> {
    match (
        sources.calls.as_ref().filter(|it| it.has_flow()),
        sampled(sources),
    ) {
        (Some(trace), _) => Ok(of_trace(trace.under(narrow(&trace.filter))).await),
        (None, Some(samples)) => Ok(of_samples(samples.under(narrow(&samples.filter))).await),
        (None, None) => Err("there are no branches, or their binary is not open".to_owned()),
    }
}

fn is_binary(modules: &Modules, module: u32) -> bool {
    let symbols = modules.all[module as usize].found.module.as_ref();
    symbols.is_some_and(|it| it.elf().is_some())
}

/// The only binary that branches were taken in, or else the only program among them.
fn subject(flow: &Flow, is_chosen: bool) -> Result<u32, String> {
    let modules = &flow.code.modules;
    let sources = flow.taken.iter().map(|(ends, _)| ends[0].0);
    let mut binaries = order::distinct(sources);
    binaries.retain(|&it| is_binary(modules, it));
    let name = |&module: &u32| &*modules.all[module as usize].name;
    let is_program = |module: &&u32| {
        let is_library = name(module)
            .split('.')
            .skip(1)
            .any(|it| it == "so" || it == "ko");
        !is_library && !name(module).starts_with('[')
    };
    let programs = Vec::from_iter(binaries.iter().filter(is_program).copied());
    // A library is not what was meant if the program is only missing.
    let mut ran = flow.code.functions.iter().map(|it| &it.module);
    let lacked = ran.find(|it| !is_chosen && is_program(it) && !is_binary(modules, **it));
    match (&binaries[..], &programs[..], lacked) {
        (_, [], Some(program)) => Err(format!("the binary of {} is not open", name(program))),
        (&[only], ..) | (_, &[only], _) => Ok(only),
        ([], ..) => Err("no branch in an open binary passes the filters".to_owned()),
        _ => Err(format!(
            "a profile for BOLT is of one binary. Choose it with the filter module=NAME, of {}",
            Vec::from_iter(binaries.iter().map(name)).join(", ")
        )),
    }
}

pub async fn write(sources: &Sources<'_>, out: &Sink) -> Result<(), String> {
    let is_chosen = sources.all().iter().any(|it| it.filter().has(MODULE));
    let module = subject(&flow(sources, Filter::clone).await?, is_chosen)?;
    // Calls from other modules say how often its functions were entered.
    let flow = flow(sources, |filter| filter.only(|it| it != MODULE)).await?;
    let own = |ends: [Address; 2]| ends.map(|(of, stated)| stated.filter(|_| of == module));
    let (mut taken, mut ranges) = (BTreeMap::<_, [u64; 2]>::new(), BTreeMap::<_, u64>::new());
    for (ends, [count, mispredicts]) in flow.taken {
        if own(ends) != [None; 2] {
            let sums = taken
                .entry(own(ends).map(|it| it.unwrap_or(0)))
                .or_default();
            *sums = [sums[0] + count, sums[1] + mispredicts];
        }
    }
    for (ends, count) in flow.fall_throughs {
        if let [Some(first), Some(last)] = own(ends)
            && first < last
        {
            *ranges.entry([first, last]).or_default() += count;
        }
    }
    let mut text = String::new();
    for ([from, to], [count, mispredicts]) in taken {
        _ = writeln!(text, "B {from:x} {to:x} {count} {mispredicts}");
    }
    for ([first, last], count) in ranges {
        _ = writeln!(text, "F {first:x} {last:x} {count}");
    }
    out.send(text.into_bytes()).await;
    Ok(())
}
