//! The histogram, filtered and grouped, and the instances of a class.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use serde::Serialize;
use tenure_heap::{Class, Id};

use super::{Page, Window};
use crate::{Brief, Inspector, TargetError};

const MOST_COPIES: usize = 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Grouping {
    #[default]
    Class,
    Package,
    Loader,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Order {
    #[default]
    Shallow,
    Retained,
    Count,
    Name,
}

/// Which classes to list, and how.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ClassView {
    /// Words that the name must all contain, in any case.
    pub filter: String,
    pub package: Option<String>,
    pub loader: Option<Id>,
    pub grouping: Grouping,
    pub order: Order,
}

/// The reachable instances of a class, or of a group of classes.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct ClassRow {
    /// Of the class, the package, or the loader's class. Empty for no package and for the boot loader.
    pub name: String,
    pub loader: Id,
    pub classes: u64,
    pub count: u64,
    pub shallow: u64,
    /// Groups have none: their classes retain each other, so a sum would be wrong.
    pub retained: Option<u64>,
}

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Instances {
    pub shallow: u64,
    /// Nearest first.
    pub superclasses: Vec<String>,
    /// The classes of this name, one for each loader.
    pub copies: Page<LoadedClass>,
    /// The largest retained first.
    pub instances: Page<Brief>,
}

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct LoadedClass {
    pub id: Id,
    pub loader: Id,
    pub loader_class: String,
}

impl Inspector<'_> {
    pub fn class_rows(&self, view: &ClassView, window: Window) -> Page<ClassRow> {
        let filter = view.filter.to_lowercase();
        let is_wanted = |class: &Class| {
            view.loader.is_none_or(|loader| loader == class.loader)
                && view.package.as_ref().is_none_or(|name| name == package(&class.name))
                && filter.split_whitespace().all(|word| class.name.to_lowercase().contains(word))
        };
        let mut groups = FxHashMap::<(&str, Id), ClassRow>::default();
        for (index, class) in self.heap.classes().iter().filter(|(_, class)| is_wanted(class)) {
            let used = self.heap.class_use(index);
            let key = match view.grouping {
                // Without instances, a class is listed only for someone who looks for it.
                Grouping::Class if used.live.count == 0 && view.is_whole() => continue,
                Grouping::Class => (class.name.as_str(), class.loader),
                Grouping::Package => (package(&class.name), Id::NULL),
                Grouping::Loader => (self.loader_class(class.loader), class.loader),
            };
            let row = groups.entry(key).or_default();
            row.classes += 1;
            row.count += used.live.count;
            row.shallow += used.live.bytes;
            if view.grouping == Grouping::Class {
                *row.retained.get_or_insert(0) += used.retained;
            }
        }
        let mut rows: Vec<_> = groups.into_iter().collect();
        rows.sort_unstable_by_key(|(key, row)| {
            let figure = match view.order {
                Order::Shallow => row.shallow,
                Order::Retained => row.retained.unwrap_or(row.shallow),
                Order::Count => row.count,
                Order::Name => 0,
            };
            (Reverse(figure), *key)
        });
        window.page(rows.len() as u64, rows, |((name, loader), row)| ClassRow {
            name: name.to_owned(),
            loader,
            ..row
        })
    }

    pub fn instances(&self, name: &str, window: Window) -> Result<Instances, TargetError> {
        let (heap, classes) = (self.heap, self.heap.classes());
        let named: Vec<_> = classes.named(name).collect();
        let missing = || TargetError::NoClass { name: name.to_owned(), similar: Vec::new() };
        let lineage = classes.lineage(*named.first().ok_or_else(missing)?);
        let live = || named.iter().map(|&class| heap.class_use(class).live);
        let count = live().map(|live| live.count).sum();
        let largest = heap.largest_instances(&named, window.end());
        Ok(Instances {
            shallow: live().map(|live| live.bytes).sum(),
            superclasses: lineage.skip(1).map(|class| class.name.clone()).collect(),
            copies: Window::first(MOST_COPIES).page(named.len() as u64, &named, |&class| {
                LoadedClass {
                    id: classes[class].id,
                    loader: classes[class].loader,
                    loader_class: self.loader_class(classes[class].loader).to_owned(),
                }
            }),
            instances: window.page(count, largest, |object| self.brief(object)),
        })
    }

    fn loader_class(&self, loader: Id) -> &str {
        self.heap.find(loader).map_or("", |loader| &self.class(loader).name)
    }
}

impl ClassView {
    fn is_whole(&self) -> bool {
        self.filter.trim().is_empty() && self.package.is_none() && self.loader.is_none()
    }
}

fn package(class: &str) -> &str {
    class.rsplit_once('.').map_or("", |(package, _)| package)
}
