//! Panels that are worked out only while their sub-tab is on show.

use report::{Body, Layout, Panel, Table, parameter};

use crate::params::Params;
use crate::tab::Panels;

/// The panels of one tab, in order.
#[derive(Default)]
pub struct Lazy<'a>(Vec<(Vec<Panel>, Option<Panels<'a>>)>);

/// Stands for a panel that has not been asked for.
pub fn pending(id: &str, title: &str) -> Panel {
    let table = Table {
        is_pending: true,
        ..Table::default()
    };
    Panel::new(id, title, Body::Table(table))
}

impl<'a> Lazy<'a> {
    pub fn now(&mut self, panels: impl IntoIterator<Item = Panel>) {
        self.0.push((panels.into_iter().collect(), None));
    }

    /// The `stand_ins` have the ids and titles of what `work` gives, and are replaced by it.
    pub fn later<P: IntoIterator<Item = Panel>>(
        &mut self,
        stand_ins: impl Into<Vec<Panel>>,
        work: impl Future<Output = P> + 'a,
    ) {
        let work = Box::pin(async { work.await.into_iter().collect() });
        self.0.push((stand_ins.into(), Some(work)));
    }

    pub async fn finish(mut self, tab: &str, params: &Params) -> Vec<Panel> {
        // Work may give less than stood in for it, and another sub-tab is then on show.
        loop {
            let all = Vec::from_iter(self.0.iter().flat_map(|it| it.0.clone()));
            let layout = Layout::of(tab, &all);
            let shown = layout.shown(&all, params.view.get(parameter::PANEL));
            let is_wanted = |panel: &Panel| match &params.window {
                Some((id, _)) => panel.id == *id,
                None if params.detail.is_lazy => shown
                    .iter()
                    .flat_map(|it| &it.panels)
                    .any(|&at| all[at].id == panel.id),
                None => true,
            };
            let mut wanted = self.0.iter_mut().filter(|it| it.0.iter().any(is_wanted));
            let Some((panels, work)) =
                wanted.find_map(|(panels, work)| Some((panels, work.take()?)))
            else {
                return all;
            };
            *panels = work.await;
        }
    }
}
