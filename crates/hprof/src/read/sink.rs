//! The fast way through a segment, for passes over millions of small objects.

use super::{Error, Record, Records};
use crate::format::sub_tag;
use crate::{Id, IdSize, Type};

/// Takes records in order, each with its offset. `WIDTH` is the size of an id.
pub trait Sink {
    fn instance<const WIDTH: usize>(&mut self, offset: u64, id: Id, class: Id, fields: &[u8]);
    fn object_array(&mut self, offset: u64, id: Id, class: Id, length: u32);
    /// Some elements of the last object array.
    fn elements<const WIDTH: usize>(&mut self, ids: &[u8]);
    /// Whether elements that are not at hand are worth reading.
    fn wants_elements(&self) -> bool;
    fn primitive_array(&mut self, offset: u64, id: Id, element: Type, length: u32);
    /// A class, a root or a marker.
    fn other(&mut self, offset: u64, record: Record);
}

/// The id that `bytes` start with, if they are long enough.
#[inline(always)]
pub fn id_at<const WIDTH: usize>(bytes: &[u8]) -> Option<Id> {
    let mut padded = [0; 8];
    padded[8 - WIDTH..].copy_from_slice(bytes.get(..WIDTH)?);
    Some(Id(u64::from_be_bytes(padded)))
}

impl Records<'_> {
    /// Gives records to the sink until their range ends, or soon after the offset `until`.
    #[inline(always)]
    pub fn feed(&mut self, until: u64, sink: &mut impl Sink) -> Result<(), Error> {
        match self.id_size {
            IdSize::Four => self.feed_ids_of::<4>(until, sink),
            IdSize::Eight => self.feed_ids_of::<8>(until, sink),
        }
    }

    #[inline(always)]
    fn feed_ids_of<const WIDTH: usize>(
        &mut self,
        until: u64,
        sink: &mut impl Sink,
    ) -> Result<(), Error> {
        while self.offset() < until {
            let start = self.offset();
            let window = self.at_hand()?;
            let mut used = 0;
            while let Some(len) = whole_object::<WIDTH>(start + used as u64, &window[used..], sink)
            {
                used += len;
            }
            self.cursor.take(used);
            // The next record is rare, damaged, or not all in the window.
            let offset = start + used as u64;
            match self.next_record()? {
                None => break,
                Some(Record::Instance { id, class, fields }) => {
                    sink.instance::<WIDTH>(offset, id, class, fields)
                }
                Some(Record::PrimitiveArray { id, element, length }) => {
                    sink.primitive_array(offset, id, element, length)
                }
                Some(Record::ObjectArray { id, class, length }) => {
                    sink.object_array(offset, id, class, length);
                    while sink.wants_elements()
                        && let piece @ [_, ..] = self.elements()?
                    {
                        sink.elements::<WIDTH>(piece);
                    }
                }
                Some(other) => sink.other(offset, other),
            }
        }
        Ok(())
    }
}

/// If `bytes` start with a whole instance or array, gives it to the sink and returns its length.
#[inline(always)]
fn whole_object<const WIDTH: usize>(
    offset: u64,
    bytes: &[u8],
    sink: &mut impl Sink,
) -> Option<usize> {
    // The tag, the id and a trace serial come first; then a class and a length, in either order.
    let (body, header_len) = (WIDTH + 5, 2 * WIDTH + 9);
    let header = bytes.get(..header_len)?;
    let number_at = |start: usize| Some(u32::from_be_bytes(*header[start..].first_chunk()?));
    let id = id_at::<WIDTH>(&header[1..])?;
    match header[0] {
        sub_tag::INSTANCE => {
            let fields = bytes[header_len..].get(..number_at(body + WIDTH)? as usize)?;
            sink.instance::<WIDTH>(offset, id, id_at::<WIDTH>(&header[body..])?, fields);
            Some(header_len + fields.len())
        }
        sub_tag::OBJECT_ARRAY => {
            let length = number_at(body)?;
            let ids = bytes[header_len..].get(..(length as usize).checked_mul(WIDTH)?)?;
            sink.object_array(offset, id, id_at::<WIDTH>(&header[body + 4..])?, length);
            sink.elements::<WIDTH>(ids);
            Some(header_len + ids.len())
        }
        sub_tag::PRIMITIVE_ARRAY => {
            let (length, element) = (
                number_at(body)?,
                Type::from_code(header[body + 4]).filter(|&ty| ty != Type::Object)?,
            );
            let contents = bytes[body + 5..]
                .get(..(length as usize).checked_mul(element.size(IdSize::Eight))?)?;
            sink.primitive_array(offset, id, element, length);
            Some(body + 5 + contents.len())
        }
        _ => None,
    }
}
