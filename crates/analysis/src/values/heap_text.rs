//! Text from a heap, in a type that cannot reach an answer by mistake.

use tenure_heap::Object;

use crate::Inspector;

/// It can always be compared and tested, and be read only if the inspector shows values.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct HeapText {
    text: String,
    is_shown: bool,
}

impl HeapText {
    pub fn shown(&self) -> Option<&str> {
        self.is_shown.then_some(&self.text)
    }

    pub fn satisfies(&self, test: impl FnOnce(&str) -> bool) -> bool {
        test(&self.text)
    }
}

impl Inspector<'_> {
    /// The text of a string, an enum's name, or a value such as a URI.
    pub fn heap_text(&self, object: Object, most_chars: usize) -> Option<HeapText> {
        let text = self.unfiltered_text(object, most_chars);
        let name = || self.unfiltered_text(self.enum_name(object)?, most_chars);
        Some(self.guarded(text.or_else(name).or_else(|| self.formatted(object, most_chars))?))
    }

    /// A part of a `byte[]`, as UTF-8.
    pub fn heap_bytes(&self, array: Object, part: std::ops::Range<usize>) -> Option<HeapText> {
        Some(self.guarded(String::from_utf8(self.heap.array(array)?.bytes(part)).ok()?))
    }

    pub(crate) fn guarded(&self, text: String) -> HeapText {
        HeapText { text, is_shown: self.shows_values() }
    }
}
