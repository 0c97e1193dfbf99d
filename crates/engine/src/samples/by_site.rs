//! The fast path for questions about code: one pass tallies the records by site, and the rest is rolled up from that.

use std::borrow::Borrow;
use std::rc::Rc;

use model::{CHUNK_ROWS, Profile};

use super::pass::SLICE;
use super::rows::Rows;
use super::segments::Summed;
use super::selected::Samples;
use super::site_counts::{Counting, SiteCounts};
use super::sums::Sums;
use super::tallies::{LARGE, Narrow, Tallies};
use crate::cache::Cached;
use crate::dimension::{Dimension, INSTRUCTION};

/// Whether the [`Sums`] are made in the same pass, which reads the columns once. Nearly every page needs both, but
/// one that does not should not wait for a large table.
fn shares_pass(profile: &Profile) -> bool {
    profile.sites.len() <= LARGE
}

/// The tallies are shared once the pass is over.
struct BySite<T = Rc<Tallies>> {
    tallies: T,
    sums: Option<Sums>,
}

impl<T: Borrow<Tallies> + 'static> Cached for BySite<T> {
    const PINNED: usize = 2;

    fn heap_size(&self) -> usize {
        self.tallies.borrow().heap_size() + self.sums.as_ref().map_or(0, Sums::heap_size)
    }
}

impl Summed for BySite<Tallies> {
    fn entries(profile: &Profile) -> usize {
        profile.sites.len() + Sums::entries(profile)
    }

    fn empty(profile: &Profile) -> Self {
        Self {
            tallies: Tallies::new(profile.sites.len(), profile),
            sums: shares_pass(profile).then(|| Sums::empty(profile)),
        }
    }

    fn add_records(&mut self, rows: Rows, ops: &[Narrow]) {
        rows.with_columns(|columns| {
            self.tallies.add_rows(rows, columns, ops);
            if let Some(sums) = &mut self.sums {
                sums.count_rows(rows, columns.ops, columns.latencies);
            }
        });
    }

    fn add_sums(&mut self, other: &Self) {
        self.tallies.add_all(&other.tallies, |site| site as u32);
        if let (Some(sums), Some(more)) = (&mut self.sums, &other.sums) {
            sums.add_sums(more);
        }
    }
}

impl Samples<'_> {
    async fn by_site(&self) -> Rc<BySite> {
        let samples = self.simplified();
        if let Some(kept) = self.engine.kept(&samples.key(())) {
            return kept;
        }
        self.engine
            .make_room::<BySite>(self.profile.sites.len() * size_of::<Narrow>());
        let share = |it: BySite<Tallies>| BySite {
            tallies: Rc::new(it.tallies),
            sums: it.sums,
        };
        samples.summed(share).await
    }

    /// Under a filter on outcomes there are no findings, so a page may well need no tallies. `None` under any other,
    /// or if they are there already.
    async fn site_counts(&self) -> Option<Rc<SiteCounts>> {
        let (samples, profile) = (self.simplified(), self.profile);
        let is_tallied = self.engine.kept::<BySite>(&samples.key(())).is_some();
        if is_tallied || !(profile.is_spe && shares_pass(profile) && samples.picks_outcomes()) {
            return None;
        }
        Some(samples.fold((), || Counting(profile)).await)
    }

    pub(super) async fn site_tallies(&self) -> Rc<Tallies> {
        self.by_site().await.tallies.clone()
    }

    pub async fn sums(&self) -> Rc<Sums> {
        let samples = self.simplified();
        if let Some(sums) = self.engine.kept(&samples.key(())) {
            return sums;
        }
        let profile = self.profile;
        let finish = |sums: Sums, by_site: Option<&Tallies>| Sums {
            all: match by_site.filter(|_| !profile.is_spe) {
                Some(by_site) => by_site.total(),
                None => sums.total(profile),
            },
            ..sums
        };
        if let Some(counts) = samples.site_counts().await {
            return (self.engine).keep(samples.key(()), finish(counts.sums.clone(), None));
        }
        let sites = match profile.is_spe && !shares_pass(profile) {
            true => None,
            false => Some(samples.by_site().await),
        };
        let by_site = sites.as_ref().map(|it| &*it.tallies);
        match sites.as_ref().and_then(|it| it.sums.clone()) {
            Some(sums) => self.engine.keep(samples.key(()), finish(sums, by_site)),
            None => samples.summed(|sums| finish(sums, by_site)).await,
        }
    }

    /// A tally for each group of a dimension that divides the code, by the group's number.
    pub async fn tallies(&self, by: Dimension) -> Rc<Tallies> {
        self.rolled_up(by, false).await
    }

    /// With `only_records`, their other counts and their latency may be missing.
    pub(super) async fn rolled_up(&self, by: Dimension, only_records: bool) -> Rc<Tallies> {
        let counts = match only_records {
            true => self.site_counts().await,
            false => None,
        };
        let (key, of_site) = (
            self.simplified().key((by, counts.is_some())),
            &self.code.of_site,
        );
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
        let by_site = match counts {
            Some(counts) => self
                .engine
                .cached(self.simplified().key(()), || counts.tallies()),
            None => self.site_tallies().await,
        };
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
