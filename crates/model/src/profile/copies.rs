//! The stack copies of `--call-graph dwarf`, in a small part of their size.
//!
//! Unwinding follows only addresses, so any other word is forgotten. And a stack changes little from one sample to
//! the next, so the writer and the reader each keep an image of the stacks so far, and the log holds the changes.
//! This works for a pipe, a gzip stream and a download too, none of which can be read again.

use std::hint::select_unpredictable;

use symbols::{Arch, Registers};

/// Threads share the image, each at an offset of its own. An overlap costs only space in the log.
const IMAGE_WORDS: usize = 1 << 20;
/// A record's size has 16 bits.
const MOST_WORDS: usize = 1 << 13;
const BLOCK: usize = 1 << 20;
const LARGEST_ENTRY: usize = 64 + 9 * MOST_WORDS;

/// A word is coded as itself if it is 0 or `NO_ADDRESS`, as `LITERAL` and 7 bytes, or as its slot among the recent.
const NO_ADDRESS: u64 = 1;
const LITERAL: u8 = 2;
const FIRST_SLOT: usize = 3 << 8;
const SLOTS: usize = 1 << 16;

type Word = [u8; 8];

/// All that unwinding can tell about a word. A signed return address has at most 55 bits.
fn essence(word: Word) -> u64 {
    let word = u64::from_le_bytes(word);
    let is_address = (0x1000..0x100_0000_0000_0000).contains(&word);
    select_unpredictable(is_address, word, word.min(NO_ADDRESS))
}

fn slot(word: u64) -> usize {
    let hash = word.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
    FIRST_SLOT + ((hash * (SLOTS - FIRST_SLOT) as u64) >> 32) as usize
}

/// What has gone by, as the writer and the reader both know it.
struct History {
    image: Vec<Word>,
    recent: Vec<u64>,
}

impl Default for History {
    fn default() -> Self {
        Self {
            image: vec![[0; 8]; 1 + IMAGE_WORDS + MOST_WORDS],
            recent: vec![0; SLOTS],
        }
    }
}

/// In the order of the file. No entry spans two blocks.
#[derive(Default)]
pub struct Copies {
    blocks: Vec<Vec<u8>>,
    len: u32,
    /// Only while it is written.
    history: Option<History>,
}

/// The bytes from the stack pointer to the first whole word.
fn misalignment(sp: u64) -> usize {
    (sp.wrapping_neg() % 8) as usize
}

impl Copies {
    /// Gives the copy's number, or `None` if memory has run out.
    pub fn push(&mut self, tid: u32, registers: Registers, stack: &[u8]) -> Option<u32> {
        if (self.blocks.last()).is_none_or(|block| block.len() + LARGEST_ENTRY > BLOCK) {
            let mut block = Vec::new();
            block.try_reserve_exact(BLOCK).ok()?;
            self.blocks.push(block);
        }
        let (log, history) = (
            self.blocks.last_mut()?,
            self.history.get_or_insert_default(),
        );
        let aligned = stack.get(misalignment(registers.sp)..).unwrap_or_default();
        let words = aligned.as_chunks().0;
        let words = &words[..words.len().min(MOST_WORDS)];
        let offset = u64::from(tid).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40;
        let start = 1 + ((registers.sp.div_ceil(8) + offset) % IMAGE_WORDS as u64) as usize;
        let is_arm = u64::from(registers.arch == Arch::Aarch64);
        let place = (start as u64) << 32 | (words.len() as u64) << 1 | is_arm;
        let Registers { pc, sp, fp, lr, .. } = registers;
        log.extend([place, pc, sp, fp, lr].map(u64::to_le_bytes).as_flattened());
        let image = &mut history.image[start..][..words.len()];
        let ((eights, rest), (old_eights, old_rest)) =
            (words.as_chunks::<8>(), image.as_chunks_mut::<8>());
        for (new, old) in eights.iter().zip(old_eights) {
            write_changes(new, old, log, &mut history.recent);
        }
        if !rest.is_empty() {
            write_changes(rest, old_rest, log, &mut history.recent);
        }
        self.len += 1;
        Some(self.len - 1)
    }

    /// Must follow the last `push`.
    pub fn finish(&mut self) {
        self.history = None;
        self.blocks
            .last_mut()
            .into_iter()
            .for_each(Vec::shrink_to_fit);
    }

    pub fn count(&self) -> usize {
        self.len as usize
    }

    pub fn heap_size(&self) -> usize {
        self.blocks.iter().map(Vec::capacity).sum()
    }

