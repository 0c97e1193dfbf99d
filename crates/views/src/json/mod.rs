//! What `auxscope report --json` prints. Programs read these keys by name: add, and never rename.

mod branches;
mod dump;
mod function_changes;
mod loops;
mod machine;
mod memory;
mod modules;
mod off_cpu;
mod samples;
mod stacks;
mod sum;
mod trace;

use std::cmp::Reverse;

use model::diagnosis::Diagnosis;
use report::{Diagnostic, order};
use serde::Serialize;

use crate::params::Params;
use crate::sources::Sources;
use crate::{diagnostics, findings};
use sum::{Sum, add_by};

/// A section is there only when the files have it.
#[derive(Default, Serialize)]
pub struct Report {
    #[serde(skip_serializing_if = "Option::is_none")]
    format: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    machine: Option<machine::Machine>,
    #[serde(skip_serializing_if = "Option::is_none")]
    modules: Option<Vec<modules::Module>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    function_changes: Option<Vec<function_changes::FunctionChange>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    samples: Option<samples::Ordinary>,
    #[serde(skip_serializing_if = "Option::is_none")]
    spe: Option<samples::Spe>,
    #[serde(skip_serializing_if = "Option::is_none")]
    functions: Option<Functions>,
    #[serde(skip_serializing_if = "Option::is_none")]
    loops: Option<Vec<loops::Loop>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    memory: Option<memory::Memory>,
    #[serde(skip_serializing_if = "Option::is_none")]
    branches: Option<branches::Branches>,
    #[serde(skip_serializing_if = "Option::is_none")]
    thread_states: Option<Vec<off_cpu::Thread>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pt: Option<trace::Trace>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stack_ends: Option<Vec<stacks::StackEnd>>,
    #[serde(flatten)]
    dump: Option<dump::Sections>,
    #[serde(skip_serializing_if = "Option::is_none")]
    doctor: Option<Diagnosis>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    runs: Vec<Run>,
    findings: Vec<Finding>,
    pub diagnostics: Vec<Diagnostic>,
}

/// Those of a trace whose code could be followed, and else those of the samples.
#[derive(Serialize)]
#[serde(untagged)]
enum Functions {
    Traced(Vec<trace::Function>),
    Sampled(Vec<samples::Function>),
}

/// One of several captures.
#[derive(Serialize)]
struct Run {
    name: String,
    host: Option<String>,
    odd: Vec<String>,
    findings: Vec<Finding>,
}

#[derive(Serialize)]
struct Finding {
    text: String,
    evidence: String,
    worth: Option<Worth>,
}

#[derive(Serialize)]
struct Worth {
    at_most_percent: f64,
    of: report::Basis,
    reasoning: String,
}

pub(crate) async fn report(sources: &Sources<'_>, params: &Params) -> Report {
    let (main, findings) = (sources.main, findings::all(sources).await.into_iter());
    let formats = [
        main.recording.as_ref().map(|it| it.format),
        main.counts.as_ref().map(|it| it.dump.format.name()),
        main.diagnosis.as_ref().map(|_| "doctor-json"),
    ];
    Report {
        format: formats.into_iter().flatten().next(),
        machine: machine::of(sources),
        modules: modules::all(sources.samples.as_ref()).await,
        function_changes: function_changes::all(sources.samples.as_ref()).await,
        samples: samples::ordinary(sources, params).await,
        spe: samples::spe(sources, params).await,
        functions: match trace::functions(sources.calls.as_ref()).await {
            Some(traced) => Some(Functions::Traced(traced)),
            None => samples::functions(sources).await.map(Functions::Sampled),
        },
        pt: trace::of(sources.calls.as_ref()).await,
        stack_ends: stacks::ends(sources.samples.as_ref()).await,
        loops: loops::all(sources).await,
        memory: memory::of(sources.samples.as_ref()).await,
        branches: branches::of(sources.samples.as_ref()).await,
        thread_states: off_cpu::threads(sources.samples.as_ref()),
        dump: (sources.readings.as_ref()).and_then(|it| dump::sections(it, params)),
        doctor: main
            .diagnosis
            .as_ref()
            .map(|(_, diagnosis)| diagnosis.clone()),
        findings: findings
            .map(|it| Finding {
                text: it.text,
                evidence: it.evidence,
                worth: it.worth.map(|worth| Worth {
                    at_most_percent: f64::from(worth.per_mille) / 10.0,
                    of: worth.of,
                    reasoning: worth.reasoning,
                }),
            })
            .collect(),
        runs: Vec::new(),
        diagnostics: diagnostics::all(sources, params).await,
    }
}

/// A report of nothing else.
pub(crate) async fn problems(sources: &Sources<'_>, params: &Params) -> Report {
    Report {
        diagnostics: diagnostics::all(sources, params).await,
        ..Report::default()
    }
}

impl Sum for Functions {
    fn add(&mut self, more: Self) {
        match (self, more) {
            (Self::Traced(all), Self::Traced(more)) => add_by(all, more, |it| &it.identity),
            (Self::Sampled(all), Self::Sampled(more)) => add_by(all, more, |it| &it.identity),
            _ => unreachable!("runs of one cost have one kind of source"),
        }
    }
}

impl Report {
    /// Adds the sections that add up, if the run `is_alike` those so far.
    pub(crate) fn add_run(
        &mut self,
        name: &str,
        host: Option<String>,
        mut run: Self,
        is_alike: bool,
    ) {
        run.diagnostics
            .retain(|it| it.severity > report::Severity::Info);
        run.diagnostics.extend(
            (!is_alike).then(|| {
                Diagnostic::warning("It is left out, since it lacks the first run's event.")
            }),
        );
        let of_run = |it: Diagnostic| Diagnostic {
            message: format!("{name}: {}", it.message),
            ..it
        };
        self.diagnostics
            .extend(run.diagnostics.into_iter().map(of_run));
        let (name, findings) = (name.to_owned(), run.findings);
        self.runs.push(Run {
            name,
            host,
            odd: Vec::new(),
            findings,
        });
        if is_alike {
            self.format = self.format.or(run.format);
            self.samples.add(run.samples);
            self.spe.add(run.spe.map(samples::Spe::without_places));
            self.pt.add(run.pt);
            self.functions.add(run.functions);
        }
    }

    /// `oddities` is by run.
    pub(crate) fn finish_runs(
        mut self,
        oddities: Vec<Vec<String>>,
        caveats: Vec<Diagnostic>,
    ) -> Self {
        self.runs
            .iter_mut()
            .zip(oddities)
            .for_each(|(run, odd)| run.odd = odd);
        self.diagnostics.splice(..0, caveats);
        match &mut self.functions {
            Some(Functions::Traced(all)) => order::sort_by_key(all, |it| Reverse(it.instructions)),
            Some(Functions::Sampled(all)) => order::sort_by_key(all, |it| Reverse(it.weight())),
            None => {}
        }
        self
    }
}
