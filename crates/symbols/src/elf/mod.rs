//! One ELF file: its layout, identity, symbols and code.

mod arch;
mod bytes;
mod plt;
mod symtab;
mod trim;
mod unwind;

use std::io::Read;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use object::Endianness;
use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::{
    CompressionHeader, FileHeader, NoteIterator, ProgramHeader, SectionHeader,
};

use crate::Error;
use crate::table::Symbols;
pub use arch::Arch;
use bytes::Bytes;
pub(crate) use bytes::Contents;
pub use bytes::Storage;

/// A PT_LOAD segment, or the `.text` of a kernel module.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Segment {
    /// Its stated address.
    pub address: u64,
    /// Where it lies in the file that was mapped.
    pub offset: u64,
    /// Its size in that file.
    pub file_size: u64,
    /// Its size in memory, with `.bss`.
    pub memory_size: u64,
    /// Whether it holds code.
    pub executable: bool,
}

#[derive(Debug, Clone, Copy)]
enum Packing {
    Plain,
    Zlib(u64),
    Zstd(u64),
}

#[derive(Debug)]
struct Section {
    name: String,
    range: Range<u64>,
    packing: Packing,
}

/// An executable, library, debug file, vmlinux, kernel module or kcore copy. Only headers are read up front.
pub struct Elf {
    bytes: Bytes,
    arch: Arch,
    file_type: elf::FileType,
    wide: bool,
    /// The stated address at which a program starts, or 0.
    pub(crate) entry: u64,
    pub(crate) little_endian: bool,
    /// In seconds since 1970.
    pub(crate) modified: Option<u64>,
    build_id: Option<Vec<u8>>,
    segments: Vec<Segment>,
    /// Only those that have bytes in the file.
    sections: Vec<Section>,
    has_code: bool,
    damage: Option<String>,
    /// The CRC-32 of the whole file. It is set at once if sections have been dropped.
    crc: OnceLock<Option<u32>>,
    symbols: OnceLock<Symbols>,
    mini_symbols: OnceLock<Option<Symbols>>,
    unwound: OnceLock<Vec<Range<u64>>>,
}

impl Elf {
    /// Reads the headers. A file whose section table is lost still gives its code and build id; see [`Self::damage`].
    pub fn parse(mut bytes: Vec<u8>) -> Result<Self, Error> {
        let crc = trim::trim(&mut bytes);
        let file = Self::of(Bytes::held(bytes))?;
        crc.into_iter().for_each(|crc| _ = file.crc.set(Some(crc)));
        Ok(file)
    }

    /// The same for a file whose sections are read when they are first needed; see [`Self::fault`].
    pub fn open(storage: Arc<dyn Storage>) -> Result<Self, Error> {
        Self::of(Bytes::stored(storage))
    }

    fn of(bytes: Bytes) -> Result<Self, Error> {
        let data = bytes.scratch();
        let file = match data.get(4..5) {
            Some([1]) => Self::headers::<FileHeader32<Endianness>>(bytes, &data),
            _ => Self::headers::<FileHeader64<Endianness>>(bytes, &data),
        };
        data.fault()
            .map_or(file, |why| Err(Error::Unreadable(why.to_owned())))
    }

    fn headers<H: FileHeader<Endian = Endianness>>(
        bytes: Bytes,
        data: &Bytes,
    ) -> Result<Self, Error> {
        let header = H::parse(data)?;
        let endian = header.endian()?;
        let mut file = Self {
            bytes,
            arch: Arch::from_machine(header.e_machine(endian).0),
            file_type: header.e_type(endian),
            wide: header.is_type_64(),
            entry: header.e_entry(endian).into(),
            little_endian: header.is_little_endian(),
            modified: None,
            build_id: None,
            segments: Vec::new(),
            sections: Vec::new(),
            has_code: true,
            damage: None,
            crc: OnceLock::new(),
            symbols: OnceLock::new(),
            mini_symbols: OnceLock::new(),
            unwound: OnceLock::new(),
        };
        if let Err(error) = file.read_sections(header, endian, data) {
            file.damage = Some(format!(
                "it is cut off or damaged ({error}), so symbols are missing; copy it again"
            ));
        }
        let mut next_offset = 0u64;
        for program in header.program_headers(endian, data)? {
            file.read_build_id(program.notes(endian, data), endian);
            if program.p_type(endian) != elf::PT_LOAD {
                continue;
            }
            let (offset, file_size) = program.file_range(endian);
            let mut segment = Segment {
                address: program.p_vaddr(endian).into(),
                offset,
                file_size,
                memory_size: program.p_memsz(endian).into(),
                executable: program.p_flags(endian).0 & elf::PF_X.0 != 0,
            };
            if !file.has_code {
                // A debug file keeps the addresses but not the offsets. Linkers put each segment at the next
                // offset that is congruent with its address, so they can be worked out again.
                let align = program.p_align(endian).into().max(1);
                segment.offset =
                    next_offset.saturating_add(segment.address.wrapping_sub(next_offset) % align);
                segment.file_size = segment.memory_size;
                next_offset = segment.offset.saturating_add(segment.file_size);
            }
            file.segments.push(segment);
        }
        Ok(file)
    }

