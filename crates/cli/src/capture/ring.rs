//! The buffers that an event shares with the kernel: a control page, a ring of records, and a ring
//! of AUX trace.
//!
//! The kernel publishes a head after the bytes before it, and reuses bytes only behind the tail. So
//! the head is loaded with `Acquire`, and the tail is stored with `Release` once the bytes are copied.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use perfdata::TimeConv;

use super::kernel::page_size;

/// Offsets in `perf_event_mmap_page`.
pub mod page {
    pub const LOCK: usize = 8;
    pub const CAPABILITIES: usize = 40;
    /// `pmc_width`, `time_shift` and `time_mult` in one word.
    pub const TIME_SCALE: usize = 48;
    pub const TIME_ZERO: usize = 64;
    pub const TIME_CYCLES: usize = 80;
    pub const TIME_MASK: usize = 88;
    /// Each tail is the word after its head.
    pub const DATA_HEAD: usize = 1024;
    pub const AUX_HEAD: usize = 1056;
    pub const AUX_OFFSET: usize = 1072;
    pub const AUX_SIZE: usize = 1080;
    pub const CAP_USER_TIME_ZERO: u64 = 1 << 4;
    pub const CAP_USER_TIME_SHORT: u64 = 1 << 5;
}

/// A shared mapping.
struct Memory {
    start: *mut u8,
    size: usize,
}

impl Memory {
    fn map(file: &File, offset: usize, size: usize, writable: bool) -> io::Result<Self> {
        let protection = libc::PROT_READ | if writable { libc::PROT_WRITE } else { 0 };
        // SAFETY: the kernel picks an unused address.
        match unsafe {
            libc::mmap(
                std::ptr::null_mut(),
                size,
                protection,
                libc::MAP_SHARED,
                file.as_raw_fd(),
                offset as _,
            )
        } {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            start => Ok(Self {
                start: start.cast(),
                size,
            }),
        }
    }

    fn word(&self, offset: usize) -> &AtomicU64 {
        assert!(offset.is_multiple_of(8) && offset + 8 <= self.size);
        // SAFETY: it is aligned and inside the mapping.
        unsafe { AtomicU64::from_ptr(self.start.add(offset).cast()) }
    }

    /// `length` bytes from a position in the ring that fills this mapping after `base`. The second
    /// piece is what wrapped around. The kernel must not be writing them.
    fn span(&self, base: usize, position: u64, length: usize) -> [&[u8]; 2] {
        let size = self.size - base;
        assert!(length <= size);
        let at = (position % size as u64) as usize;
        let first = length.min(size - at);
        // SAFETY: both pieces are inside the mapping.
        [(at, first), (0, length - first)].map(|(at, length)| unsafe {
            std::slice::from_raw_parts(self.start.add(base + at), length)
        })
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: no borrow of the mapping outlives `self`.
        unsafe { libc::munmap(self.start.cast(), self.size) };
    }
}

/// The sizes of the rings in bytes: powers of two, of at least a page.
#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    pub data: usize,
    pub aux: usize,
    /// Whether the hardware overwrites its oldest trace instead of waiting for the reader.
    pub snapshot: bool,
}

struct Aux {
    memory: Memory,
    /// Where the next new byte lies in the stream.
    position: u64,
    /// In snapshot mode, the ring as it was last seen.
    seen: Option<Vec<u8>>,
}

/// The buffers of one CPU.
pub struct Ring {
    /// The control page, then the records.
    data: Memory,
    aux: Option<Aux>,
}

impl Ring {
    pub fn map(event: &File, sizes: Sizes, trace: bool) -> io::Result<Self> {
        let data = Memory::map(event, 0, page_size() + sizes.data, true)?;
        let mut aux = None;
        if trace {
            data.word(page::AUX_OFFSET)
                .store(data.size as u64, Ordering::Relaxed);
            data.word(page::AUX_SIZE)
                .store(sizes.aux as u64, Ordering::Relaxed);
            // A read-only mapping is how the kernel is asked to overwrite.
            let memory = Memory::map(event, data.size, sizes.aux, !sizes.snapshot)?;
            aux = Some(Aux {
                memory,
                position: 0,
                seen: sizes.snapshot.then(|| vec![0; sizes.aux]),
            });
        }
        Ok(Self { data, aux })
    }

    /// Moves the new records, which are always whole, to the end of `out`.
    pub fn take_records(&mut self, out: &mut Vec<u8>) {
        let (head, tail, length) = unread(&self.data, page::DATA_HEAD);
        for piece in self.data.span(page_size(), tail, length) {
            out.extend_from_slice(piece);
        }
        self.data
            .word(page::DATA_HEAD + 8)
            .store(head, Ordering::Release);
    }

    /// Hands any new trace to `write`, with its position in the stream, and returns its length. In
    /// snapshot mode the events must be disabled.
    pub fn take_trace(
        &mut self,
        write: impl FnOnce(u64, [&[u8]; 2]) -> io::Result<()>,
    ) -> io::Result<usize> {
        let Some(Aux {
            memory,
            position,
            seen,
        }) = &mut self.aux
        else {
            return Ok(0);
        };
        let (head, _, mut length) = unread(&self.data, page::AUX_HEAD);
        if let Some(seen) = seen {
            // Here the head is only an offset, so it does not tell how many laps were made. If none
            // was, the bytes ahead of it are as they were; if one was, all are new, after a gap.
            let size = memory.size;
            length = (head.wrapping_sub(*position) % size as u64) as usize;
            let (ahead, [end, start]) = (
                (head % size as u64) as usize,
                memory.span(0, head, size - length),
            );
            if !(seen[ahead..].starts_with(end) && seen.starts_with(start)) {
                *position += (size + length) as u64;
                length = size;
            }
            seen.copy_from_slice(memory.span(0, 0, size)[0]);
        }
        if length > 0 {
            write(*position, memory.span(0, *position, length))?;
            *position += length as u64;
            self.data
                .word(page::AUX_HEAD + 8)
                .store(head, Ordering::Release);
        }
        Ok(length)
    }

    /// How the hardware's timestamps become the records' time, if the kernel tells.
    pub fn time_conv(&self) -> Option<TimeConv> {
        // SAFETY: it is aligned, inside the control page, and never read as part of a longer word.
        let lock = unsafe { AtomicU32::from_ptr(self.data.start.add(page::LOCK).cast()) };
        let word = |offset| self.data.word(offset).load(Ordering::Acquire);
        loop {
            let sequence = lock.load(Ordering::Acquire);
            let capabilities = word(page::CAPABILITIES);
            let [_, _, shift @ .., a, b, c, d] = word(page::TIME_SCALE).to_ne_bytes();
            let conv = TimeConv {
                shift: u16::from_ne_bytes(shift).into(),
                mult: u32::from_ne_bytes([a, b, c, d]).into(),
                zero: word(page::TIME_ZERO),
                short: (capabilities & page::CAP_USER_TIME_SHORT != 0)
                    .then(|| (word(page::TIME_CYCLES), word(page::TIME_MASK))),
            };
            if sequence.is_multiple_of(2) && lock.load(Ordering::Acquire) == sequence {
                return (capabilities & page::CAP_USER_TIME_ZERO != 0).then_some(conv);
            }
        }
    }
}

/// A ring's head, its tail, and the bytes between. A 32-bit kernel lets both wrap at 2^32.
fn unread(control: &Memory, head: usize) -> (u64, u64, usize) {
    let tail = control.word(head + 8).load(Ordering::Relaxed);
    let head = control.word(head).load(Ordering::Acquire);
    (head, tail, head.wrapping_sub(tail) as u32 as usize)
}
