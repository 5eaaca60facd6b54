//! What a redacted dump keeps, apart from references, lengths and the names of code.

use rustc_hash::{FxHashMap, FxHashSet};
use tenure_hprof::Id;
use tenure_hprof::facts::Facts;

/// Counts and positions in the collections of `java.util`. Never a hash, which can give its key away.
const COLLECTION_FIELDS: [&str; 22] = [
    "accessOrder",
    "baseCount",
    "capacity",
    "capacityIncrement",
    "color",
    "count",
    "elementCount",
    "fair",
    "head",
    "heapIndex",
    "loadFactor",
    "modCount",
    "offset",
    "putIndex",
    "red",
    "size",
    "sizeCtl",
    "sizeIsSticky",
    "tail",
    "takeIndex",
    "threshold",
    "wordsInUse",
];

/// Whether the value of a primitive field, static or not, tells of structure alone.
///
/// `class` is the one that declares it, with dots or slashes.
pub fn keeps(class: &str, field: &str) -> bool {
    let among = |names: &[&str]| names.contains(&field);
    match class.replace('/', ".").as_str() {
        "java.lang.String" | "java.lang.AbstractStringBuilder" => {
            among(&["coder", "count", "offset", "COMPACT_STRINGS"])
        }
        "java.lang.Thread" | "java.lang.Thread$FieldHolder" | "java.lang.VirtualThread" => {
            among(&["daemon", "priority", "state", "threadStatus", "tid"])
        }
        // The size of a ConcurrentHashMap under contention.
        "java.util.concurrent.ConcurrentHashMap$CounterCell" => true,
        // Readers take the object layout from these.
        "sun.misc.Unsafe" | "jdk.internal.misc.Unsafe" | "jdk.internal.misc.UnsafeConstants" => {
            true
        }
        "java.lang.StringUTF16" => among(&["HI_BYTE_SHIFT", "LO_BYTE_SHIFT"]),
        "jdk.internal.vm.StackChunk" => among(&["bottom", "size", "sp"]),
        // What a recording keeps in the heap: stacks and weights.
        class if class.starts_with("tenure.carried.") => true,
        class if class.starts_with("java.lang.ref.") => true,
        class if class.starts_with("java.nio.") && class.contains("Buffer") => among(&[
            "address",
            "capacity",
            "isReadOnly",
            "limit",
            "mark",
            "offset",
            "position",
            "size",
        ]),
        class if class.starts_with("java.util.") => among(&COLLECTION_FIELDS),
        _ => false,
    }
}

/// Thread names are strings of the heap like any other.
pub fn facts(facts: &mut Facts) {
    facts.jvm_flags = None;
    facts.redacted = true;
    for thread in &mut facts.threads {
        thread.name = format!("thread {}", thread.id);
    }
    if let Some(crash) = &mut facts.crash {
        crash.thread = None;
    }
}

/// The classes and static fields of the arrays in which the JDK keeps its shared boxes.
/// Android's are the last four.
pub const BOX_CACHES: [(&str, &str); 9] = [
    ("java/lang/Byte$ByteCache", "cache"),
    ("java/lang/Character$CharacterCache", "cache"),
    ("java/lang/Integer$IntegerCache", "cache"),
    ("java/lang/Long$LongCache", "cache"),
    ("java/lang/Short$ShortCache", "cache"),
    ("java/lang/Byte", "VALUES"),
    ("java/lang/Character", "SMALL_VALUES"),
    ("java/lang/Integer", "SMALL_VALUES"),
    ("java/lang/Long", "SMALL_VALUES"),
];

/// A shared box gives its value away by its place in its cache, so a `List<Character>` would still
/// spell its text. Outside the cache, every reference to such a box therefore leads to the first.
#[derive(Default)]
pub struct SharedBoxes {
    caches: FxHashSet<Id>,
    replacements: FxHashMap<Id, Id>,
}

impl SharedBoxes {
    pub fn add_cache(&mut self, array: Id, boxes: impl IntoIterator<Item = Id>) {
        self.caches.insert(array);
        let mut boxes = boxes.into_iter().filter(|&id| id != Id::NULL);
        if let Some(first) = boxes.next() {
            self.replacements.extend(boxes.map(|id| (id, first)));
        }
    }

    pub fn is_cache(&self, array: Id) -> bool {
        self.caches.contains(&array)
    }

    /// The box to refer to instead, if `target` is a shared one.
    pub fn replacement(&self, target: Id) -> Option<Id> {
        self.replacements.get(&target).copied()
    }

    /// Replaces the big-endian id of a shared box.
    pub fn replace(&self, id: &mut [u8; 8]) {
        if let Some(first) = self.replacement(Id(u64::from_be_bytes(*id))) {
            *id = first.0.to_be_bytes();
        }
    }
}
