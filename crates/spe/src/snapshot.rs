//! Snapshots are copies of a ring buffer, so each may begin with the end of the one before.

use memchr::memmem;

/// Enough for several records, which then occur once: they hold timestamps, addresses and latencies.
const ANCHOR: usize = 256;

/// Finds the part of each of a stream's snapshots that is new.
#[derive(Debug, Default)]
pub struct Overlap {
    /// The last snapshot, without its trailing zeros.
    previous: Vec<u8>,
    /// How many zeros it had. Some may be the writer's padding rather than the ring's bytes.
    zeros: usize,
}

impl Overlap {
    /// Takes a whole snapshot. Returns its new bytes, and whether they continue the last one's without a gap.
    ///
    /// Trailing zeros are held back until the next snapshot shows what they were; [`Overlap::held_back`] has them.
    pub fn admit(&mut self, mut snapshot: Vec<u8>) -> (&[u8], bool) {
        let len = snapshot
            .iter()
            .rposition(|&byte| byte != 0)
            .map_or(0, |last| last + 1);
        let shared = self.shared_prefix(&snapshot);
        self.zeros = snapshot.len() - len;
        snapshot.truncate(len);
        self.previous = snapshot;
        (&self.previous[shared.min(len)..], shared > 0)
    }

    /// The zeros that end the last snapshot, as many as can matter to its last record.
    pub fn held_back(&self) -> &'static [u8] {
        &[0; 8][..self.zeros.min(8)]
    }

    /// The length of the longest start of `snapshot` that is also the end of the previous one.
    fn shared_prefix(&self, snapshot: &[u8]) -> usize {
        let previous = &self.previous[..];
        let anchor = &previous[previous.len().saturating_sub(ANCHOR)..];
        let reach = &snapshot[..snapshot.len().min(previous.len())];
        // The number of candidates is bounded so that periodic data stays linear.
        let long = memmem::rfind_iter(reach, anchor)
            .take(16)
            .map(|at| at + anchor.len());
        // Less than a timestamp packet can be equal by chance, and holds no record.
        let short = (9..anchor.len().min(reach.len() + 1)).rev();
        long.chain(short)
            .find(|&len| previous.ends_with(&snapshot[..len]))
            .unwrap_or(0)
    }
}
