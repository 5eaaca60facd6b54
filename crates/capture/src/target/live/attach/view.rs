//! A JVM's flags, from its memory; without the right to read that, from its counters or `/proc`.

use tenure_hotspot::Vm;
use tenure_process::{Jvm, Live, mappings};

use super::options::Options;
use crate::target::live::counters::Counters;
use crate::target::memory::JvmMemory;

/// Each of these acts on the first OutOfMemoryError, even one that is caught.
const OUT_OF_MEMORY_SWITCHES: [&str; 3] =
    ["ExitOnOutOfMemoryError", "CrashOnOutOfMemoryError", "HeapDumpOnOutOfMemoryError"];
const OUT_OF_MEMORY_COMMAND: &str = "OnOutOfMemoryError";

/// Each answer is `None` where it cannot be known.
pub struct View<'a> {
    jvm: &'a Jvm,
    pub vm: Option<&'a Vm<'a>>,
    /// Only where there is no `vm`.
    options: Option<Options>,
}

impl View<'_> {
    pub fn with<T>(jvm: &Jvm, look: impl FnOnce(&View) -> T) -> T {
        let live = Live::open(jvm.pid()).ok();
        let memory = live.as_ref().and_then(|live| JvmMemory::find(live).ok());
        let vm = memory.as_ref().and_then(|memory| Vm::open(memory).ok());
        let mut view = View { jvm, vm: vm.as_ref(), options: None };
        if vm.is_none() {
            view.options =
                Options::of_counters(&view.counters()).or_else(|| Options::of_process(jvm));
        }
        look(&view)
    }

    /// As they are now.
    pub fn counters(&self) -> Counters {
        match self.vm.and_then(Vm::counter_bytes) {
            Some(bytes) => Counters::from(bytes),
            None => Counters::of(self.jvm, &mappings(self.jvm.pid()).unwrap_or_default()),
        }
    }

    /// For a boolean flag that is off by default.
    pub fn is_on(&self, flag: &str) -> Option<bool> {
        self.vm.map(|vm| vm.is_on(flag)).or_else(|| Some(self.options.as_ref()?.is_on(flag)))
    }

    pub fn forbids_attach(&self) -> Option<bool> {
        // The first capability is that of attaching.
        let capabilities =
            self.counters().text("sun.rt.jvmCapabilities").filter(|it| !it.is_empty());
        capabilities.map(|it| it.starts_with('0')).or_else(|| self.is_on("DisableAttachMechanism"))
    }

    pub fn acts_on_out_of_memory(&self) -> Option<bool> {
        let has_command = match self.vm {
            Some(vm) => vm.text_flag(OUT_OF_MEMORY_COMMAND).is_some_and(|it| !it.is_empty()),
            None => self.options.as_ref()?.value(OUT_OF_MEMORY_COMMAND).is_some(),
        };
        Some(
            has_command || OUT_OF_MEMORY_SWITCHES.iter().any(|flag| self.is_on(flag) == Some(true)),
        )
    }

    /// The stack of a new Java thread.
    pub fn stack_bytes(&self) -> Option<u64> {
        match self.vm {
            Some(vm) => vm.number_flag("ThreadStackSize")?.checked_mul(1024),
            None => self.options.as_ref()?.stack_bytes(),
        }
    }

    /// Whether SIGQUIT makes a new socket in place of one that was removed (JDK-8225690). Other
    /// JVMs print a thread dump, and the first ones with that change could hang (JDK-8235211).
    pub fn restarts_listener(&self) -> bool {
        let version = (self.counters().text("java.property.java.version"))
            .or_else(|| Some(self.vm?.version().to_owned()))
            .unwrap_or_default();
        let numbers = version.split(['.', '+', '-']).map_while(|part| part.parse().ok());
        matches!(numbers.collect::<Vec<u32>>()[..], [(17..), ..] | [11, 0, (10..), ..])
    }
}
