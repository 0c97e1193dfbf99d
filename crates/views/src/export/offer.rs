//! What can be exported.

use report::export::Export;

use super::bolt;
use crate::page;
use crate::params::Params;
use crate::sources::Sources;

/// What there is to export besides tables. The first is the raw data.
pub fn offered(sources: &Sources) -> Vec<Export> {
    let has_calls = sources.calls.iter().any(|it| it.has_flow());
    let has_records = sources.samples.is_some();
    let exports = [
        (Export::Calls, has_calls),
        (Export::Records, has_records),
        (Export::Counters, sources.main.counts.is_some()),
        (Export::Perfetto, has_calls || has_records),
        (Export::Firefox, has_calls || has_records),
        (Export::Bolt, bolt::is_offered(sources)),
    ];
    let offered = exports.into_iter().filter(|(_, is_offered)| *is_offered);
    offered.map(|(export, _)| export).collect()
}

pub fn check_filters(params: &Params) -> Result<(), String> {
    match page::check(&params.view)
        .into_iter()
        .find(|it| it.may_filter)
    {
        Some(misread) => Err(misread.message.trim_end_matches('.').to_owned()),
        None => Ok(()),
    }
}
