//! Doubts about which core the files are from.

use model::{Origin, name_in};
use report::{Diagnostic, parameter};

use crate::params::Params;
use crate::picker::refusal;
use crate::sources::Sources;

pub fn all(sources: &Sources, params: &Params) -> Vec<Diagnostic> {
    let (machine, catalog) = (&sources.machine, &sources.main.catalog);
    let pmus = sources.main.counts.iter().flat_map(|counts| &counts.pmus);
    let own = [parameter::MIDR, parameter::BASELINE_MIDR, parameter::VERSUS];
    let keys = (own.into_iter().map(|it| it.name.to_owned()))
        .chain(pmus.map(|pmu| parameter::PMU_MIDR.of(pmu)));
    let refusals = keys.filter_map(|key| refusal(catalog, &params.view, &key));
    let mut found = Vec::from_iter(refusals.map(Diagnostic::warning));
    match machine.origin {
            Origin::Hint => found.push(Diagnostic::info(
                "The core is taken from the name of its PMU, which gives no revision. A 32-bit kernel on a Raspberry Pi 3 or 4 calls its cores Cortex-A7; choose the real one there.",
            )),
            Origin::Chosen(Some(own)) => found.push(Diagnostic::warning(format!("The file says that its core is {}. The chosen one is used instead.", name_in(catalog, own)))),
            Origin::ChosenAmong => found.push(Diagnostic::info(
                "The file names several kinds of core, and each CPU keeps its own. The chosen one applies to counts that name no CPU, and to a core that has no table.",
            )),
            _ => {}
        }
    found
}
