//! How each collection stores its entries. A list of names covers several releases.

use tenure_heap::{Class, Id, Instance};

use super::{Entries, caffeine, eclipse, fastutil, guava, kotlin, scala};
use crate::Inspector;

pub(super) type Names = &'static [&'static str];

type Reader = for<'a> fn(&'a Inspector, &Instance) -> Entries<'a>;

pub(crate) struct Storage {
    pub(super) form: Form,
    /// The field that counts the entries; without one they are counted one by one.
    pub(super) size: Names,
    pub is_map: bool,
}

pub(super) enum Form {
    /// The first elements of an array.
    Prefix {
        array: Names,
    },
    /// An array that is used from `head` on, and wraps around.
    Ring {
        array: Names,
        head: Names,
    },
    /// The elements of an array that are not null.
    Slots {
        array: Names,
    },
    /// Keys and values that alternate in an array.
    Pairs,
    /// Nodes linked by `next`. With a sentinel, the first holds nothing.
    Chain {
        first: Names,
        sentinel: bool,
    },
    /// A hash table of chained nodes.
    Buckets,
    /// An array of hash tables, as in Guava's caches and a `ConcurrentHashMap` up to JDK 7.
    Segments,
    /// A `LinkedHashMap`, in its order.
    Linked,
    Tree,
    /// The values of an `EnumMap`, beside its keys.
    Enums,
    /// One or two entries in fields.
    Inline {
        fields: Names,
    },
    /// Another collection does the work; a set takes a map's keys.
    Wrapper {
        inner: Names,
    },
    /// A map of collections, which has an entry for each value of each key.
    Multimap,
    /// A shape that has a reader of its own.
    Read(Reader),
    /// The same, where the object in this field knows the size.
    Over(&'static str, Reader),
}

/// The packages of the collection libraries. A shaded copy has another prefix before them.
const GUAVA: &str = "com.google.common.";
const CAFFEINE: &str = "caffeine.cache.";
const SCALA: &str = "scala.collection.";
const KOTLIN: &str = "kotlin.collections.";
const FASTUTIL: &str = "it.unimi.dsi.fastutil.";
const ECLIPSE: &str = "org.eclipse.collections.impl.";
const HIBERNATE_MAP: &str = "org.hibernate.internal.util.collections.BoundedConcurrentHashMap";

/// Whether the class is a library's collection, or a part of one.
pub(crate) fn is_library_part(class: &str) -> bool {
    let of_guava = class.split_once(GUAVA).map(|(_, name)| name);
    of_guava.is_some_and(|name| name.starts_with("collect.") || name.starts_with("cache.Local"))
        || [CAFFEINE, SCALA, KOTLIN, FASTUTIL, ECLIPSE, HIBERNATE_MAP]
            .iter()
            .any(|it| class.contains(it))
}

fn of_library(class: &Class) -> Option<&'static Storage> {
    let within = |package| class.name.split_once(package).map(|(_, name)| name);
    let is_segmented = class.name.ends_with(HIBERNATE_MAP);
    (is_segmented.then_some(&guava::SEGMENTS))
        .or_else(|| guava::storage(within(GUAVA)?))
        .or_else(|| caffeine::storage(within(CAFFEINE)?))
        .or_else(|| scala::storage(within(SCALA)?, class))
        .or_else(|| kotlin::storage(within(KOTLIN)?))
        .or_else(|| within(FASTUTIL).and_then(|_| fastutil::storage(class)))
        .or_else(|| eclipse::storage(within(ECLIPSE)?, class))
}

impl Storage {
    pub(super) const fn list(form: Form, size: Names) -> Storage {
        Storage { form, size, is_map: false }
    }

    pub(super) const fn map(form: Form, size: Names) -> Storage {
        Storage { form, size, is_map: true }
    }

