//! One unwind section of a file, indexed by stated address.

use addr2line::gimli::{
    self, AArch64, BaseAddresses, CfaRule, CieOrFde, DebugFrame, EhFrame, EndianSlice,
    LittleEndian, RegisterRule, UnwindContext, UnwindSection, Vendor, X86_64,
};
use framehop::aarch64::{CacheAarch64, UnwindRegsAarch64, UnwinderAarch64};
use framehop::x86_64::{CacheX86_64, UnwindRegsX86_64, UnwinderX86_64};
use framehop::{ExplicitModuleSectionInfo, FrameAddress, Unwinder as _};

use super::registers::{End, Registers, Stack};
use super::row::Row;
use crate::elf::{Arch, Contents, Elf};

type Reader<'a> = EndianSlice<'a, LittleEndian>;

/// framehop, which knows this one section and takes stated addresses.
enum Hopper {
    X86_64(UnwinderX86_64<Contents>),
    Aarch64(UnwinderAarch64<Contents>),
}

/// Working memory that all tables share.
#[derive(Default)]
pub(super) struct Scratch {
    context: UnwindContext<usize>,
    x86_64: Vec<CacheX86_64>,
    aarch64: Vec<CacheAarch64>,
}

/// One of framehop's caches holds 509 rules, and a large program has tens of thousands of return addresses.
fn cache<C: Default>(caches: &mut Vec<C>, address: u64) -> &mut C {
    const BITS: u32 = 6;
    if caches.is_empty() {
        caches.resize_with(1 << BITS, C::default);
    }
    &mut caches[(address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - BITS)) as usize]
}

/// What a table says about an address.
pub(super) struct Entry {
    pub row: Row,
    /// The stated address at which the function ends.
    pub end: u64,
    /// Whether [`Table::hop`] follows the row exactly.
    pub is_plain: bool,
    /// Whether the next frame was interrupted, and made no call.
    pub is_signal: bool,
}

pub(super) struct Table {
    bytes: Contents,
    arch: Arch,
    /// The stated address of `.eh_frame`; `None` for `.debug_frame`.
    address: Option<u64>,
    /// The first address and the offset of each function's entry, in order.
    index: Vec<(u32, u32)>,
    /// Whether entries were lost to damage.
    pub is_damaged: bool,
    hopper: Hopper,
}

/// Runs `$body` with either kind of section.
macro_rules! with_section {
    ($table:expr, $vendor:expr, |$section:ident| $body:expr) => {
        with_section!($table, $vendor, $section, $body, Some(_) => EhFrame, None => DebugFrame)
    };
    ($table:expr, $vendor:expr, $section:ident, $body:expr, $($address:pat => $kind:ident),*) => {
        match $table.address {$($address => {
            let mut $section = $kind::new(&$table.bytes, LittleEndian);
            $section.set_address_size(8);
            $section.set_vendor($vendor);
            $body
        })*}
    };
}

