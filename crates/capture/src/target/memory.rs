//! A process or a core, as the reader of HotSpot's structures wants it.

use std::ops::Range;

use tenure_hotspot::{Address, Memory, Processor, Registers, Target};
use tenure_process::{Image, Machine};

use super::libjvm::Libjvm;

use crate::{Error, Fork, Result};

pub const LIBJVM: &str = "libjvm.so";
const TABLES: &str = "gHotSpotVMStructs";
const HUGE_PAGE: u64 = 2 << 20;

pub struct JvmMemory<'a> {
    image: &'a dyn Image,
    libjvm: Libjvm,
    fork: Option<&'a dyn Fork>,
    processor: &'static Processor,
    /// Is called before each read, and may hold the reader back.
    pace: Option<&'a (dyn Fn() + Sync)>,
}

impl<'a> JvmMemory<'a> {
    pub fn find(image: &'a dyn Image) -> Result<Self> {
        let processor = match image.machine() {
            Some(Machine::X86_64) => Processor::X86_64,
            Some(Machine::Aarch64) => Processor::AARCH64,
            None => {
                return Err(Error::Unreadable(
                    "JVMs are read on x86-64 and AArch64 only; use --method jvm".to_owned(),
                ));
            }
        };
        let libjvm = match image.library(LIBJVM) {
            Some(mapping) => Libjvm::read(image, mapping.start),
            // gcore writes the names of files last, so a cut core has none.
            None => (image.mappings().iter().filter(|mapping| mapping.path.is_none()))
                .filter_map(|mapping| Libjvm::read(image, mapping.start))
                .find(|library| library.symbols.contains_key(TABLES)),
        };
        let missing = || Error::Unreadable(format!("the symbols of {LIBJVM} cannot be read"));
        Ok(JvmMemory {
            image,
            libjvm: libjvm.ok_or_else(missing)?,
            processor,
            fork: None,
            pace: None,
        })
    }

    #[cfg(target_os = "linux")]
    pub(crate) fn of_copy(
        image: &'a dyn Image,
        fork: &'a dyn Fork,
        pace: &'a (dyn Fn() + Sync),
    ) -> Result<Self> {
        Ok(JvmMemory { fork: Some(fork), ..JvmMemory::find(image)?.paced(pace) })
    }

    #[cfg(target_os = "linux")]
    pub(crate) fn paced(self, pace: &'a (dyn Fn() + Sync)) -> Self {
        JvmMemory { pace: Some(pace), ..self }
    }
}

impl Memory for JvmMemory<'_> {
    fn read(&self, at: Address, into: &mut [u8]) -> tenure_vmstructs::Result<()> {
        self.pace.inspect(|pace| pace());
        let unreadable = tenure_vmstructs::Error::Unreadable;
        self.image.read(at.0, into).map_err(|error| unreadable(Address(error.address)))
    }
}

impl Target for JvmMemory<'_> {
    fn processor(&self) -> &'static Processor {
        self.processor
    }

    fn symbol(&self, name: &str) -> Option<Address> {
        self.libjvm.symbols.get(name).copied().map(Address)
    }

    fn library_data(&self) -> Vec<Range<Address>> {
        self.libjvm.data.iter().map(|range| Address(range.start)..Address(range.end)).collect()
    }

    fn registers(&self) -> Vec<Registers> {
        let of_thread = |thread: &tenure_process::Thread| {
            let tenure_process::Registers { pc, sp, fp, link, general } = thread.registers.clone();
            Registers { thread: thread.tid, pc, sp, fp, link, general }
        };
        self.image.threads().iter().map(of_thread).collect()
    }

    fn discard(&self, range: Range<Address>) {
        let pages = range.start.0.next_multiple_of(HUGE_PAGE)..range.end.0 / HUGE_PAGE * HUGE_PAGE;
        if let Some(fork) = self.fork.filter(|_| !pages.is_empty()) {
            fork.discard(pages);
        }
    }

    fn mapped(&self, at: Address) -> Option<&[u8]> {
        self.image.borrow(at.0)
    }
}
