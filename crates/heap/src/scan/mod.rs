//! The first pass over a dump: its classes, roots and threads, and how much there is of each class.

mod classes;
mod filler;
mod losses;
mod own;
mod sweep;
mod threads;

use std::ops::{AddAssign, Range};
use std::path::Path;

use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tenure_hprof::facts::Facts;
use tenure_hprof::read::{Input, LossKind, Outline, Progress, read_value, split_segments};
use tenure_hprof::{Id, IdSize, Root, Type};

pub use losses::Loss;
pub(crate) use sweep::{Chunk, Purpose, Spacing};
pub use threads::{Frame, Thread};

use crate::layout::Sizes;
use crate::{ClassIndex, ClassKind, Classes, Error, Options};
use own::{OwnClasses, OwnRecords};
use sweep::{Special, Sweep};

/// Every JVM that has value objects loads this.
const VALUE_OBJECTS_CLASS: &str = "java.lang.IdentityException";

pub(crate) const STACK_CHUNK: &str = "jdk.internal.vm.StackChunk";

/// A number of objects and their bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Amount {
    pub count: u64,
    pub bytes: u64,
}

impl Amount {
    #[inline]
    pub fn one(bytes: u64) -> Amount {
        Amount { count: 1, bytes }
    }
}

impl AddAssign for Amount {
    #[inline]
    fn add_assign(&mut self, other: Amount) {
        self.count += other.count;
        self.bytes += other.bytes;
    }
}

impl std::iter::Sum for Amount {
    fn sum<I: Iterator<Item = Amount>>(amounts: I) -> Amount {
        let mut total = Amount::default();
        amounts.for_each(|amount| total += amount);
        total
    }
}

/// What one pass over a dump tells, reachable or not.
#[derive(Serialize, Deserialize)]
pub struct Census {
    /// Such as `JAVA PROFILE 1.0.2`.
    pub format: String,
    pub unix_millis: u64,
    /// How many dumps the file holds.
    pub dumps: usize,
    pub classes: Classes,
    pub sizes: Sizes,
    /// Root records, repeats included.
    pub root_records: u64,
    pub facts: Facts,
    pub losses: Vec<Loss>,
    /// Those of the `int[]` that nothing refers to. Only [`Census::take`] looks for them.
    pub filler: Option<(ClassIndex, Amount)>,
    /// The stack chunks that hold frames of virtual threads, and the bytes of those frames.
    pub(crate) frozen_frames: Amount,
    pub(crate) id_size: IdSize,
    pub(crate) own_classes: OwnClasses,
    instances: Vec<Amount>,
}

/// The census, and what the graph builder needs besides.
pub(crate) struct Scan {
    pub census: Census,
    pub outline: Outline,
    pub class_by_id: FxHashMap<Id, ClassIndex>,
    /// By [`Type`] code.
    pub primitive_arrays: [ClassIndex; 12],
    /// The longest field data of an instance, by class.
    pub longest_instance: Vec<usize>,
    pub roots: Vec<Root>,
    pub chunks: Vec<Chunk>,
    pub own: OwnRecords,
    /// The id and the length of each `int[]` that is long enough to matter as filler.
    long_int_arrays: Vec<(Id, u32)>,
}

impl Census {
    pub(crate) fn has_lost_references(&self) -> bool {
        self.losses.iter().any(|loss| loss.kind == LossKind::References)
    }

    /// Builds no index. It reads the dump once, or twice if much of it may be filler.
    pub fn take(path: &Path, options: &Options, progress: Progress) -> Result<Census, Error> {
        let input = Input::open(path, &options.spool(), progress)?;
        let mut scan = Scan::run(&input, path, options, Purpose::Count, progress)?;
        scan.census.filler = filler::find(&input, &scan, progress)?;
        Ok(scan.census)
    }

    /// The instances or arrays of a class, with their shallow size.
    pub fn instances(&self, class: ClassIndex) -> Amount {
        self.instances[class.get()]
    }

    /// Where a field lies in an instance's record.
    pub(crate) fn field_range(&self, class: ClassIndex, name: &str) -> Option<Range<usize>> {
        let mut offset = 0;
        self.classes.fields(class).find_map(|(_, field)| {
            let range = offset..offset + field.ty.size(self.id_size);
            offset = range.end;
            (field.name == name).then_some(range)
        })
    }

    /// The size of a virtual thread's stack chunk, whose `size` field counts its words.
    pub(crate) fn stack_chunk_size(&self, class: ClassIndex, fields: &[u8]) -> u64 {
        self.sizes.stack_chunk(class, self.int_field(class, fields, "size").unwrap_or(0))
    }

    /// The bytes of frames in a stack chunk, unless it is empty.
    fn frames_in_chunk(&self, class: ClassIndex, fields: &[u8]) -> Option<u64> {
        let field = |name| self.int_field(class, fields, name);
        let words = field("bottom").or_else(|| field("size"))?.checked_sub(field("sp")?)?;
        (words > 0).then_some(8 * words)
    }

