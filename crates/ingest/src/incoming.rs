//! One file on its way in. A gzip stream or tar archive holds further ones.

use std::io::Write;
use std::sync::Arc;

use flate2::write::MultiGzDecoder;
use symbols::{Elf, Kind, Storage};
use units::format;

use crate::batch::Batch;
use crate::recognise::{Content, HEAD, Whole, recognise};
use crate::untar::{Member, Untar};

/// A gzipped capture in a gzipped tar archive has three layers.
const MOST_LAYERS: u8 = 3;
/// Deflate alone cannot exceed 1,032 times its input; only layers of it can.
const MOST_INFLATION: u64 = 1100;
/// A smaller binary is read at once, and so outlives a rebuild.
const LEAST_STORED: u64 = 2 << 20;
/// The largest binary that is read whole.
const LARGEST_WHOLE: u64 = if usize::BITS == 32 { 3 << 29 } else { 16 << 30 };

pub struct Incoming {
    path: String,
    size: Option<u64>,
    /// In seconds since 1970.
    pub modified: Option<u64>,
    /// The file itself, if it can be read again.
    pub storage: Option<Arc<dyn Storage>>,
    layers: u8,
    stage: Stage,
}

enum Stage {
    Head(Vec<u8>),
    Gzip(Box<MultiGzDecoder<Vec<u8>>>, Box<Incoming>),
    Tar(Untar, Option<Box<Incoming>>),
    /// Its bytes go to the batch's capture.
    Capture,
    Whole(Whole, Vec<u8>),
    /// With the bytes read so far.
    Text(Box<counters::Reader>, u64),
    /// A `data.N` of `perf record --threads` that came before its header.
    Early(Vec<u8>),
    Skipped,
}

impl Incoming {
    pub fn new(path: &str, size: Option<u64>, layers: u8) -> Self {
        Self {
            path: path.to_owned(),
            size,
            modified: None,
            storage: None,
            layers,
            stage: Stage::Head(Vec::new()),
        }
    }

    /// Whether its remaining bytes would be ignored.
    pub fn is_skipped(&self) -> bool {
        match &self.stage {
            Stage::Gzip(_, inner) => inner.is_skipped(),
            stage => matches!(stage, Stage::Skipped),
        }
    }

    pub fn push(&mut self, bytes: &[u8], batch: &mut Batch) {
        match &mut self.stage {
            Stage::Head(head) => {
                let (wanted, rest) = bytes.split_at(bytes.len().min(HEAD - head.len()));
                head.extend_from_slice(wanted);
                if head.len() == HEAD {
                    self.decide(batch);
                    self.push(rest, batch);
                }
            }
            Stage::Gzip(decoder, inner) => {
                if let Err(fault) = inflate(decoder, inner, bytes, batch) {
                    self.abandon(&fault, batch);
                }
            }
            Stage::Tar(untar, member) => {
                let layers = self.layers + 1;
                let outcome = untar.push(bytes, &mut |event| match (event, &mut *member) {
                    (
                        Member::Begin {
                            path,
                            size,
                            modified,
                        },
                        _,
                    ) => {
                        *member = Some(Box::new(Self {
                            modified,
                            ..Self::new(&path, Some(size), layers)
                        }))
                    }
                    (Member::Bytes(bytes), Some(member)) => member.push(bytes, batch),
                    _ => member
                        .take()
                        .into_iter()
                        .for_each(|member| member.close(batch)),
                });
                if let Err(fault) = outcome {
                    self.abandon(fault, batch);
                }
            }
            Stage::Capture => {
                if !batch.push_capture(bytes) {
                    self.stage = Stage::Skipped;
                }
            }
            Stage::Text(reader, size) => {
                *size += bytes.len() as u64;
                reader.push(bytes);
            }
            Stage::Whole(_, held) | Stage::Early(held) => {
                let needed = held.len() as u64 + bytes.len() as u64;
                // A browser never gets back the memory of a buffer that was outgrown, so it is made whole early.
                // An archive's word for the size is trusted only once a part of it has come.
                let is_likely = |size: u64| self.layers == 0 || size / 16 <= needed;
                let size = self.size.filter(|&size| size >= needed && is_likely(size));
                let room = size.unwrap_or(2 * needed).min(LARGEST_WHOLE);
                if self.size.unwrap_or(0).max(needed) > LARGEST_WHOLE {
                    self.refuse(
                        &format!(
                            "it is larger than {}, the limit for a binary",
                            format::bytes(LARGEST_WHOLE)
                        ),
                        batch,
                    );
                } else if needed > held.capacity() as u64
                    && held.try_reserve_exact(room as usize - held.len()).is_err()
                {
                    self.refuse("there is not enough memory left for it", batch);
                } else {
                    held.extend_from_slice(bytes);
                }
            }
            Stage::Skipped => {}
        }
    }

