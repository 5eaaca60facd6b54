//! How much there is of each class, package or loader.

use std::cmp::Reverse;

use regex::Regex;
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tenure_heap::{Amount, Census, Class, Id};

use crate::names::package;
use crate::{ClassRow, Inspector, Question, TargetError, Totals, Window};

/// The name of the row for long `int[]` that nothing refers to.
const FILLER: &str = "<filler or unreferenced int[]>";

/// Which classes to list, and how.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct HistogramQuestion {
    /// Words that the name must all contain, in any case.
    pub filter: String,
    /// Some part of the name must match.
    #[serde(skip)]
    pub pattern: Option<Regex>,
    pub objects: Counted,
    pub package: Option<String>,
    pub loader: Option<Id>,
    pub group: Grouping,
    pub order: Order,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Counted {
    #[default]
    Reachable,
    Unreachable,
    All,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Grouping {
    #[default]
    Class,
    Package,
    Loader,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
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
    pub classes: Vec<ClassRow>,
}

impl Question for HistogramQuestion {
    type Answer = Histogram;

    fn answer(&self, inspector: &Inspector, window: Window) -> Result<Histogram, TargetError> {
        let (heap, loader_class) = (inspector.heap, |loader| inspector.loader_class(loader));
        let classes = heap.classes().iter().filter(|(_, class)| self.is_wanted(class));
        let rows = classes.clone().map(|(index, class)| {
            let (used, all) = (heap.class_use(index), heap.census().instances(index));
            let count = all.count.saturating_sub(used.live.count);
            match self.objects {
                Counted::Reachable => {
                    ClassRow { retained: Some(used.retained), ..ClassRow::new(class, used.live) }
                }
                _ => ClassRow::new(
                    class,
                    Amount { count, bytes: all.bytes.saturating_sub(used.live.bytes) },
                ),
            }
        });
        // Without instances, a class is listed only for someone who looks for it.
        let is_listed =
            |row: &ClassRow| row.count > 0 || self.group != Grouping::Class || !self.is_whole();
        let (mut rows, groups) = self.grouped(rows.filter(is_listed).collect(), loader_class);
        match self.objects {
            Counted::All => return Ok(self.of_census(heap.census(), window, loader_class)),
            Counted::Unreachable => rows.retain(|row| row.count > 0),
            Counted::Reachable if self.group == Grouping::Class => {}
            // The classes of a group retain each other, so a sum would be too high.
            Counted::Reachable => {
                let groups: FxHashMap<_, _> = classes.map(|(index, _)| index).zip(groups).collect();
                let retained =
                    heap.retained_by_group(rows.len(), |class| groups.get(&class).copied());
                rows.iter_mut().zip(retained).for_each(|(row, bytes)| row.retained = Some(bytes));
            }
        }
        let live = self.objects == Counted::Reachable;
        let reachable_total = live.then(|| heap.reachable_total());
        Ok(Histogram { live, reachable_total, ..self.list(heap.census(), rows, window) })
    }
}

impl HistogramQuestion {
    /// Whether `answer_from_census` will do, which needs no index.
    pub fn needs_only_census(&self) -> bool {
        self.objects == Counted::All && self.group != Grouping::Loader
    }

    /// Of all objects, garbage too.
    pub fn answer_from_census(&self, census: &Census, window: Window) -> Histogram {
        self.of_census(census, window, |_| "")
    }

    fn of_census<'a>(
        &self,
        census: &Census,
        window: Window,
        loader_class: impl Fn(Id) -> &'a str,
    ) -> Histogram {
        let rows = census.classes.iter().filter(|(_, class)| self.is_wanted(class));
        let rows = rows.map(|(index, class)| {
            let filler = census.filler.filter(|&(ints, _)| ints == index).map(|(_, filler)| filler);
            let (all, filler) = (census.instances(index), filler.unwrap_or_default());
            let bytes = all.bytes.saturating_sub(filler.bytes);
            ClassRow::new(class, Amount { count: all.count - filler.count, bytes })
        });
        let filler = census.filler.filter(|&(ints, _)| self.is_wanted(&census.classes[ints]));
        let filler = filler.map(|(ints, amount)| ClassRow {
            name: FILLER.to_owned(),
            ..ClassRow::new(&census.classes[ints], amount)
        });
        let rows = rows.chain(filler).filter(|row| row.count > 0).collect();
        self.list(census, self.grouped(rows, loader_class).0, window)
    }

    /// The groups, and the place of each row's group among them.
    fn grouped<'a>(
        &self,
        rows: Vec<ClassRow>,
        loader_class: impl Fn(Id) -> &'a str,
    ) -> (Vec<ClassRow>, Vec<usize>) {
        let (mut groups, mut places, mut by_key) = (Vec::new(), Vec::new(), FxHashMap::default());
        for row in &rows {
            let key = match self.group {
                Grouping::Class => return (rows, places),
                Grouping::Package => (package(&row.name), Id::NULL),
                Grouping::Loader => (loader_class(row.loader), row.loader),
            };
            let place = *by_key.entry(key).or_insert_with(|| {
                groups.push(ClassRow {
                    name: key.0.to_owned(),
                    loader: key.1,
                    ..ClassRow::default()
                });
                groups.len() - 1
            });
            let group = &mut groups[place];
            *group.classes.get_or_insert(0) += 1;
            group.count += row.count;
            group.shallow += row.shallow;
            places.push(place);
        }
        (groups, places)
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
            && self.pattern.as_ref().is_none_or(|pattern| pattern.is_match(&class.name))
            && self.filter.split_whitespace().all(has)
    }

    fn is_whole(&self) -> bool {
        self.filter.trim().is_empty() && self.package.is_none() && self.loader.is_none()
    }
}
