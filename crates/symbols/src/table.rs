//! Decoded debug information as flat arrays: the form of one unit in memory, and of the index.

use bytemuck::{Pod, Zeroable};
use rustc_hash::FxHashMap;

use crate::Frame;
use crate::steps::{self, CodeOffset, NONE, Span, Step};

macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Pod, Zeroable)]
        #[repr(transparent)]
        pub struct $name(pub u32);
    };
}

id!(
    /// Where a string starts in a block of NUL-terminated strings.
    TextId
);
id!(PlaceId);
id!(ScopeId);

/// A line of source; line 0 is none.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(C)]
pub struct Place {
    pub file: TextId,
    pub line: u32,
}

/// A function, or one inlined copy of it. A caller always comes before what it inlines.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Scope {
    pub name: TextId,
    pub caller: ScopeId,
    pub call: PlaceId,
}

#[derive(Clone, Copy)]
pub struct TableView<'a> {
    pub place_steps: &'a [Step],
    /// The innermost scope at each offset.
    pub scope_steps: &'a [Step],
    pub places: &'a [Place],
    pub scopes: &'a [Scope],
    pub text: &'a [u8],
}

pub fn text_at(text: &[u8], id: TextId) -> Option<&str> {
    let rest = text.get(id.0 as usize..)?;
    str::from_utf8(&rest[..memchr::memchr(0, rest)?]).ok()
}

pub fn push_text(text: &mut Vec<u8>, more: &[u8]) -> TextId {
    let Ok(id) = u32::try_from(text.len()) else { return TextId(NONE) };
    text.extend_from_slice(String::from_utf8_lossy(more).as_bytes());
    text.push(0);
    TextId(id)
}

impl<'a> TableView<'a> {
    /// The innermost first; empty if the table knows nothing of the offset.
    pub fn frames(&self, offset: CodeOffset) -> Vec<Frame<&'a str>> {
        let mut place = PlaceId(steps::value_at(self.place_steps, offset));
        let mut id = steps::value_at(self.scope_steps, offset);
        let mut frames = Vec::new();
        while let Some(scope) = self.scopes.get(id as usize) {
            frames.push(self.frame(scope.name, place));
            place = scope.call;
            id = if scope.caller.0 < id { scope.caller.0 } else { NONE };
        }
        if frames.is_empty() && place.0 != NONE {
            frames.push(self.frame(TextId(NONE), place));
        }
        frames
    }

    fn frame(&self, name: TextId, place: PlaceId) -> Frame<&'a str> {
        let string = |id| text_at(self.text, id);
        let place = self.places.get(place.0 as usize);
        Frame {
            function: string(name),
            file: place.and_then(|place| string(place.file)),
            line: place.map(|place| place.line).filter(|&line| line != 0),
        }
    }
}

#[derive(Default)]
pub struct Table {
    pub place_steps: Vec<Step>,
    pub scope_steps: Vec<Step>,
    places: Vec<Place>,
    scopes: Vec<Scope>,
    text: Vec<u8>,
}

impl Table {
    pub fn view(&self) -> TableView<'_> {
        let Table { place_steps, scope_steps, places, scopes, text } = self;
        TableView { place_steps, scope_steps, places, scopes, text }
    }
}

/// Fills a table, storing each string and each place once.
#[derive(Default)]
pub struct Builder {
    pub table: Table,
    texts: FxHashMap<Box<[u8]>, TextId>,
    places: FxHashMap<Place, PlaceId>,
}

impl Builder {
    pub fn text(&mut self, text: &[u8]) -> TextId {
        if let Some(&id) = self.texts.get(text) {
            return id;
        }
        let id = push_text(&mut self.table.text, text);
        self.texts.insert(text.into(), id);
        id
    }

    pub fn place(&mut self, place: Place) -> PlaceId {
        *self.places.entry(place).or_insert_with(|| {
            self.table.places.push(place);
            PlaceId(self.table.places.len() as u32 - 1)
        })
    }

    pub fn scope(&mut self, scope: Scope) -> ScopeId {
        self.table.scopes.push(scope);
        ScopeId(self.table.scopes.len() as u32 - 1)
    }

    /// Appends what `source` says of a span, which must lie after all that was appended before.
    pub fn append(&mut self, source: &mut Source<'_>, span: Span) {
        for Step { start, value } in steps::within(source.view.place_steps, span.clone()) {
            let value = source.copy_place(PlaceId(value), self).0;
            steps::push(&mut self.table.place_steps, Step { start, value });
        }
        for Step { start, value } in steps::within(source.view.scope_steps, span.clone()) {
            let value = source.copy_scope(ScopeId(value), self).0;
            steps::push(&mut self.table.scope_steps, Step { start, value });
        }
        let end = Step { start: span.end, value: NONE };
        steps::push(&mut self.table.place_steps, end);
        steps::push(&mut self.table.scope_steps, end);
    }
}

/// A table that is being merged into another, with the new ids of what was copied so far.
pub struct Source<'a> {
    view: TableView<'a>,
    texts: FxHashMap<TextId, TextId>,
    places: Vec<Option<PlaceId>>,
    scopes: Vec<Option<ScopeId>>,
}

impl<'a> Source<'a> {
    pub fn new(view: TableView<'a>) -> Self {
        let (places, scopes) = (vec![None; view.places.len()], vec![None; view.scopes.len()]);
        Source { view, texts: FxHashMap::default(), places, scopes }
    }

    fn copy_text(&mut self, id: TextId, into: &mut Builder) -> TextId {
        let copy =
            || text_at(self.view.text, id).map_or(TextId(NONE), |text| into.text(text.as_bytes()));
        *self.texts.entry(id).or_insert_with(copy)
    }

    fn copy_place(&mut self, id: PlaceId, into: &mut Builder) -> PlaceId {
        let Some(place) = self.view.places.get(id.0 as usize) else { return PlaceId(NONE) };
        self.places[id.0 as usize].unwrap_or_else(|| {
            let file = self.copy_text(place.file, into);
            *self.places[id.0 as usize].insert(into.place(Place { file, ..*place }))
        })
    }

    fn copy_scope(&mut self, id: ScopeId, into: &mut Builder) -> ScopeId {
        let Some(scope) = self.view.scopes.get(id.0 as usize) else { return ScopeId(NONE) };
        self.scopes[id.0 as usize].unwrap_or_else(|| {
            let copy = Scope {
                name: self.copy_text(scope.name, into),
                caller: self.copy_scope(scope.caller, into),
                call: self.copy_place(scope.call, into),
            };
            *self.scopes[id.0 as usize].insert(into.scope(copy))
        })
    }
}
