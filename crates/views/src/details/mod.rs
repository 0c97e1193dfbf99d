//! The details pane: what the selected thing is, how it differs from all that passes the filters, and what to do with it.

mod actions;
mod breakdowns;
mod calls;
mod figures;
mod subject;

use report::{Body, Details, Panel};

use crate::check::misreads;
use crate::params::Params;
use crate::sources::Sources;
pub use subject::Subject;

fn only_text(details: Details, text: &str) -> Details {
    let panels = vec![Panel::new("nothing", "", Body::Text(text.to_owned()))];
    Details { panels, ..details }
}

pub async fn details(sources: &Sources<'_>, params: &Params) -> Details {
    // Figures would pass for filtered ones.
    if misreads(&params.view, &[]).iter().any(|it| it.may_filter) {
        return only_text(Details::default(), "The filters are not understood.");
    }
    let Some(subject) = Subject::of(sources, params) else {
        let title = "Selection".to_owned();
        let text = "These files do not record what is selected.";
        return only_text(
            Details {
                title,
                ..Details::default()
            },
            text,
        );
    };
    let mut details = Details {
        title: subject.title(sources, params),
        subtitle: subject.kinds(),
        ..Details::default()
    };
    let Some(filter) = subject.filter.clone() else {
        return only_text(details, "The filters leave none of it.");
    };
    let mut own = params.clone();
    own.filter = filter;
    let own = Sources::open(sources.engine, &own).await;
    let (whole, part) = (sources.all()[subject.source], own.all()[subject.source]);
    let samples = own
        .samples
        .as_ref()
        .filter(|it| it.source == *part.source());
    details.actions = actions::all(sources, params, &subject, part).await;
    let place = calls::place(sources, &subject, whole)
        .await
        .unwrap_or_default();
    details.panels = figures::panels(
        whole,
        (!subject.is_everything()).then_some(part),
        place.total,
    )
    .await;
    details
        .panels
        .extend(breakdowns::code(&subject, part).await);
    details.panels.extend(place.panels);
    if let Some(samples) = samples {
        details
            .panels
            .extend(breakdowns::of_loads(&subject, samples).await);
    }
    details
        .panels
        .extend(breakdowns::threads(&subject, part).await);
    details
}
