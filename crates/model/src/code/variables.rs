//! Names for data addresses.
//!
//! A capture often has mappings for code alone, and `.bss` is anonymous in any case. So a variable is found through
//! the load bias of its module's code.

use std::ops::Range;
use std::rc::Rc;

use perfdata::Sideband;
use symbols::Symbol;
use units::order;

use super::Modules;

/// A module as one process loaded it.
struct Image {
    /// The runtime addresses of its segments.
    range: Range<u64>,
    /// The greatest end of this image and those before it.
    reach: u64,
    module: u32,
    bias: u64,
    /// An address of its code, by which to tell whether a process has this image. `None` if all have it.
    code: Option<u64>,
}

pub struct Variables {
    modules: Rc<Modules>,
    /// In order of their start.
    images: Vec<Image>,
}

pub struct Variable<'a> {
    pub module: u32,
    pub symbol: Symbol<'a>,
    /// Its first runtime address.
    pub start: u64,
}

/// Whether an address is the same in every process.
pub fn is_kernel(address: u64) -> bool {
    address >> 63 == 1
}

impl Variables {
    pub fn new(modules: Rc<Modules>, sideband: &Sideband) -> Self {
        let mapped = sideband.mappings().iter().filter(|it| it.executable);
        let mapped = mapped.filter_map(|mapping| {
            let located = modules.locate(Some(mapping), mapping.start);
            let bias = mapping.start.wrapping_sub(located.stated?.1);
            Some((located.module, bias, mapping.pid.map(|_| mapping.start)))
        });
        let placed = modules
            .placed()
            .iter()
            .map(|&(module, bias)| (module, bias, None));
        let mut loads: Vec<_> = mapped.chain(placed).collect();
        loads.sort_unstable();
        loads.dedup_by_key(|load| (load.0, load.1));
        let image = |(module, bias, code): (u32, u64, Option<u64>)| {
            let symbols = modules.all[module as usize].found.module.as_ref()?;
            let stated = symbols.variable_range()?;
            let range = stated.start.wrapping_add(bias)..stated.end.wrapping_add(bias);
            Some(Image {
                range,
                reach: 0,
                module,
                bias,
                code,
            })
        };
        let mut images: Vec<Image> = loads.into_iter().filter_map(image).collect();
        order::sort_by_key(&mut images, |image| image.range.start);
        let mut reach = 0;
        for image in &mut images {
            reach = image.range.end.max(reach);
            image.reach = reach;
        }
        Self { modules, images }
    }

    pub fn is_empty(&self) -> bool {
        self.images.is_empty()
    }

    /// The variable at a runtime address of a process. `when` gives the process and the sideband's time.
    #[inline]
    pub fn at(
        &self,
        sideband: &Sideband,
        address: u64,
        when: impl Fn() -> (Option<u32>, u64),
    ) -> Option<Variable<'_>> {
        let before = self
            .images
            .partition_point(|image| image.range.start <= address);
        let candidates = self.images[..before].iter().rev();
        candidates
            .take_while(|image| image.reach > address)
            .find_map(|image| {
                let symbols = self.modules.all[image.module as usize]
                    .found
                    .module
                    .as_ref()?;
                let symbol = symbols.variable(address.wrapping_sub(image.bias))?;
                let is_loaded = image.code.is_none_or(|code| {
                    let (pid, time) = when();
                    let there = self
                        .modules
                        .locate(sideband.mapping_at(pid, code, time).mapping, code);
                    there.module == image.module
                        && there
                            .stated
                            .is_some_and(|(_, at)| at.wrapping_add(image.bias) == code)
                });
                is_loaded.then_some(Variable {
                    module: image.module,
                    symbol,
                    start: symbol.start.wrapping_add(image.bias),
                })
            })
    }
}
