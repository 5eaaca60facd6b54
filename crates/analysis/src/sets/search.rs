//! Finds strings by their text, in one pass over the dump.

use memchr::memmem::Finder;
use rayon::prelude::*;
use tenure_heap::{Array, Instance, Object, Pieces, Type, Visit};

use crate::{Inspector, TargetError};

/// A longer string is searched only this far.
const MAX_CHARS: usize = 1 << 26;

/// Notes the arrays that may have the words, in any of the JVM's encodings.
struct Candidates<'a> {
    encodings: &'a [Finder<'a>],
    /// In elements: a string that is to be equal has one of these lengths.
    lengths: Option<[u32; 2]>,
    found: Vec<Object>,
}

impl Visit for Candidates<'_> {
    fn instance(&mut self, _: Object, _: &Instance) {}

    fn array(&mut self, object: Object, array: &Array, pieces: &mut Pieces) {
        if !matches!(array.element, Type::Byte | Type::Char)
            || self.lengths.is_some_and(|it| !it.contains(&array.length))
        {
            return;
        }
        let bytes = array.length as usize * if array.element == Type::Char { 2 } else { 1 };
        let first = pieces.next_piece().unwrap_or_default();
        // The words may lie across two pieces, so an array of several is read again later.
        if first.len() < bytes || self.encodings.iter().any(|finder| finder.find(first).is_some()) {
            self.found.push(object);
        }
    }
}

impl Inspector<'_> {
    pub(super) fn strings_with(&self, words: &str) -> Result<Vec<Object>, TargetError> {
        self.strings(words, false)
    }

    /// The strings that have the same text as this one, itself among them.
    pub(super) fn copies_of(&self, string: Object) -> Result<Vec<Object>, TargetError> {
        let text = self
            .unfiltered_text(string, MAX_CHARS)
            .ok_or_else(|| TargetError::BadSet("`copies` takes a string".into()))?;
        self.strings(&text, true)
    }

    fn strings(&self, words: &str, is_whole: bool) -> Result<Vec<Object>, TargetError> {
        self.require_values()?;
        let (heap, units) = (self.heap, words.encode_utf16());
        let latin1: Option<Vec<u8>> = units.clone().map(|unit| u8::try_from(unit).ok()).collect();
        let wide = [u16::to_le_bytes, u16::to_be_bytes]
            .map(|bytes| units.clone().flat_map(bytes).collect::<Vec<_>>());
        let encodings: Vec<_> = latin1.iter().chain(&wide).map(Finder::new).collect();
        // Up to JDK 6 a string may be a part of its array.
        let has_offsets =
            heap.classes().system("java.lang.String").is_some_and(|it| it.declares("offset"));
        let length = units.count() as u32;
        let lengths = (is_whole && !has_offsets).then_some([length, length.saturating_mul(2)]);
        let parts = heap.visit("Searching the strings", self.progress, || Candidates {
            encodings: &encodings,
            lengths,
            found: Vec::new(),
        });
        let arrays: Vec<_> = parts.into_iter().flat_map(|part| part.found).collect();
        let is_wanted = |&holder: &Object| {
            let name = self.class(holder).name.as_str();
            let text = || self.text(holder, MAX_CHARS);
            match is_whole {
                true => name == "java.lang.String" && text().is_some_and(|text| text == words),
                false => {
                    crate::values::is_string(name)
                        && text().is_some_and(|text| text.contains(words))
                }
            }
        };
        Ok(heap
            .in_file_order(&heap.referrers_of_set(&arrays))
            .into_par_iter()
            .filter(is_wanted)
            .collect())
    }
}
