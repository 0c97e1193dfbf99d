//! Memory held back during a load, so that whatever was loaded can be shown even if the browser has no more.

const BLOCK: usize = 8 << 20;
const HOLE: usize = 128 << 10;
/// Smaller captures need no reserve.
const LEAST_HELD: usize = BLOCK;
/// Answers take about a quarter as much as the records, after some tables of fixed size.
const HELD_EACH_BLOCK: usize = 4 * BLOCK;
const FEWEST_BLOCKS: usize = 4;
const MOST_BLOCKS: usize = 24;

/// Nothing writes to it, so it takes address space only.
#[derive(Default)]
pub struct Reserve(Vec<Vec<u8>>);

fn block(size: usize) -> Option<Vec<u8>> {
    let mut block = Vec::new();
    block.try_reserve_exact(size).ok()?;
    Some(std::hint::black_box(block))
}

impl Reserve {
    /// Grows to suit the bytes that the capture holds so far. Returns false when memory runs short.
    pub fn keep_up(&mut self, held: usize) -> bool {
        if held < LEAST_HELD {
            return true;
        }
        let wanted = (FEWEST_BLOCKS + held / HELD_EACH_BLOCK).min(MOST_BLOCKS);
        self.0
            .extend((self.0.len()..wanted).map_while(|_| block(BLOCK)));
        // One more block must be free for the load to go on. Asking for it also makes the memory grow in large
        // steps: the allocator would add just what it lacks, and each growth is slow.
        // Records also fit in the holes that an earlier capture has left.
        let in_holes = || {
            (0..BLOCK / HOLE)
                .map(|_| block(HOLE))
                .collect::<Option<Vec<_>>>()
        };
        block(BLOCK).is_some() || in_holes().is_some()
    }
}
