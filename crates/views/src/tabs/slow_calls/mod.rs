//! The Slow calls tab: how long a function's calls take, and what makes the slow ones slow.

mod causes;
mod functions;

use engine::Calls;
use engine::calls::{CALLS_FOR_P99, Cohort, Distribution, Durations, FEW_CALLS};
use pt::WholeCall;
use report::{Body, Control, Fact, Link, Panel, format, parameter};

use crate::params::Params;
use crate::tab::{Section, Tab};
use crate::trace::{ChosenCall, duration, histogram, only_function};

pub const TAB: Tab = Tab {
    id: "slow",
    title: "Slow calls",
    sections: &[Section::Calls(
        |trace| {
            trace.is_timed()
                && functions::with_enough_calls(trace, &trace.flow.whole)
                    .next()
                    .is_some()
        },
        |trace, params| Box::pin(panels(trace, params)),
    )],
};

/// A call is slow if it takes a quarter longer than the median, and more than rounding to the axis' unit explains.
const ROUNDING: u64 = 2;

async fn panels(trace: &Calls<'_>, params: &Params) -> Vec<Panel> {
    let Some(function) = only_function(trace) else {
        return vec![functions::panel(trace, params).await];
    };
    let (name, totals) = (&trace.function(function).key, trace.totals().await);
    let distribution = Distribution(totals.profile.durations(function));
    let Some(durations) = trace.durations(function).await else {
        let text = format!(
            "{name} has {} here that {} seen from start to end. It takes {FEW_CALLS} to say what is typical.",
            format::counted(distribution.calls(), "call"),
            if distribution.calls() == 1 {
                "was"
            } else {
                "were"
            },
        );
        return vec![Panel::new("slow-none", "", Body::Text(text))];
    };
    let mut panels = vec![
        figures(trace, &durations),
        distribution_panel(trace, name, distribution, &durations),
    ];
    let chosen = match ChosenCall::of(trace, params) {
        Some(call) => trace.whole_call(function, call.thread, call.span).await,
        None => None,
    };
    let median = durations.p50.duration();
    let is_slow = |call: &WholeCall| call.duration() > median + (median / 4).max(ROUNDING);
    let has_tail = durations.calls >= CALLS_FOR_P99 && is_slow(&durations.p99);
    let is_chosen = chosen.is_some();
    let (slow, title) = match chosen {
        Some(call) => (Cohort::only(call), "The chosen call"),
        None if has_tail => (durations.slow.clone(), "The slowest 1%"),
        None if is_slow(&durations.slowest) => {
            (Cohort::only(durations.slowest.clone()), "The slowest call")
        }
        None => {
            let text = "No call took notably longer than the median.".to_owned();
            panels.push(Panel::new("slow-none", "", Body::Text(text)));
            return panels;
        }
    };
    let slowest = ChosenCall::whole(&durations.slowest);
    let others = [
        (has_tail && is_chosen)
            .then(|| Control::button("Explain the slowest 1%", Link::to(parameter::CALL, ""))),
        (slow.calls != [durations.slowest.clone()])
            .then(|| Control::button("Explain the slowest", slowest.link())),
    ];
    let cohorts = [&durations.typical, &slow];
    let contrast = trace.contrast(function, cohorts).await;
    let causes = causes::panel(trace, params, title, cohorts, &contrast);
    panels.push(others.into_iter().flatten().fold(causes, Panel::control));
    panels.extend(causes::loops(trace, params, &contrast));
    panels
}

fn figures(trace: &Calls, durations: &Durations) -> Panel {
    let median = durations.p50.duration();
    let tile = |label: &str, call: &WholeCall| {
        let times = format::fixed(call.duration() as f64 / median.max(1) as f64, 1);
        let detail = (median > ROUNDING).then(|| format!("{times}× the median"));
        Fact::new(label, duration(trace, call.duration())).detail(detail.unwrap_or_default())
    };
    let tiles = [
        Some(Fact::new("Calls", format::count(durations.calls)).detail("seen from start to end")),
        Some(Fact::new("p50", duration(trace, median))),
        (durations.calls >= CALLS_FOR_P99).then(|| tile("p99", &durations.p99)),
        Some(tile("Slowest", &durations.slowest)),
    ];
    Panel::new(
        "slow-figures",
        "",
        Body::Tiles(tiles.into_iter().flatten().collect()),
    )
}

/// What durations rest on, if that is not CYC.
fn precision(trace: &Calls) -> String {
    match trace.grain() {
        Some(0) => String::new(),
        Some(grain) => format!(" Time is interpolated between packets {} apart; record with cyc for short calls.", duration(trace, grain)),
        None => " Without MTC or CYC, time is spread evenly over long runs of instructions, so a stall cannot be placed.".to_owned(),
    }
}

fn distribution_panel(
    trace: &Calls,
    name: &str,
    distribution: Distribution,
    durations: &Durations,
) -> Panel {
    let label = |percent: u64| {
        let call = if percent == 50 {
            &durations.p50
        } else {
            &durations.p99
        };
        format!("p{percent} {}", duration(trace, call.duration()))
    };
    let body = Body::Histogram(histogram(trace, distribution, ChosenCall::link, label));
    let button = |label: &str, call: &WholeCall| {
        Control::button(
            label,
            ChosenCall::whole(call)
                .reveal()
                .and(parameter::TAB, "calls"),
        )
    };
    let buttons = [
        Some(button("Show p50", &durations.p50)),
        (durations.calls >= CALLS_FOR_P99).then(|| button("Show p99", &durations.p99)),
        Some(button("Show slowest", &durations.slowest)),
    ];
    let note = format!(
        "With any time that was not traced. Click a bar to explain its slowest call.{}",
        precision(trace)
    );
    let panel = Panel::new("slow-durations", format!("Calls of {name}"), body).note(note);
    buttons.into_iter().flatten().fold(panel, Panel::control)
}
