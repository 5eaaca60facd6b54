//! The dominator tree, a level at a time or as a picture.

use rayon::prelude::*;
use serde::Serialize;
use tenure_heap::{Id, Object};

use super::{Page, Window};
use crate::path::Via;
use crate::{Allocated, Brief, Inspector};

const MOST_ANCESTORS: usize = 6;
const PICTURE_DEPTH: u32 = 12;
/// An object is drawn if it has this part of the whole.
const LEAST_PART_DRAWN: u64 = 300;
/// The objects too small to draw are summed by class where together they have this part.
const LEAST_PART_SUMMED: u64 = 50;

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Dominated {
    #[serde(flatten)]
    pub object: Brief,
    pub retained_objects: u64,
    /// The field by which its dominator holds it, if it does so directly.
    pub via: Option<String>,
    /// The site that allocated most of what it retains, in a dump that carries samples.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allocated: Option<Allocated>,
}

/// A box of the picture: one object, or the many small ones of a class.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Tile {
    pub depth: u32,
    /// `None` for a class's small objects.
    pub id: Option<Id>,
    pub class: String,
    pub via: Option<String>,
    /// What the object retains, or the shallow size of the small objects.
    pub bytes: u64,
    pub objects: u64,
}

impl Inspector<'_> {
    /// What the object dominates directly, the largest first.
    pub fn dominated(&self, parent: Object, window: Window) -> Page<Dominated> {
        let heap = self.heap;
        let (largest, total) = rayon::join(
            || heap.largest(heap.children(parent), window.end()),
            || heap.children(parent).count(),
        );
        window.page(total as u64, largest, |object| Dominated {
            object: self.brief(object),
            retained_objects: heap.retained_objects(object).len() as u64,
            via: self.direct_field(object),
            allocated: self.allocated(&[object], 1),
        })
    }

    /// The object and its nearest dominators, the object last.
    pub fn ancestors(&self, object: Object) -> Vec<Brief> {
        let chain = std::iter::successors(Some(object), |&object| self.heap.dominator(object));
        let chain = chain.take_while(|&object| object != Object::ROOT).take(MOST_ANCESTORS);
        let mut ancestors: Vec<_> = chain.map(|object| self.brief(object)).collect();
        ancestors.reverse();
        ancestors
    }

    /// The tiles below an object, each before those that it dominates.
    pub fn picture(&self, top: Object) -> Vec<Tile> {
        self.tiles_under(top, 0, self.heap.retained(top))
    }

    fn tiles_under(&self, parent: Object, depth: u32, whole: u64) -> Vec<Tile> {
        let heap = self.heap;
        let least = (whole / LEAST_PART_DRAWN).max(1);
        let large = match depth < PICTURE_DEPTH {
            true => heap.children_retaining(parent, least),
            false => Vec::new(),
        };
        let branch = |&child: &Object| {
            let tile = Tile {
                depth,
                id: Some(heap.id(child)),
                class: self.label(child),
                via: self.direct_field(child),
                bytes: heap.retained(child),
                objects: heap.retained_objects(child).len() as u64,
            };
            std::iter::once(tile).chain(self.tiles_under(child, depth + 1, whole))
        };
        let summed = || {
            let rest = heap.retained(parent) - heap.shallow(parent) - self.retained_by(&large);
            let is_worth_it = rest > whole / LEAST_PART_SUMMED;
            if is_worth_it { self.summed(parent, &large, depth, least) } else { Vec::new() }
        };
        let (mut tiles, summed): (Vec<_>, _) =
            rayon::join(|| large.par_iter().flat_map_iter(branch).collect(), summed);
        tiles.extend(summed);
        tiles
    }

    /// All that the parent retains apart from itself and its large children, by class.
    fn summed(&self, parent: Object, large: &[Object], depth: u32, least: u64) -> Vec<Tile> {
        let heap = self.heap;
        let amounts = if large.is_empty() && parent != Object::ROOT {
            let mut amounts = heap.retained_by_class(&[parent]);
            for (_, own) in amounts.iter_mut().filter(|(class, _)| *class == heap.class_of(parent))
            {
                own.count -= 1;
                own.bytes -= heap.shallow(parent);
            }
            amounts
        } else {
            let mut large = large.to_vec();
            large.sort_unstable();
            let small = heap.children(parent).filter(|child| large.binary_search(child).is_err());
            heap.retained_by_class(&small.collect::<Vec<_>>())
        };
        let drawn = amounts.into_iter().filter(|(_, amount)| amount.bytes >= least);
        let tiles = self.class_amounts(drawn, usize::MAX).into_iter().map(|row| Tile {
            depth,
            id: None,
            class: row.name,
            via: None,
            bytes: row.shallow,
            objects: row.count,
        });
        tiles.collect()
    }

    /// The field by which its dominator holds it, if it does so directly.
    pub(crate) fn direct_field(&self, object: Object) -> Option<String> {
        let holder = self.heap.holder(object).filter(|&it| self.heap.dominates(it, object))?;
        let via = self.via(holder, object);
        (via != Via::Element).then(|| via.name().to_owned())
    }
}
