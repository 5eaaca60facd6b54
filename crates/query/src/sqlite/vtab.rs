//! Presents a [`Virtual`] table to SQLite.

#![allow(unsafe_code, reason = "SQLite's virtual tables extend C structs")]

use std::borrow::Cow;
use std::ffi::{CStr, CString, c_int};

use rusqlite::fallible_streaming_iterator::FallibleStreamingIterator;
use rusqlite::vtab::{
    Context, Filters, IndexConstraintOp, IndexInfo, Module, VTab, VTabConnection, VTabCursor,
};
use rusqlite::{Connection, Error, Result, ffi};

use super::{Session, inward, outward};
use crate::table::{Access, Row, Scan, Test, Virtual, declaration};
use crate::{NameError, Value};

/// In a plan's number, beside the access: the key is the whole list of an `IN`.
const WHOLE_LIST: c_int = 1 << 8;

pub(super) fn register(
    connection: &Connection,
    table: &'static Virtual,
    session: Session,
) -> Result<()> {
    const MODULE: Module<Table> = Module::eponymous_only_module();
    connection.create_module(table.name, &MODULE, Some((table, session)))
}

/// SQLite's own `LIKE` and `GLOB`, so that the index agrees with a scan.
pub fn matches(test: Test, pattern: &str, text: &str) -> bool {
    let (Ok(pattern), Ok(text)) = (CString::new(pattern), CString::new(text)) else { return false };
    // SAFETY: both are C strings that outlive the call.
    0 == unsafe {
        match test {
            Test::Glob => ffi::sqlite3_strglob(pattern.as_ptr(), text.as_ptr()),
            _ => ffi::sqlite3_strlike(pattern.as_ptr(), text.as_ptr(), 0),
        }
    }
}

#[repr(C)]
struct Table {
    base: ffi::sqlite3_vtab,
    table: &'static Virtual,
    session: Session,
}

// SAFETY: the pointers in `base` belong to the connection, which one thread uses at a time.
unsafe impl Send for Table {}

