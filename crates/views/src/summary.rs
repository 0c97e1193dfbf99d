//! What surrounds every tab: the files, the badges, the choices that apply everywhere, and the filters.

use engine::Readings;
use engine::dimension::CGROUP;
use report::{Chip, Control, Input, Link, Summary, format, parameter};

use crate::chips::chips;
use crate::dump::tables::run_choice;
use crate::origin::names_apart;
use crate::params::Params;
use crate::picker::{has_picker, picker};
use crate::sources::Sources;
use crate::trace::{self, ChosenCall};

pub fn summary(sources: &Sources, params: &Params) -> Summary {
    let (main, baseline) = (sources.main, sources.baseline);
    let cores = sources.machine.clusters().into_iter();
    let mut summary = Summary {
        files: main
            .names()
            .into_iter()
            .chain(main.files.iter().cloned())
            .collect(),
        baseline: names_apart([baseline, main])[0].clone(),
        badges: cores
            .map(|(midr, _)| model::name_in(&main.catalog, midr))
            .collect(),
        axis: sources.axis(),
        chips: chips(sources, params),
        ..Summary::default()
    };
    let recording = main.recording.as_deref();
    summary.badges.extend(
        recording
            .and_then(|it| it.trace.as_ref())
            .map(|_| "Intel PT".to_owned()),
    );
    summary
        .badges
        .extend(main.is_synthetic().then(|| "synthetic".to_owned()));
    let emulated = recording.filter(|it| it.is_emulated());
    summary
        .badges
        .extend(emulated.map(|_| "emulated".to_owned()));
    if let Some(profiles @ [_, _, ..]) = recording.map(|it| &it.profiles[..]) {
        let option = |it: &model::Profile| {
            (
                it.name.clone(),
                format!("{} · {}", it.name, format::counted(it.records, it.noun())),
            )
        };
        summary
            .controls
            .push(params.choice(parameter::EVENT, profiles.iter().map(option)));
    }
    summary.controls.extend(capture_choice(main, params));
    summary.controls.extend(source_switch(sources));
    if let Some(calls) = &sources.calls {
        summary.fingerprint = Some(trace::fingerprint(calls));
        summary
            .chips
            .extend(ChosenCall::of(calls, params).map(|call| Chip {
                key: parameter::CALL.name.to_owned(),
                label: format!("one call of {}", trace::duration(calls, call.span.len())),
            }));
    }
    if let Some(readings) = &sources.readings {
        summary
            .controls
            .extend(run_choice(readings, params, parameter::RUN));
        summary.controls.extend(cgroup_choice(readings));
    }
    if has_picker(sources) {
        let (midr, core) = (parameter::MIDR, sources.machine.unplaced());
        summary.controls.push(picker(
            &main.catalog,
            &params.view,
            midr.name,
            midr.label,
            core,
        ));
    }
    summary
}

/// All runs, or one alone.
fn capture_choice(main: &model::Dataset, params: &Params) -> Option<Control> {
    let each = (0..main.runs.len()).map(|run| (run.to_string(), main.run_name(run)));
    let all = main
        .can_join()
        .then(|| (String::new(), format!("All {} together", main.runs.len())));
    (!main.runs.is_empty()).then(|| params.choice(parameter::CAPTURE, all.into_iter().chain(each)))
}

/// Goes between a trace and samples that cannot share an axis.
fn source_switch(sources: &Sources) -> Option<Control> {
    let recording = sources
        .main
        .recording
        .as_ref()
        .filter(|it| it.trace.is_some() && it.trace_has_own_axis())?;
    let (label, event) = match sources.samples {
        Some(_) => ("Show the trace", ""),
        None => ("Show the samples", &*recording.profiles.first()?.name),
    };
    let link = Link::to(parameter::EVENT, event)
        .and(parameter::TIME, "")
        .and(parameter::ZOOM, "");
    Some(Control::button(label, link))
}

/// It shows the cgroups that are added up, which a filter may have chosen.
fn cgroup_choice(readings: &Readings) -> Option<Control> {
    let name = |cgroup: &Option<String>| cgroup.clone().unwrap_or("none".to_owned());
    let value = Vec::from_iter(readings.summed_cgroups().iter().map(name)).join(",");
    let mut names: Vec<_> = readings.cgroups().iter().map(name).collect();
    names.extend((!names.contains(&value)).then(|| value.clone()));
    (readings.cgroups().len() > 1).then(|| Control {
        key: CGROUP.key.to_owned(),
        label: CGROUP.title.to_owned(),
        value,
        input: Input::Choice(names.into_iter().map(|it| (it.clone(), it)).collect()),
    })
}
