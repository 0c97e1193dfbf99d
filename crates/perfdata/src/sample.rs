//! SAMPLE records, whose layout follows from their event's `sample_type`.

use crate::attr::{read_format, sample::*};
use crate::bytes::Cursor;
use crate::{Attr, CpuMode, SampleId, Thread, Words, attr};

const BRANCH_HW_INDEX: u64 = 1 << 17;
const BRANCH_COUNTERS: u64 = 1 << 19;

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
    /// Usually a latency in cycles.
    pub weight: Option<u64>,
    /// `perf_mem_data_src`.
    pub data_src: Option<u64>,
    /// Innermost first, with the kernel's context markers; see [`Sample::frames`].
    pub callchain: Words<'a>,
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
        self.callchain
            .iter()
            .filter(|&word| word < 4095u64.wrapping_neg())
    }

    pub(crate) fn parse(mut at: Cursor<'a>, misc: u16, event: usize, attr: &Attr) -> Option<Self> {
        let word = |at: &mut Cursor, field| match attr.samples(field) {
            true => at.u64().map(Some),
            false => Some(None),
        };
        let skip = |at: &mut Cursor, fields: u64| {
            at.take((attr.sample_type & fields).count_ones() * 8)
                .map(drop)
        };
        let registers = |at: &mut Cursor, field, mask: u64| match word(at, field)? {
            None | Some(0) => Some(()),
            Some(_abi) => at.take(mask.count_ones() * 8).map(drop),
        };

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
        if !attr.samples(WEIGHT | WEIGHT_STRUCT | DATA_SRC | AUX) {
            return Some(sample);
        }

        if attr.samples(RAW) {
            let size = at.u32()?;
            at.take(size)?;
        }
        if let Some(branches) = word(&mut at, BRANCH_STACK)? {
            let has = |bit| u64::from(attr.branch_sample_type & bit != 0);
            at.words(has(BRANCH_HW_INDEX))?;
            at.words(branches.checked_mul(3 + has(BRANCH_COUNTERS))?)?;
        }
        registers(&mut at, REGS_USER, attr.sample_regs_user)?;
        if let Some(size @ 1..) = word(&mut at, STACK_USER)? {
            at.take(size.checked_add(8)?)?;
        }
        // The struct's main latency is the low half of the word in either byte order.
        let mask = if attr.samples(WEIGHT_STRUCT) {
            u32::MAX.into()
        } else {
            u64::MAX
        };
        sample.weight = word(&mut at, WEIGHT | WEIGHT_STRUCT)?.map(|weight| weight & mask);
        sample.data_src = word(&mut at, DATA_SRC)?;
        if attr.samples(AUX) {
            skip(&mut at, TRANSACTION)?;
            registers(&mut at, REGS_INTR, attr.sample_regs_intr)?;
            skip(
                &mut at,
                PHYS_ADDR | CGROUP | DATA_PAGE_SIZE | CODE_PAGE_SIZE,
            )?;
            let size = at.u64()?;
            sample.aux = at.take(size)?;
        }
        Some(sample)
    }
}
