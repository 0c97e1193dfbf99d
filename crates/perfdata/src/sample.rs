//! SAMPLE records, whose layout follows from their event's `sample_type`.

use crate::attr::{read_format, sample::*};
use crate::bytes::Cursor;
use crate::{Attr, Branches, CpuMode, Registers, SampleId, Thread, Words, attr};

/// `PERF_CONTEXT_USER_DEFERRED`. A cookie follows, and ends the chain.
const USER_DEFERRED: u64 = 640u64.wrapping_neg();

/// An ordinary sample. Fields that its event does not record are absent or empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sample<'a> {
    /// Event, thread, time and CPU.
    pub id: SampleId,
    pub cpumode: CpuMode,
    pub ip: Option<u64>,
    /// Events that this sample stands for: its own period, else the attr's, else 1.
    pub period: u64,
    /// The data address.
    pub addr: Option<u64>,
    /// The same in physical memory, or 0.
    pub phys_addr: Option<u64>,
    /// Usually a latency in cycles.
    pub weight: Option<u64>,
    /// The rest of a weight struct, or zeros: the instruction's latency, then on x86 its retire
    /// latency and on POWER its cycles in the pipeline.
    pub more_weights: [u16; 2],
    /// See [`DataSource`](crate::memory::DataSource).
    pub data_src: Option<u64>,
    /// Innermost first, with the kernel's context markers; see [`Sample::frames`].
    pub callchain: Words<'a>,
    pub branches: Branches<'a>,
    /// As they were in user mode, also when the sample is of the kernel.
    pub registers: Registers<'a>,
    /// The user stack from its pointer upwards, as far as the kernel could copy it.
    pub stack: &'a [u8],
    /// Counters that were read with the sample.
    pub counters: Counters<'a>,
    /// A fragment of trace that ends at the sample.
    pub aux: &'a [u8],
}

/// The counters of a sample's event or group.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters<'a> {
    words: Words<'a>,
    format: u64,
}

/// One cumulative count in a sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counter {
    /// One of some event's [`ids`](crate::Event::ids).
    pub id: Option<u64>,
    pub value: u64,
}

impl<'a> Counters<'a> {
    fn parse(at: &mut Cursor<'a>, format: u64) -> Option<Self> {
        let (first, stride, _) = Self::layout(format);
        let count = match format & read_format::GROUP {
            0 => 1,
            _ => at.remaining_words().get(0)?,
        };
        let words = at.words(
            count
                .checked_mul(stride as u64)?
                .checked_add(first as u64)?,
        )?;
        Some(Self { words, format })
    }

    /// In words: the first value, the step to the next, and the step from a value to its id.
    fn layout(format: u64) -> (usize, usize, usize) {
        use read_format::*;
        let times = (format & (TOTAL_TIME_ENABLED | TOTAL_TIME_RUNNING)).count_ones() as usize;
        let each = 1 + (format & (ID | LOST)).count_ones() as usize;
        match format & GROUP {
            0 => (0, each + times, 1 + times),
            _ => (1 + times, each, 1),
        }
    }

    /// The counts, the group's leader first.
    pub fn iter(&self) -> impl Iterator<Item = Counter> + use<'a> {
        let Self { words, format } = *self;
        let (first, stride, to_id) = Self::layout(format);
        (first..).step_by(stride).map_while(move |at| {
            let id = words
                .get(at + to_id)
                .filter(|_| format & read_format::ID != 0);
            Some(Counter {
                id,
                value: words.get(at)?,
            })
        })
    }
}

