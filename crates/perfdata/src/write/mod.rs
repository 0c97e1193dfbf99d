//! Writes perf.data files that perf reads.

mod features;
mod records;

use std::io::{self, Seek, SeekFrom, Write};

use crate::bytes::Encoder;
use crate::wire::{
    AUXTRACE_SIZE, FILE_HEADER_SIZE, MAGIC, PIPE_HEADER_SIZE, feature, kind, update,
};
use crate::{Auxtrace, Features, Header, Record};

/// Streams records to `W`, which should be buffered.
///
/// Files with several events need [`IDENTIFIER`](crate::attr::sample::IDENTIFIER) and at least one
/// id in each, and sideband has a time and CPU only with
/// [`SAMPLE_ID_ALL`](crate::attr::flag::SAMPLE_ID_ALL).
#[derive(Clone)]
pub struct Writer<W> {
    out: W,
    header: Header,
    /// How to get back to the file header; absent in pipe mode.
    seek: Option<fn(&mut W, SeekFrom) -> io::Result<u64>>,
    position: u64,
    attrs_offset: u64,
    data_offset: u64,
    /// Where the AUXTRACE records lie.
    auxtraces: Vec<u64>,
}

impl<W: Write + Seek> Writer<W> {
    /// Starts a file with the events, time conversion and AUXTRACE_INFO of `header`. Until
    /// [`finish`](Self::finish) it reads like that of a killed recorder.
    pub fn file(out: W, header: Header) -> io::Result<Self> {
        let mut writer = Self::new(out, header, Some(W::seek));
        let (order, attr_size) = (
            writer.header.byte_order,
            features::attr_size(&writer.header),
        );
        let (mut ids, mut attrs) = (Encoder::new(order), Encoder::new(order));
        for event in &writer.header.events {
            attrs.raw(&event.attr.to_bytes(attr_size, order));
            attrs.words([
                FILE_HEADER_SIZE + ids.bytes.len() as u64,
                event.ids.len() as u64 * 8,
            ]);
            ids.words(event.ids.iter().copied());
        }
        writer.attrs_offset = FILE_HEADER_SIZE + ids.bytes.len() as u64;
        writer.data_offset = writer.attrs_offset + attrs.bytes.len() as u64;
        writer.file_header(0, [0; 4])?;
        writer.raw(&ids.raw(&attrs.bytes).bytes)?;
        writer.header_records()?;
        Ok(writer)
    }

    /// Goes back to an earlier [`position`](Self::position) between two records, as after a failed
    /// write. Cutting the file there is up to the caller.
    pub fn rewind(&mut self, position: u64) -> io::Result<()> {
        self.auxtraces.retain(|&at| at < position);
        self.position = self.out.seek(SeekFrom::Start(position))?;
        Ok(())
    }
}

impl<W: Write> Writer<W> {
    /// Starts a pipe-mode stream, which has all of `header` at its front.
    pub fn pipe(out: W, header: Header) -> io::Result<Self> {
        let mut writer = Self::new(out, header.clone(), None);
        let (order, attr_size) = (header.byte_order, features::attr_size(&header));
        writer.raw(&writer.encoder().words([MAGIC, PIPE_HEADER_SIZE]).bytes)?;
        for event in &header.events {
            let mut body = writer.encoder();
            body.raw(&event.attr.to_bytes(attr_size, order))
                .words(event.ids.iter().copied());
            writer.emit(kind::ATTR, 0, &mut body)?;
        }
        for (number, bytes) in features::sections(&header) {
            if number != feature::BUILD_ID {
                writer.emit(kind::FEATURE, 0, writer.encoder().u64(number).raw(&bytes))?;
            }
        }
        for file in &header.features.build_ids {
            writer.raw(&features::build_id(kind::BUILD_ID, file, order))?;
        }
        writer.header_records()?;
        Ok(writer)
    }

    fn new(out: W, header: Header, seek: Option<fn(&mut W, SeekFrom) -> io::Result<u64>>) -> Self {
        Self {
            out,
            header,
            seek,
            position: 0,
            attrs_offset: 0,
            data_offset: 0,
            auxtraces: Vec::new(),
        }
    }

    /// The features, which in file mode can change until [`finish`](Self::finish).
    pub fn features_mut(&mut self) -> &mut Features {
        &mut self.header.features
    }

    /// Bytes written so far.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// Writes a record in the layout of its event. Fields that the event asks for and the record
    /// lacks are zero or -1. For trace, [`auxtrace`](Self::auxtrace) is easier.
    pub fn record(&mut self, record: &Record<'_>) -> io::Result<()> {
        match record {
            Record::AuxtraceData(_, bytes) => return self.raw(bytes),
            Record::Auxtrace(_) => self.auxtraces.push(self.position),
            _ => {}
        }
        let mut body = self.encoder();
        let (kind, misc) = records::encode(record, &self.header.events, &mut body)?;
        self.emit(kind, misc, &mut body)
    }