impl Table {
    /// `None` if the file has no such section, or is of another architecture.
    pub fn read(file: &Elf, name: &str) -> Option<Self> {
        let hopper = match (file.arch(), file.little_endian) {
            (Arch::X86_64, true) => Hopper::X86_64(UnwinderX86_64::new()),
            (Arch::Aarch64, true) => Hopper::Aarch64(UnwinderAarch64::new()),
            _ => return None,
        };
        let contents = file.contents(name);
        let is_damaged = contents.is_err();
        let mut bytes = contents.unwrap_or_default();
        if bytes.is_empty() && !is_damaged {
            return None;
        }
        bytes.truncate(u32::MAX as usize);
        let address = match name {
            ".eh_frame" => Some(file.section_address(name)?),
            _ => None,
        };
        let mut table = Self {
            arch: file.arch(),
            bytes,
            address,
            index: Vec::new(),
            is_damaged,
            hopper,
        };
        let (index, damage) = with_section!(table, Vendor::Default, |section| index(
            &section,
            &table.bases()
        ));
        table.index = index;
        // framehop takes all of a section or nothing, so it gets the part before any damage.
        table.bytes.truncate(damage.unwrap_or(usize::MAX));
        table.is_damaged |= damage.is_some();
        let sections = ExplicitModuleSectionInfo {
            base_svma: 0,
            text_svma: None,
            text: None,
            stubs_svma: None,
            stub_helper_svma: None,
            got_svma: None,
            unwind_info: None,
            eh_frame_svma: address.map(|start| start..start),
            eh_frame: address.map(|_| table.bytes.clone()),
            eh_frame_hdr_svma: None,
            eh_frame_hdr: None,
            debug_frame: address.is_none().then(|| table.bytes.clone()),
            text_segment_svma: None,
            text_segment: None,
        };
        let module = framehop::Module::new(String::new(), 0..1 << 32, 0, sections);
        match &mut table.hopper {
            Hopper::X86_64(hopper) => hopper.add_module(module),
            Hopper::Aarch64(hopper) => hopper.add_module(module),
        }
        Some(table)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    fn bases(&self) -> BaseAddresses {
        BaseAddresses::default().set_eh_frame(self.address.unwrap_or(0))
    }

    /// `None` if no entry covers the address.
    pub fn entry(&self, address: u64, scratch: &mut Scratch) -> gimli::Result<Option<Entry>> {
        let after = self
            .index
            .partition_point(|entry| u64::from(entry.0) <= address);
        let Some(&(start, offset)) = self.index[..after].last() else {
            return Ok(None);
        };
        // Among entries with one start, framehop may take another.
        let is_alone = address >> 32 == 0
            && self.index[..after - 1]
                .last()
                .is_none_or(|other| other.0 != start);
        let (arch, bases) = (self.arch, self.bases());
        let mut read = |vendor| {
            with_section!(self, vendor, |section| entry(
                &section,
                &bases,
                offset,
                address,
                arch,
                &mut scratch.context
            ))
        };
        // Only the vendor's instructions tell that a return address is signed, and framehop lacks them.
        let (found, is_known) = match read(Vendor::Default) {
            Err(_) if arch == Arch::Aarch64 => (read(Vendor::AArch64)?, false),
            found => (found?, is_alone),
        };
        Ok(found.map(|entry| Entry {
            is_plain: entry.is_plain && is_known,
            ..entry
        }))
    }

    /// Steps out of a frame whose entry is plain. `address` is the stated one that the entry was found by.
    pub fn hop(
        &self,
        address: u64,
        now: &Registers,
        stack: Stack,
        scratch: &mut Scratch,
    ) -> Result<Registers, End> {
        let mut read = |at| stack.read(at, 0).map_err(drop);
        let at = FrameAddress::from_instruction_pointer(address);
        let (pc, sp, fp) = match &self.hopper {
            Hopper::X86_64(hopper) => {
                let mut next = UnwindRegsX86_64::new(now.pc, now.sp, now.fp);
                let pc = hopper.unwind_frame(
                    at,
                    &mut next,
                    cache(&mut scratch.x86_64, address),
                    &mut read,
                );
                (pc, next.sp(), next.bp())
            }
            Hopper::Aarch64(hopper) => {
                let mut next = UnwindRegsAarch64::new(now.lr, now.sp, now.fp);
                let pc = hopper.unwind_frame(
                    at,
                    &mut next,
                    cache(&mut scratch.aarch64, address),
                    &mut read,
                );
                (pc, next.sp(), next.fp())
            }
        };
        match pc {
            Ok(Some(pc)) => Ok(Registers { pc, sp, fp, ..*now }),
            Ok(None) => Err(End::Complete),
            Err(framehop::Error::CouldNotReadStack(_)) => Err(End::CopyTooShort),
            Err(_) => Err(End::BadTables),
        }
    }
}

/// The sorted entries before any damage, and a length of the section that leaves the damage out.
fn index<'a, S: UnwindSection<Reader<'a>>>(
    section: &S,
    bases: &BaseAddresses,
) -> (Vec<(u32, u32)>, Option<usize>) {
    let (mut entries, mut index, mut sound) = (section.entries(bases), Vec::new(), 0);
    let damage = loop {
        let entry = match entries.next() {
            Ok(None) => break None,
            Ok(Some(CieOrFde::Cie(_))) => continue,
            Ok(Some(CieOrFde::Fde(partial))) => partial.parse(S::cie_from_offset),
            Err(error) => Err(error),
        };
        // An entry's common part lies before it, so that cutting the section loses none.
        let entry = entry
            .ok()
            .filter(|entry| entry.cie().offset() < entry.offset());
        let Some((entry, Ok(start))) = entry
            .as_ref()
            .map(|it| (it, u32::try_from(it.initial_address())))
        else {
            break Some(sound);
        };
        index.push((start, entry.offset() as u32));
        sound = entry.offset()
            + entry.entry_len()
            + usize::from(entry.cie().encoding().format.initial_length_size());
    };
    index.sort_by_key(|entry| entry.0);
    index.shrink_to_fit();
    (index, damage)
}

fn entry<'a, S: UnwindSection<Reader<'a>>>(
    section: &S,
    bases: &BaseAddresses,
    offset: u32,
    address: u64,
    arch: Arch,
    context: &mut UnwindContext<usize>,
) -> gimli::Result<Option<Entry>> {
    let function = section.fde_from_offset(bases, (offset as usize).into(), S::cie_from_offset)?;
    if !function.contains(address) {
        return Ok(None);
    }
    let found = function.unwind_info_for_address(section, bases, context, address)?;
    let (sp, fp, link, align) = match arch {
        Arch::Aarch64 => (AArch64::SP, AArch64::X29, AArch64::X30, 16),
        _ => (X86_64::RSP, X86_64::RBP, X86_64::RA, 8),
    };
    let row = Row {
        cfa: found.cfa().clone(),
        return_address: found.register(link),
        fp: found.register(fp),
    };
    let is_near = |rule: &Option<RegisterRule<usize>>| matches!(*rule, Some(RegisterRule::Offset(offset @ -0x8000..0)) if offset % 8 == 0);
    let is_plain = matches!(row.cfa, CfaRule::RegisterAndOffset { register, offset: offset @ 8..0x8000 } if register == sp && offset % align == 0)
        && is_near(&row.return_address)
        && (arch == Arch::Aarch64 || row.return_address == Some(RegisterRule::Offset(-8)))
        && (row.fp.is_none() || is_near(&row.fp));
    Ok(Some(Entry {
        row,
        end: function.end_address(),
        is_plain,
        is_signal: function.is_signal_trampoline(),
    }))
}