impl<'a> Sample<'a> {
    /// The call chain's addresses, innermost first, without the context markers.
    pub fn frames(&self) -> impl DoubleEndedIterator<Item = u64> + use<'a> {
        let words = self.callchain.iter();
        let count = words.len() - usize::from(self.deferred_cookie().is_some());
        words
            .take(count)
            .filter(|&word| word < 4095u64.wrapping_neg())
    }

    /// Present if the chain's user part comes later, in a [`DeferredCallchain`](crate::DeferredCallchain).
    pub fn deferred_cookie(&self) -> Option<u64> {
        let mut words = self.callchain.iter();
        words
            .next_back()
            .filter(|_| words.next_back() == Some(USER_DEFERRED))
    }

    pub(crate) fn parse(mut at: Cursor<'a>, misc: u16, event: usize, attr: &Attr) -> Option<Self> {
        let word = |at: &mut Cursor, field| word(at, attr, field);
        let skip = |at: &mut Cursor, fields| skip(at, attr, fields);
        let mut sample = Self {
            cpumode: CpuMode::from_misc(misc),
            ..Self::default()
        };
        sample.id.event = event;
        skip(&mut at, IDENTIFIER)?;
        sample.ip = word(&mut at, IP)?;
        if attr.samples(TID) {
            sample.id.thread = Thread {
                pid: at.u32()?,
                tid: at.u32()?,
            }
            .known();
        }
        sample.id.time = word(&mut at, TIME)?;
        sample.addr = word(&mut at, ADDR)?;
        skip(&mut at, ID | STREAM_ID)?;
        if attr.samples(CPU) {
            sample.id.cpu = at.section(8)?.u32().filter(|&cpu| cpu != u32::MAX);
        }
        let fixed_period = if attr.has(attr::flag::FREQ) {
            1
        } else {
            attr.sample_period.max(1)
        };
        sample.period = word(&mut at, PERIOD)?.unwrap_or(fixed_period);
        if attr.samples(READ) {
            sample.counters = Counters::parse(&mut at, attr.read_format)?;
        }
        if let Some(depth) = word(&mut at, CALLCHAIN)? {
            sample.callchain = at.words(depth)?;
        }
        if attr.samples(WEIGHT | WEIGHT_STRUCT | DATA_SRC | AUX) {
            sample.parse_rest(at, attr)?;
        } else if attr.samples(BRANCH_STACK | REGS_USER | STACK_USER) {
            // A sample whose stack is unreadable still counts where it was taken.
            _ = sample.parse_rest(at, attr);
        }
        Some(sample)
    }

    /// The fields after the call chain.
    fn parse_rest(&mut self, mut at: Cursor<'a>, attr: &Attr) -> Option<()> {
        if attr.samples(RAW) {
            let size = at.u32()?;
            at.take(size)?;
        }
        if attr.samples(BRANCH_STACK) {
            self.branches = Branches::parse(&mut at, attr.branch_sample_type)?;
        }
        if attr.samples(REGS_USER) {
            self.registers = Registers::parse(&mut at, attr.sample_regs_user)?;
        }
        if let Some(size @ 1..) = word(&mut at, attr, STACK_USER)? {
            let room = at.take(size)?;
            self.stack = &room[..at.u64()?.min(size) as usize];
        }
        self.weight = word(&mut at, attr, WEIGHT | WEIGHT_STRUCT)?;
        // The struct's main latency is the low half of the word in either byte order.
        if let Some(weight) = self.weight.as_mut().filter(|_| attr.samples(WEIGHT_STRUCT)) {
            self.more_weights = [(*weight >> 32) as u16, (*weight >> 48) as u16];
            *weight &= u64::from(u32::MAX);
        }
        self.data_src = word(&mut at, attr, DATA_SRC)?;
        if attr.samples(AUX | PHYS_ADDR) {
            skip(&mut at, attr, TRANSACTION)?;
            if attr.samples(REGS_INTR) {
                Registers::parse(&mut at, attr.sample_regs_intr)?;
            }
            self.phys_addr = word(&mut at, attr, PHYS_ADDR)?;
        }
        if attr.samples(AUX) {
            skip(&mut at, attr, CGROUP | DATA_PAGE_SIZE | CODE_PAGE_SIZE)?;
            let size = at.u64()?;
            self.aux = at.take(size)?;
        }
        Some(())
    }
}

/// A field of one word, if the event records it.
#[inline]
fn word(at: &mut Cursor, attr: &Attr, field: u64) -> Option<Option<u64>> {
    match attr.samples(field) {
        true => at.u64().map(Some),
        false => Some(None),
    }
}

#[inline]
fn skip(at: &mut Cursor, attr: &Attr, fields: u64) -> Option<()> {
    at.take((attr.sample_type & fields).count_ones() * 8)
        .map(drop)
}
