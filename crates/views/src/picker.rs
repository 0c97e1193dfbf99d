//! The box in which the user names a core.

use model::name_in;
use pmu::{Catalog, Midr};
use report::{Control, Input, View, parameter};

use crate::sources::Sources;

/// Whether it matters which Arm core this is.
pub fn has_picker(sources: &Sources) -> bool {
    !sources.main.has_data()
        || sources.readings.is_some()
        || sources.samples.as_ref().is_some_and(|it| it.profile.is_spe)
        || sources.machine.is_arm
}

/// Why the core that the view gives under a key is not understood.
pub fn refusal(catalog: &Catalog, view: &View, key: &str) -> Option<String> {
    let takes_cpuinfo = [parameter::MIDR.name, parameter::BASELINE_MIDR.name].contains(&key);
    let text = view.get(key);
    let text = text.filter(|text| !takes_cpuinfo || Midr::from_cpuinfo(text).is_empty())?;
    let error = catalog.try_identify(text).err()?;
    Some(format!("The chosen core is ignored: {error}."))
}

/// A text box for a core's or a product's name, a MIDR, or the text of lscpu or /proc/cpuinfo, which shows the core in force.
pub fn picker(
    catalog: &Catalog,
    view: &View,
    key: &str,
    label: &str,
    midr: Option<Midr>,
) -> Control {
    let mut names = Vec::new();
    for part in catalog.cores().chunk_by(|a, b| a.midr() == b.midr()) {
        names.push(part[0].name.clone());
        names.extend(
            part.iter()
                .filter(|_| part.len() > 1)
                .map(|core| format!("{} {}", core.name, core.from)),
        );
    }
    Control {
        key: key.to_owned(),
        label: label.to_owned(),
        value: midr.map(|midr| name_in(catalog, midr)).unwrap_or_default(),
        input: Input::Text {
            placeholder: "core, product, MIDR or lscpu".to_owned(),
            suggestions: names,
            refused: view
                .get(key)
                .map(str::to_owned)
                .zip(refusal(catalog, view, key)),
        },
    }
}
