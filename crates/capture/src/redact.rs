//! What a redacted dump keeps, apart from references, lengths and the names of code.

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
    facts.redacted = true;
    for thread in &mut facts.threads {
        thread.name = format!("thread {}", thread.id);
    }
    if let Some(crash) = &mut facts.crash {
        crash.thread = None;
    }
}