    /// Writes a stretch of trace, made of `pieces` and padding; `header.size` is ignored.
    pub fn auxtrace(&mut self, header: Auxtrace, pieces: &[&[u8]]) -> io::Result<()> {
        let length: usize = pieces.iter().map(|piece| piece.len()).sum();
        let size = length.next_multiple_of(8);
        self.record(&Record::Auxtrace(Auxtrace {
            size: size as u64,
            ..header
        }))?;
        pieces.iter().try_for_each(|piece| self.raw(piece))?;
        self.raw(&[0; 8][..size - length])
    }

    /// Marks a pass over all buffers: no later record is older than those before the previous mark.
    pub fn finish_round(&mut self) -> io::Result<()> {
        self.emit(kind::FINISHED_ROUND, 0, &mut self.encoder())
    }

    /// Copies records that are already encoded, such as those from the kernel's ring buffer.
    pub fn raw(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.out.write_all(bytes)?;
        self.position += bytes.len() as u64;
        Ok(())
    }

    /// Completes the file and gives back the flushed output.
    pub fn finish(mut self) -> io::Result<W> {
        if let Some(seek) = self.seek {
            let data_size = self.position - self.data_offset;
            let mut sections = features::sections(&self.header);
            if self.header.auxtrace_info.is_some() {
                let mut index = self.encoder();
                index.u64(self.auxtraces.len() as u64);
                index.words(
                    self.auxtraces
                        .iter()
                        .flat_map(|&at| [at, AUXTRACE_SIZE as u64]),
                );
                sections.insert(feature::AUXTRACE, index.bytes);
            }
            let (mut table, mut bitmap) = (self.encoder(), [0; 4]);
            let mut offset = self.position + 16 * sections.len() as u64;
            for (&number, bytes) in &sections {
                bitmap[number as usize / 64] |= 1 << (number % 64);
                table.words([offset, bytes.len() as u64]);
                offset += bytes.len() as u64;
            }
            self.raw(&table.bytes)?;
            sections.values().try_for_each(|bytes| self.raw(bytes))?;
            seek(&mut self.out, SeekFrom::Start(0))?;
            self.file_header(data_size, bitmap)?;
        }
        self.out.flush()?;
        Ok(self.out)
    }

    fn encoder(&self) -> Encoder {
        Encoder::new(self.header.byte_order)
    }

    fn emit(&mut self, kind: u32, misc: u16, body: &mut Encoder) -> io::Result<()> {
        let size = u16::try_from(body.align().bytes.len() + 8);
        let size = size.map_err(|_| records::invalid("a record exceeds 64 KiB"))?;
        self.raw(
            &self
                .encoder()
                .u32(kind)
                .u16(misc)
                .u16(size)
                .raw(&body.bytes)
                .bytes,
        )
    }

    fn file_header(&mut self, data_size: u64, bitmap: [u64; 4]) -> io::Result<()> {
        let mut out = self.encoder();
        out.words([
            MAGIC,
            FILE_HEADER_SIZE,
            features::attr_size(&self.header) as u64 + 16,
        ]);
        out.words([self.attrs_offset, self.data_offset - self.attrs_offset]);
        out.words([self.data_offset, data_size, 0, 0]).words(bitmap);
        self.raw(&out.bytes)
    }

    /// The parts of the header that are records in either mode.
    fn header_records(&mut self) -> io::Result<()> {
        let header = self.header.clone();
        if let Some(conv) = header.time_conv {
            let (cycles, mask) = conv.short.unwrap_or_default();
            let mut body = self.encoder();
            body.words([conv.shift, conv.mult, conv.zero, cycles, mask]);
            self.emit(
                kind::TIME_CONV,
                0,
                body.u8(1).u8(conv.short.is_some().into()),
            )?;
        }
        if let Some(info) = header.auxtrace_info {
            self.emit(
                kind::AUXTRACE_INFO,
                0,
                self.encoder().u32(info.kind).u32(0).words(info.words),
            )?;
        }
        for event in &header.events {
            let Some(&id) = event.ids.first() else {
                continue;
            };
            let mut updates = Vec::new();
            let mut add = |what, fill: &dyn Fn(&mut Encoder) -> &mut Encoder| {
                let mut body = Encoder::new(header.byte_order);
                fill(body.words([what, id]));
                updates.push(body);
            };
            if let Some(unit) = &event.unit {
                add(update::UNIT, &|body| body.text(unit));
            }
            if let Some(scale) = event.scale {
                add(update::SCALE, &|body| body.u64(scale.to_bits()));
            }
            if let Some(cpus) = &event.cpus {
                add(update::CPUS, &|body| records::cpu_map(cpus, body));
            }
            updates
                .iter_mut()
                .try_for_each(|body| self.emit(kind::EVENT_UPDATE, 0, body))?;
        }
        Ok(())
    }
}
