//! One function's two listings, side by side.

use engine::Selection;
use engine::dimension::FUNCTION;
use report::{Panel, Role, Width};

/// Those of the one function that the filter names. `list` gets a side and a panel's id.
pub async fn panels<S: Selection>(
    [baseline, main]: [&S; 2],
    list: impl AsyncFn(&S, &str) -> Panel,
) -> Vec<Panel> {
    let is_one = (main.filter().conditions.get(FUNCTION)).is_some_and(|it| it.included.len() == 1);
    // A report without symbols has no code.
    if !is_one
        || main
            .engine()
            .dataset(Role::Main)
            .library
            .redaction()
            .hidden()
            .symbols
    {
        return Vec::new();
    }
    let mut panels = Vec::new();
    for (side, id, title) in [
        (baseline, "compare-before", "Baseline"),
        (main, "compare-after", "Now"),
    ] {
        let (panel, title) = (list(side, id).await, title.to_owned());
        panels.push(
            Panel {
                id: id.to_owned(),
                title,
                ..panel
            }
            .width(Width::Half),
        );
    }
    panels
}