    /// Visits each copy with its number. Its words are the same as far as unwinding can tell.
    pub fn for_each(&self, mut visit: impl FnMut(usize, Registers, &[u8])) {
        let (mut history, mut number) = (History::default(), 0);
        for block in &self.blocks {
            let mut log = &block[..];
            while !log.is_empty() {
                let [place, pc, sp, fp, lr] = [(); 5].map(|()| u64::from_le_bytes(take(&mut log)));
                let (start, len) = ((place >> 32) as usize, (place as u32 >> 1) as usize);
                for words in history.image[start..][..len].chunks_mut(8) {
                    let [mut changes] = take(&mut log);
                    while changes != 0 {
                        words[changes.trailing_zeros() as usize] =
                            read_word(&mut log, &mut history.recent).to_le_bytes();
                        changes &= changes - 1;
                    }
                }
                let arch = if place & 1 == 1 {
                    Arch::Aarch64
                } else {
                    Arch::X86_64
                };
                let bytes = 8 * start - misalignment(sp)..8 * (start + len);
                visit(
                    number,
                    Registers {
                        arch,
                        pc,
                        sp,
                        fp,
                        lr,
                    },
                    &history.image.as_flattened()[bytes],
                );
                number += 1;
            }
        }
    }
}

/// A bit for each of up to eight words that has changed, and then those words.
#[inline(always)]
fn write_changes(new: &[Word], old: &mut [Word], log: &mut Vec<u8>, recent: &mut [u64]) {
    let pairs = || new.iter().zip(&*old).map(|(&new, &old)| (new, old));
    let differences = pairs().map(|(new, old)| u64::from_le_bytes(new) ^ u64::from_le_bytes(old));
    if differences.fold(0, |all, it| all | it) == 0 {
        return log.push(0);
    }
    // A branch for each word would often be mispredicted.
    let bits = pairs().map(|(new, old)| u8::from(essence(new) != essence(old)));
    let mut changes = bits.enumerate().fold(0, |all, (at, bit)| all | bit << at);
    old.copy_from_slice(new);
    log.push(changes);
    while changes != 0 {
        write_word(essence(new[changes.trailing_zeros() as usize]), log, recent);
        changes &= changes - 1;
    }
}

#[inline(always)]
fn write_word(word: u64, log: &mut Vec<u8>, recent: &mut [u64]) {
    let slot = slot(word);
    let is_small = word <= NO_ADDRESS;
    // Slot 0 takes the small ones, and is never named.
    let is_recent =
        std::mem::replace(&mut recent[select_unpredictable(is_small, 0, slot)], word) == word;
    let by_slot = (u64::from((slot as u16).swap_bytes()), 2);
    let address = select_unpredictable(is_recent, by_slot, (word << 8 | u64::from(LITERAL), 8));
    let (code, len) = select_unpredictable(is_small, (word, 1), address);
    log.extend_from_slice(&code.to_le_bytes());
    log.truncate(log.len() - 8 + len);
}

fn read_word(log: &mut &[u8], recent: &mut [u64]) -> u64 {
    match log[0] {
        ..LITERAL => u8::from_le_bytes(take(log)).into(),
        LITERAL => {
            let word = u64::from_le_bytes(take(log)) >> 8;
            recent[slot(word)] = word;
            word
        }
        _ => recent[usize::from(u16::from_be_bytes(take(log)))],
    }
}

fn take<const N: usize>(log: &mut &[u8]) -> [u8; N] {
    let (bytes, rest) = log
        .split_first_chunk()
        .expect("the log holds whole entries");
    *log = rest;
    *bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_address_comes_back_in_its_place() {
        let mut state = 1_u64;
        let mut random = move || {
            state = state
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1);
            state.rotate_left(29)
        };
        let (mut copies, mut written) = (Copies::default(), Vec::new());
        for _ in 0..1500 {
            let sp =
                [0x7ffc_0000_0000, u64::MAX - 4096, 0][random() as usize % 3] + random() % 4096;
            let registers = Registers {
                arch: Arch::Aarch64,
                pc: random(),
                sp,
                fp: random(),
                lr: random(),
            };
            let word = |_| {
                [0, 7, random(), random() >> 9, 0x40_0000 + random() % 64][random() as usize % 5]
            };
            let words: Vec<u64> = (0..written.len() % 1100).map(word).collect();
            let bytes = words.iter().flat_map(|word| word.to_le_bytes());
            let stack: Vec<u8> = std::iter::repeat_n(0xee, misalignment(sp))
                .chain(bytes)
                .collect();
            assert_eq!(
                copies.push(random() as u32 % 4, registers, &stack),
                Some(written.len() as u32)
            );
            written.push((
                registers,
                Vec::from_iter(words.iter().map(|it| essence(it.to_le_bytes()))),
            ));
        }
        copies.finish();
        assert!(copies.blocks.len() > 1);
        let mut read = Vec::new();
        copies.for_each(|_, registers, stack| {
            let words = stack[misalignment(registers.sp)..].as_chunks().0.iter();
            read.push((
                registers,
                Vec::from_iter(words.map(|&it| u64::from_le_bytes(it))),
            ));
        });
        assert!(read == written);
    }
}