    fn read_sections<H: FileHeader>(
        &mut self,
        header: &H,
        endian: H::Endian,
        data: &Bytes,
    ) -> object::Result<()> {
        let table = header.sections(endian, data)?;
        if let Ok(names) = header.section_strings_index(endian, data) {
            _ = table.section(names)?.data(endian, data);
        }
        let mut outcome = Ok(());
        for section in table.iter() {
            self.read_build_id(section.notes(endian, data), endian);
            let name = table.section_name(endian, section).unwrap_or_default();
            let Some((offset, size)) = section.file_range(endian) else {
                self.has_code &= name != b".text";
                if name == b".text" && self.is_relocatable() {
                    let size = section.sh_size(endian).into();
                    self.segments.push(Segment {
                        address: 0,
                        offset: 0,
                        file_size: size,
                        memory_size: size,
                        executable: true,
                    });
                }
                continue;
            };
            if size > 0 && offset.saturating_add(size) > data.size() {
                outcome = section.data(endian, data).map(drop);
                continue;
            }
            if name == b".text" && self.is_relocatable() {
                self.segments.push(Segment {
                    address: 0,
                    offset,
                    file_size: size,
                    memory_size: size,
                    executable: true,
                });
            }
            if size == 0 || name.len() > 32 {
                continue;
            }
            let mut name = String::from_utf8_lossy(name).into_owned();
            let mut range = offset..offset + size;
            let mut packing = Packing::Plain;
            if let Some((compression, start, _)) = section.compression(endian, data)? {
                range.start = start;
                let size = compression.ch_size(endian).into();
                let zstd = compression.ch_type(endian) == elf::ELFCOMPRESS_ZSTD;
                packing = if zstd {
                    Packing::Zstd(size)
                } else {
                    Packing::Zlib(size)
                };
            } else if name.starts_with(".zdebug_")
                && let Some(size) = data
                    .get(offset..offset + size.min(12))
                    .and_then(|head| head.strip_prefix(b"ZLIB")?.first_chunk())
            {
                name.remove(1);
                range.start += 12;
                packing = Packing::Zlib(u64::from_be_bytes(*size));
            }
            self.sections.push(Section {
                name,
                range,
                packing,
            });
        }
        outcome
    }

    fn read_build_id<H: FileHeader>(
        &mut self,
        notes: object::Result<Option<NoteIterator<H>>>,
        endian: H::Endian,
    ) {
        let Ok(Some(mut notes)) = notes else { return };
        while let (None, Ok(Some(note))) = (&self.build_id, notes.next()) {
            if note.name() == b"GNU"
                && note.n_type(endian) == elf::NT_GNU_BUILD_ID
                && !note.desc().is_empty()
            {
                self.build_id = Some(note.desc().to_vec());
            }
        }
    }

    /// The CRC-32 by which `.gnu_debuglink` names this file.
    pub(crate) fn crc(&self) -> Option<u32> {
        *self.crc.get_or_init(|| self.bytes.crc())
    }

    /// Whether it is a `.dwo` or `.dwp` file.
    pub(crate) fn is_split_dwarf(&self) -> bool {
        self.section(".debug_info.dwo").is_some()
    }

    /// Whether it is a `.dwp` file.
    pub(crate) fn is_dwarf_package(&self) -> bool {
        self.section(".debug_cu_index").is_some()
    }

