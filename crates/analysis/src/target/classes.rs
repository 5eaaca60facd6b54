//! Classes by the names that people type, and the nearest names to one that is wrong.

use itertools::Itertools;
use tenure_heap::{ClassIndex, Id};

use crate::jdk::stable_name;
use crate::{Inspector, TargetError};

const MAX_SUGGESTIONS: usize = 5;

/// Whether `typed` is the end of `class`, in whole parts. A dot may stand for a `$`.
fn ends_in(class: &str, typed: &str) -> bool {
    let Some(start) = class.len().checked_sub(typed.len()) else { return false };
    let (before, end) = class.as_bytes().split_at(start);
    let is_alike = |(&own, typed): (&u8, u8)| own == typed || (own, typed) == (b'$', b'.');
    matches!(before.last(), None | Some(b'.' | b'$')) && end.iter().zip(typed.bytes()).all(is_alike)
}

impl Inspector<'_> {
    /// The classes of one name, which several loaders may define.
    pub(crate) fn classes(&self, name: &str) -> Result<Vec<ClassIndex>, TargetError> {
        Some(self.classes_called(name.trim())).filter(|found| !found.is_empty()).ok_or_else(|| {
            TargetError::NoClass { name: name.to_owned(), similar: self.similar_classes(name) }
        })
    }

    /// Empty unless the name is that of one class. Generated classes count as one if only their numbers differ.
    pub(super) fn classes_called(&self, name: &str) -> Vec<ClassIndex> {
        let found = self.candidates(name);
        let names = found.iter().map(|&class| stable_name(&self.heap.classes()[class].name));
        if names.dedup().count() == 1 { found } else { Vec::new() }
    }

    /// By the full name; or else without the package, or without the numbers of a generated class. `@` and a loader's id may follow.
    pub(super) fn candidates(&self, name: &str) -> Vec<ClassIndex> {
        let classes = self.heap.classes();
        if let Some((name, loader)) =
            name.rsplit_once('@').and_then(|(name, id)| Some((name, id.parse::<Id>().ok()?)))
        {
            let all = Some(classes.named(name).collect_vec())
                .filter(|it| !it.is_empty())
                .unwrap_or_else(|| self.candidates(name));
            return all.into_iter().filter(|&class| classes[class].loader == loader).collect();
        }
        let matching = |test: &dyn Fn(&str) -> bool| {
            let found = classes.iter().filter(|(_, class)| test(&class.name)).map(|(it, _)| it);
            Some(found.collect_vec()).filter(|found| !found.is_empty())
        };
        let mut found = matching(&|class| class == name)
            .or_else(|| matching(&|class| ends_in(class, name)))
            .or_else(|| {
                matching(&|class| class.contains(name) && ends_in(&stable_name(class), name))
            })
            .unwrap_or_default();
        // A top-level class is meant before a nested one, and the application's before any other.
        let is_top_level =
            |class: &str| !class[..class.len().saturating_sub(name.len())].ends_with('$');
        let is_own = |class: &str| self.application().has_class(class);
        for is_preferred in [&is_top_level as &dyn Fn(&str) -> bool, &is_own] {
            if found.len() > 1 && found.iter().any(|&it| is_preferred(&classes[it].name)) {
                found.retain(|&it| is_preferred(&classes[it].name));
            }
        }
        found
    }

    pub(super) fn similar_classes(&self, typed: &str) -> Vec<String> {
        let last_part =
            |name: &'_ str| name.rsplit(['.', '$', '/']).next().unwrap_or(name).to_owned();
        let names = self
            .heap
            .classes()
            .iter()
            .map(|(_, class)| (last_part(&class.name), class.name.clone()));
        nearest(&last_part(typed), names).0
    }
}

/// Of pairs of a short and a full name: the full names that contain `typed` or are a few typing
/// mistakes from it, and then the others. The nearest come first in both.
pub(crate) fn nearest(
    typed: &str,
    names: impl Iterator<Item = (String, String)>,
) -> (Vec<String>, Vec<String>) {
    let typed = typed.to_lowercase();
    let tolerance = (typed.len() / 3).min(3);
    let ranked = names.map(|(short, full)| {
        let short = short.to_lowercase();
        let distance = strsim::osa_distance(&typed, &short);
        let is_close = distance <= tolerance || (!typed.is_empty() && short.contains(&typed));
        (!is_close, distance, full.len(), full)
    });
    let (close, far): (Vec<_>, Vec<_>) = ranked.sorted().dedup().partition(|it| !it.0);
    let first = |names: Vec<(_, _, _, String)>| {
        names.into_iter().map(|it| it.3).take(MAX_SUGGESTIONS).collect()
    };
    (first(close), first(far))
}

/// The names that are close to what was typed, or else some of the others.
pub(crate) fn nearest_or_any(
    typed: &str,
    names: impl Iterator<Item = (String, String)>,
) -> Vec<String> {
    let (close, others) = nearest(typed, names);
    if close.is_empty() { others } else { close }
}
