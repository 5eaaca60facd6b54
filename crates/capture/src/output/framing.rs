//! Follows a stream of HPROF from record to record.

pub const SEGMENT_TAG: u8 = 0x1c;
/// The format's name, the size of ids and the time.
const FILE_HEADER: u64 = 31;
/// A tag, a time and a length.
const RECORD_HEADER: usize = 9;

pub struct Framing {
    /// The bytes up to the next record.
    body_left: u64,
    /// What has passed of that record's header.
    header: Vec<u8>,
}

impl Framing {
    pub fn new() -> Framing {
        Framing { body_left: FILE_HEADER, header: Vec::new() }
    }

    pub fn segment_starts(&self, next: &[u8]) -> bool {
        self.body_left == 0 && self.header.is_empty() && next.first() == Some(&SEGMENT_TAG)
    }

    /// Passes over `next` as far as the end of a header or a body, and tells how far that is.
    pub fn advance(&mut self, next: &[u8]) -> usize {
        if self.body_left > 0 {
            let passed = self.body_left.min(next.len() as u64);
            self.body_left -= passed;
            return passed as usize;
        }
        let passed = next.len().min(RECORD_HEADER - self.header.len());
        self.header.extend_from_slice(&next[..passed]);
        if let Some(&[_, _, _, _, _, length @ ..]) = self.header.first_chunk::<RECORD_HEADER>() {
            self.body_left = u32::from_be_bytes(length).into();
            self.header.clear();
        }
        passed
    }
}
