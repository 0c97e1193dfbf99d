//! One CPU's trace hardware: it is told what ran, and writes packets. Its clocks are those of a Skylake-SP.

use super::{Format, Kind, Step, Timing};

pub const TSC_ART_RATIO: (u64, u64) = (308, 2);
pub const MTC_PERIOD: u64 = 3;
pub const MAX_NONTURBO_RATIO: u64 = 37;
const PSB_BYTES: usize = 16 << 10;
/// Time is kept in parts of a tick, and work in parts of a cycle.
const PARTS: u64 = 256;

const TIP: u8 = 0x0d;
const TIP_PGE: u8 = 0x11;
const TIP_PGD: u8 = 0x01;
const FUP: u8 = 0x1d;

pub struct Core {
    pub bytes: Vec<u8>,
    format: Format,
    width: u8,
    time: u64,
    /// The crystal's count at the next MTC, and the time then.
    next_mtc: (u64, u64),
    /// Work since the last CYC.
    work: u64,
    pub cbr: u64,
    /// Outcomes under a stop bit, the CYC of the first, and the TIPs that wait for them.
    outcomes: u64,
    outcomes_cycles: u64,
    deferred: Vec<u64>,
    returns: Vec<u64>,
    last_ip: u64,
    since_psb: usize,
}

impl Core {
    pub fn new(format: Format, width: u8, ticks: u64) -> Self {
        Self {
            bytes: Vec::new(),
            format,
            width,
            time: ticks * PARTS,
            next_mtc: (0, u64::MAX),
            work: 0,
            cbr: 30,
            outcomes: 1,
            outcomes_cycles: 0,
            deferred: Vec::new(),
            returns: Vec::new(),
            last_ip: 0,
            since_psb: 0,
        }
    }

    pub fn ticks(&self) -> u64 {
        self.time / PARTS
    }

    fn put(&mut self, head: &[u8], value: u64, length: usize) {
        self.bytes.extend_from_slice(head);
        self.bytes.extend_from_slice(&value.to_le_bytes()[..length]);
        self.since_psb += head.len() + length;
    }

    fn take_cycles(&mut self) -> u64 {
        let cycles = self.work / PARTS;
        self.work %= PARTS;
        cycles
    }

    fn put_cyc(&mut self, mut cycles: u64) {
        if self.format.timing == Timing::Cyc {
            self.put(
                &[(cycles << 3) as u8 | u8::from(cycles >= 32) << 2 | 3],
                0,
                0,
            );
            cycles >>= 5;
            while cycles != 0 {
                self.put(&[(cycles << 1) as u8 | u8::from(cycles >= 128)], 0, 0);
                cycles >>= 7;
            }
        }
    }

    /// What precedes a packet that has a time. With CYC, that includes the outcomes so far.
    fn stamp(&mut self) {
        if self.format.timing == Timing::Cyc {
            self.flush();
            let cycles = self.take_cycles();
            self.put_cyc(cycles);
        }
    }

    fn put_ip(&mut self, opcode: u8, ip: u64) {
        let (form, length) = match (ip ^ self.last_ip).leading_zeros() {
            48.. => (1, 2),
            32.. => (2, 4),
            _ => (3, 6),
        };
        self.put(&[form << 5 | opcode], ip, length);
        self.last_ip = ip;
    }

    fn ip_packet(&mut self, opcode: u8, ip: u64) {
        self.flush();
        self.stamp();
        self.put_ip(opcode, ip);
    }

    fn flush(&mut self) {
        let outcomes = std::mem::replace(&mut self.outcomes, 1);
        if outcomes != 1 {
            self.put_cyc(self.outcomes_cycles);
            match outcomes {
                ..128 => self.put(&[], outcomes << 1, 1),
                _ => self.put(&[2, 0xa3], outcomes, 6),
            }
        }
        for target in std::mem::take(&mut self.deferred) {
            self.put_ip(TIP, target);
        }
    }

    fn outcome(&mut self, taken: bool) {
        if self.outcomes == 1 {
            self.outcomes_cycles = self.take_cycles();
        }
        self.outcomes = self.outcomes << 1 | u64::from(taken);
        if self.outcomes >> if self.format.deferred_tips { 47 } else { 6 } != 0 {
            self.flush();
        }
    }

    fn schedule_mtc(&mut self, crystal: u64) {
        self.next_mtc = (crystal, crystal * TSC_ART_RATIO.0 / TSC_ART_RATIO.1 * PARTS);
    }

    /// Lets parts of a cycle pass.
    fn spend(&mut self, mut work: u64) {
        while self.time + work * MAX_NONTURBO_RATIO / self.cbr >= self.next_mtc.1 {
            let (crystal, time) = self.next_mtc;
            let part = (time - self.time) * self.cbr / MAX_NONTURBO_RATIO;
            (self.time, self.work, work) = (time, self.work + part, work.saturating_sub(part));
            self.stamp();
            self.put(&[0x59], crystal >> MTC_PERIOD, 1);
            self.schedule_mtc(crystal + (1 << MTC_PERIOD));
        }
        self.time += work * MAX_NONTURBO_RATIO / self.cbr;
        self.work += work;
    }