    /// MiniDebugInfo: the functions that `.dynsym` lacks, in an ELF file of their own, compressed with xz.
    pub(crate) fn mini_symbols(&self) -> Option<&Symbols> {
        let read = || {
            let packed = self.read_once(".gnu_debugdata")?;
            // Symbol tables shrink about tenfold.
            let most = (packed.len() as u64 * 200).min(256 << 20);
            let mut bytes = Vec::new();
            lzma_rust2::XzReader::new(&*packed, false)
                .take(most)
                .read_to_end(&mut bytes)
                .ok()?;
            let inner = Self::parse(bytes).ok()?;
            inner.symbols();
            inner.symbols.into_inner()
        };
        self.mini_symbols.get_or_init(read).as_ref()
    }

    /// How many of its bytes are in memory.
    pub fn heap_size(&self) -> usize {
        self.bytes.heap_size()
    }

    /// Why the sections that had not been needed until then cannot be read.
    pub fn fault(&self) -> Option<&str> {
        self.bytes.fault()
    }

    /// The size of its DWARF as it is stored.
    pub(crate) fn dwarf_size(&self) -> u64 {
        let dwarf = self
            .sections
            .iter()
            .filter(|it| it.name.starts_with(".debug_"));
        dwarf.fold(0, |sum, it| {
            sum.saturating_add(it.range.end - it.range.start)
        })
    }

    /// Whether it can take the place of a file with the same path. Stored files are not read for that.
    pub(crate) fn is_copy_of(&self, other: &Self) -> bool {
        let identity = |file: &Self| (file.bytes.size(), file.build_id.clone());
        identity(self) == identity(other)
            && match self.bytes.is_stored() || other.bytes.is_stored() {
                true => self.build_id.is_some() || self.modified == other.modified,
                false => {
                    self.bytes.get(0..self.bytes.size()) == other.bytes.get(0..self.bytes.size())
                }
            }
    }

    /// Its instruction set.
    pub fn arch(&self) -> Arch {
        self.arch
    }

    /// Its GNU build id.
    pub fn build_id(&self) -> Option<&[u8]> {
        self.build_id.as_deref()
    }

    /// Its loadable segments. For a debug file, offsets are those of the binary that it was split from.
    pub fn segments(&self) -> &[Segment] {
        &self.segments
    }

    /// What is wrong with a file that could be read in part.
    pub fn damage(&self) -> Option<&str> {
        self.damage.as_deref()
    }

    /// False for a separate debug file.
    pub fn has_code(&self) -> bool {
        self.has_code
    }

    /// Whether it has `.symtab`, rather than exported symbols alone.
    pub fn has_symtab(&self) -> bool {
        self.section(".symtab").is_some()
    }

    /// Whether it has usable DWARF. That of a kernel module needs relocating, which is not done.
    pub fn has_dwarf(&self) -> bool {
        self.section(".debug_info").is_some() && !self.is_relocatable()
    }

    pub(crate) fn is_relocatable(&self) -> bool {
        self.file_type == elf::ET_REL
    }

    /// False for a kcore copy and for a file of shared DWARF, which no capture maps.
    pub fn is_mappable(&self) -> bool {
        !self.is_core() && !self.segments.is_empty()
    }

    pub(crate) fn is_core(&self) -> bool {
        self.file_type == elf::ET_CORE
    }

    /// The stated address of a file offset.
    pub fn address_of_offset(&self, offset: u64) -> Option<u64> {
        let holds = |segment: &&Segment| offset.wrapping_sub(segment.offset) < segment.file_size;
        let segment = self.segments.iter().find(holds)?;
        Some(
            segment
                .address
                .wrapping_add(offset.wrapping_sub(segment.offset)),
        )
    }

    /// The bytes from a stated address to the end of its segment; never empty.
    pub fn code(&self, address: u64) -> Option<&[u8]> {
        let (segment, skipped) = self.segment_at(address)?;
        let all = self.bytes.get(segment)?;
        Some(&all[skipped as usize..])
    }

    /// At most `len` bytes of [`Self::code`], without reading the segment for them.
    pub(crate) fn peek(&self, address: u64, len: u64) -> Option<Contents> {
        let (segment, skipped) = self.segment_at(address)?;
        let start = segment.start + skipped;
        self.bytes
            .scratch()
            .share(start..segment.end.min(start + len))
    }

