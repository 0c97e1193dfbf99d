//! Snapshots are copies of a ring buffer, so each may begin with the end of the one before.

use memchr::memmem;

/// Enough for several records, which then occur once: they hold timestamps, addresses and latencies.
const ANCHOR: usize = 256;
/// How much of an overlap is compared.
const TAIL: usize = 4096;

/// Finds the part of each of a stream's snapshots that is new.
#[derive(Debug, Default)]
pub struct Overlap {
    /// The end of the stream so far, without its trailing zeros.
    tail: Vec<u8>,
    /// How many zeros it had. Some may be the writer's padding rather than the ring's bytes.
    zeros: usize,
    /// Whether the decoder has yet to see them.
    held: bool,
}

impl Overlap {
    /// Takes a whole snapshot. Returns its new bytes, and whether they continue the stream without a gap.
    ///
    /// Trailing zeros are held back until the next snapshot shows what they were; [`Overlap::held_back`] has them.
    pub fn admit<'a>(&mut self, snapshot: &'a [u8]) -> (&'a [u8], bool) {
        let shared = self.shared_prefix(snapshot);
        *self = Self::default();
        self.pass(snapshot);
        self.held = true;
        let len = snapshot.len() - self.zeros;
        (&snapshot[shared.min(len)..len], shared > 0)
    }

    /// Notes bytes that went straight to the decoder. A ring that has not wrapped yet looks like any other stream.
    pub fn pass(&mut self, bytes: &[u8]) {
        self.held = false;
        let Some(last) = bytes.iter().rposition(|&byte| byte != 0) else {
            self.zeros = self.zeros.saturating_add(bytes.len());
            return;
        };
        let len = self.tail.len() + self.zeros.min(TAIL);
        self.tail.resize(if last < TAIL { len } else { 0 }, 0);
        self.tail
            .extend_from_slice(&bytes[(last + 1).saturating_sub(TAIL)..=last]);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL));
        self.zeros = bytes.len() - last - 1;
    }

    /// The zeros that end the last snapshot, as many as can matter to its last record.
    pub fn held_back(&self) -> &'static [u8] {
        &[0; 8][..if self.held { self.zeros.min(8) } else { 0 }]
    }

    /// The length of the longest start of `snapshot` that is also the end of the stream.
    fn shared_prefix(&self, snapshot: &[u8]) -> usize {
        let tail = &self.tail[..];
        let anchor = &tail[tail.len().saturating_sub(ANCHOR)..];
        let reach = if tail.len() < TAIL {
            &snapshot[..snapshot.len().min(tail.len())]
        } else {
            snapshot
        };
        // The number of candidates is bounded so that periodic data stays linear.
        let long = memmem::rfind_iter(reach, anchor)
            .take(16)
            .map(|at| at + anchor.len());
        // Less than a timestamp packet can be equal by chance, and holds no record.
        let short = (9..anchor.len().min(reach.len() + 1)).rev();
        long.chain(short)
            .find(|&len| tail.ends_with(&snapshot[len.saturating_sub(TAIL)..len]))
            .unwrap_or(0)
    }
}
