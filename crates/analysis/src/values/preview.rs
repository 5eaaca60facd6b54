//! An object with one level of its fields, in a line.

use tenure_heap::{Instance, Object, Value};

use super::Scalar;
use crate::{Inspector, Role, names};

const MAX_FIELDS: usize = 6;
const MAX_FIELD_CHARS: usize = 36;

impl Inspector<'_> {
    /// `Mail{to="a@example.com", size=3}` for a plain object or a record, `Optional[…]`, or a lambda
    /// with what it captures. `None` for anything else, and without values.
    pub fn preview(&self, object: Object) -> Option<String> {
        self.preview_within(object, 1)
    }

    /// A lambda or an `Optional` only wraps, so what it holds is opened `wrappers` times.
    fn preview_within(&self, object: Object, wrappers: u8) -> Option<String> {
        let is_blank = !self.shows_values() || self.heap.census().facts.redacted;
        if is_blank || self.role(object) != Role::Data || self.storage(object).is_some() {
            return None;
        }
        let (instance, class) = (self.heap.instance(object)?, &self.class(object).name);
        let wrapped = |value: Value| {
            let held = self.item(value).object().filter(|_| wrappers > 0);
            let opened = held.filter(|&it| self.scalar(it, 1).is_none());
            opened
                .and_then(|it| self.preview_within(it, wrappers - 1))
                .unwrap_or_else(|| self.word(value))
        };
        if class == "java.util.Optional" {
            let value = instance.field("value")?;
            let is_empty = self.item(value).object().is_none();
            return Some(match is_empty {
                true => "Optional.empty".to_owned(),
                false => format!("Optional[{}]", wrapped(value)),
            });
        }
        let fields = self.in_source_order(&instance);
        let more = if fields.len() > MAX_FIELDS { ", …" } else { "" };
        let shown = fields.into_iter().take(MAX_FIELDS);
        Some(if names::is_lambda(class) {
            let captures: Vec<_> = shown.map(|(_, value)| wrapped(value)).collect();
            format!("{}({}{more})", names::simple(class), captures.join(", "))
        } else {
            let declared = shown.filter(|(name, _)| !names::is_synthetic_field(name));
            let fields: Vec<_> =
                declared.map(|(name, it)| format!("{name}={}", self.word(it))).collect();
            format!("{}{{{}{more}}}", names::simple(class), fields.join(", "))
        })
    }

    /// A field's value, or else what kind of thing it holds.
    fn word(&self, value: Value) -> String {
        let Some(object) = self.item(value).object() else {
            return Scalar::of(value).map_or("null".to_owned(), |scalar| scalar.to_string());
        };
        // A buffer of characters that is not filled is no text.
        let is_unfilled = |it: &Scalar| matches!(it, Scalar::Text(text) if text.contains('\0'));
        if let Some(scalar) = self.scalar(object, MAX_FIELD_CHARS).filter(|it| !is_unfilled(it)) {
            return scalar.to_string();
        }
        let class = names::simple(&self.label(object));
        match (self.heap.array(object), self.counted_size(object)) {
            (Some(array), _) => class.replacen("[]", &format!("[{}]", array.length_in_jvm()), 1),
            (_, Some(size)) => format!("{class}({})", tenure_words::count(size)),
            _ if self.class(object).name == "java.util.Optional" => {
                let held = self.field(object, "value");
                let scalar = held.and_then(|it| self.scalar(it, MAX_FIELD_CHARS));
                scalar.map_or(class, |scalar| format!("Optional[{scalar}]"))
            }
            _ => class,
        }
    }

    fn in_source_order<'i>(&self, instance: &Instance<'i>) -> Vec<(&'i str, Value)> {
        let mut fields: Vec<_> = instance.fields().map(|(it, value)| (&*it.name, value)).collect();
        if self.has_reversed_fields {
            let mut rest = &mut fields[..];
            for class in self.heap.classes().lineage(instance.class) {
                let own;
                (own, rest) = rest.split_at_mut(class.fields.len().min(rest.len()));
                own.reverse();
            }
        }
        fields
    }
}