    /// The part of the file that holds an address's segment, and how far into that it lies.
    fn segment_at(&self, address: u64) -> Option<(Range<u64>, u64)> {
        let holds = |segment: &&Segment| address.wrapping_sub(segment.address) < segment.file_size;
        let segment = self.segments.iter().find(holds).filter(|_| self.has_code)?;
        let end = segment
            .offset
            .saturating_add(segment.file_size)
            .min(self.bytes.size());
        let skipped = address.wrapping_sub(segment.address);
        (segment.offset.checked_add(skipped)? < end).then_some((segment.offset..end, skipped))
    }

    /// The bounds of the function at a stated address, as the unwind table has them. They need no symbol.
    pub fn function_bounds(&self, address: u64) -> Option<Range<u64>> {
        let all = self
            .unwound
            .get_or_init(|| self.read_unwind_table().unwrap_or_default());
        let before = &all[..all.partition_point(|range| range.start <= address)];
        before
            .last()
            .filter(|range| range.contains(&address))
            .cloned()
    }

    fn read_unwind_table(&self) -> Option<Vec<Range<u64>>> {
        Some(unwind::read(
            self.section_bytes(".eh_frame")?,
            self.section_address(".eh_frame")?,
            self.little_endian,
            self.wide,
        ))
    }

    /// The CRC-32 of the debug file, from `.gnu_debuglink`, and that file's name.
    pub(crate) fn debug_link(&self) -> Option<(&[u8], u32)> {
        let (name, &crc) = self.section_bytes(".gnu_debuglink")?.split_last_chunk()?;
        let crc = if self.little_endian {
            u32::from_le_bytes(crc)
        } else {
            u32::from_be_bytes(crc)
        };
        Some((name.split(|&byte| byte == 0).next()?, crc))
    }

    /// The build id of the file into which dwz moved shared DWARF.
    pub(crate) fn supplement_id(&self) -> Option<&[u8]> {
        self.section_bytes(".gnu_debugaltlink")?
            .splitn(2, |&byte| byte == 0)
            .nth(1)
    }

    fn section(&self, name: &str) -> Option<&Section> {
        self.sections.iter().find(|section| section.name == name)
    }

    fn section_bytes(&self, name: &str) -> Option<&[u8]> {
        self.bytes.get(self.section(name)?.range.clone())
    }

    /// A section as it is stored, which is not kept.
    fn read_once(&self, name: &str) -> Option<Contents> {
        self.bytes
            .scratch()
            .share(self.section(name)?.range.clone())
    }

    /// The stated address of a section that is loaded.
    pub(crate) fn section_address(&self, name: &str) -> Option<u64> {
        self.address_of_offset(self.section(name)?.range.start)
    }

    /// A section that is missing or cannot be read is empty. The buffer grows with what really inflates, up to the stated size.
    pub(crate) fn contents(&self, name: &str) -> std::io::Result<Contents> {
        let Some(section) = self.section(name) else {
            return Ok(Contents::default());
        };
        let stored = match section.packing {
            Packing::Plain => self.bytes.share(section.range.clone()),
            _ => self.read_once(name),
        };
        let Some(stored) = stored else {
            return Ok(Contents::default());
        };
        let (mut packed, mut inflated) = (&*stored, Vec::new());
        match section.packing {
            Packing::Plain => return Ok(stored),
            Packing::Zlib(size) => drop(
                flate2::bufread::ZlibDecoder::new(packed)
                    .take(size)
                    .read_to_end(&mut inflated)?,
            ),
            // A linker that compresses in parallel writes several frames.
            Packing::Zstd(size) => {
                while !packed.is_empty() && (inflated.len() as u64) < size {
                    let frame = ruzstd::decoding::StreamingDecoder::new(&mut packed)
                        .map_err(std::io::Error::other)?;
                    frame
                        .take(size - inflated.len() as u64)
                        .read_to_end(&mut inflated)?;
                }
            }
        }
        inflated.shrink_to_fit();
        Ok(inflated.into())
    }

    pub(crate) fn symbols(&self) -> &Symbols {
        self.symbols.get_or_init(|| {
            let read = if self.wide {
                symtab::read::<FileHeader64<Endianness>>
            } else {
                symtab::read::<FileHeader32<Endianness>>
            };
            read(&self.bytes.scratch(), self.arch, self.is_relocatable()).unwrap_or_default()
        })
    }
}
