//! What to know about several captures that are open together.

use report::{Diagnostic, parameter};

use crate::params::Params;
use crate::setup::{self, Setup};
use crate::sources::Sources;

pub fn all(sources: &Sources, params: &Params) -> Vec<Diagnostic> {
    let (main, tab) = (sources.main, params.view.get(parameter::TAB));
    // These tabs have their own words.
    if main.runs.is_empty() || matches!(tab, Some("runs" | "compare")) {
        return Vec::new();
    }
    let Some(run) = main.shown_run() else {
        let name = sources.samples.as_ref().map(|it| it.profile.event_name());
        let setup = |(_, run): &(_, std::rc::Rc<model::Recording>)| {
            Setup::of_sampling(
                run,
                run.profiles.iter().find(|it| Some(it.event_name()) == name),
            )
        };
        return setup::caveats(&main.runs.iter().map(setup).collect());
    };
    let why = match main.can_join() {
        true if params.view.get(parameter::CAPTURE).is_some() => "",
        true => " There is not enough memory to open them as one.",
        false => " Only samples of one event and with the same filters open as one.",
    };
    let (count, name) = (main.runs.len(), main.run_name(run));
    vec![Diagnostic::warning(format!(
        "This is one of {count} runs ({name}).{why} The Runs tab has them all."
    ))]
}
