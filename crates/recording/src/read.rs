//! Reads records from a file or from the agent.

use std::fmt;
use std::io::{self, BufRead, ErrorKind};

use crate::field::Field;
use crate::{MAGIC, Record, VERSION};

/// The longest real record is a stack of a few thousand frames.
const MAX_RECORD: u64 = 1 << 24;

#[derive(Debug)]
pub enum ReadError {
    NotARecording,
    TooNew {
        version: u8,
    },
    /// The input ends inside the record that starts here.
    Cut {
        offset: u64,
    },
    Damaged {
        offset: u64,
    },
    Io(io::Error),
}

impl fmt::Display for ReadError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotARecording => {
                write!(out, "not a recording; `tenure record -o FILE.tenure` makes one")
            }
            Self::TooNew { version } => {
                write!(out, "a recording of format {version}, which needs a newer tenure")
            }
            Self::Cut { offset } => write!(out, "the recording is cut at byte {offset}"),
            Self::Damaged { offset } => write!(out, "the recording is damaged at byte {offset}"),
            Self::Io(error) => error.fmt(out),
        }
    }
}

impl std::error::Error for ReadError {}

pub struct Reader<R> {
    input: R,
    offset: u64,
    body: Vec<u8>,
}

impl<R: BufRead> Reader<R> {
    /// Reads and checks the header.
    pub fn new(mut input: R) -> Result<Self, ReadError> {
        let mut header = [0; MAGIC.len() + 1];
        input.read_exact(&mut header).map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => ReadError::NotARecording,
            _ => ReadError::Io(error),
        })?;
        match header {
            [magic @ .., _] if magic != MAGIC => Err(ReadError::NotARecording),
            [.., version] if version > VERSION => Err(ReadError::TooNew { version }),
            _ => Ok(Reader { input, offset: header.len() as u64, body: Vec::new() }),
        }
    }

    pub fn input(&self) -> &R {
        &self.input
    }

    /// The next record, or none at the end of the input. Nothing follows an error.
    pub fn read(&mut self) -> Result<Option<Record>, ReadError> {
        let offset = self.offset;
        let mut tag = [0];
        match self.fill(&mut tag) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(None),
            other => other.map_err(ReadError::Io)?,
        }
        self.read_body().map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => ReadError::Cut { offset },
            ErrorKind::InvalidData => ReadError::Damaged { offset },
            _ => ReadError::Io(error),
        })?;
        Record::parse(tag[0], &self.body).map(Some).ok_or(ReadError::Damaged { offset })
    }

    fn read_body(&mut self) -> io::Result<()> {
        let mut prefix = [0; 4];
        for index in 0..prefix.len() {
            self.fill(&mut prefix[index..=index])?;
            if prefix[index] < 0x80 {
                break;
            }
        }
        let length = u64::take(&mut &prefix[..]).filter(|length| *length <= MAX_RECORD);
        let length = length.ok_or(ErrorKind::InvalidData)?;
        self.body.resize(length as usize, 0);
        self.offset += length;
        self.input.read_exact(&mut self.body)
    }

    fn fill(&mut self, bytes: &mut [u8]) -> io::Result<()> {
        self.offset += bytes.len() as u64;
        self.input.read_exact(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::*;

    fn file(records: &[Record]) -> Vec<u8> {
        let mut bytes = Vec::new();
        write_header(&mut bytes);
        records.iter().for_each(|record| record.write(&mut bytes));
        bytes
    }

    fn read_all(bytes: &[u8]) -> (Vec<Record>, Option<ReadError>) {
        let mut reader = Reader::new(bytes).unwrap();
        let mut records = Vec::new();
        loop {
            match reader.read() {
                Ok(Some(record)) => records.push(record),
                other => return (records, other.err()),
            }
        }
    }

    fn examples() -> Vec<Record> {
        let function = Function { name: "größe".into(), file: None, line: Some(300) };
        vec![
            Stack { id: StackId(u64::MAX), frames: (0..500).map(FrameId).collect() }.into(),
            Symbols { frame: FrameId(1), functions: vec![function] }.into(),
            Record::Unknown { tag: 200, body: vec![1, 2, 3] },
            Allocation { size: 1 << 40, in_tlab: Some(false), ..Default::default() }.into(),
        ]
    }

    #[test]
    fn a_file_cut_anywhere_gives_the_records_before_the_cut() {
        let (records, bytes) = (examples(), file(&examples()));
        for length in file(&[]).len()..=bytes.len() {
            let whole =
                (0..=records.len()).rfind(|n| file(&records[..*n]).len() <= length).unwrap();
            let (read, error) = read_all(&bytes[..length]);
            assert_eq!(read, records[..whole]);
            assert_eq!(error.is_none(), file(&read).len() == length);
        }
    }

    #[test]
    fn fields_of_a_later_release_are_skipped() {
        let bytes = file(&[Record::Unknown { tag: 4, body: vec![0xac, 0x02, 9, 9] }]);
        assert_eq!(read_all(&bytes).0, [Dropped { samples: 300 }.into()]);
    }

    #[test]
    fn a_false_count_or_a_run_of_zeros_is_damage() {
        let endless = Record::Unknown { tag: 10, body: vec![1, 0xff, 0xff, 0xff, 0xff, 0x7f] };
        for bytes in [file(&[endless]), [file(&[]), vec![0; 64]].concat()] {
            assert!(matches!(read_all(&bytes).1, Some(ReadError::Damaged { offset: 11 })));
        }
    }

    #[test]
    fn a_later_version_is_refused() {
        let bytes = [&MAGIC[..], &[2]].concat();
        assert!(matches!(Reader::new(&bytes[..]), Err(ReadError::TooNew { version: 2 })));
    }
}
