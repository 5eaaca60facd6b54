//! How much there is of each class, package or loader.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tenure_heap::{Amount, Census, Class, Id};

use crate::{ClassRow, Inspector, Question, TargetError, Totals, Window};

/// The name of the row for long `int[]` that nothing refers to.
const FILLER: &str = "<filler or unreferenced int[]>";

/// Which classes to list, and how.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct HistogramQuestion {
    /// Words that the name must all contain, in any case.
    pub filter: String,
    pub package: Option<String>,
    pub loader: Option<Id>,
    pub group: Grouping,
    pub order: Order,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grouping {
    #[default]
    Class,
    Package,
    Loader,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    #[default]
    Shallow,
    Retained,
    Count,
    Name,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Histogram {
    pub summary: Totals,
    /// Only reachable objects are counted.
    pub live: bool,
    /// Of all rows, even if `classes` is cut.
    pub total_rows: u64,
    pub total_count: u64,
    pub total_shallow: u64,
    /// With the class objects, which have no row. Only when `live`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reachable_total: Option<u64>,
    /// A group's name is its package or its loader's class, and is empty if there is none.
    /// A group has no `retained`: its classes retain each other, so a sum would be wrong.
    pub classes: Vec<ClassRow>,
}

impl Question for HistogramQuestion {
    type Answer = Histogram;

    fn answer(&self, inspector: &Inspector, window: Window) -> Result<Histogram, TargetError> {
        let heap = inspector.heap;
        let classes = heap.classes().iter().filter(|(_, class)| self.is_wanted(class));
        let rows = classes.map(|(index, class)| {
            let used = heap.class_use(index);
            ClassRow { retained: Some(used.retained), ..ClassRow::new(class, used.live) }
        });
        let rows = match self.group {
            // Without instances, a class is listed only for someone who looks for it.
            Grouping::Class => rows.filter(|row| row.count > 0 || !self.is_whole()).collect(),
            Grouping::Package => grouped(rows, |row| (package(&row.name).to_owned(), Id::NULL)),
            Grouping::Loader => {
                grouped(rows, |row| (inspector.loader_class(row.loader).to_owned(), row.loader))
            }
        };
        let reachable_total = Some(heap.reachable_total());
        Ok(Histogram { live: true, reachable_total, ..self.list(heap.census(), rows, window) })
    }
}

impl HistogramQuestion {
    /// Of all objects, garbage too. That needs no index.
    pub fn answer_from_census(&self, census: &Census, window: Window) -> Histogram {
        let rows = census.classes.iter().filter(|(_, class)| self.is_wanted(class));
        let rows = rows.map(|(index, class)| {
            let filler = census.filler.filter(|&(ints, _)| ints == index).map(|(_, filler)| filler);
            let (all, filler) = (census.instances(index), filler.unwrap_or_default());
            let bytes = all.bytes.saturating_sub(filler.bytes);
            ClassRow::new(class, Amount { count: all.count - filler.count, bytes })
        });
        let filler = census.filler.map(|(ints, amount)| ClassRow {
            name: FILLER.to_owned(),
            ..ClassRow::new(&census.classes[ints], amount)
        });
        self.list(census, rows.chain(filler).filter(|row| row.count > 0).collect(), window)
    }

    fn list(&self, census: &Census, mut rows: Vec<ClassRow>, window: Window) -> Histogram {
        let figure = |row: &ClassRow| match self.order {
            Order::Shallow => row.shallow,
            Order::Retained => row.retained.unwrap_or(row.shallow),
            Order::Count => row.count,
            Order::Name => 0,
        };
        let key = |row: &ClassRow| Reverse(figure(row));
        rows.sort_by(|a, b| (key(a), &a.name, a.loader).cmp(&(key(b), &b.name, b.loader)));
        Histogram {
            summary: Totals::of(census),
            live: false,
            total_rows: rows.len() as u64,
            total_count: rows.iter().map(|row| row.count).sum(),
            total_shallow: rows.iter().map(|row| row.shallow).sum(),
            reachable_total: None,
            classes: window.of(rows).collect(),
        }
    }

    fn is_wanted(&self, class: &Class) -> bool {
        let has = |word: &str| class.name.to_lowercase().contains(&word.to_lowercase());
        self.loader.is_none_or(|loader| loader == class.loader)
            && self.package.as_ref().is_none_or(|name| name == package(&class.name))
            && self.filter.split_whitespace().all(has)
    }

    fn is_whole(&self) -> bool {
        self.filter.trim().is_empty() && self.package.is_none() && self.loader.is_none()
    }
}

fn grouped(
    rows: impl Iterator<Item = ClassRow>,
    group_of: impl Fn(&ClassRow) -> (String, Id),
) -> Vec<ClassRow> {
    let mut groups = FxHashMap::<_, ClassRow>::default();
    for row in rows {
        let group = groups.entry(group_of(&row)).or_default();
        *group.classes.get_or_insert(0) += 1;
        group.count += row.count;
        group.shallow += row.shallow;
    }
    groups.into_iter().map(|((name, loader), row)| ClassRow { name, loader, ..row }).collect()
}

pub(crate) fn package(class: &str) -> &str {
    class.rsplit_once('.').map_or("", |(package, _)| package)
}
