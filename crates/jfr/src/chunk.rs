//! One chunk: its constants by key, and its events in the order of the file.
//!
//! The offsets in its header are not used. They are missing or stale where a crash cut the chunk,
//! whereas every event tells its own size.

use std::rc::Rc;
use std::time::Duration;

use rustc_hash::FxHashMap;

use crate::cursor::Cursor;
use crate::metadata::{Encoding, Metadata, TypeIndex};
use crate::{Constant, Value};

const METADATA_EVENT: u64 = 0;
const CONSTANTS_EVENT: u64 = 1;

pub(crate) struct Header {
    /// Since the Unix epoch.
    pub start_nanos: u64,
    pub duration_nanos: u64,
    pub start_ticks: u64,
    pub ticks_per_second: u64,
}

pub struct Chunk<'a> {
    header: Header,
    /// Up to the first event that is cut or damaged.
    bytes: &'a [u8],
    pub(crate) metadata: Rc<Metadata>,
    /// By type, then by key: the bytes from the constant on.
    pools: Vec<FxHashMap<u64, Cursor<'a>>>,
    is_whole: bool,
}

/// An event whose fields have not been decoded.
#[derive(Clone, Copy)]
pub struct Event<'a> {
    ty: TypeIndex,
    fields: Cursor<'a>,
}

/// Where some numbers and constants are in the events of one type, for reading millions of them.
pub struct Layout<const N: usize> {
    ty: TypeIndex,
    /// By field, up to the last that is wanted: its place among the wanted ones.
    places: Vec<Option<usize>>,
    types: [Option<TypeIndex>; N],
}

/// Each event's type id and fields.
fn split_event<'a>(rest: &mut &'a [u8]) -> Option<(u64, Cursor<'a>)> {
    let size = usize::try_from(Cursor(rest).number()?).ok()?;
    let mut event = Cursor(rest.get(..size)?);
    let (_size, id) = (event.number()?, event.number()?);
    *rest = &rest[size..];
    Some((id, event))
}

impl<'a> Chunk<'a> {
    pub(crate) fn index(
        bytes: &'a [u8],
        header: Header,
        is_finished: bool,
        last_metadata: &mut Option<Rc<Metadata>>,
    ) -> Option<Chunk<'a>> {
        let (mut rest, mut descriptions, mut constants) = (bytes, Vec::new(), Vec::new());
        while let Some((id, event)) = split_event(&mut rest) {
            match id {
                METADATA_EVENT => descriptions.push(event),
                CONSTANTS_EVENT => constants.push(event),
                _ => {}
            }
        }
        let own = descriptions.into_iter().rev().find_map(Metadata::read);
        let is_whole = is_finished && rest.is_empty() && own.is_some();
        let metadata = last_metadata.insert(own.map(Rc::new).or(last_metadata.clone())?).clone();
        let (bytes, pools) =
            (&bytes[..bytes.len() - rest.len()], vec![FxHashMap::default(); metadata.types.len()]);
        let mut chunk = Chunk { header, bytes, metadata, pools, is_whole };
        for event in constants {
            chunk.is_whole &= chunk.add_constants(event).is_some();
        }
        Some(chunk)
    }

    fn add_constants(&mut self, mut input: Cursor<'a>) -> Option<()> {
        let (_start, _duration, _previous) = (input.number()?, input.number()?, input.number()?);
        let _flags = input.byte()?;
        for _ in 0..input.count()? {
            let ty = self.metadata.with_id(input.number()?)?;
            for _ in 0..input.count()? {
                let (key, constant) = (input.number()?, input);
                self.metadata.skip(ty, &mut input, 0)?;
                self.pools[ty.0].insert(key, constant);
            }
        }
        Some(())
    }

    /// False for a chunk that was cut, is damaged, or was still being written.
    pub fn is_whole(&self) -> bool {
        self.is_whole
    }

    /// Since the Unix epoch.
    pub fn start(&self) -> Duration {
        Duration::from_nanos(self.header.start_nanos)
    }

    /// It may be too short, or zero, unless the chunk is whole.
    pub fn duration(&self) -> Duration {
        Duration::from_nanos(self.header.duration_nanos)
    }

    /// A timestamp of this chunk, as the time since the Unix epoch.
    #[inline]
    pub fn time(&self, ticks: u64) -> Duration {
        let since_start = ticks.wrapping_sub(self.header.start_ticks) as i64;
        let nanos = self.header.start_nanos.saturating_add_signed(self.nanos(since_start));
        Duration::from_nanos(nanos)
    }

    pub fn timespan(&self, ticks: u64) -> Duration {
        Duration::from_nanos(self.nanos(ticks as i64).max(0) as u64)
    }

    #[inline]
    fn nanos(&self, ticks: i64) -> i64 {
        (ticks as f64 * (1e9 / self.header.ticks_per_second.max(1) as f64)).round() as i64
    }

    /// The events of the types for which `choose` gives something, each with that.
    pub fn events<T: Copy>(
        &self,
        choose: impl Fn(&str) -> Option<T>,
    ) -> impl Iterator<Item = (T, Event<'a>)> {
        let chosen: Vec<_> = self.metadata.types.iter().map(|ty| choose(&ty.name)).collect();
        let mut rest = self.bytes;
        std::iter::from_fn(move || split_event(&mut rest)).filter_map(move |(id, fields)| {
            let ty = self.metadata.with_id(id).filter(|_| id > CONSTANTS_EVENT)?;
            Some((chosen[ty.0]?, Event { ty, fields }))
        })
    }

    pub fn value(&'a self, event: Event<'a>) -> Value<'a> {
        Value::new(self, event.ty, event.fields)
    }

    /// `None` for null, and for a constant that the chunk lacks.
    pub fn constant(&'a self, Constant { ty, key }: Constant) -> Option<Value<'a>> {
        Some(Value::new(self, ty, *self.pools[ty.0].get(&key)?))
    }

    /// `None` if the chunk has no such type of event.
    pub fn layout<const N: usize>(&self, event: &str, wanted: [&str; N]) -> Option<Layout<N>> {
        let (ty, mut types) = (self.metadata.named(event)?, [None; N]);
        let mut places = Vec::new();
        for field in &self.metadata.types[ty.0].fields {
            let is_number = self.metadata.types[field.ty.0].encoding == Encoding::Number;
            let place = wanted.iter().position(|name| *name == field.name);
            let place = place.filter(|_| !field.is_array && (is_number || field.is_pooled));
            if let Some(place) = place {
                types[place] = Some(field.ty);
            }
            places.push(place);
        }
        while places.pop_if(|place| place.is_none()).is_some() {}
        Some(Layout { ty, places, types })
    }

    /// The numbers, or the keys of constants. A field that the type lacks is 0.
    #[inline]
    pub fn numbers<const N: usize>(&self, layout: &Layout<N>, event: Event) -> Option<[u64; N]> {
        if event.ty != layout.ty {
            return None;
        }
        let (mut numbers, mut input) = ([0; N], event.fields);
        for (field, place) in self.metadata.types[layout.ty.0].fields.iter().zip(&layout.places) {
            match place {
                Some(place) => numbers[*place] = input.number()?,
                None => self.metadata.skip_field(field, &mut input, 0)?,
            }
        }
        Some(numbers)
    }
}

impl<const N: usize> Layout<N> {
    /// The constant that the wanted field at `place` refers to.
    #[inline]
    pub fn constant(&self, place: usize, numbers: &[u64; N]) -> Option<Constant> {
        Some(Constant { ty: self.types[place]?, key: numbers[place] })
    }
}
