//! A frame as people read it.

use std::fmt;

use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;

use crate::packages::{is_inside, is_jdk, is_library};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
pub struct Frame {
    pub function: String,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub kind: FrameKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FrameKind {
    Java,
    /// C, or any other language outside the JVM's own library.
    Native,
    Jvm,
    /// Stands for missing frames.
    Gap,
    Thread,
    /// The allocated class, where it is not known which of the next two it is.
    Class,
    InTlab,
    OutsideTlab,
    /// The class of an object under a weak global reference.
    WeaklyHeld,
    /// What native code asked for: `malloc`, a critical section.
    Request,
    /// In the picture of a heap, what holds the bytes.
    Field,
}

impl Frame {
    pub(crate) fn named(function: impl Into<String>, kind: FrameKind) -> Frame {
        Frame { function: function.into(), file: None, line: None, kind }
    }

    /// Whether this is Java code other than the platform's.
    pub(crate) fn is_application(&self) -> bool {
        const RUNTIMES: [&str; 2] = ["kotlin", "scala"];
        let is_platform =
            is_jdk(&self.function) || RUNTIMES.iter().any(|it| is_inside(&self.function, it));
        self.kind == FrameKind::Java && !is_platform
    }

    /// Whether this is Java code of neither the platform nor a known library, and was written by a person.
    pub(crate) fn is_own(&self) -> bool {
        self.is_application() && !is_library(&self.function) && !self.function.contains("$$")
    }

    /// Whether this is C or C++ that only passes a request for memory on, or starts a thread.
    pub(crate) fn is_runtime(&self) -> bool {
        const FUNCTIONS: &str = "malloc calloc realloc reallocarray posix_memalign aligned_alloc memalign valloc \
            mmap mmap64 strdup strndup wcsdup asprintf vasprintf getdelim getline start_thread clone clone3";
        const PREFIXES: [&str; 8] =
            ["operator new", "std::", "__", "_IO_", "alloc::", "<alloc::", "core::", "JavaMain"];
        // A C++ template's name starts with its result's type.
        let name = self.function.split(['<', '(']).next().unwrap_or_default();
        let is_named = |name: &str| PREFIXES.iter().any(|prefix| name.starts_with(prefix));
        FUNCTIONS.split(' ').any(|it| it == name)
            || is_named(&self.function)
            || name.rsplit(' ').next().is_some_and(is_named)
    }

    /// Whether this is application code from another project than `other`: `io.netty` is one.
    pub fn is_user_of(&self, other: &Frame) -> bool {
        let project = |frame: &Frame| {
            let packages =
                frame.function.split('.').take_while(|it| it.starts_with(char::is_lowercase));
            packages.take(2).collect::<String>()
        };
        self.is_application() && project(self) != project(other)
    }

    /// `Socket.java:12`, without folders.
    pub(crate) fn place(&self) -> Option<String> {
        let file = self.file.as_deref().and_then(|file| file.rsplit('/').next());
        let line = self.line?;
        Some(file.map_or_else(|| format!("line {line}"), |file| format!("{file}:{line}")))
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.function)?;
        self.place().map_or(Ok(()), |place| write!(out, " ({place})"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct FrameIndex(pub u32);

/// Distinct frames.
#[derive(Default)]
pub(crate) struct Frames {
    pub all: Vec<Frame>,
    indexes: FxHashMap<Frame, FrameIndex>,
}

impl Frames {
    pub fn add(&mut self, frame: Frame) -> FrameIndex {
        *self.indexes.entry(frame).or_insert_with_key(|frame| {
            self.all.push(frame.clone());
            FrameIndex(self.all.len() as u32 - 1)
        })
    }
}

impl std::ops::Index<FrameIndex> for Frames {
    type Output = Frame;

    fn index(&self, index: FrameIndex) -> &Frame {
        &self.all[index.0 as usize]
    }
}

/// `java/util/Map$Entry` as `java.util.Map$Entry`, less the numbers that change from run to run.
pub(crate) fn class_name(internal: &str) -> String {
    let numbered = |suffix: &str| suffix.starts_with(|c: char| c.is_ascii_digit());
    let mut name = internal;
    // JFR adds a number of its own after the address of a hidden class.
    while let Some((start, _)) = name.rsplit_once(['/', '.', '+']).filter(|it| numbered(it.1)) {
        name = start;
    }
    let name = match name.rsplit_once('$') {
        Some((name, suffix)) if name.ends_with("$$Lambda") && numbered(suffix) => name,
        _ => name,
    };
    name.replace('/', ".")
}

/// A type signature in source form.
pub(crate) fn type_name(signature: &str) -> String {
    let element = signature.trim_start_matches('[');
    let name = match element {
        "Z" => "boolean",
        "B" => "byte",
        "C" => "char",
        "S" => "short",
        "I" => "int",
        "J" => "long",
        "F" => "float",
        "D" => "double",
        _ => &class_name(element.strip_prefix('L').unwrap_or(element).trim_end_matches(';')),
    };
    format!("{name}{}", "[]".repeat(signature.len() - element.len()))
}

#[cfg(test)]
mod tests {
    use super::type_name;

    #[test]
    fn names_are_in_source_form_and_the_same_in_every_run() {
        for (signature, name) in [
            ("[[J", "long[][]"),
            ("[Ljava/util/Map$Entry;", "java.util.Map$Entry[]"),
            ("La/B$1;", "a.B$1"),
            ("La/B$$Lambda$12/1831932724;", "a.B$$Lambda"),
            ("La/B$$Lambda$3.0x0000000800c01000;", "a.B$$Lambda"),
            ("La/B$$Lambda.0x000000007f042c00;", "a.B$$Lambda"),
            ("La/B$$Lambda+0x000000007f042c00;", "a.B$$Lambda"),
            ("LL;", "L"),
        ] {
            assert_eq!(type_name(signature), name);
        }
    }
}
