//! How much there is of each class.

use serde::Serialize;
use tenure_heap::{Amount, Census, ClassIndex, Heap, Id};

use crate::Totals;

/// The name of the row for long `int[]` that nothing refers to.
const FILLER: &str = "<filler or unreferenced int[]>";

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Histogram {
    pub summary: Totals,
    /// Only reachable objects are counted.
    pub live: bool,
    /// Of all rows, even if `classes` is cut.
    pub total_count: u64,
    pub total_shallow: u64,
    /// With the class objects, which have no row. Only when `live`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reachable_total: Option<u64>,
    /// The classes that have instances, the most bytes first.
    pub classes: Vec<Row>,
}

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Row {
    pub name: String,
    /// `0x0` is the boot loader.
    pub loader: Id,
    pub count: u64,
    pub shallow: u64,
    /// What the instances retain one by one, nested ones counted once. Together they may retain more.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retained: Option<u64>,
}

impl Histogram {
    pub fn all(census: &Census) -> Histogram {
        let without_filler = |class| match (census.instances(class), census.filler) {
            (all, Some((ints, filler))) if ints == class => Amount {
                count: all.count - filler.count,
                bytes: all.bytes.saturating_sub(filler.bytes),
            },
            (all, _) => all,
        };
        Histogram::new(census, false, |class| (without_filler(class), None))
    }

    pub fn live(heap: &Heap) -> Histogram {
        let histogram = Histogram::new(heap.census(), true, |class| {
            (heap.class_use(class).live, Some(heap.class_use(class).retained))
        });
        Histogram { reachable_total: Some(heap.reachable_total()), ..histogram }
    }

    fn new(
        census: &Census,
        live: bool,
        figures: impl Fn(ClassIndex) -> (Amount, Option<u64>),
    ) -> Histogram {
        let rows = census.classes.iter().filter_map(|(index, class)| {
            let (Amount { count, bytes }, retained) = figures(index);
            (count > 0).then(|| Row {
                name: class.name.clone(),
                loader: class.loader,
                count,
                shallow: bytes,
                retained,
            })
        });
        let filler = census.filler.map(|(_, Amount { count, bytes })| Row {
            name: FILLER.to_owned(),
            loader: Id::NULL,
            count,
            shallow: bytes,
            retained: None,
        });
        let mut classes: Vec<Row> = rows.chain(filler).collect();
        classes.sort_by(|one, other| {
            other.shallow.cmp(&one.shallow).then_with(|| one.name.cmp(&other.name))
        });
        let (total_count, total_shallow) = (
            classes.iter().map(|row| row.count).sum(),
            classes.iter().map(|row| row.shallow).sum(),
        );
        Histogram {
            summary: Totals::of(census),
            live,
            total_count,
            total_shallow,
            reachable_total: None,
            classes,
        }
    }
}
