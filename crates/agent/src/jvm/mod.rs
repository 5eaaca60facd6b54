//! The JVM that we are in: its interfaces, and the layout of its structures.

/// Calls a function of JNI, or of its invocation interface, by its name and with its types.
macro_rules! jni {
    ($env:expr, $function:ident $(, $argument:expr)*) => {
        ((**$env.0).v1_4.$function)($env.0 $(, $argument)*)
    };
}

mod counters;
pub mod g1;
mod jni;
mod jni_table;
mod jvmti;
mod jvmti_table;
mod memory;
pub mod objects;
pub mod roots;
mod thread;
mod tlab;

use std::sync::OnceLock;

use tenure_vmstructs::{Address, CodeCache, Flags, Memory, Tables};

pub use counters::Counters;
pub use jni::{JavaVm, Jni, Object, Weak};
pub use jvmti::{Event, NotLive, text};
pub use jvmti_table::{JavaFrame, Jvmti};
use memory::STRUCTURES;
pub use memory::{Probed, Unchecked};
pub use thread::{JavaThread, ThreadLayout};
pub use tlab::{Tlab, TlabLayout};

use crate::Result;
use crate::processor::PROCESSOR;

static INTERFACES: OnceLock<(JavaVm, Jvmti)> = OnceLock::new();
static VM: OnceLock<Vm> = OnceLock::new();

const COLLECTORS: [(&str, &str); 7] = [
    ("UseG1GC", "G1"),
    ("UseZGC", "ZGC"),
    ("UseShenandoahGC", "Shenandoah"),
    ("UseParallelGC", "Parallel"),
    ("UseConcMarkSweepGC", "CMS"),
    ("UseEpsilonGC", "Epsilon"),
    ("UseSerialGC", "Serial"),
];

/// Our JVMTI environment. There is one for good, since disposing of it races with its callbacks.
pub fn connect(vm: JavaVm) -> Result<Jvmti> {
    if let Some(&(_, jvmti)) = INTERFACES.get() {
        return Ok(jvmti);
    }
    let jvmti = Jvmti::new(vm)?;
    Ok(INTERFACES.get_or_init(|| (vm, jvmti)).1)
}

fn interfaces() -> Result<(JavaVm, Jvmti)> {
    Ok(*INTERFACES.get().ok_or("the agent was not loaded by a JVM")?)
}

pub fn attach_this_thread() -> Result<jni::Attached> {
    interfaces()?.0.attach()
}

/// The JNI of the current thread, if it is Java's. This may be asked in any state.
pub fn current_jni() -> Option<Jni> {
    INTERFACES.get()?.0.current()
}

/// These can be read before the JVM has started.
pub fn layout(vm: JavaVm) -> Result<(Tables, Flags)> {
    let tables = Tables::read(&STRUCTURES, |name| memory::export(vm.landmark(), name))?;
    tables.refuse_value_objects()?;
    let flags = Flags::read(&STRUCTURES, &tables)?;
    Ok((tables, flags))
}

pub struct Vm {
    pub jvmti: Jvmti,
    /// The feature release.
    pub java: u32,
    pub description: String,
    pub collector: &'static str,
    /// An address in libjvm's code.
    pub landmark: u64,
    pub tables: Tables,
    pub code: CodeCache,
    pub threads: ThreadLayout,
    pub tlabs: TlabLayout,
    pub checks_jni: bool,
    flags: Flags,
    collection_count: Address,
}

impl Vm {
    /// Needs a JVM that has started.
    pub fn get(jni: Jni) -> Result<&'static Vm> {
        if let Some(vm) = VM.get() {
            return Ok(vm);
        }
        let vm = Vm::read(jni).map_err(|error| format!("this JVM is not supported: {error}"))?;
        Ok(VM.get_or_init(|| vm))
    }

    fn read(jni: Jni) -> Result<Vm> {
        let (java_vm, jvmti) = interfaces()?;
        jvmti.add_basic_capabilities()?;
        let landmark = java_vm.landmark();
        let (tables, flags) = layout(java_vm)?;
        let collector = COLLECTORS.iter().find(|(flag, _)| flags.is_on(&STRUCTURES, flag));
        let properties = [c"java.vm.name", c"java.vm.version"];
        Ok(Vm {
            jvmti,
            java: jvmti.feature_release(),
            description: properties.map(|name| jvmti.property(name).unwrap_or_default()).join(" "),
            // JDK 8 chooses Serial by setting no flag.
            collector: collector.map_or("Serial", |(_, name)| name),
            landmark,
            code: CodeCache::read(&STRUCTURES, &tables, PROCESSOR)?,
            threads: ThreadLayout::read(&tables, jvmti, jni)?,
            tlabs: TlabLayout::read(&tables)?,
            checks_jni: flags.is_on(&STRUCTURES, "CheckJNICalls"),
            collection_count: STRUCTURES.pointer(tables.address("Universe::_collectedHeap")?)?
                + tables.offset("CollectedHeap::_total_collections")?,
            tables,
            flags,
        })
    }

    pub fn is_on(&self, flag: &str) -> bool {
        self.flags.is_on(&STRUCTURES, flag)
    }

    /// The value of a flag that is a small number, whatever its type.
    pub fn number(&self, flag: &str) -> Option<u32> {
        STRUCTURES.u32(self.flags.address(flag)?).ok()
    }

    /// How many collections have begun.
    pub fn collections(&self) -> u64 {
        STRUCTURES.u32(self.collection_count).unwrap_or_default().into()
    }

    /// JDK 21 brought it as an option, and JDK 24 removed the other kind.
    pub fn has_generational_zgc(&self) -> bool {
        self.collector == "ZGC" && (self.java >= 24 || self.is_on("ZGenerational"))
    }

    /// Whether objects are freed while the application runs.
    pub fn collects_concurrently(&self) -> bool {
        matches!(self.collector, "ZGC" | "Shenandoah")
    }
}
