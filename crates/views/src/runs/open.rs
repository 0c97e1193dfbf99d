//! The digests of the runs that are open together.

use std::rc::Rc;

use engine::{Cached, Engine};
use model::Dataset;
use report::{Role, parameter};

use super::digest::{Digest, digests};
use crate::params::Params;
use crate::sources::Sources;

pub struct Digests(pub Vec<Digest>);

impl Cached for Digests {
    fn heap_size(&self) -> usize {
        let figures = self.0.iter().flat_map(|it| it.figures.values());
        figures.map(|it| 128 * (1 + it.functions.len())).sum()
    }
}

/// One for each capture of a side, under those filters that mean the same in every run.
pub async fn of_role(sources: &Sources<'_>, params: &Params, role: Role) -> Rc<Digests> {
    let mut params = params.clone();
    let thinned = params.filter.one_in;
    params.filter = params.filter.only(|it| it.is_portable()).during(None);
    params.filter.one_in = thinned;
    params.view.set(parameter::TAB, "runs");
    let event = params.view.get(parameter::EVENT).map(str::to_owned);
    let make = async {
        let mut dataset = Dataset {
            counts: None,
            ..sources.engine.dataset(role).clone()
        };
        if let Some(modules) = sources
            .engine
            .modules(role)
            .filter(|_| role == Role::Baseline)
        {
            let ids = Vec::from_iter(
                modules
                    .all
                    .iter()
                    .filter_map(|it| Some(it.build_id.as_ref()?.as_bytes())),
            );
            dataset.library.borrow(&sources.main.library, &ids);
        }
        let mut all = Vec::new();
        for run in 0..dataset.runs.len().max(1) {
            let (name, own) = match dataset.of_run(run) {
                Some(own) => (dataset.run_name(run), own),
                None => (dataset.names().concat(), dataset.clone()),
            };
            let engine = Engine::new(own, Dataset::default());
            all.extend(digests(&Sources::open(&engine, &params).await, &params, &name, &[]).await);
        }
        Digests(all)
    };
    let key = (
        role,
        params.filter.clone(),
        params.assumptions.clone(),
        event,
    );
    sources.engine.awaited(key, make).await
}
