//! The bytes of one trace buffer, joined from the pieces in which they were saved.

use std::collections::TryReserveError;

use memchr::memmem;

use crate::clock::widen_tsc;
use crate::packet::{PSB, Packet, find_psb};

/// Segments are about this long, so that no allocation is large and none is ever moved.
const SEGMENT: usize = 1 << 20;

/// Whole packets. It starts with a PSB unless it is the first, or follows a loss.
#[derive(Debug, Default)]
pub(crate) struct Segment {
    pub bytes: Vec<u8>,
    /// The number of bytes in the segments before it.
    pub offset: u64,
    pub after_loss: bool,
    /// Where it ends in the recorder's buffer.
    end_position: u64,
}

/// The trace of one CPU or thread.
#[derive(Debug, Default)]
pub struct Stream {
    pub(crate) segments: Vec<Segment>,
    /// A whole TSC value from about the time of the trace, or 0.
    pub(crate) reference: u64,
    first_tsc: Option<u64>,
    was_ring: bool,
}

/// The TSC in the PSB+ that starts `bytes`.
fn tsc_of_psb(mut bytes: &[u8]) -> Option<u64> {
    bytes = bytes.get(PSB.len()..)?;
    loop {
        match Packet::parse(bytes, 0, 0).ok()? {
            (Packet::Tsc(tsc), _) => return Some(tsc),
            (Packet::Psb | Packet::PsbEnd | Packet::Ovf, _) => return None,
            (_, len) => bytes = &bytes[len..],
        }
    }
}

impl Stream {
    /// A stream that is whole in memory.
    pub fn of(bytes: &[u8]) -> Result<Self, TryReserveError> {
        let mut joiner = Joiner::default();
        joiner.push(bytes)?;
        joiner.finish(&[])
    }

    /// Its size in bytes.
    pub fn size(&self) -> u64 {
        self.segments
            .last()
            .map_or(0, |last| last.offset + last.bytes.len() as u64)
    }

    /// The first TSC of a PSB+. Without one, the stream has no time.
    pub fn first_tsc(&self) -> Option<u64> {
        self.first_tsc
    }

    /// Whether it was a ring, saved as it lay in memory. Each of its two joins then counts as damage or a loss.
    pub fn was_ring(&self) -> bool {
        self.was_ring
    }

    /// Whether there is a PSB, without which nothing can be decoded.
    pub fn has_psb(&self) -> bool {
        let mut segments = self.segments.iter();
        segments.any(|segment| find_psb(&segment.bytes).is_some())
    }

    /// Segment, position and TSC of each PSB+ that has a TSC, from a position on.
    pub(crate) fn stamps(
        &self,
        first: usize,
        from: usize,
    ) -> impl Iterator<Item = (usize, usize, u64)> {
        let segments = self.segments.iter().enumerate().skip(first);
        segments.flat_map(move |(index, Segment { bytes, .. })| {
            let next = |at: usize| Some(at + find_psb(bytes.get(at..)?)?);
            let psbs =
                std::iter::successors(next(if index == first { from } else { 0 }), move |at| {
                    next(at + PSB.len())
                });
            psbs.filter_map(move |at| {
                Some((
                    index,
                    at,
                    widen_tsc(tsc_of_psb(&bytes[at..])?, self.reference),
                ))
            })
        })
    }

    /// Makes a loss before a position of a segment, and returns the segment that follows the loss.
    fn split(&mut self, index: usize, at: usize) -> usize {
        let segment = &mut self.segments[index];
        let (bytes, end_position) = (segment.bytes.split_off(at), segment.end_position);
        segment.bytes.shrink_to_fit();
        segment.end_position = end_position.saturating_sub(bytes.len() as u64);
        self.segments.insert(
            index + 1,
            Segment {
                bytes,
                offset: 0,
                after_loss: true,
                end_position,
            },
        );
        index + 1
    }

    /// A ring that was saved as it lay in memory has its newest part first.
    fn unwrap_ring(&mut self) {
        let stamps: Vec<_> = self.stamps(0, 0).collect();
        let mut steps_back = stamps.windows(2).filter(|pair| pair[1].2 < pair[0].2);
        if let (Some(&[_, (index, at, _)]), None) = (steps_back.next(), steps_back.next())
            && stamps[stamps.len() - 1].2 < stamps[0].2
        {
            let older = self.split(index, at);
            self.segments[0].after_loss = true;
            self.segments.rotate_left(older);
            self.segments[0].after_loss = false;
            self.was_ring = true;
        }
    }
}

/// Builds a [`Stream`]. A raw stream needs only [`push`](Self::push).
#[derive(Debug, Default)]
pub struct Joiner {
    stream: Stream,
    /// The growing segment, which holds the last PSB.
    open: Segment,
    /// The bytes in the other segments.
    closed: usize,
    /// How much of it has been searched for a place to cut.
    searched: usize,
    /// A snapshot that may repeat the end of the one before.
    snapshot: Option<Vec<u8>>,
}

