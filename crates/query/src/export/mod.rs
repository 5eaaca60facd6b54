//! Writes the tables to a folder, a Parquet file each.

mod parquet;

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;
use tenure_analysis::Inspector;
use tenure_heap::{Array, Id, Instance, Object, Pieces, Progress, Visit};

use self::parquet::{Batch, TableFile, dump_of};
use crate::graph::{OBJECT_COLUMNS, REFERENCE_COLUMNS, ReferenceRow, object_rows, reference_rows};
use crate::table::Row;
use crate::{Error, catalog};

/// One written table.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Exported {
    pub name: &'static str,
    pub rows: u64,
    pub bytes: u64,
}

/// Every row gets `dump` in a column of that name. The files appear only when all are whole.
pub fn export(inspector: &Inspector, dump: &str, folder: &Path) -> Result<Vec<Exported>, Error> {
    let progress = inspector.progress;
    if let Some(other) = dump_of(&folder.join("objects.parquet")).filter(|other| other != dump) {
        return Err(Error::Occupied { folder: folder.to_owned(), dump: other });
    }
    let objects = TableFile::create(folder, "objects", OBJECT_COLUMNS, dump)?;
    let references = TableFile::create(folder, "refs", REFERENCE_COLUMNS, dump)?;
    let ids = write_references(inspector, &references, progress);
    write_objects(inspector, &ids, &objects, progress);
    let mut files = vec![objects, references];
    for table in &catalog::TABLES {
        let file = TableFile::create(folder, table.name, table.columns, dump)?;
        let mut batch = file.batch();
        for row in (table.rows)(inspector) {
            batch.add(|column| row[column].clone());
        }
        batch.flush();
        files.push(file);
    }
    let closed: Vec<_> = files.into_iter().map(TableFile::close).collect::<Result<_, _>>()?;
    closed.into_iter().map(|file| file.publish()).collect()
}

/// Reads the dump once, in order, and returns the id of each reachable object.
fn write_references(inspector: &Inspector, file: &TableFile, progress: Progress) -> Vec<AtomicU64> {
    let heap = inspector.heap;
    let ids: Vec<_> = (0..=heap.reachable().len()).map(|_| AtomicU64::new(0)).collect();
    let sweep = || Sweep { inspector, ids: &ids, batch: file.batch() };
    let mut sweeps = heap.visit("Writing references", progress, sweep);
    sweeps.push(sweep());
    for (index, class) in heap.classes().iter() {
        let object = heap.class_object(index);
        if let (true, Some(sweep)) = (heap.is_reachable(object), sweeps.last_mut()) {
            sweep.add(
                object,
                class.id,
                ReferenceRow::all(object, class.id, inspector.references(object)),
            );
        }
    }
    sweeps.par_iter_mut().for_each(|sweep| sweep.batch.flush());
    drop(sweeps);
    ids
}

fn write_objects(inspector: &Inspector, ids: &[AtomicU64], file: &TableFile, progress: Progress) {
    let id = |object: Object| Id(ids[object.get()].load(Ordering::Relaxed));
    let (mut rows, done) = (object_rows(inspector.heap), AtomicU64::new(0));
    let groups = std::iter::from_fn(|| {
        Some(rows.by_ref().take(Batch::ROWS).collect::<Vec<_>>()).filter(|rows| !rows.is_empty())
    });
    groups.par_bridge().for_each(|rows| {
        let mut batch = file.batch();
        rows.iter().for_each(|row| batch.add(|column| row.cell_with(inspector.heap, column, id)));
        batch.flush();
        let done = done.fetch_add(rows.len() as u64, Ordering::Relaxed);
        progress("Writing objects", done, ids.len() as u64);
    });
}

struct Sweep<'a, 'h> {
    inspector: &'a Inspector<'h>,
    ids: &'a [AtomicU64],
    batch: Batch<'a>,
}

impl Sweep<'_, '_> {
    fn add(&mut self, object: Object, id: Id, rows: impl Iterator<Item = impl Row>) {
        self.ids[object.get()].store(id.0, Ordering::Relaxed);
        rows.for_each(|row| self.batch.add(|column| row.cell(self.inspector, column)));
    }
}

impl Visit for Sweep<'_, '_> {
    fn instance(&mut self, object: Object, instance: &Instance) {
        let references = self.inspector.instance_references(object, instance);
        self.add(object, instance.id, ReferenceRow::all(object, instance.id, references));
    }

    fn array(&mut self, object: Object, array: &Array, _: &mut Pieces) {
        self.add(object, array.id, reference_rows(self.inspector, std::iter::once(object)));
    }
}
