//! One table's Parquet file, which several threads fill a row group at a time.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use parquet::basic::{Compression, ZstdLevel};
use parquet::data_type::{ByteArray, ByteArrayType, Int64Type};
use parquet::errors::Result as ParquetResult;
use parquet::file::metadata::{KeyValue, ParquetMetaDataReader};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::parser::parse_message_type;
use tenure_files::{Access, Content, Destination, Draft};

use super::Exported;
use crate::table::{Columns, Kind};
use crate::{Error, Value};

const DUMP_KEY: &str = "tenure.dump";

pub struct TableFile {
    name: &'static str,
    columns: Columns,
    dump: ByteArray,
    destination: Destination,
    draft: Draft,
    /// The first failure takes its place, and later rows are dropped.
    writer: Mutex<ParquetResult<SerializedFileWriter<File>>>,
}

/// A whole file that has no name yet.
pub struct Closed {
    table: Exported,
    destination: Destination,
    draft: Draft,
}

/// The rows of the next row group.
pub struct Batch<'a> {
    file: &'a TableFile,
    columns: Vec<Cells>,
    rows: usize,
}

#[derive(Clone, Default)]
struct Cells {
    /// For each row: 1, or 0 for null.
    present: Vec<i16>,
    numbers: Vec<i64>,
    text: Vec<u8>,
    text_ends: Vec<usize>,
}

/// The dump that an earlier export came from.
pub fn dump_of(path: &Path) -> Option<String> {
    let metadata = ParquetMetaDataReader::new().parse_and_finish(&File::open(path).ok()?).ok()?;
    let pairs = metadata.file_metadata().key_value_metadata()?;
    pairs.iter().find(|pair| pair.key == DUMP_KEY)?.value.clone()
}

impl TableFile {
    pub fn create(
        folder: &Path,
        name: &'static str,
        columns: Columns,
        dump: &str,
    ) -> Result<TableFile, Error> {
        let path = folder.join(format!("{name}.parquet"));
        let destination = Destination::check(&path, Content::Parquet, &[])?;
        let failure = |source| destination.failure(source);
        std::fs::create_dir_all(folder).map_err(failure)?;
        let draft = destination.draft(Access::Private)?;
        let draft = draft.ok_or_else(|| failure(io::Error::other("it is not a regular file")))?;
        let file = draft.file.try_clone().map_err(failure)?;
        let writer = Mutex::new(writer(file, columns, dump));
        Ok(TableFile { name, columns, dump: dump.into(), destination, draft, writer })
    }

    pub fn batch(&self) -> Batch<'_> {
        Batch { file: self, columns: vec![Cells::default(); self.columns.len()], rows: 0 }
    }

    pub fn close(self) -> Result<Closed, Error> {
        let TableFile { name, destination, draft, writer, .. } = self;
        let close = || {
            let metadata = writer.into_inner().unwrap_or_else(PoisonError::into_inner)?.close()?;
            let rows = metadata.file_metadata().num_rows() as u64;
            io::Result::Ok(Exported { name, rows, bytes: draft.file.metadata()?.len() })
        };
        match close() {
            Ok(table) => Ok(Closed { table, destination, draft }),
            Err(source) => Err(destination.failure(source).into()),
        }
    }
}

impl Closed {
    pub fn publish(self) -> Result<Exported, Error> {
        self.destination.publish(self.draft)?;
        Ok(self.table)
    }
}

fn writer(file: File, columns: Columns, dump: &str) -> ParquetResult<SerializedFileWriter<File>> {
    let mut schema = String::from("message tenure { required binary dump (STRING); ");
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .set_key_value_metadata(Some(vec![KeyValue::new(DUMP_KEY.to_owned(), dump.to_owned())]));
    for &(name, kind) in columns {
        schema += &match kind {
            Kind::Number => format!("optional int64 {name}; "),
            Kind::Id | Kind::Name => format!("optional binary {name} (STRING); "),
        };
        properties = properties.set_column_dictionary_enabled(name.into(), kind != Kind::Id);
    }
    let schema = parse_message_type(&(schema + "}"))?;
    SerializedFileWriter::new(file, Arc::new(schema), Arc::new(properties.build()))
}

impl Batch<'_> {
    pub const ROWS: usize = 1 << 18;

    pub fn add(&mut self, cell: impl Fn(usize) -> Value) {
        for (column, cells) in self.columns.iter_mut().enumerate() {
            cells.push(cell(column));
        }
        self.rows += 1;
        if self.rows == Self::ROWS {
            self.flush();
        }
    }

    pub fn flush(&mut self) {
        if self.rows == 0 {
            return;
        }
        let mut writer = self.file.writer.lock().unwrap_or_else(PoisonError::into_inner);
        if let Ok(Err(error)) = writer.as_mut().map(|writer| self.write(writer)) {
            *writer = Err(error);
        }
        self.columns.fill(Cells::default());
        self.rows = 0;
    }

    fn write(&mut self, writer: &mut SerializedFileWriter<File>) -> ParquetResult<()> {
        let mut group = writer.next_row_group()?;
        if let Some(mut column) = group.next_column()? {
            let dumps = vec![self.file.dump.clone(); self.rows];
            column.typed::<ByteArrayType>().write_batch(&dumps, None, None)?;
            column.close()?;
        }
        for (cells, &(_, kind)) in self.columns.iter_mut().zip(self.file.columns) {
            group.next_column()?.map_or(Ok(()), |column| cells.write(kind, column))?;
        }
        group.close().map(drop)
    }
}

impl Cells {
    fn push(&mut self, value: Value) {
        self.present.push((value != Value::Null).into());
        match value {
            Value::Integer(number) => self.numbers.push(number),
            Value::Text(text) => {
                self.text.extend(text.as_bytes());
                self.text_ends.push(self.text.len());
            }
            Value::Null | Value::Real(_) => {}
        }
    }

    fn write(&mut self, kind: Kind, mut column: SerializedColumnWriter) -> ParquetResult<()> {
        if kind == Kind::Number {
            column.typed::<Int64Type>().write_batch(&self.numbers, Some(&self.present), None)?;
        } else {
            let (text, mut start) = (ByteArray::from(std::mem::take(&mut self.text)), 0);
            let texts = self.text_ends.iter().map(|&end| {
                let start = std::mem::replace(&mut start, end);
                text.slice(start, end - start)
            });
            let texts: Vec<_> = texts.collect();
            column.typed::<ByteArrayType>().write_batch(&texts, Some(&self.present), None)?;
        }
        column.close()
    }
}
