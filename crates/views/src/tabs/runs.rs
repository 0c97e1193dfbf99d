//! The Runs tab: several captures of one program.

use report::Role;

use crate::runs;
use crate::tab::{Section, Tab};

pub const TAB: Tab = Tab {
    id: "runs",
    title: "Runs",
    sections: &[Section::Files(
        |sources| !sources.main.runs.is_empty(),
        |sources, params| {
            Box::pin(async {
                let all = runs::of_role(sources, params, Role::Main).await;
                runs::run_panels(&all.0, sources.main.shown_run(), params)
            })
        },
    )],
};
