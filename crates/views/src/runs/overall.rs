//! The report of several captures. Each adds its sums, and is then closed.

use report::{Detail, Diagnostic, Panel, View};

use super::digest::digests;
use super::listing;
use super::odd::Runs;
use crate::json::{self, Report};
use crate::params::Params;
use crate::setup;
use crate::sources::Sources;

#[derive(Default)]
pub struct Overall {
    runs: Runs,
    report: Report,
}

impl Overall {
    pub(crate) async fn add(&mut self, sources: &Sources<'_>, params: &Params, name: &str) {
        let Some(digest) = digests(sources, params, name, &[]).await.into_iter().next() else {
            return;
        };
        let (host, counts) = (digest.host.clone(), self.runs.profiles.len());
        self.runs.add(digest);
        let is_alike = self.runs.profiles.len() > counts;
        self.report
            .add_run(name, host, json::report(sources, params).await, is_alike);
    }

    /// The runs' own problems.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.report.diagnostics
    }

    pub fn panels(&self, view: &View, detail: Detail) -> Vec<Panel> {
        listing::panels(
            &self.runs,
            None,
            &Params::new(view.clone(), detail, Default::default()),
        )
    }

    pub fn into_report(self) -> Report {
        let caveats = setup::caveats(&self.runs.all.iter().map(|it| it.setup.clone()).collect());
        self.report
            .finish_runs(self.runs.spread().oddities, caveats)
    }
}
