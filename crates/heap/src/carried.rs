//! The samples and the JNI ledger that a dump carries. Nothing in them is trusted.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tenure_hprof::read::read_value;
use tenure_hprof::{Id, RootKind, Type};
use tenure_recording::StackId;
use tenure_recording::carried::{
    Buffer, CarriedLedger, Extent, PAGE, PAGE_FIELDS, PAGE_STATICS, SAMPLE, SAMPLE_ADDRESS,
    SAMPLE_FIELDS, page_words,
};

use crate::class::source_form;
use crate::graph::Node;
use crate::lookup::Lookup;
use crate::scan::Scan;
use crate::{Heap, Object};

/// What our agent had put in the heap when it was dumped.
#[derive(Default, Serialize, Deserialize)]
pub struct Carried {
    /// A recording that holds only its start, and definitions.
    pub stacks: Vec<u8>,
    /// What the agent had no room for.
    pub missing_samples: u64,
    pub missing_references: u64,
    /// The most bytes that can be older than the recording.
    pub used_at_start: Option<u64>,
    /// Pages are lost, or their format is a later one.
    pub unreadable: bool,
    /// Each with its stack and weight.
    samples: Vec<(Node, u64, u64)>,
    /// The objects under global references, each with the stack that made one. Sorted.
    creators: Vec<(Node, u64)>,
}

/// An object that the agent sampled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sample {
    pub object: Object,
    pub stack: StackId,
    /// The allocated bytes that it stands for.
    pub weight: u64,
}

impl Heap {
    /// None unless our agent was recording with `--live` or `-e jni`.
    pub fn carried(&self) -> Option<&Carried> {
        self.meta.carried.as_ref()
    }

    /// Garbage included.
    pub fn samples(&self) -> impl Iterator<Item = Sample> {
        let samples = self.carried().into_iter().flat_map(|carried| &carried.samples);
        samples.map(|&(node, stack, weight)| Sample {
            object: self.object(node),
            stack: StackId(stack),
            weight,
        })
    }

    /// For each JNI global reference to the object that the ledger has, the stack that made it. Sorted.
    pub fn creators(&self, object: Object) -> impl Iterator<Item = StackId> {
        let (all, node) = (self.carried().map_or(&[][..], |it| &it.creators), self.node(object));
        let from = all[all.partition_point(|&(held, _)| held < node)..].iter();
        from.take_while(move |&&(held, _)| held == node).map(|&(_, stack)| StackId(stack))
    }
}

impl Carried {
    pub(crate) fn read(scan: &Scan, lookup: &Lookup) -> Option<Carried> {
        let Some(page) = OwnClass::named(scan, PAGE) else {
            let any = !scan.own.classes.is_empty() && !scan.own.instances.is_empty();
            return any.then(|| Carried { unreadable: true, ..Carried::default() });
        };
        let [series, stacks, ledger, missing_samples, missing_references, used_at_start] =
            PAGE_STATICS.map(|name| page.static_word(name));
        (series != 0).then_some(())?;
        let pages = page.pages(series);
        let (stacks, stacks_whole) = buffer(&pages, Buffer::Stacks, Extent::from_word(stacks));
        let (runs, ledger_whole) = buffer(&pages, Buffer::Ledger, Extent::from_word(ledger));
        let runs = CarriedLedger::parse(&runs);
        let globals = scan.roots.iter().filter(|root| root.kind == RootKind::JniGlobal);
        let mut creators: Vec<_> = globals
            .filter_map(|root| Some((lookup.find(root.object)?, runs.creator(root.handle.0)?.0)))
            .collect();
        creators.sort_unstable();
        Some(Carried {
            stacks,
            missing_samples,
            missing_references,
            used_at_start: Some(used_at_start).filter(|&used| used > 0),
            unreadable: !(stacks_whole && ledger_whole),
            samples: samples(scan, lookup, series),
            creators,
        })
    }
}

