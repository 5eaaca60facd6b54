//! The types of a chunk. Their ids and fields differ between JDKs, so all is looked up by name.

use rustc_hash::FxHashMap;

use crate::cursor::{Cursor, Text};

/// Real files nest their descriptions five deep, and their values three.
const MAX_DEPTH: u32 = 16;

/// A type's place in [`Metadata::types`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct TypeIndex(pub usize);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Encoding {
    /// So many bytes: a boolean, a byte, a float or a double.
    Fixed(usize),
    Number,
    Text,
    Fields,
}

pub(crate) struct Type {
    pub name: String,
    pub encoding: Encoding,
    pub fields: Vec<Field>,
}

pub(crate) struct Field {
    pub name: String,
    pub ty: TypeIndex,
    /// It holds a key in the pool of its type.
    pub is_pooled: bool,
    pub is_array: bool,
}

pub(crate) struct Metadata {
    pub types: Vec<Type>,
    by_id: FxHashMap<u64, TypeIndex>,
}

/// The description is a tree like an XML document's, whose names and values are places in a list.
struct Element<'a> {
    name: &'a str,
    attributes: Vec<(&'a str, &'a str)>,
    children: Vec<Element<'a>>,
}

impl<'a> Element<'a> {
    fn read(input: &mut Cursor, strings: &'a [String], depth: u32) -> Option<Element<'a>> {
        if depth > MAX_DEPTH {
            return None;
        }
        let string = |input: &mut Cursor| {
            Some(strings.get(usize::try_from(input.number()?).ok()?)?.as_str())
        };
        let name = string(input)?;
        let attributes = (0..input.count()?).map(|_| Some((string(input)?, string(input)?)));
        let attributes = attributes.collect::<Option<_>>()?;
        let children = (0..input.count()?).map(|_| Element::read(input, strings, depth + 1));
        Some(Element { name, attributes, children: children.collect::<Option<_>>()? })
    }

    fn attribute(&self, name: &str) -> Option<&'a str> {
        self.attributes.iter().find(|(key, _)| *key == name).map(|&(_, value)| value)
    }

    fn children(&self, name: &'static str) -> impl Iterator<Item = &Element<'a>> {
        self.children.iter().filter(move |child| child.name == name)
    }
}

impl Metadata {
    /// `input` is a metadata event, after its size and type.
    pub fn read(mut input: Cursor) -> Option<Metadata> {
        let (_start, _duration, _id) = (input.number()?, input.number()?, input.number()?);
        let strings = (0..input.count()?).map(|_| match input.text()? {
            Text::Inline(text) => Some(text.into_owned()),
            Text::Null | Text::Pooled(_) => Some(String::new()),
        });
        let strings: Vec<_> = strings.collect::<Option<_>>()?;
        let root = Element::read(&mut input, &strings, 0)?;
        let classes: Vec<_> = root.children("metadata").next()?.children("class").collect();
        let ids = (classes.iter().zip(0..))
            .map(|(class, place)| Some((class.attribute("id")?.parse().ok()?, TypeIndex(place))));
        let by_id: FxHashMap<u64, _> = ids.collect::<Option<_>>()?;
        let field = |field: &Element| {
            Some(Field {
                name: field.attribute("name")?.to_owned(),
                ty: *by_id.get(&field.attribute("class")?.parse().ok()?)?,
                is_pooled: field.attribute("constantPool").is_some(),
                is_array: field.attribute("dimension").is_some_and(|it| it != "0"),
            })
        };
        let types = classes.iter().map(|class| {
            let name = class.attribute("name")?;
            let encoding = match name {
                "boolean" | "byte" => Encoding::Fixed(1),
                "float" => Encoding::Fixed(4),
                "double" => Encoding::Fixed(8),
                "char" | "short" | "int" | "long" => Encoding::Number,
                "java.lang.String" => Encoding::Text,
                _ => Encoding::Fields,
            };
            let fields = class.children("field").map(field).collect::<Option<_>>()?;
            Some(Type { name: name.to_owned(), encoding, fields })
        });
        Some(Metadata { types: types.collect::<Option<_>>()?, by_id })
    }

    pub fn with_id(&self, id: u64) -> Option<TypeIndex> {
        self.by_id.get(&id).copied()
    }

    pub fn named(&self, name: &str) -> Option<TypeIndex> {
        self.types.iter().position(|ty| ty.name == name).map(TypeIndex)
    }

    /// A type without fields is refused, so that every value takes a byte and the work stays linear.
    pub fn skip(&self, ty: TypeIndex, input: &mut Cursor, depth: u32) -> Option<()> {
        let Type { encoding, fields, .. } = &self.types[ty.0];
        match *encoding {
            Encoding::Fixed(size) => input.bytes(size).map(drop),
            Encoding::Number => input.number().map(drop),
            Encoding::Text => input.skip_text(),
            Encoding::Fields if fields.is_empty() || depth > MAX_DEPTH => None,
            Encoding::Fields => {
                fields.iter().try_for_each(|field| self.skip_field(field, input, depth + 1))
            }
        }
    }

    #[inline]
    pub fn skip_field(&self, field: &Field, input: &mut Cursor, depth: u32) -> Option<()> {
        let count = if field.is_array { input.count()? } else { 1 };
        if field.is_pooled || self.types[field.ty.0].encoding == Encoding::Number {
            return (0..count).try_for_each(|_| input.number().map(drop));
        }
        (0..count).try_for_each(|_| self.skip(field.ty, input, depth))
    }
}
