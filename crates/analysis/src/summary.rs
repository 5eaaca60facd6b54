//! A dump's totals, and what its reader must be warned of.

use schemars::JsonSchema;
use serde::Serialize;
use tenure_heap::facts::Layout;
use tenure_heap::{Amount, Census, ClassKind, Evidence, Reach, Type};

use crate::Inspector;

/// All records, reachable or not. Objects are instances and arrays.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Totals {
    pub objects: u64,
    pub bytes: u64,
    pub classes: u64,
    pub instances: u64,
    pub object_arrays: u64,
    pub primitive_arrays: u64,
    pub roots: u64,
    pub layout: Layout,
    pub layout_from: Evidence,
    /// Sizes and edges are Eclipse MAT's, not the JVM's.
    pub like_mat: bool,
    pub format: String,
    pub dumped_at_unix_ms: u64,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Summary {
    #[serde(flatten)]
    pub totals: Totals,
    /// `reachable_bytes` and `class_bytes`. Every share of the heap is taken from this.
    pub reachable_total: u64,
    pub reachable_objects: u64,
    pub reachable_bytes: u64,
    pub unreachable_objects: u64,
    pub unreachable_bytes: u64,
    pub reachable_classes: u64,
    /// Of the reachable class objects, which count in retained sizes but not in `reachable_bytes`.
    pub class_bytes: u64,
    /// Parts of `reachable_bytes` that only such a reference holds.
    pub soft_bytes: u64,
    pub weak_bytes: u64,
    pub finalizer_bytes: u64,
    pub phantom_bytes: u64,
    /// The part of `reachable_bytes` that only inferred roots hold.
    pub inferred_bytes: u64,
    /// The reachable direct buffers that own memory outside the heap, and that memory.
    pub direct_buffers: u64,
    pub direct_buffer_bytes: u64,
    /// References to ids without a record, which count as null. Healthy dumps have some.
    pub dangling_references: u64,
    pub threads: u64,
    pub jvm_version: Option<String>,
    pub collector: Option<String>,
    /// The packages that are taken for the application's own code. `""` is the default package.
    pub application: Vec<String>,
}

impl Totals {
    pub fn of(census: &Census) -> Totals {
        let total = |wanted: fn(ClassKind) -> bool| -> Amount {
            census
                .classes
                .iter()
                .filter(|(_, class)| wanted(class.kind))
                .map(|(class, _)| census.instances(class))
                .sum()
        };
        let (all, instances) = (total(|_| true), total(|kind| kind == ClassKind::Instance).count);
        let object_arrays = total(|kind| kind == ClassKind::Array(Type::Object)).count;
        Totals {
            objects: all.count,
            bytes: all.bytes,
            classes: census.classes.iter().filter(|(_, class)| class.recorded).count() as u64,
            instances,
            object_arrays,
            primitive_arrays: all.count - instances - object_arrays,
            roots: census.root_records,
            layout: census.sizes.layout,
            layout_from: census.sizes.evidence,
            like_mat: census.sizes.like_mat,
            format: census.format.clone(),
            dumped_at_unix_ms: census.unix_millis,
        }
    }
}

impl Summary {
    /// By the measure of a suspect: a tenth of the heap, and a size that matters.
    pub fn has_large_buffers(&self) -> bool {
        self.direct_buffer_bytes >= (self.reachable_total / 10).max(2 << 20)
    }
}

impl Inspector<'_> {
    pub fn summary(&self) -> Summary {
        let (census, reach) = (self.heap.census(), self.heap.reach());
        let (totals, direct) = (Totals::of(census), self.direct_memory());
        Summary {
            reachable_total: self.heap.reachable_total(),
            reachable_objects: reach.reachable.count,
            reachable_bytes: reach.reachable.bytes,
            unreachable_objects: totals.objects.saturating_sub(reach.reachable.count),
            unreachable_bytes: totals.bytes.saturating_sub(reach.reachable.bytes),
            reachable_classes: reach.classes.count,
            class_bytes: reach.classes.bytes,
            soft_bytes: reach.soft.bytes,
            weak_bytes: reach.weak.bytes,
            finalizer_bytes: reach.finalizer.bytes,
            phantom_bytes: reach.phantom.bytes,
            inferred_bytes: reach.class_held.bytes + reach.parked.bytes,
            direct_buffers: direct.count,
            direct_buffer_bytes: direct.bytes,
            dangling_references: reach.dangling,
            threads: self.heap.threads().len() as u64,
            jvm_version: census.facts.jvm_version.clone().or_else(|| self.jvm_version()),
            collector: census.facts.collector.clone(),
            application: self.application().packages().to_vec(),
            totals,
        }
    }

    fn jvm_version(&self) -> Option<String> {
        const MAX_PROPERTIES: usize = 10_000;
        let text = |object: Option<_>| self.unfiltered_text(object?, 80);
        let constant = || {
            let classes = ["java.lang.VersionProps", "sun.misc.Version"];
            let fields = ["JAVA_RUNTIME_VERSION", "java_runtime_version"];
            classes.iter().find_map(|class| {
                fields.iter().find_map(|field| text(self.system_static(class, field)))
            })
        };
        let property = || {
            let mut properties =
                self.entries(self.system_static("java.lang.System", "props")?).take(MAX_PROPERTIES);
            text(
                properties
                    .find(|entry| {
                        text(entry.key.object()).is_some_and(|key| key == "java.runtime.version")
                    })?
                    .value
                    .object(),
            )
        };
        // A redacted dump has blanks here.
        constant()
            .or_else(property)
            .filter(|version| version.starts_with(|c: char| c.is_ascii_digit()))
    }
}

/// What the reader of any result must know. `reach` comes from the index, where there is one.
pub fn warnings(census: &Census, dump: usize, reach: Option<&Reach>) -> Vec<String> {
    let mut warnings: Vec<_> = census.losses.iter().map(|loss| loss.what.clone()).collect();
    warnings.extend(reach.and_then(crate::unrooted::virtual_thread_warning));
    if reach.is_some_and(|reach| reach.roots_guessed) {
        warnings.push("roots or holders are missing, so objects that nothing refers to count as roots; retained sizes are approximate".to_owned());
    }
    if census.facts.roots_guessed {
        warnings.push("some threads were not at a safepoint, so their stacks were scanned conservatively and may hold too much".to_owned());
    }
    if census.dumps > 1 {
        warnings.push(format!(
            "this is dump {} of the {} in the file; choose another with --dump-index",
            dump + 1,
            census.dumps
        ));
    }
    warnings
}