/// One for each object.
fn samples(scan: &Scan, lookup: &Lookup, series: u64) -> Vec<(Node, u64, u64)> {
    let Some(class) = OwnClass::named(scan, SAMPLE) else { return Vec::new() };
    let rows_with = |object| class.rows(series, SAMPLE_FIELDS.into_iter().chain([object]));
    let rows = rows_with("referent").chain(rows_with(SAMPLE_ADDRESS));
    let sample = |row: Vec<u64>| {
        let object = Some(Id(row[3])).filter(|&id| id != Id::NULL)?;
        Some((lookup.find(object)?, row[1], row[2]))
    };
    let mut samples: Vec<_> = rows.filter_map(sample).collect();
    samples.sort_unstable();
    samples.dedup_by_key(|&mut (node, ..)| node);
    samples
}

/// The words of each page, by its half and number.
type Pages = BTreeMap<(u64, u64), Vec<u64>>;

/// Its bytes up to the first page that is missing, and whether they are all.
fn buffer(pages: &Pages, buffer: Buffer, extent: Extent) -> (Vec<u8>, bool) {
    let words = (0..).map_while(|number| pages.get(&(buffer.half(extent.side), number))).flatten();
    let length = usize::try_from(extent.length).unwrap_or(usize::MAX);
    let bytes: Vec<_> = words.flat_map(|word| word.to_be_bytes()).take(length).collect();
    let whole = bytes.len() == length;
    (bytes, whole)
}

struct OwnClass<'a> {
    scan: &'a Scan,
    record: &'a tenure_hprof::Class,
}

impl<'a> OwnClass<'a> {
    fn named(scan: &'a Scan, name: &str) -> Option<OwnClass<'a>> {
        let has_name = |record: &&tenure_hprof::Class| {
            let loaded = scan.outline.classes.iter().find(|class| class.id == record.id);
            let text = loaded.and_then(|class| scan.outline.string(class.name));
            text.is_some_and(|text| source_form(&text) == name)
        };
        Some(OwnClass { scan, record: scan.own.classes.iter().find(has_name)? })
    }

    fn static_word(&self, name: &str) -> u64 {
        let is_named = |id| self.scan.outline.string(id).is_some_and(|text| text == name);
        self.record.statics.iter().find(|it| is_named(it.name)).map_or(0, |it| it.value.bits)
    }

    fn pages(&self, series: u64) -> Pages {
        let words: Vec<_> = page_words().collect();
        let rows =
            self.rows(series, PAGE_FIELDS.into_iter().chain(words.iter().map(String::as_str)));
        rows.map(|mut row| ((row[1], row[2]), row.split_off(PAGE_FIELDS.len()))).collect()
    }

    /// These fields of each instance that has them all, and whose first is `series`.
    fn rows<'n>(
        &self,
        series: u64,
        names: impl Iterator<Item = &'n str>,
    ) -> impl Iterator<Item = Vec<u64>> {
        let places: Option<Vec<_>> = names.map(|name| self.place(name)).collect();
        let id_size = self.scan.census.id_size;
        let instances =
            self.scan.own.instances.iter().filter(|(class, _)| *class == self.record.id);
        instances.filter_map(move |(_, data)| {
            let read =
                |&(at, ty): &(usize, Type)| Some(read_value(data.get(at..)?, ty, id_size)?.bits);
            let row: Vec<_> = places.as_ref()?.iter().map(read).collect::<Option<_>>()?;
            (row[0] == series).then_some(row)
        })
    }

    /// Where a field lies in an instance's record. The order of fields differs between JDKs.
    fn place(&self, name: &str) -> Option<(usize, Type)> {
        let (scan, census) = (self.scan, &self.scan.census);
        let own = self.record.fields.iter().map(|field| {
            (scan.outline.string(field.name).is_some_and(|text| text == name), field.ty)
        });
        let parent = scan.class_by_id.get(&self.record.superclass);
        let inherited = parent.into_iter().flat_map(|&parent| census.classes.fields(parent));
        let mut offset = 0;
        own.chain(inherited.map(|(_, field)| (field.name == name, field.ty))).find_map(
            |(is_it, ty)| {
                let at = offset;
                offset += ty.size(census.id_size);
                is_it.then_some((at, ty))
            },
        )
    }
}
