//! Finds the objects that the text of a set stands for.

use std::ops::RangeInclusive;

use itertools::Itertools;
use rayon::prelude::*;
use tenure_heap::{ClassIndex, Object};

use super::expression::{split_last, unquoted};
use super::keys::Key;
use crate::target::Named;
use crate::{Inspector, TargetError};

/// Each step is a call within a call.
const MAX_STEPS: usize = 64;

/// Finds a set that only a layer above this one can, such as `suspect:1`. `None` is a kind that it does not know.
pub type OuterSets =
    fn(&Inspector, kind: &str, argument: &str) -> Option<Result<Vec<Object>, TargetError>>;

impl Inspector<'_> {
    /// `None` for a plain target.
    pub(crate) fn set(&self, text: &str) -> Option<Result<Named, TargetError>> {
        let start = text
            .split_once(':')
            .filter(|(kind, _)| kind.bytes().all(|byte| byte.is_ascii_lowercase()));
        let last_step = split_last(text);
        if start.is_none() && last_step.is_none() {
            return None;
        }
        let find = || match (last_step, start) {
            _ if std::iter::successors(Some(text), |it| Some(split_last(it)?.0)).count()
                > MAX_STEPS =>
            {
                Err(TargetError::BadSet(format!("a set has at most {MAX_STEPS} steps")))
            }
            (Some((before, word, argument)), _) => {
                self.after_step(before, word, &unquoted(argument)?)
            }
            (None, Some((kind, argument))) => self.start(kind, &unquoted(argument)?),
            (None, None) => unreachable!("a plain target has returned"),
        };
        let objects = self.settings.sets.find_once(text, || Ok(self.heap.sorted(find()?)));
        Some(objects.map(Named::Objects))
    }

    fn start(&self, kind: &str, argument: &str) -> Result<Vec<Object>, TargetError> {
        let heap = self.heap;
        let found = match (kind, argument) {
            ("top", "all") => Some(heap.children(Object::ROOT).collect()),
            ("collections", "all") => {
                let is_one = |&class: &ClassIndex| {
                    self.of_instances(class).1.is_some_and(|it| !it.is_wrapper())
                };
                Some(heap.instances(
                    &heap.classes().iter().map(|(class, _)| class).filter(is_one).collect_vec(),
                ))
            }
            ("roots", _) => self.roots_of_kind(argument),
            ("references", _) => self.references_of_kind(argument),
            ("waste", _) => self.wasted(argument).transpose()?,
            ("text", _) => Some(self.strings_with(argument)?),
            _ => {
                self.settings.outer_sets.and_then(|find| find(self, kind, argument)).transpose()?
            }
        };
        found.ok_or_else(|| TargetError::BadSet(format!("there is no set {kind}:{argument}")))
    }

    fn after_step(
        &self,
        before: &str,
        word: &str,
        argument: &str,
    ) -> Result<Vec<Object>, TargetError> {
        let heap = self.heap;
        if word == "class" {
            return self.of_class(before, argument);
        }
        let objects = self.objects(before)?;
        let only_by_contents = |is_wanted: &(dyn Fn(Object) -> bool + Sync)| {
            heap.in_file_order(&objects).into_par_iter().filter(|&it| is_wanted(it)).collect()
        };
        let with_key = |key: Key, wanted: &str| {
            Ok(self.with_key(&objects, &key.checked(self, &objects)?, wanted))
        };
        Ok(match (word, argument) {
            ("retained", "") => self
                .outermost(objects.to_vec())
                .into_iter()
                .flat_map(|it| heap.retained_objects(it))
                .collect(),
            ("children", "") => objects.iter().flat_map(|&it| heap.children(it)).collect(),
            ("referrers", "") => heap.referrers_of_set(&objects),
            ("references", "") => {
                let is_own_class = |from, to| heap.as_class(to) == Some(heap.class_of(from));
                let links = objects.par_iter().flat_map_iter(|&it| heap.references(it));
                links.filter(|link| !is_own_class(link.from, link.to)).map(|link| link.to).collect()
            }
            ("dominators" | "owners", "") => self.dominators(&objects, word == "owners").objects,
            ("field", _) => self.follow(objects.to_vec(), before, argument)?,
            ("copies", "") => match objects[..] {
                [string] => self.copies_of(string)?,
                _ => return Err(TargetError::BadSet("`copies` takes one string".into())),
            },
            ("weakly-held", "") => heap.weakly_held(&objects),
            ("containing", _) => {
                let words = argument.to_lowercase();
                only_by_contents(&|it| self.mentions(it, &words))
            }
            ("below", _) => {
                let bytes = parse_size::Config::new().with_binary().parse_size(argument);
                let bytes = bytes
                    .map_err(|_| TargetError::BadSet("`below` takes a size, such as 4k".into()))?;
                objects.par_iter().copied().filter(|&it| heap.retained(it) < bytes).collect()
            }
            ("size", _) => {
                let sizes = range(word, argument)?;
                only_by_contents(&|it| self.size_of(it).is_some_and(|size| sizes.contains(&size)))
            }
            ("fill", _) => {
                let shares = range(word, argument.trim_end_matches('%'))?;
                let percent = |(used, slots): (u64, u64)| (100 * used).div_ceil(slots.max(1));
                only_by_contents(&|it| {
                    self.fill(it).is_some_and(|fill| shares.contains(&percent(fill)))
                })
            }
            ("holder", _) => return with_key(Key::Holder, argument),
            ("where", _) => {
                let (field, value) = argument
                    .split_once('=')
                    .ok_or_else(|| TargetError::BadSet("`where` takes FIELD=VALUE".into()))?;
                // Where spaces stand on both sides of the sign, they are no part of the value.
                let value = if field.ends_with(' ') { value.trim_start() } else { value };
                return with_key(Key::Field(field.trim().to_owned()), value);
            }
            _ => {
                return Err(TargetError::BadSet(format!(
                    "there is no step `{}`",
                    format!("{word} {argument}").trim_end()
                )));
            }
        })
    }

    /// All that a set retains may be the whole heap, so after that step no list of it is made.
    fn of_class(&self, before: &str, name: &str) -> Result<Vec<Object>, TargetError> {
        let (heap, mut is_wanted) = (self.heap, vec![false; self.heap.classes().iter().len()]);
        self.classes(name)?.iter().for_each(|class| is_wanted[class.get()] = true);
        Ok(match split_last(before) {
            Some((holders, "retained", "")) => heap
                .retained_of_classes(&self.outermost(self.objects(holders)?.to_vec()), &is_wanted),
            _ => {
                let is_wanted = |object: &Object| is_wanted[heap.class_of(*object).get()];
                self.objects(before)?.par_iter().copied().filter(is_wanted).collect()
            }
        })
    }

    /// Whether its class, its value or its first fields have these words, which are in lower case.
    pub(crate) fn mentions(&self, object: Object, words: &str) -> bool {
        const MAX_CHARS: usize = 10_000;
        let has = |text: String| text.to_lowercase().contains(words);
        has(self.label(object))
            || self
                .value_of(object, MAX_CHARS)
                .map(|it| it.to_string())
                .or_else(|| self.preview(object))
                .is_some_and(has)
    }
}

/// `N`, `N-M`, or `N-` for at least N.
fn range(step: &str, text: &str) -> Result<RangeInclusive<u64>, TargetError> {
    let (least, most) = text.split_once('-').unwrap_or((text, text));
    let most = if most.is_empty() { Ok(u64::MAX) } else { most.trim().parse() };
    match (least.trim().parse(), most) {
        (Ok(least), Ok(most)) => Ok(least..=most),
        _ => Err(TargetError::BadSet(format!("`{step}` takes a number or a range, such as 1-20"))),
    }
}
