//! Where each collector keeps objects, and how it leaves references to those that it moves.

mod free;
mod g1;
mod parallel;
mod serial;
mod shenandoah;
mod spaces;
pub(crate) mod z;

use std::ops::Range;

pub(crate) use spaces::{Space, Spaces};
use tenure_vmstructs::{Address, Error, Result, Tables};

use crate::Vm;
use crate::memory::Reader;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Collector {
    Serial,
    Cms,
    Parallel,
    G1,
    Epsilon,
    Shenandoah,
    Z(z::Variant),
}

/// What stands between a stored reference and the object's present address.
pub(crate) enum Movement {
    None,
    /// Objects in these sorted ranges may have been copied, and then name the copy in their mark.
    Forwarded(Vec<Range<Address>>),
    Coloured(z::Colours),
}

impl Collector {
    pub fn choose(tables: &Tables, is_on: impl Fn(&str) -> bool) -> Result<Collector> {
        let by_flag = [
            ("UseG1GC", Collector::G1),
            ("UseZGC", Collector::Z(z::Variant::choose(tables, is_on("ZGenerational")))),
            ("UseShenandoahGC", Collector::Shenandoah),
            ("UseEpsilonGC", Collector::Epsilon),
            ("UseConcMarkSweepGC", Collector::Cms),
            ("UseParallelGC", Collector::Parallel),
            ("UseSerialGC", Collector::Serial),
        ];
        let chosen = by_flag.into_iter().find(|(flag, _)| is_on(flag)).map(|(_, chosen)| chosen);
        // On a small machine JDK 8 runs Serial without setting its flag.
        chosen
            .or(tables.has("GenCollectedHeap::_gens").then_some(Collector::Serial))
            .ok_or(Error::Unsupported("the JVM runs a garbage collector that tenure does not know"))
    }

    pub fn name(self) -> &'static str {
        match self {
            Collector::Serial => "Serial",
            Collector::Cms => "CMS",
            Collector::Parallel => "Parallel",
            Collector::G1 => "G1",
            Collector::Epsilon => "Epsilon",
            Collector::Shenandoah => "Shenandoah",
            Collector::Z(_) => "ZGC",
        }
    }

    pub fn spaces(self, vm: &Vm, reader: &Reader) -> Result<Spaces> {
        let spaces = match self {
            Collector::Serial => serial::spaces(vm, reader)?,
            Collector::Cms => serial::cms_spaces(vm, reader)?,
            Collector::Parallel => parallel::spaces(vm, reader)?,
            Collector::G1 => g1::spaces(vm, reader)?,
            Collector::Epsilon => {
                let only = vm.follow(reader, vm.heap, "EpsilonHeap::_space")?;
                vec![Space::read(vm, reader, only, "ContiguousSpace")?]
            }
            Collector::Shenandoah => shenandoah::spaces(vm, reader)?,
            Collector::Z(variant) => return variant.spaces(vm, reader),
        };
        let reserved = vm.heap + vm.tables.offset("CollectedHeap::_reserved")?;
        let start = vm.follow(reader, reserved, "MemRegion::_start")?;
        let words = vm.follow(reader, reserved, "MemRegion::_word_size")?.0;
        Spaces::within(start..start.words(words as i64), spaces)
    }

    pub fn movement(self, vm: &Vm, reader: &Reader, spaces: &Spaces) -> Result<Movement> {
        let moving = match self {
            Collector::Z(variant) => return variant.colours(vm, reader).map(Movement::Coloured),
            _ if vm.in_gc_pause() => vec![spaces.hull()],
            Collector::Shenandoah => shenandoah::collection_set(vm, reader)?,
            _ => Vec::new(),
        };
        Ok(if moving.is_empty() { Movement::None } else { Movement::Forwarded(moving) })
    }
}
