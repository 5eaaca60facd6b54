//! What a dump omits about the JDK's classes: fields that the JVM injects, and `@Contended` padding.
//!
//! The release is told by the fields that are there, since vendors backport.

use tenure_hprof::{Id, Type};

use crate::{Class, Classes};

/// Traits of the JDK that wrote the dump.
pub(super) struct Release {
    /// A native pointer, as a field.
    pointer: Type,
    /// 8 and later.
    has_contended: bool,
    /// 15 and later: fields fill the gaps that superclasses leave.
    pub fills_gaps: bool,
    /// 25 and later: references come first after a superclass that ends in one.
    pub joins_references: bool,
    /// 19 and later.
    has_virtual_threads: bool,
    /// 27 and later: the fields of a `@Contended` group fill the gaps among themselves.
    pub packs_groups: bool,
}

/// Fields that are kept on cache lines of their own.
#[derive(Default)]
pub(super) struct Contention {
    pub whole_class: bool,
    pub groups: &'static [&'static [&'static str]],
}

impl Release {
    pub fn of(classes: &Classes, header: u32) -> Release {
        let has = |class, field| classes.system(class).is_some_and(|class| class.declares(field));
        let fills_gaps = has("java.lang.Class", "classData");
        Release {
            // An 8-byte header is a 32-bit JVM's, or else a compact one.
            pointer: if header == 8 && !has("java.lang.Class", "signers") {
                Type::Int
            } else {
                Type::Long
            },
            has_contended: has("java.lang.Thread", "threadLocalRandomSeed"),
            fills_gaps,
            joins_references: fills_gaps && has("java.lang.Class", "modifiers"),
            has_virtual_threads: has("java.lang.Thread", "holder"),
            packs_groups: has("java.lang.VirtualThread", "notifyAllAfterTerminate"),
        }
    }

    pub fn injected(&self, class: &Class) -> Vec<Type> {
        use Type::{Boolean, Byte, Int, Long, Object, Short};
        let pointer = self.pointer;
        let unless_declared = |name| (!class.declares(name)).then_some(Object);
        if class.loader != Id::NULL || !self.has_contended {
            return Vec::new();
        }
        match class.name.as_str() {
            "java.lang.Class" => {
                let references = ["protectionDomain", "signers", "sourceFile"]
                    .into_iter()
                    .filter_map(unless_declared);
                [pointer, pointer, Int, Int].into_iter().chain(references).collect()
            }
            "java.lang.ClassLoader" | "java.lang.Module" => vec![pointer],
            "java.lang.InternalError" if self.fills_gaps => vec![Boolean],
            "java.lang.StackFrameInfo" => vec![Short],
            "java.lang.Thread" if self.has_virtual_threads => vec![pointer, Int, Boolean, Short],
            "java.lang.VirtualThread" if self.joins_references => vec![pointer],
            "java.lang.invoke.CallSite" if self.joins_references => vec![pointer, Long],
            "java.lang.invoke.MemberName" if class.declares("method") => vec![pointer],
            "java.lang.invoke.MemberName" => vec![pointer, pointer, Object],
            "java.lang.invoke.MethodHandleNatives$CallSiteContext" => vec![pointer, Long],
            "java.lang.invoke.ResolvedMethodName" => {
                [pointer].into_iter().chain(unless_declared("vmholder")).collect()
            }
            // JDK 27, the first release that packs groups, injects a field for JFR.
            "java.lang.reflect.Field" if self.packs_groups => vec![Int],
            "jdk.internal.vm.StackChunk" => vec![Object, Byte, pointer, Int, Byte],
            _ => Vec::new(),
        }
    }

    pub fn contention(&self, class: &Class) -> Contention {
        let whole_class = Contention { whole_class: true, groups: &[] };
        let groups = |groups| Contention { whole_class: false, groups };
        if class.loader != Id::NULL || !self.has_contended {
            return Contention::default();
        }
        match class.name.strip_prefix("java.util.concurrent.").unwrap_or(&class.name) {
            "java.lang.Thread" if !self.has_virtual_threads => groups(&[&[
                "threadLocalRandomSeed",
                "threadLocalRandomProbe",
                "threadLocalRandomSecondarySeed",
            ]]),
            "atomic.Striped64$Cell" | "ConcurrentHashMap$CounterCell" | "Exchanger$Slot" => {
                whole_class
            }
            "Exchanger$Node" if class.declares("collides") => whole_class,
            "ForkJoinPool" | "ForkJoinPool$WorkQueue" if !self.fills_gaps => whole_class,
            "ForkJoinPool" => groups(&[&["ctl", "parallelism"]]),
            "ForkJoinPool$WorkQueue" if class.declares("parking") => {
                groups(&[&["top", "phase", "stackPred", "source", "nsteals", "parking"]])
            }
            "ForkJoinPool$WorkQueue" if class.declares("access") => {
                groups(&[&["top", "access", "phase", "source", "nsteals"]])
            }
            "ForkJoinPool$WorkQueue" => groups(&[&["top", "source", "nsteals"]]),
            "SubmissionPublisher$BufferedSubscription" => {
                Contention { whole_class: true, groups: &[&["demand", "waiting"]] }
            }
            _ => Contention::default(),
        }
    }
}

/// Before JDK 15 the JVM knew these classes' offsets by heart, and laid them out plainly.
pub(super) fn has_fixed_offsets(class: &Class) -> bool {
    let names = [
        "Class",
        "ClassLoader",
        "StackTraceElement",
        "String",
        "Throwable",
        "ref.Reference",
        "ref.SoftReference",
    ];
    class.name.strip_prefix("java.lang.").is_some_and(|name| names.contains(&name))
}
