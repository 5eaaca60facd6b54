//! The dominator tree as a picture.

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tenure_heap::{Id, Object};

use crate::sets::then;
use crate::{Brief, Inspector, ObjectKind, Question, TargetError, Window};

const MAX_ANCESTORS: usize = 6;
const PICTURE_DEPTH: u32 = 12;
/// An object is drawn if it has this part of the whole.
const MIN_PART_DRAWN: u64 = 300;
/// The objects too small to draw are summed by class where together they have this part.
const MIN_PART_SUMMED: u64 = 50;

#[derive(Default, Deserialize)]
pub struct PictureQuestion {
    /// The object at the top, or else the whole heap.
    pub under: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Picture {
    pub retained: u64,
    /// The object at the top and its nearest dominators, the object last.
    pub ancestors: Vec<Brief>,
    /// Each comes before those that it dominates.
    pub tiles: Vec<Tile>,
}

/// A box of the picture: one object, or the many small ones of a class.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Tile {
    pub depth: u32,
    /// `None` for a class's small objects.
    pub id: Option<Id>,
    pub class: String,
    pub kind: ObjectKind,
    pub via: Option<String>,
    /// What the object retains, or the shallow size of the small objects.
    pub bytes: u64,
    pub objects: u64,
    /// A target that stands for exactly the small objects.
    pub set: Option<String>,
}

impl Question for PictureQuestion {
    type Answer = Picture;

    fn answer(&self, inspector: &Inspector, _: Window) -> Result<Picture, TargetError> {
        let heap = inspector.heap;
        let top = self.under.as_ref().map_or(Ok(Object::ROOT), |text| inspector.object(text))?;
        let chain = std::iter::successors(Some(top), |&object| heap.dominator(object));
        let chain = chain.take_while(|&object| object != Object::ROOT).take(MAX_ANCESTORS);
        let mut ancestors: Vec<_> = chain.map(|object| inspector.brief(object)).collect();
        ancestors.reverse();
        let retained = heap.retained(top);
        Ok(Picture { retained, ancestors, tiles: inspector.tiles_under(top, 0, retained) })
    }
}

impl Inspector<'_> {
    fn tiles_under(&self, parent: Object, depth: u32, whole: u64) -> Vec<Tile> {
        let heap = self.heap;
        let least = (whole / MIN_PART_DRAWN).max(1);
        let large = match depth < PICTURE_DEPTH {
            true => heap.children_retaining(parent, least),
            false => Vec::new(),
        };
        let branch = |&child: &Object| {
            let tile = Tile {
                depth,
                id: Some(heap.id(child)),
                class: self.label(child),
                kind: self.kind(child),
                via: self.direct_field(child),
                bytes: heap.retained(child),
                objects: heap.retained_objects(child).len() as u64,
                set: None,
            };
            std::iter::once(tile).chain(self.tiles_under(child, depth + 1, whole))
        };
        let summed = || {
            let rest = heap.retained(parent) - heap.shallow(parent) - self.retained_by(&large);
            let is_worth_it = rest > whole / MIN_PART_SUMMED;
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
        let children = match parent {
            Object::ROOT => "top:all".to_owned(),
            _ => then(&heap.id(parent).to_string(), "children", ""),
        };
        let small =
            if large.is_empty() { children } else { then(&children, "below", &least.to_string()) };
        let retained = then(&small, "retained", "");
        let tiles = self.class_rows(drawn, usize::MAX).into_iter().map(|row| Tile {
            depth,
            id: None,
            set: Some(then(&retained, "class", &format!("{}@{}", row.name, row.loader))),
            class: row.name,
            kind: ObjectKind::Instance,
            via: None,
            bytes: row.shallow,
            objects: row.count,
        });
        tiles.collect()
    }
}
