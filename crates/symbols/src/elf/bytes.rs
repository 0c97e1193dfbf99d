//! The bytes of a binary: all of them, or the parts that have been asked for so far.

use std::ops::{Deref, Range};
use std::sync::{Arc, OnceLock};

use object::ReadRef;

/// Reads are rounded to this, so that neighbouring headers come in one.
const BLOCK: u64 = 16 << 10;
/// A sound file needs about 20. One that asks for more is read whole.
const MOST_PIECES: usize = 64;

/// A file that stays where it is, and can be read at any offset.
pub trait Storage: Send + Sync {
    /// Its size when it was opened.
    fn size(&self) -> u64;

    /// Fills `into`. It must fail if the file has changed since it was opened. The error has no path in it.
    fn read(&self, offset: u64, into: &mut [u8]) -> Result<(), String>;
}

/// Some bytes that keep their buffer alive, such as a section's.
#[derive(Clone, Default)]
pub(crate) struct Contents {
    buffer: Arc<Vec<u8>>,
    range: Range<usize>,
}

impl From<Vec<u8>> for Contents {
    fn from(bytes: Vec<u8>) -> Self {
        Self {
            range: 0..bytes.len(),
            buffer: Arc::new(bytes),
        }
    }
}

impl Deref for Contents {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.buffer[self.range.clone()]
    }
}

impl Contents {
    pub fn truncate(&mut self, len: usize) {
        self.range.end = self.range.start + len.min(self.range.len());
    }
}

#[derive(Clone, Default)]
struct Piece {
    offset: u64,
    buffer: Arc<Vec<u8>>,
}

impl Piece {
    fn place_of(&self, range: &Range<u64>) -> Option<Range<usize>> {
        let (start, end) = (
            range.start.checked_sub(self.offset)?,
            range.end - self.offset,
        );
        (end <= self.buffer.len() as u64).then_some(start as usize..end as usize)
    }
}

struct Stored {
    storage: Arc<dyn Storage>,
    /// Why a read failed. None is tried after that.
    fault: OnceLock<String>,
}

pub(super) struct Bytes {
    size: u64,
    stored: Option<Arc<Stored>>,
    /// Filled from the front, and never emptied, so that they can be lent.
    pieces: Box<[OnceLock<Piece>]>,
}

impl Bytes {
    pub fn held(mut bytes: Vec<u8>) -> Self {
        bytes.shrink_to_fit();
        Self {
            size: bytes.len() as u64,
            stored: None,
            pieces: Box::new([OnceLock::from(Piece {
                offset: 0,
                buffer: Arc::new(bytes),
            })]),
        }
    }

    pub fn stored(storage: Arc<dyn Storage>) -> Self {
        let fault = OnceLock::new();
        Self {
            size: storage.size(),
            stored: Some(Arc::new(Stored { storage, fault })),
            pieces: vec![OnceLock::new(); MOST_PIECES].into(),
        }
    }

    /// The same file, for parts that are needed only once: they are freed with it.
    pub fn scratch(&self) -> Self {
        Self {
            size: self.size,
            stored: self.stored.clone(),
            pieces: self.pieces.clone(),
        }
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn heap_size(&self) -> usize {
        let pieces = self.pieces.iter().map_while(OnceLock::get);
        pieces.map(|piece| piece.buffer.len()).sum()
    }

    pub fn is_stored(&self) -> bool {
        self.stored.is_some()
    }

    pub fn fault(&self) -> Option<&str> {
        Some(self.stored.as_ref()?.fault.get()?)
    }

    pub fn get(&self, range: Range<u64>) -> Option<&[u8]> {
        let (piece, place) = self.find(range)?;
        Some(&piece.buffer[place])
    }

    pub fn share(&self, range: Range<u64>) -> Option<Contents> {
        let (piece, range) = self.find(range)?;
        let buffer = piece.buffer.clone();
        Some(Contents { buffer, range })
    }

    fn find(&self, range: Range<u64>) -> Option<(&Piece, Range<usize>)> {
        if range.start > range.end || range.end > self.size {
            return None;
        }
        let mut held = 0;
        for (index, slot) in self.pieces.iter().enumerate() {
            let piece = slot.get().or_else(|| {
                let is_last = index + 1 == MOST_PIECES || held > 2 * self.size;
                let piece = self.read(if is_last { 0..self.size } else { range.clone() })?;
                Some(slot.get_or_init(|| piece))
            })?;
            if let Some(place) = piece.place_of(&range) {
                return Some((piece, place));
            }
            held += piece.buffer.len() as u64;
        }
        None
    }

    fn read(&self, range: Range<u64>) -> Option<Piece> {
        let Stored { storage, fault } =
            &**self.stored.as_ref().filter(|_| self.fault().is_none())?;
        let offset = range.start / BLOCK * BLOCK;
        let len = range.end.next_multiple_of(BLOCK).min(self.size) - offset;
        let mut buffer = Vec::new();
        let outcome = match usize::try_from(len) {
            Ok(len) if buffer.try_reserve_exact(len).is_ok() => {
                buffer.resize(len, 0);
                storage.read(offset, &mut buffer)
            }
            _ => Err("there is not enough memory left for a section of it".to_owned()),
        };
        outcome.map_err(|why| fault.set(why)).ok()?;
        let buffer = Arc::new(buffer);
        Some(Piece { offset, buffer })
    }

    /// Of the whole file, of which no more is kept for that.
    pub fn crc(&self) -> Option<u32> {
        const STEP: u64 = 4 << 20;
        let mut crc = crc32fast::Hasher::new();
        for start in (0..self.size).step_by(STEP as usize) {
            crc.update(self.scratch().get(start..self.size.min(start + STEP))?);
        }
        Some(crc.finalize())
    }
}

impl<'a> ReadRef<'a> for &'a Bytes {
    fn len(self) -> Result<u64, ()> {
        Ok(self.size)
    }

    fn read_bytes_at(self, offset: u64, size: u64) -> Result<&'a [u8], ()> {
        match size {
            0 => Ok(&[]),
            _ => self
                .get(offset..offset.checked_add(size).ok_or(())?)
                .ok_or(()),
        }
    }

    /// `range` reaches to the end of a string table, so read that whole first.
    fn read_bytes_at_until(self, range: Range<u64>, delimiter: u8) -> Result<&'a [u8], ()> {
        let rest = self.get(range).ok_or(())?;
        rest.read_bytes_at_until(0..rest.len() as u64, delimiter)
    }
}