    /// Writes a PSB+, with a FUP if tracing is on.
    fn psb(&mut self, ip: Option<u64>) {
        self.flush();
        self.put(&[2, 0x82].repeat(8), 0, 0);
        (self.last_ip, self.since_psb) = (0, 0);
        self.returns.clear();
        self.stamp();
        if self.format.timing != Timing::None {
            self.put(&[0x19], self.ticks(), 7);
        }
        if matches!(self.format.timing, Timing::Mtc | Timing::Cyc) {
            let crystal = self.ticks() * TSC_ART_RATIO.1 / TSC_ART_RATIO.0;
            let fast_counter = self.ticks() - crystal * TSC_ART_RATIO.0 / TSC_ART_RATIO.1;
            self.put(&[2, 0x73], crystal & 0xffff | fast_counter << 24, 5);
            self.schedule_mtc((crystal + 1).next_multiple_of(1 << MTC_PERIOD));
        }
        self.put(&[2, 0x03], self.cbr, 2);
        if let Some(ip) = ip {
            self.put_mode();
            self.put_ip(FUP, ip);
        }
        self.put(&[2, 0x23], 0, 0);
    }

    fn put_mode(&mut self) {
        self.put(&[0x99, if self.width == 64 { 1 } else { 2 }], 0, 0);
    }

    /// The kernel arms the hardware at `ticks`, and returns to the program a little later.
    pub fn switch_in(&mut self, ticks: u64, ip: u64) {
        (self.time, self.work) = (self.time.max(ticks * PARTS), 0);
        self.psb(None);
        self.spend(2000 * PARTS);
        self.put_mode();
        self.ip_packet(TIP_PGE, ip);
    }

    /// An interrupt before the instruction at `ip` ends a turn, unless the program has ended.
    pub fn switch_out(&mut self, ip: Option<u64>) {
        if let Some(ip) = ip {
            self.ip_packet(FUP, ip);
            self.put(&[TIP_PGD], 0, 0);
        }
        self.spend(2000 * PARTS);
        self.next_mtc.1 = u64::MAX;
    }

    /// An interrupt before the instruction at `ip`, which then runs.
    pub fn interrupt(&mut self, ip: u64) {
        self.ip_packet(FUP, ip);
        self.enter_kernel(Some(ip));
    }

    fn enter_kernel(&mut self, back: Option<u64>) {
        if self.format.kernel {
            self.ip_packet(TIP, super::KERNEL + 0x1000);
            (0..20).for_each(|bit| self.outcome(bit % 3 == 0));
            self.ip_packet(TIP, super::KERNEL + 0x2040);
        }
        if !self.format.kernel || back.is_none() {
            self.flush();
            self.stamp();
            self.put(&[TIP_PGD], 0, 0);
        }
        if let Some(ip) = back {
            self.spend(900 * PARTS);
            self.ip_packet(if self.format.kernel { TIP } else { TIP_PGE }, ip);
        }
    }

    /// The hardware drops everything from the last packet up to the instruction at `ip`.
    pub fn overflow(&mut self, ip: u64) {
        self.flush();
        self.spend(300 * PARTS);
        self.put(&[2, 0xf3], 0, 0);
        self.returns.clear();
        self.put_ip(FUP, ip);
    }

    /// An instruction runs, and the one at `next` follows.
    pub fn execute(&mut self, step: &Step, next: Option<u64>) {
        if self.since_psb >= PSB_BYTES {
            self.psb(Some(step.address));
        }
        // A made-up cost: most instructions take a fraction of a cycle, and a few stall.
        let hash = step.address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56;
        self.spend(if hash < 12 {
            5 * PARTS + (self.time >> 6 & 511)
        } else {
            60 + hash / 4
        });
        let Some(next) = next.filter(|_| step.kind != Kind::SystemCall) else {
            return self.enter_kernel(next);
        };
        if matches!(step.kind, Kind::Call | Kind::IndirectCall) {
            if self.returns.len() == 64 {
                self.returns.remove(0);
            }
            self.returns.push(step.after);
        }
        match step.kind {
            Kind::Conditional => self.outcome(next != step.after),
            Kind::Return if self.returns.pop() == Some(next) && !self.format.noretcomp => {
                self.outcome(true)
            }
            Kind::IndirectCall | Kind::IndirectJump
                if self.format.deferred_tips && self.outcomes != 1 =>
            {
                self.deferred.push(next)
            }
            Kind::Return | Kind::IndirectCall | Kind::IndirectJump => self.ip_packet(TIP, next),
            Kind::Plain | Kind::Call | Kind::SystemCall => {}
        }
    }
}