    pub fn of(class: &Class) -> Option<&'static Storage> {
        use Form::*;
        macro_rules! list {
            ($form:expr $(, $size:literal)*) => { &Storage { form: $form, size: &[$($size),*], is_map: false } };
        }
        macro_rules! map {
            ($form:expr $(, $size:literal)*) => { &Storage { form: $form, size: &[$($size),*], is_map: true } };
        }
        if class.loader != Id::NULL {
            return of_library(class);
        }
        let name = class.name.strip_prefix("java.")?;
        Some(match name.strip_prefix("util.").unwrap_or(name).trim_start_matches("concurrent.") {
            "ArrayList" | "Vector" => {
                list!(Prefix { array: &["elementData", "array"] }, "size", "elementCount")
            }
            "PriorityQueue"
            | "PriorityBlockingQueue"
            | "ScheduledThreadPoolExecutor$DelayedWorkQueue" => {
                list!(Prefix { array: &["queue"] }, "size")
            }
            "CopyOnWriteArrayList" | "Arrays$ArrayList" | "ImmutableCollections$ListN" => {
                list!(Prefix { array: &["array", "a", "elements"] })
            }
            "ArrayDeque" => list!(Ring { array: &["elements"], head: &["head"] }),
            "ArrayBlockingQueue" => {
                list!(Ring { array: &["items"], head: &["takeIndex"] }, "count")
            }
            "ImmutableCollections$SetN" => list!(Slots { array: &["elements"] }, "size"),
            "LinkedList" if class.fields.iter().any(|field| field.name == "first") => {
                list!(Chain { first: &["first"], sentinel: false }, "size")
            }
            "LinkedList" => list!(Chain { first: &["header", "voidLink"], sentinel: true }, "size"),
            "LinkedBlockingQueue" => list!(Chain { first: &["head"], sentinel: true }, "count"),
            "LinkedBlockingDeque" => list!(Chain { first: &["first"], sentinel: false }, "count"),
            "ConcurrentLinkedQueue" | "ConcurrentLinkedDeque" => {
                list!(Chain { first: &["head"], sentinel: false })
            }
            "ConcurrentSkipListMap" => map!(Chain { first: &["head"], sentinel: true }),
            "Properties" if class.fields.iter().any(|field| field.name == "map") => {
                map!(Wrapper { inner: &["map"] })
            }
            "HashMap"
            | "Hashtable"
            | "WeakHashMap"
            | "lang.ThreadLocal$ThreadLocalMap"
            | "ConcurrentHashMap$Segment" => {
                map!(Buckets, "size", "count")
            }
            "ConcurrentHashMap" if class.fields.iter().any(|field| field.name == "segments") => {
                map!(Segments)
            }
            "ConcurrentHashMap" => map!(Buckets, "baseCount"),
            "LinkedHashMap" => map!(Linked, "size"),
            "IdentityHashMap" | "ImmutableCollections$MapN" => map!(Pairs, "size"),
            "TreeMap" => map!(Tree, "size"),
            "EnumMap" => map!(Enums, "size"),
            "ImmutableCollections$List12" | "ImmutableCollections$Set12" => {
                list!(Inline { fields: &["e0", "e1"] })
            }
            "Collections$SingletonList" | "Collections$SingletonSet" => {
                list!(Inline { fields: &["element"] })
            }
            "Collections$SingletonMap" => map!(Inline { fields: &["k", "v"] }),
            "ImmutableCollections$Map1" => map!(Inline { fields: &["k0", "v0"] }),
            "Collections$EmptyList" | "Collections$EmptySet" => list!(Inline { fields: &[] }),
            "Collections$EmptyMap" => map!(Inline { fields: &[] }),
            "HashSet"
            | "TreeSet"
            | "ConcurrentSkipListSet"
            | "ConcurrentHashMap$KeySetView"
            | "Collections$SetFromMap" => {
                list!(Wrapper { inner: &["map", "m", "backingMap"] })
            }
            "CopyOnWriteArraySet" | "DelayQueue" => list!(Wrapper { inner: &["al", "q"] }),
            "Collections$UnmodifiableCollection"
            | "Collections$SynchronizedCollection"
            | "Collections$CheckedCollection" => {
                list!(Wrapper { inner: &["c"] })
            }
            "Collections$UnmodifiableMap"
            | "Collections$SynchronizedMap"
            | "Collections$CheckedMap" => map!(Wrapper { inner: &["m"] }),
            _ => return None,
        })
    }

    pub fn is_wrapper(&self) -> bool {
        matches!(self.form, Form::Wrapper { .. } | Form::Over(..))
    }

    pub fn is_multimap(&self) -> bool {
        matches!(self.form, Form::Multimap)
    }

    pub fn has_counter(&self) -> bool {
        !self.size.is_empty()
    }

    pub fn slots_per_entry(&self) -> u64 {
        if matches!(self.form, Form::Pairs) { 2 } else { 1 }
    }

    /// The fields that may hold its array, if it keeps one with room to spare.
    pub fn array_fields(&self) -> Names {
        match self.form {
            Form::Prefix { array } | Form::Ring { array, .. } => array,
            Form::Buckets | Form::Linked | Form::Pairs => &["table"],
            Form::Read(_) => &["value", "key", "table", "keysArray"],
            _ => &[],
        }
    }
}
