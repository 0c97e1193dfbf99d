//! The report of several captures. Each adds its sums, and is then closed.

use report::{Detail, Diagnostic, Panel, View};

use super::digest::digests;
use super::listing;
use super::odd::Runs;
use crate::json::{self, Report};
use crate::params::Params;
use crate::sources::Sources;

pub struct Overall {
    /// Tables need only its diagnostics.
    wants_report: bool,
    runs: Runs,
    report: Report,
}

impl Overall {
    pub fn new(wants_report: bool) -> Self {
        Self {
            wants_report,
            runs: Runs::default(),
            report: Report::default(),
        }
    }

    pub(crate) async fn add(&mut self, sources: &Sources<'_>, params: &Params, name: &str) {
        let Some(digest) = digests(sources, params, name, &[]).await.into_iter().next() else {
            return;
        };
        let (host, counts) = (digest.host.clone(), self.runs.profiles.len());
        self.runs.add(digest);
        let is_alike = self.runs.profiles.len() > counts;
        let own = match self.wants_report {
            true => json::report(sources, params).await,
            false => json::problems(sources, params).await,
        };
        self.report.add_run(name, host, own, is_alike);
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
        (self.report).finish_runs(self.runs.spread().oddities, self.runs.caveats())
    }
}
