//! One function's two listings, side by side.

use engine::Selection;
use engine::dimension::FUNCTION;
use report::{Panel, Role, Width};

use crate::tabs::code::Extent;

/// Those of the one function that the filter names.
pub async fn panels<S: Selection>(
    [baseline, main]: [&S; 2],
    list: impl AsyncFn(&S, Extent) -> Vec<Panel>,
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
        let named = |panel| Panel {
            id: id.to_owned(),
            title: title.to_owned(),
            width: Width::Half,
            ..panel
        };
        panels.extend(
            list(side, Extent::Assembly(id))
                .await
                .into_iter()
                .map(named),
        );
    }
    panels
}
