//! The fast path for questions about code: one pass tallies the records by site, and the rest is rolled up from that.

use std::rc::Rc;

use model::{CHUNK_ROWS, Profile};

use super::pass::SLICE;
use super::rows::Rows;
use super::segments::Summed;
use super::selected::Samples;
use super::tallies::{Narrow, Tallies};
use crate::cache::Cached;
use crate::dimension::{Dimension, INSTRUCTION};

impl Summed for Tallies {
    fn entries(profile: &Profile) -> usize {
        profile.sites.len()
    }

    fn empty(profile: &Profile) -> Self {
        Self::new(profile.sites.len(), profile)
    }

    fn add_records(&mut self, rows: Rows, ops: &[Narrow]) {
        rows.with_columns(|columns| self.add_rows(rows, columns, ops));
    }

    fn add_sums(&mut self, other: &Self) {
        self.add_all(other, |site| site as u32);
    }
}

struct BySite(Rc<Tallies>);

impl Cached for BySite {
    const PINNED: usize = 2;

    fn heap_size(&self) -> usize {
        self.0.heap_size()
    }
}

impl Samples<'_> {
    pub(super) async fn site_tallies(&self) -> Rc<Tallies> {
        let samples = self.simplified();
        if let Some(kept) = self.engine.kept::<BySite>(&samples.key(())) {
            return kept.0.clone();
        }
        self.engine
            .make_room::<BySite>(self.profile.sites.len() * size_of::<Narrow>());
        samples.summed(|it| BySite(Rc::new(it))).await.0.clone()
    }

    /// A tally for each group of a dimension that divides the code, by the group's number.
    pub async fn tallies(&self, by: Dimension) -> Rc<Tallies> {
        let (key, of_site) = (self.simplified().key(by), &self.code.of_site);
        if let Some(kept) = self.engine.kept(&key) {
            return kept;
        }
        let groups = self.own_groups(by).filter(|groups| groups.is_of_code());
        let groups = groups.expect("samples have every dimension of the code");
        if let Some(only) = groups.only {
            let all = self.sums().await.all;
            return self
                .engine
                .keep(key, Tallies::of_one(groups.len, only, all, self.profile));
        }
        let by_site = self.site_tallies().await;
        if by == INSTRUCTION && groups.len == of_site.len() {
            // Instructions are numbered in the order of their first site.
            return by_site;
        }
        let start = || (Tallies::new(groups.len, self.profile), 0);
        let step = |(tallies, done): &mut (Tallies, usize)| {
            let sites = *done..of_site.len().min(*done + SLICE * CHUNK_ROWS);
            *done = sites.end;
            tallies.add_some(&by_site, sites, |site| groups.of_instruction(of_site[site]));
            *done == of_site.len()
        };
        self.engine
            .resumed(key, start, step, |(tallies, _)| tallies)
            .await
    }
}
