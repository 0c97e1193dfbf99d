//! From chunks of bytes to lines.

use crate::lines::Lines;
use crate::{Dump, Error, wperf};

/// How much text tells WindowsPerf's JSON, which is read whole, from the dialects that are read by line.
const HEAD: usize = 64 << 10;
/// The rest of a longer line is dropped. It has room for a whole `-j` dump joined into one array.
const LONGEST_LINE: usize = 64 << 20;

/// Reads a text dump from chunks of any size: UTF-8, or UTF-16 with a byte order mark.
pub struct Reader {
    decoder: encoding_rs::Decoder,
    /// Text that has not been read yet.
    pending: String,
    /// How much of it is known to hold no line break.
    scanned: usize,
    is_wperf: Option<bool>,
    lines: Lines,
}

impl Default for Reader {
    fn default() -> Self {
        Self {
            decoder: encoding_rs::UTF_8.new_decoder(),
            pending: String::new(),
            scanned: 0,
            is_wperf: None,
            lines: Lines::default(),
        }
    }
}

impl Reader {
    /// Reads the next chunk.
    pub fn push(&mut self, bytes: &[u8]) {
        for piece in bytes.chunks(HEAD) {
            self.take(piece, false);
        }
    }

    /// Ends the file.
    pub fn finish(mut self) -> Result<Dump, Error> {
        self.take(&[], true);
        if self.is_wperf == Some(true) {
            wperf::read_json(&self.pending, &mut self.lines.builder)?;
        } else {
            self.lines.line(self.pending.trim_end_matches('\r'));
        }
        self.lines.finish()
    }

    fn take(&mut self, bytes: &[u8], last: bool) {
        // Decoding into the whole spare capacity of a long `pending` would touch all of it each time.
        let mut text = String::with_capacity(
            self.decoder
                .max_utf8_buffer_length(bytes.len())
                .unwrap_or(0),
        );
        let _ = self.decoder.decode_to_string(bytes, &mut text, last);
        self.pending += &text;
        if self.pending.len() >= HEAD || last {
            self.is_wperf
                .get_or_insert_with(|| wperf::is_json(&self.pending));
        }
        if self.is_wperf != Some(false) {
            return;
        }
        let (bytes, mut start) = (self.pending.as_bytes(), 0);
        // A carriage return at the very end may be half of a CRLF.
        let end = bytes.len() - usize::from(bytes.ends_with(b"\r"));
        for at in memchr::memchr2_iter(b'\n', b'\r', &bytes[self.scanned..end])
            .map(|at| at + self.scanned)
        {
            if !bytes[at..].starts_with(b"\r\n") {
                self.lines
                    .line(self.pending[start..at].trim_end_matches('\r'));
                start = at + 1;
            }
        }
        self.pending.drain(..start);
        self.pending
            .truncate(self.pending.floor_char_boundary(LONGEST_LINE));
        self.scanned = self.pending.len() - usize::from(self.pending.ends_with('\r'));
    }
}

/// Reads a whole text dump.
pub fn read(bytes: &[u8]) -> Result<Dump, Error> {
    let mut reader = Reader::default();
    reader.push(bytes);
    reader.finish()
}

/// Whether the start of a file is a text dump, or a message saved in place of one.
///
/// A program's output can put the counts far into a file, so text that nothing else claims is worth reading too.
pub fn sniff(head: &[u8]) -> bool {
    read(&head[..head.len().min(HEAD)]).err() != Some(Error::NotADump)
}