    fn int_field(&self, class: ClassIndex, fields: &[u8], name: &str) -> Option<u64> {
        let bytes = fields.get(self.field_range(class, name)?)?;
        Some(read_value(bytes, Type::Int, self.id_size)?.bits)
    }
}

impl Scan {
    pub fn run(
        input: &Input,
        path: &Path,
        options: &Options,
        purpose: Purpose,
        progress: Progress,
    ) -> Result<Scan, Error> {
        let mut outline = Outline::read(input)?;
        let dump = match (outline.dumps.get(options.dump), outline.dumps.len()) {
            (Some(dump), _) => dump.clone(),
            (None, 0) => return Err(Error::NoHeap { path: path.to_owned(), end: input.end() }),
            (None, count) => return Err(Error::NoSuchDump { wanted: options.dump + 1, count }),
        };
        let names = classes::names(&outline);
        let stack_chunk = names.iter().find(|(_, name)| *name == STACK_CHUNK).map(|(&id, _)| id);
        let mut special = Special { stack_chunk, own: OwnClasses::by_name(&names) };
        let is_class = |id| names.contains_key(&id);
        let mut pieces = split_segments(input, outline.id_size, &dump.segments, is_class)?;
        let mut sweep = loop {
            let sweep = Sweep::run(input, outline.id_size, &pieces, &special, purpose, progress)?;
            if !sweep.damage.is_empty() && pieces != dump.segments {
                pieces.clone_from(&dump.segments);
            } else if !special.own.drop_namesakes(&sweep.own.classes) {
                break sweep;
            }
        };
        // JDK 28 writes a flattened value as an object of its own, whose id is a count and no address.
        if sweep.spacing.id_bits & 1 == 1 && names.values().any(|name| name == VALUE_OBJECTS_CLASS)
        {
            return Err(Error::FlattenedObjects);
        }
        let mut damage = dump.damage;
        damage.append(&mut sweep.damage);
        let table = classes::Table::new(&outline, &names, &sweep, options.like_mat, &mut damage);
        let facts = outline.facts.take().unwrap_or_default();
        let mut census = Census {
            format: outline.format.clone(),
            unix_millis: outline.unix_millis,
            dumps: outline.dumps.len(),
            sizes: Sizes::infer(&table.classes, &outline, &facts, &sweep.spacing, options),
            instances: vec![Amount::default(); table.classes.0.len()],
            classes: table.classes,
            root_records: sweep.roots.len() as u64,
            losses: losses::list(damage, &facts),
            filler: None,
            frozen_frames: Amount::default(),
            facts,
            id_size: outline.id_size,
            own_classes: special.own,
        };
        let mut longest_instance = vec![0; census.instances.len()];
        for (id, tally) in &sweep.instances {
            let class = table.by_id[id];
            longest_instance[class.get()] = tally.longest;
            let bytes = match stack_chunk == Some(*id) {
                true => sweep
                    .stack_chunks
                    .iter()
                    .map(|fields| census.stack_chunk_size(class, fields))
                    .sum(),
                false => tally.count * census.sizes.instance(class),
            };
            census.instances[class.get()] += Amount { count: tally.count, bytes };
        }
        if let Some(&class) = stack_chunk.and_then(|id| table.by_id.get(&id)) {
            let chunks = sweep.stack_chunks.iter();
            let frames = chunks.filter_map(|fields| census.frames_in_chunk(class, fields));
            census.frozen_frames = frames.map(Amount::one).sum();
        }
        let object_arrays = sweep
            .object_arrays
            .iter()
            .map(|(id, lengths)| (table.by_id[id], Type::Object, lengths));
        let primitive_arrays = Type::PRIMITIVES.map(|ty| {
            (table.primitive_arrays[ty as usize], ty, &sweep.primitive_arrays[ty as usize])
        });
        for (class, element, lengths) in object_arrays.chain(primitive_arrays) {
            census.instances[class.get()] += lengths
                .amount(|length| census.sizes.array(element, length), census.sizes.width(element));
        }
        for cut in &census.facts.cut_arrays {
            let Some(element) = Type::from_code(cut.element) else { continue };
            let Some(class) = table.by_id.get(&cut.class) else { continue };
            let size = |length: u32| census.sizes.array(element, length.into());
            census.instances[class.get()].bytes +=
                size(cut.length).saturating_sub(size(cut.written));
        }
        Ok(Scan {
            census,
            outline,
            class_by_id: table.by_id,
            primitive_arrays: table.primitive_arrays,
            longest_instance,
            roots: sweep.roots.into_iter().map(|(_, root)| root).collect(),
            chunks: sweep.chunks,
            own: sweep.own,
            long_int_arrays: sweep.long_int_arrays,
        })
    }

    /// Whether the class has instances whose references can be followed.
    pub fn has_instances(&self, class: ClassIndex) -> bool {
        self.census.classes[class].kind == ClassKind::Instance
            && self.census.instances(class).count > 0
    }
}