impl Joiner {
    /// Announces a piece, with the `offset` and `reference` of its AUXTRACE record.
    pub fn begin(
        &mut self,
        position: u64,
        reference: u64,
        snapshot: bool,
    ) -> Result<(), TryReserveError> {
        self.join_snapshot()?;
        if self.open.bytes.is_empty() && self.stream.segments.is_empty() {
            self.stream.reference = reference;
        } else if snapshot || self.open.end_position.saturating_sub(position) >= 8 {
            // A piece that goes back is a snapshot, whether or not the file says so.
            self.snapshot = Some(Vec::new());
        } else {
            match self.open.end_position.checked_sub(position) {
                // The recorder pads each piece to a multiple of 8, which would break a packet that spans two.
                Some(padding @ 0..8) => self
                    .open
                    .bytes
                    .truncate(self.open.bytes.len().saturating_sub(padding as usize)),
                _ => self.lose(),
            }
        }
        self.open.end_position = position;
        Ok(())
    }

    /// Adds the next bytes of the piece.
    pub fn push(&mut self, bytes: &[u8]) -> Result<(), TryReserveError> {
        if let Some(snapshot) = &mut self.snapshot {
            snapshot.try_reserve(bytes.len())?;
            snapshot.extend_from_slice(bytes);
            return Ok(());
        }
        for part in bytes.chunks(SEGMENT / 4) {
            self.open.bytes.try_reserve(part.len())?;
            self.open.bytes.extend_from_slice(part);
            self.open.end_position = self.open.end_position.saturating_add(part.len() as u64);
            if self.open.bytes.len() >= self.searched + SEGMENT {
                self.cut()?;
            }
        }
        Ok(())
    }

    /// Whether a PSB has come.
    pub fn has_psb(&self) -> bool {
        find_psb(&self.open.bytes).is_some() || self.stream.has_psb()
    }

    /// The bytes that it holds.
    pub fn heap_size(&self) -> usize {
        self.closed + self.open.bytes.capacity() + self.snapshot.as_ref().map_or(0, Vec::capacity)
    }

    /// Closes the open segment at its last PSB.
    fn cut(&mut self) -> Result<(), TryReserveError> {
        let bytes = &self.open.bytes;
        let found = memmem::rfind(&bytes[self.searched..], &PSB).map(|at| self.searched + at);
        self.searched = bytes.len();
        // At the very end, the PSB's pattern may yet go on.
        if let Some(at) = found.filter(|&at| at > 0 && at + PSB.len() + 2 <= bytes.len()) {
            let mut closed = Vec::new();
            closed.try_reserve_exact(at)?;
            closed.extend_from_slice(&bytes[..at]);
            self.open.bytes.drain(..at);
            self.closed += at;
            self.stream.segments.push(Segment {
                bytes: closed,
                offset: 0,
                after_loss: std::mem::take(&mut self.open.after_loss),
                end_position: self
                    .open
                    .end_position
                    .saturating_sub(self.open.bytes.len() as u64),
            });
            self.searched = 0;
        }
        Ok(())
    }

    fn lose(&mut self) {
        let next = Segment {
            after_loss: true,
            ..Segment::default()
        };
        let mut closed = std::mem::replace(&mut self.open, next);
        closed.bytes.shrink_to_fit();
        self.closed += closed.bytes.len();
        self.stream.segments.push(closed);
        self.searched = 0;
    }

    /// If the snapshot holds all that follows the last PSB so far, whose TSC makes it unique, the rest is new.
    fn join_snapshot(&mut self) -> Result<(), TryReserveError> {
        let Some(snapshot) = self.snapshot.take().filter(|snapshot| !snapshot.is_empty()) else {
            return Ok(());
        };
        let old = &self.open.bytes;
        let end = old.len()
            - old
                .iter()
                .rev()
                .take(7)
                .take_while(|&&byte| byte == 0)
                .count();
        let tail = memmem::rfind(&old[..end], &PSB).map(|at| &old[at..end]);
        let fresh = tail.and_then(|tail| Some(memmem::find(&snapshot, tail)? + tail.len()));
        match fresh {
            Some(_) => self.open.bytes.truncate(end),
            None => self.lose(),
        }
        self.push(&snapshot[fresh.unwrap_or(0)..])
    }

    /// `losses` are the positions in the recorder's buffer at which it ran full.
    pub fn finish(mut self, losses: &[u64]) -> Result<Stream, TryReserveError> {
        self.join_snapshot()?;
        self.lose();
        let mut stream = self.stream;
        for &position in losses {
            let index = stream
                .segments
                .partition_point(|segment| segment.end_position <= position);
            let segment = stream.segments.get(index);
            let at = segment.and_then(|segment| {
                (segment.bytes.len() as u64)
                    .checked_sub(segment.end_position.checked_sub(position)?)
            });
            if let Some(at) = at.filter(|&at| at > 0 || !stream.segments[index].after_loss) {
                stream.split(index, at as usize);
            }
        }
        stream.unwrap_ring();
        let mut offset = 0;
        for segment in &mut stream.segments {
            segment.offset = offset;
            offset += segment.bytes.len() as u64;
        }
        let first_tsc = stream.stamps(0, 0).next().map(|stamp| stamp.2);
        Ok(Stream {
            first_tsc,
            ..stream
        })
    }
}