    fn refuse(&mut self, why: &str, batch: &mut Batch) {
        batch.refuse(&self.path, why);
        self.stage = Stage::Skipped;
    }

    /// Keeps what a broken container has given so far.
    fn abandon(&mut self, fault: &str, batch: &mut Batch) {
        if let Stage::Gzip(_, inner) | Stage::Tar(_, Some(inner)) =
            std::mem::replace(&mut self.stage, Stage::Skipped)
        {
            inner.close(batch);
        }
        batch.broken(&self.path, fault);
    }

    fn decide(&mut self, batch: &mut Batch) {
        let Stage::Head(head) = std::mem::replace(&mut self.stage, Stage::Skipped) else {
            return;
        };
        let name = symbols::file_name(&self.path);
        let is_part = name
            .strip_prefix("data.")
            .is_some_and(|number| number.parse::<u32>().is_ok());
        if let Some(storage) = self.storage.take().filter(|it| it.size() >= LEAST_STORED)
            && symbols::recognise(&self.path, &head) == Some(Kind::Elf)
        {
            return match Elf::open(storage) {
                Ok(file) => batch.stored.push((self.path.clone(), file, self.modified)),
                Err(error) => batch.refuse(&self.path, &error.to_string()),
            };
        }
        self.stage = match recognise(&self.path, &head, batch.forced_format.as_deref()) {
            Content::Gzip | Content::Tar if self.layers == MOST_LAYERS => {
                return self.refuse(
                    "it is packed in more than three layers; unpack it first",
                    batch,
                );
            }
            Content::Gzip => {
                let mut inner = Self::new(
                    self.path.strip_suffix(".gz").unwrap_or(&self.path),
                    None,
                    self.layers + 1,
                );
                inner.modified = self.modified;
                Stage::Gzip(Box::new(MultiGzDecoder::new(Vec::new())), Box::new(inner))
            }
            Content::Tar => Stage::Tar(Untar::default(), None),
            _ if is_part && !perfdata::sniff(&head) && batch.takes_parts() => Stage::Capture,
            Content::Unknown(_) if is_part => Stage::Early(Vec::new()),
            Content::Capture(loader) => match batch.begin_capture(&self.path, loader) {
                true => Stage::Capture,
                false => Stage::Skipped,
            },
            Content::Whole(kind) => Stage::Whole(kind, Vec::new()),
            Content::Text => Stage::Text(Box::default(), 0),
            Content::Unknown(why) => return batch.unknown(&self.path, &why),
        };
        self.push(&head, batch);
    }

    pub fn close(mut self, batch: &mut Batch) {
        if matches!(self.stage, Stage::Head(_)) {
            self.decide(batch);
        }
        match self.stage {
            Stage::Gzip(mut decoder, mut inner) => {
                let is_whole = inner.is_skipped() || decoder.try_finish().is_ok();
                inner.push(decoder.get_ref(), batch);
                inner.close(batch);
                if !is_whole {
                    batch.broken(&self.path, "the gzip stream is cut off or damaged");
                }
            }
            Stage::Tar(ref untar, _) if !untar.is_whole() => {
                self.abandon("the tar archive is cut off", batch)
            }
            Stage::Capture => batch.end_capture_file(),
            Stage::Whole(kind, bytes) => batch.wholes.push((kind, self.path, bytes, self.modified)),
            Stage::Text(reader, size) => batch.end_text(self.path, size, reader.finish()),
            Stage::Early(bytes) => batch.early_parts.push((self.path, bytes)),
            Stage::Head(_) | Stage::Tar(..) | Stage::Skipped => {}
        }
    }
}

fn inflate(
    decoder: &mut MultiGzDecoder<Vec<u8>>,
    inner: &mut Incoming,
    mut bytes: &[u8],
    batch: &mut Batch,
) -> Result<(), String> {
    while !bytes.is_empty() && !inner.is_skipped() {
        let written = decoder.write(bytes);
        if !matches!(written, Ok(1..)) {
            // Whatever is still in the decoder's buffer came before the fault.
            decoder.flush().ok();
        }
        batch.inflated += decoder.get_ref().len() as u64;
        inner.push(decoder.get_ref(), batch);
        decoder.get_mut().clear();
        match written {
            _ if batch.inflated / MOST_INFLATION > batch.received => {
                return Err(format!(
                    "it inflates to more than {MOST_INFLATION} times its size"
                ));
            }
            Ok(used @ 1..) => bytes = &bytes[used..],
            _ => return Err("the gzip stream is damaged".to_owned()),
        }
    }
    Ok(())
}
