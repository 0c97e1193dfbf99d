//! Captures against a baseline, where a side has several runs.

use engine::Engine;
use report::{Body, Panel, Role};

use crate::params::Params;
use crate::runs::{self, Compared, Set};
use crate::sources::Sources;
use crate::tab::Section;

pub const SECTION: Section = Section::Files(
    |sources| apply(sources.engine),
    |sources, params| Box::pin(panels(sources, params)),
);

pub fn apply(engine: &Engine) -> bool {
    let sides = [Role::Baseline, Role::Main].map(|role| engine.dataset(role));
    sides
        .iter()
        .all(|it| it.recording.as_ref().is_some_and(|it| !it.is_empty()))
        && sides.iter().any(|it| !it.runs.is_empty())
}

async fn panels(sources: &Sources<'_>, params: &Params) -> Vec<Panel> {
    let set = async |role, name: &str| Set {
        name: name.to_owned(),
        runs: runs::of_role(sources, params, role).await.0.clone(),
    };
    let sets = [
        set(Role::Baseline, "the baseline").await,
        set(Role::Main, "these captures").await,
    ];
    match Compared::new(sets, &[]) {
        Ok(compared) => compared.page(params),
        Err(why) => vec![Panel::new(
            "compare-none",
            "",
            Body::Text(format!("The runs cannot be compared, since {why}.")),
        )],
    }
}
