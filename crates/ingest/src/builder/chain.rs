//! The call chain that a sample holds.

use std::collections::TryReserveError;

use model::{Numbering, Within, Word, is_kernel};
use perfdata::Sample;
use xxhash_rust::xxh3::xxh3_128;

/// The kernel's default limit is 127 frames, and a record cannot hold more than this.
const DEEPEST_STACK: usize = 8192;
const MOST_RECENT: usize = 1 << 19;

/// A runtime address under its callers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct RawFrame(Within);

impl RawFrame {
    /// `stack` is the caller's number plus one, or 0.
    pub fn new(stack: u32, address: u64) -> Self {
        Self(Within {
            address,
            owner: stack,
        })
    }

    pub fn caller(self) -> Option<u32> {
        self.0.owner.checked_sub(1)
    }

    pub fn address(self) -> u64 {
        self.0.address
    }
}

impl Word for RawFrame {
    #[inline]
    fn word(self) -> u64 {
        self.0.word()
    }

    /// The new frames of a chain are numbered one after another.
    #[inline]
    fn likely_id(self) -> Option<u32> {
        Some(self.0.owner)
    }
}

/// Outermost first. With `--call-graph lbr`, the callers in user mode are the calls in the branch stack.
fn outermost_first<'a>(sample: &Sample<'a>) -> impl Iterator<Item = u64> + use<'a> {
    let calls = Some(sample.branches).filter(|it| it.is_call_stack() && !it.is_empty());
    let in_user_mode = |address: &u64| *address != 0 && !is_kernel(*address);
    let user = calls.map(|calls| {
        let calls = || calls.iter().filter(move |call| in_user_mode(&call.from));
        let entered = calls().next().map(|call| call.to);
        let interrupted = sample
            .frames()
            .chain(sample.ip)
            .find(in_user_mode)
            .or(entered);
        // A caller is looked up one byte before its address, as a return address must be.
        calls().rev().map(|call| call.from + 1).chain(interrupted)
    });
    let is_replaced = user.is_some();
    let rest = sample
        .frames()
        .rev()
        .filter(move |&it| !is_replaced || is_kernel(it));
    user.into_iter().flatten().chain(rest)
}

/// The callers of recent samples, each as a hash of 128 bits and its stack. Most samples repeat some, and numbering
/// them frame by frame would wait for memory at every fork of the tree.
#[derive(Default)]
pub(super) struct Recent(Vec<([u32; 4], u32)>);

impl Recent {
    pub fn heap_size(&self) -> usize {
        size_of_val(&*self.0)
    }

    /// Numbers a sample's frames, and gives the innermost plus one.
    pub fn stack(
        &mut self,
        frames: &mut Numbering<RawFrame>,
        sample: &Sample,
    ) -> Result<u32, TryReserveError> {
        let wanted = (frames.values().len() / 8)
            .next_power_of_two()
            .clamp(64, MOST_RECENT);
        if self.0.len() < wanted {
            self.0.try_reserve_exact(wanted - self.0.len())?;
            self.0.clear();
            self.0.resize(wanted, Default::default());
        }
        let mut add = |stack, address| Ok(frames.id(RawFrame::new(stack, address))? + 1);
        let is_plain = !sample.branches.is_call_stack() && sample.deferred_cookie().is_none();
        let Some(leaf) = sample.frames().next().filter(|_| is_plain) else {
            return outermost_first(sample).take(DEEPEST_STACK).try_fold(0, add);
        };
        let outer = sample
            .callchain
            .iter()
            .take_while(|&word| word != leaf)
            .count()
            + 1;
        let hash = xxh3_128(sample.callchain.bytes_from(outer));
        let (key, slot) = (
            [0, 32, 64, 96].map(|at| (hash >> at) as u32),
            hash as usize & (wanted - 1),
        );
        if self.0[slot].0 != key {
            let callers = sample.frames().count() - 1;
            self.0[slot] = (
                key,
                sample.frames().rev().take(callers).try_fold(0, &mut add)?,
            );
        }
        add(self.0[slot].1, leaf)
    }
}