// SAFETY: the struct is `repr(C)` and starts with SQLite's.
unsafe impl VTab for Table {
    type Aux = (&'static Virtual, Session);
    type Cursor<'a> = Cursor;

    fn connect(
        _: &mut VTabConnection,
        aux: Option<&Self::Aux>,
        _module: &str,
        _database: &str,
        _table: &str,
        _arguments: &[&str],
    ) -> Result<(Cow<'static, CStr>, Table)> {
        let &(table, session) = aux.ok_or(Error::InvalidQuery)?;
        let hidden = table.argument.map(|it| format!(", {} HIDDEN", it.name)).unwrap_or_default();
        let schema =
            CString::new(format!("CREATE TABLE x({}{hidden})", declaration(table.columns)))?;
        Ok((schema.into(), Table { base: ffi::sqlite3_vtab::default(), table, session }))
    }

    fn best_index(&self, info: &mut IndexInfo) -> Result<bool> {
        self.note_class_comparisons(info)?;
        for (mut plan, access) in (0..).zip(self.table.accesses) {
            if let Some((column, test)) = access.key {
                let Some(place) = usable_constraint(info, column, test) else { continue };
                let mut usage = info.constraint_usage(place);
                usage.set_argv_index(1);
                usage.set_omit(true);
                // A row's hidden column is the key that found it, so an argument's keys come one by one.
                if self.table.argument.is_none() && info.is_in_constraint(place)? {
                    info.set_in_constraint(place, true)?;
                    plan |= WHOLE_LIST;
                }
                let name = self.table.columns.get(column).map(|&(name, _)| name);
                info.set_idx_str(
                    name.or(self.table.argument.map(|it| it.name)).unwrap_or_default(),
                )?;
            }
            info.set_idx_num(plan);
            info.set_estimated_cost(access.cost);
            info.set_estimated_rows(access.rows);
            return Ok(true);
        }
        Ok(false)
    }

    fn open(&self) -> Result<Cursor> {
        Ok(Cursor {
            base: ffi::sqlite3_vtab_cursor::default(),
            table: self.table,
            session: self.session,
            keys: Vec::new(),
            scan: Box::new(std::iter::empty()),
            row: None,
        })
    }
}

impl Table {
    /// Sees the comparisons of `class` with a constant, whichever search the planner then chooses.
    fn note_class_comparisons(&self, info: &IndexInfo) -> Result<()> {
        use IndexConstraintOp::{
            SQLITE_INDEX_CONSTRAINT_EQ as EQ, SQLITE_INDEX_CONSTRAINT_IS as IS,
            SQLITE_INDEX_CONSTRAINT_ISNOT as IS_NOT, SQLITE_INDEX_CONSTRAINT_NE as NE,
        };
        for (place, constraint) in info.constraints().enumerate() {
            if Some(constraint.column() as usize) == self.table.class_column
                && matches!(constraint.operator(), EQ | NE | IS | IS_NOT)
                && info.collation(place)? == "BINARY"
                && let Some(Value::Text(name)) = info.rhs_value(place)?.map(inward)
            {
                self.session.guard(|_| self.session.names().note_comparison(&name))?;
            }
        }
        Ok(())
    }
}

fn usable_constraint(info: &IndexInfo, column: usize, test: Test) -> Option<usize> {
    let operator = match test {
        Test::Equal => IndexConstraintOp::SQLITE_INDEX_CONSTRAINT_EQ,
        Test::Like => IndexConstraintOp::SQLITE_INDEX_CONSTRAINT_LIKE,
        Test::Glob => IndexConstraintOp::SQLITE_INDEX_CONSTRAINT_GLOB,
    };
    info.constraints().enumerate().position(|(place, constraint)| {
        constraint.is_usable()
            && constraint.column() == column as c_int
            && constraint.operator() == operator
            && info.collation(place).is_ok_and(|collation| collation == "BINARY")
    })
}

#[repr(C)]
struct Cursor {
    base: ffi::sqlite3_vtab_cursor,
    table: &'static Virtual,
    session: Session,
    keys: Vec<Value>,
    scan: Scan<'static>,
    row: Option<Box<dyn Row>>,
}

impl Cursor {
    /// Checks the keys that name classes. Returns the full name, if the table's argument is a class.
    fn check_class_names(&self, access: &Access) -> Result<Option<Value>, NameError> {
        let names = self.session.names();
        if self.table.class_column.is_some_and(|column| access.key == Some((column, Test::Equal))) {
            self.keys
                .iter()
                .filter_map(Value::as_text)
                .for_each(|name| names.note_comparison(name));
        }
        match (self.table.argument, &self.keys[..]) {
            (Some(argument), [name]) if argument.is_class_name && *name != Value::Null => {
                Ok(Some(names.class(&name.to_string())?.into()))
            }
            _ => Ok(None),
        }
    }
}

// SAFETY: the struct is `repr(C)` and starts with SQLite's.
unsafe impl VTabCursor for Cursor {
    fn filter(&mut self, plan: c_int, _: Option<&CStr>, arguments: &Filters) -> Result<()> {
        self.keys.clear();
        if plan & WHOLE_LIST == 0 {
            self.keys.extend(arguments.iter().map(inward));
        } else {
            let mut list = arguments.in_values(0)?;
            while let Some(key) = list.next()? {
                self.keys.push(inward(key.into()));
            }
        }
        // One search can read the whole graph, so the steps between checks may be long ones.
        let access = &self.table.accesses[(plan & !WHOLE_LIST) as usize];
        if access.cost > 100.0 {
            self.session.check_progress()?;
        }
        let scan = self.session.guard(|inspector| {
            let full_name = self.check_class_names(access)?;
            let keys = full_name.as_ref().map_or(&self.keys[..], std::slice::from_ref);
            Ok((access.scan)(inspector, keys))
        })?;
        self.scan = scan.map_err(|error: NameError| self.session.fail(error))?;
        self.next()
    }

    fn next(&mut self) -> Result<()> {
        self.row = self.session.guard(|_| self.scan.next())?;
        Ok(())
    }

    fn eof(&self) -> bool {
        self.row.is_none()
    }

    fn column(&self, context: &mut Context, column: c_int) -> Result<()> {
        let value = match &self.row {
            Some(row) if (column as usize) < self.table.columns.len() => {
                self.session.guard(|inspector| row.cell(inspector, column as usize))?
            }
            _ => self.keys.first().cloned().into(),
        };
        context.set_result(outward(value))
    }

    /// SQLite joins the searches of an `OR` by this, so it must be the same in each.
    fn rowid(&self) -> Result<i64> {
        Ok(self.row.as_ref().map_or(0, |row| row.number() as i64))
    }
}
