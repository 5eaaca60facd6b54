//! What describes a table, to SQLite and to Parquet alike.

use tenure_analysis::Inspector;

use crate::Value;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Text that seldom repeats.
    Id,
    Name,
    Number,
}

pub type Columns = &'static [(&'static str, Kind)];

/// A row's cells are computed when asked for, since some need a read from the dump.
pub trait Row {
    fn cell(&self, inspector: &Inspector, column: usize) -> Value;

    /// Unique in its table, however the row was found.
    fn number(&self) -> u64;
}

pub type Scan<'a> = Box<dyn Iterator<Item = Box<dyn Row + 'a>> + 'a>;

/// A table that is read from the index as a query runs.
pub struct Virtual {
    pub name: &'static str,
    pub columns: Columns,
    /// The column that has the name of an object's class.
    pub class_column: Option<usize>,
    pub argument: Option<Argument>,
    /// The cheapest first.
    pub accesses: &'static [Access],
}

/// The hidden last column of a table that is called like a function.
#[derive(Clone, Copy)]
pub struct Argument {
    pub name: &'static str,
    /// The scan gets the full name of the class, once it has been checked.
    pub is_class_name: bool,
}

/// One way to find rows, with its cost for the planner.
pub struct Access {
    /// The column that it searches, and how; `None` reads the whole table.
    pub key: Option<(usize, Test)>,
    pub cost: f64,
    pub rows: i64,
    /// Gets the values that the column may have, or the pattern.
    pub scan: for<'a> fn(&'a Inspector<'a>, &[Value]) -> Scan<'a>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Test {
    Equal,
    Like,
    Glob,
}

/// A table with a row for each class, thread or root, which SQLite copies whole.
pub struct Listed {
    pub name: &'static str,
    pub columns: Columns,
    pub rows: for<'a> fn(&'a Inspector) -> ListedRows<'a>,
}

pub type ListedRows<'a> = Box<dyn Iterator<Item = Vec<Value>> + 'a>;

pub fn scan_of<'a>(rows: impl Iterator<Item = impl Row + 'a> + 'a) -> Scan<'a> {
    Box::new(rows.map(|row| Box::new(row) as Box<dyn Row>))
}

pub fn declaration(columns: Columns) -> String {
    let declared = columns.iter().map(|&(name, kind)| {
        format!("\"{name}\" {}", if kind == Kind::Number { "INTEGER" } else { "TEXT" })
    });
    declared.collect::<Vec<_>>().join(", ")
}
