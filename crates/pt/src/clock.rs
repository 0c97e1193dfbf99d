//! From TSC, TMA, MTC, CYC and CBR to TSC ticks (Intel SDM volume 3, "Tracking Time").

use crate::Settings;

/// The crystal's position since the last TMA.
#[derive(Clone, Copy, Debug)]
struct Crystal {
    /// The ticks at the MTC period's edge before the TMA.
    base: u64,
    elapsed: u64,
    last: u8,
    /// With a period above 8, the TMA lacks the top bits of `last` until an MTC supplies them.
    partial: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Clock {
    settings: Settings,
    /// Never steps back, although a TSC or MTC can land before what the packets ahead of it implied.
    pub now: u64,
    pub cycles: u64,
    pub cbr: u8,
    /// The last TSC or MTC, and the ticks that CYCs have added since, with 16 bits of fraction.
    anchor: u64,
    fraction: u64,
    /// Ticks a cycle with 16 bits of fraction, or 0.
    ticks_per_cycle: u64,
    /// A TSC that waits for its TMA.
    tsc: Option<u64>,
    crystal: Option<Crystal>,
}

impl Clock {
    pub fn new(settings: Settings, start: u64) -> Self {
        Self {
            settings,
            now: start,
            cycles: 0,
            cbr: 0,
            anchor: start,
            fraction: 0,
            ticks_per_cycle: 0,
            tsc: None,
            crystal: None,
        }
    }

    /// Whether CYC packets move the time.
    pub fn converts_cycles(&self) -> bool {
        self.ticks_per_cycle != 0
    }

    fn set(&mut self, ticks: u64) {
        (self.anchor, self.fraction, self.now) = (ticks, 0, self.now.max(ticks));
    }

    pub fn tsc(&mut self, ticks: u64) {
        self.set(ticks);
        (self.tsc, self.crystal) = (Some(ticks), None);
    }

    /// After lost data, MTCs and CYCs mean nothing until the next TSC.
    pub fn forget(&mut self) {
        (self.tsc, self.crystal) = (None, None);
    }

    pub fn tma(&mut self, ctc: u16, fast_counter: u16) {
        let period = self
            .settings
            .mtc_period
            .filter(|_| self.settings.reads_mtc());
        let Some((tsc, period)) = self.tsc.take().zip(period) else {
            return;
        };
        let into_period = self
            .settings
            .ticks_of_crystal(u64::from(ctc) % (1 << period));
        let base = tsc.saturating_sub(into_period + u64::from(fast_counter));
        self.crystal = Some(Crystal {
            base,
            elapsed: 0,
            last: (ctc >> period) as u8,
            partial: period > 8,
        });
    }

    pub fn mtc(&mut self, mtc: u8) {
        let (Some(crystal), Some(period)) = (&mut self.crystal, self.settings.mtc_period) else {
            return;
        };
        let known_bits = if crystal.partial { 16 - period } else { 8 };
        // An equal value is a whole turn of the bits that are known.
        let steps =
            u64::from(mtc.wrapping_sub(crystal.last).wrapping_sub(1)) % (1 << known_bits) + 1;
        crystal.elapsed += steps << period;
        (crystal.last, crystal.partial) = (mtc, false);
        let ticks = crystal
            .base
            .saturating_add(self.settings.ticks_of_crystal(crystal.elapsed));
        self.set(ticks);
    }

    #[inline(always)]
    pub fn cyc(&mut self, cycles: u64) {
        // The hardware's counter is far narrower; more than this is damage.
        let cycles = if cycles >> 32 == 0 { cycles } else { 0 };
        self.cycles = self.cycles.wrapping_add(cycles);
        self.fraction = self.fraction.saturating_add(cycles * self.ticks_per_cycle);
        self.now = self
            .now
            .max(self.anchor.saturating_add(self.fraction >> 16));
    }

    pub fn cbr(&mut self, ratio: u8) {
        self.cbr = ratio;
        self.ticks_per_cycle = (u64::from(self.settings.max_nonturbo_ratio) << 16)
            .checked_div(ratio.into())
            .unwrap_or(0);
    }
}

/// The whole counter whose low 56 bits are `low` and which lies nearest to `reference`.
pub(crate) fn widen_tsc(low: u64, reference: u64) -> u64 {
    let difference = (low.wrapping_sub(reference) << 8) as i64 >> 8;
    reference
        .checked_add_signed(difference)
        .unwrap_or(reference >> 56 << 56 | low)
}
