//! A JVM's description of itself.

use std::ops::Range;

use tenure_vmstructs::{Address, Error, Flags, Memory, Result, Tables};

use crate::collector::Collector;
use crate::memory::{Reader, Stream};
use crate::{Heap, Target, Threads};

/// Declares a struct of field offsets, each under the names that releases have given it.
macro_rules! offsets {
    ($(#[$doc:meta])* $name:ident { $($field:ident: $($exported:literal)|+),+ $(,)? }) => {
        $(#[$doc])*
        struct $name { $($field: u64),+ }

        impl $name {
            fn read(tables: &tenure_vmstructs::Tables) -> tenure_vmstructs::Result<$name> {
                Ok($name { $($field: tables.offset_of_any(&[$($exported),+])?),+ })
            }
        }
    };
}
pub(crate) use offsets;

offsets!(SymbolLayout { length: "Symbol::_length", body: "Symbol::_body" });

/// A HotSpot JVM. Opening one is cheap, and safe while it runs.
pub struct Vm<'a> {
    pub(crate) target: &'a dyn Target,
    pub(crate) tables: Tables,
    pub(crate) collector: Collector,
    /// The `CollectedHeap`.
    pub(crate) heap: Address,
    flags: Flags,
    version: String,
    gc_active: Address,
    symbol: SymbolLayout,
    constant_pool_header: u64,
    has_biased_streams: bool,
}

impl<'a> Vm<'a> {
    pub fn open(target: &'a dyn Target) -> Result<Vm<'a>> {
        let reader = &Reader::new(target);
        let tables = Tables::read(reader, |name| target.symbol(name))?;
        tables.refuse_value_objects()?;
        let flags = Flags::read(reader, &tables)?;
        let heap = reader.pointer(tables.address("Universe::_collectedHeap")?)?;
        if heap.is_null() {
            return Err(Error::Unsupported(
                "the JVM has no heap yet: it had not finished starting",
            ));
        }
        let release = reader.pointer(tables.address("Abstract_VM_Version::_s_vm_release")?)?;
        let version = reader.c_string(release)?;
        let gc_active = ["CollectedHeap::_is_stw_gc_active", "CollectedHeap::_is_gc_active"];
        // No table announces the bias, which came one release before the field stream.
        let is_biased = tables.has("InstanceKlass::_fieldinfo_stream") || version.starts_with("20");
        Ok(Vm {
            target,
            collector: Collector::choose(&tables, |flag| flags.is_on(reader, flag))?,
            heap,
            gc_active: heap + tables.offset_of_any(&gc_active)?,
            symbol: SymbolLayout::read(&tables)?,
            constant_pool_header: tables.size("ConstantPool")?,
            has_biased_streams: is_biased,
            version: jdk_version(version, &tables),
            flags,
            tables,
        })
    }

    /// What a dump would need and this JVM does not export. It can be asked while the JVM runs.
    pub fn missing_layout(&self) -> Option<Error> {
        let checked = Heap::read(self).and_then(|heap| Threads::check_layout(&heap));
        let checked = checked.and_then(|()| self.global("JNIHandles::_global_handles"));
        // Any other error may come from reading what changes meanwhile.
        checked.err().filter(|error| matches!(error, Error::Missing(_)))
    }

    /// Such as `21.0.4+7` or `1.8.0_472-b08`.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// Such as `G1`.
    pub fn collector(&self) -> &str {
        self.collector.name()
    }

    /// Whether a collection has stopped the application, and may be moving objects.
    pub fn in_gc_pause(&self) -> bool {
        self.target.u8(self.gc_active).is_ok_and(|active| active != 0)
    }

    /// The bytes that objects take, garbage included; zero if the heap cannot be read.
    pub fn used_bytes(&self) -> u64 {
        self.collector.spaces(self, &self.reader()).map_or(0, |spaces| spaces.bytes())
    }

    /// The bytes that new objects can take before a collection is needed.
    pub fn free_bytes(&self) -> Result<u64> {
        self.collector.free_bytes(self, &self.reader())
    }

    /// A copy of the performance counters, which are in memory even when they have no file.
    pub fn counter_bytes(&self) -> Option<Vec<u8>> {
        /// The largest `-XX:PerfDataMemorySize`.
        const MAX_BYTES: u64 = 2 << 20;
        let start = self.global("PerfMemory::_start").ok()?.non_null()?;
        let length = self.global("PerfMemory::_end").ok()?.since(start);
        let mut bytes = vec![0; length.min(MAX_BYTES) as usize];
        self.target.read(start, &mut bytes).ok().map(|()| bytes)
    }

    /// From the first object to the end of the last; empty if the heap cannot be read.
    pub fn extent(&self) -> Range<Address> {
        self.collector.spaces(self, &self.reader()).map(|spaces| spaces.hull()).unwrap_or_default()
    }

    /// The ranges that hold objects, and one around them in which there is nothing but heap.
    pub fn heap_ranges(&self) -> Result<(Vec<Range<Address>>, Range<Address>)> {
        let spaces = self.collector.spaces(self, &self.reader())?;
        let used = spaces.iter().map(|space| space.start..space.end).collect();
        // ZGC leaves holes in its address range, which others may map.
        let has_holes = matches!(self.collector, Collector::Z(_));
        Ok((used, if has_holes { Range::default() } else { spaces.reserved }))
    }

    /// Tells the target which parts of the heap hold no object.
    pub fn discard_unused(&self) {
        if let Ok(spaces) = self.collector.spaces(self, &self.reader()) {
            spaces.gaps().for_each(|gap| self.target.discard(gap));
        }
    }

    pub(crate) fn reader(&self) -> Reader<'a> {
        Reader::new(self.target)
    }

    /// Whether a boolean flag exists and is set.
    pub fn is_on(&self, flag: &str) -> bool {
        self.flags.is_on(self.target, flag)
    }

    /// The value of a flag that is as wide as a pointer.
    pub fn number_flag(&self, name: &str) -> Option<u64> {
        self.target.u64(self.flags.address(name)?).ok()
    }

    pub fn text_flag(&self, name: &str) -> Option<String> {
        self.target.c_string(Address(self.number_flag(name)?).non_null()?).ok()
    }

    /// The options that it was started with, those from `JAVA_TOOL_OPTIONS` too.
    pub fn arguments(&self) -> Result<Vec<String>> {
        const MAX_ARGUMENTS: u32 = 4096;
        let count = self.target.u32(self.tables.address("Arguments::_num_jvm_args")?)?;
        let (array, reader) = (self.global("Arguments::_jvm_args_array")?, self.reader());
        let texts = (0..count.min(MAX_ARGUMENTS))
            .map(|place| reader.c_string(reader.pointer(array + 8 * u64::from(place))?));
        // One that is too long to read is a class path.
        Ok(texts.flatten().collect())
    }

    /// The address of a flag's value.
    pub(crate) fn flag(&self, name: &str) -> Result<Address> {
        self.flags.address(name).ok_or_else(|| Error::Missing(name.to_owned()))
    }

    /// The pointer in a static field.
    pub(crate) fn global(&self, field: &str) -> Result<Address> {
        self.target.pointer(self.tables.address(field)?)
    }

    /// The pointer in an instance field.
    pub(crate) fn follow(&self, reader: &Reader, holder: Address, field: &str) -> Result<Address> {
        reader.pointer(holder + self.tables.offset(field)?)
    }

    /// The text, in modified UTF-8, of the `Symbol` that `slot` points to.
    pub(crate) fn symbol(&self, reader: &Reader, slot: Address) -> Result<Box<[u8]>> {
        let symbol = reader.pointer(slot)?;
        let length = reader.u16(symbol + self.symbol.length)?;
        Ok(reader.bytes(symbol + self.symbol.body, length.into())?.into())
    }

    /// The first entry of a constant pool.
    pub(crate) fn constants(&self, pool: Address) -> Address {
        pool + self.constant_pool_header
    }

    pub(crate) fn stream<'r>(&self, reader: &'r Reader<'r>, at: Address) -> Stream<'r> {
        Stream::new(reader, at, self.has_biased_streams)
    }
}

/// In JDK 8 HotSpot had numbers of its own: `25.472-b08` is in `1.8.0_472-b08`.
fn jdk_version(release: String, tables: &Tables) -> String {
    match release.strip_prefix("25.") {
        Some(update) if tables.has("Flag::flags") => format!("1.8.0_{update}"),
        _ => release,
    }
}
