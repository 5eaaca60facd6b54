//! Runs one statement on a connection of its own.

mod scratch;
mod session;
mod vtab;

use regex::Regex;
use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::types::{self, ValueRef};
use rusqlite::{Connection, ErrorCode};
use tenure_analysis::Inspector;
use tenure_analysis::Window;

use self::session::Session;
pub(crate) use self::vtab::matches;
use crate::functions::{Argument, Call, OfObject};
use crate::table::{Listed, ListedRows, declaration};
use crate::{Error, Outcome, Rows, Value, catalog, functions, graph};

const STEPS_BETWEEN_CHECKS: i32 = 1000;
const WITHOUT_VALUES: &str = "values are left out: strings, numbers and primitive fields are NULL, and no condition on them holds";

/// Answers one `SELECT` with all of its rows at once. `cancelled` is polled while it runs.
pub fn query(inspector: &Inspector, sql: &str, window: Window) -> Result<Rows, Error> {
    let (mut rows, mut room) = (Vec::new(), functions::max_value_bytes(inspector.heap) * 2);
    let outcome = stream(inspector, sql, window, |_, row| {
        room = room.checked_sub(row.iter().map(Value::bytes).sum()).ok_or(Error::OutOfMemory)?;
        rows.push(row);
        Ok::<_, Error>(())
    })?;
    Ok(Rows { rows, outcome })
}

/// As `query`, but keeps no row: each is given to `take`, after the names of the columns.
pub fn stream<E: From<Error>>(
    inspector: &Inspector,
    sql: &str,
    window: Window,
    take: impl FnMut(&[String], Vec<Value>) -> Result<(), E>,
) -> Result<Outcome, E> {
    Session::run(inspector, sql, &|| inspector.heap.is_cancelled(), |connection, session| {
        scratch::limit(connection, inspector.heap).map_err(explained)?;
        prepare(connection, session, sql).map_err(explained)?;
        let mut outcome = select(connection, sql, window, take)?;
        outcome.warnings = session.names().warnings();
        if !inspector.shows_values() {
            outcome.warnings.push(WITHOUT_VALUES.to_owned());
        }
        match session.names().missing_field() {
            // The rows that were not read may have the field.
            Some(error) if outcome.truncated => outcome.warnings.push(error.to_string()),
            Some(error) => return Err(Error::from(error).into()),
            None => {}
        }
        Ok(outcome)
    })
}

fn prepare(connection: &mut Connection, session: Session, sql: &str) -> rusqlite::Result<()> {
    for table in &graph::TABLES {
        vtab::register(connection, table, session)?;
    }
    // As ordinary tables, SQLite can index them for joins. Filling one costs time, so do it on demand.
    let lowercase = sql.to_lowercase();
    for table in catalog::TABLES.iter().filter(|table| lowercase.contains(table.name)) {
        session.guard(|inspector| fill(connection, table, (table.rows)(inspector)))??;
    }
    add_functions(connection, session)?;
    connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
    connection
        .progress_handler(STEPS_BETWEEN_CHECKS, Some(move || session.check_progress().is_err()))?;
    connection.authorizer(Some(|context: AuthContext| match context.action {
        AuthAction::Select
        | AuthAction::Read { .. }
        | AuthAction::Function { .. }
        | AuthAction::Recursive
        // SQLite asks this when it first meets a virtual table.
        | AuthAction::Update { table_name: "sqlite_master", .. } => Authorization::Allow,
        _ => Authorization::Deny,
    }))
}

fn fill(connection: &Connection, table: &Listed, rows: ListedRows) -> rusqlite::Result<()> {
    let Listed { name, columns, .. } = table;
    // A temporary table moves to disk when it outgrows SQLite's cache.
    connection
        .execute_batch(&format!("BEGIN; CREATE TEMP TABLE {name}({})", declaration(columns)))?;
    let places = vec!["?"; columns.len()].join(",");
    let mut insert = connection.prepare(&format!("INSERT INTO {name} VALUES({places})"))?;
    for row in rows {
        insert.execute(rusqlite::params_from_iter(row.into_iter().map(outward)))?;
    }
    connection.execute_batch("COMMIT")
}

fn add_functions(connection: &Connection, session: Session) -> rusqlite::Result<()> {
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC;
    for function in &functions::OF_OBJECT {
        let arity = if function.argument == Argument::None { 1 } else { 2 };
        connection.create_scalar_function(function.name, arity, flags, move |call| {
            let value = session.guard(|inspector| compute(function, call, inspector, session))?;
            value.map(outward).map_err(|error| session.fail(error))
        })?;
    }
    // SQLite turns `text REGEXP pattern` into this call. It keeps a constant pattern compiled.
    connection.create_scalar_function("regexp", 2, flags, |call| {
        let (pattern, text) = (argument(call, 0), argument(call, 1));
        if pattern == Value::Null || text == Value::Null {
            return Ok(None);
        }
        let compiled = call.get_or_create_aux(0, |_| Regex::new(&pattern.to_string()))?;
        Ok(Some(compiled.is_match(&text.to_string())))
    })?;
    connection.create_scalar_function("object", 1, flags, move |call| {
        let target = argument(call, 0).to_string();
        let found = session.guard(|inspector| functions::object(inspector, &target))?;
        found.map(outward).map_err(|error| rusqlite::Error::UserFunctionError(error.into()))
    })
}

fn compute(
    function: &OfObject,
    call: &Context,
    inspector: &'static Inspector<'static>,
    session: Session,
) -> Result<Value, Error> {
    let names = session.names();
    let second = if function.argument == Argument::None { Value::Null } else { argument(call, 1) };
    let name = match (function.argument, &second) {
        (Argument::None, _) => "",
        (_, Value::Null) => return Ok(Value::Null),
        (Argument::FieldPath, path) => path.as_text().unwrap_or_default(),
        (Argument::ClassName, Value::Text(name)) => names.class(name)?,
        (Argument::ClassName, number) => names.class(&number.to_string())?,
    };
    match argument(call, 0).as_id().and_then(|id| inspector.heap.find(id)) {
        Some(object) => (function.compute)(&Call { inspector, names, object, name }),
        None => Ok(Value::Null),
    }
}

fn argument(call: &Context, place: usize) -> Value {
    inward(call.get_raw(place))
}

fn select<E: From<Error>>(
    connection: &Connection,
    sql: &str,
    window: Window,
    mut take: impl FnMut(&[String], Vec<Value>) -> Result<(), E>,
) -> Result<Outcome, E> {
    let mut statement = connection.prepare(sql).map_err(explained)?;
    if statement.column_count() == 0 || !statement.readonly() {
        return Err(Error::NotASelect.into());
    }
    let columns: Vec<_> = statement.column_names().map(str::to_owned).collect();
    let (mut found, mut seen) = (statement.raw_query(), 0);
    while let Some(row) = found.next().map_err(explained)? {
        if seen == window.end() {
            return Ok(Outcome { columns, truncated: true, warnings: Vec::new() });
        }
        if seen >= window.offset {
            take(
                &columns,
                (0..columns.len()).map(|place| inward(row.get_ref_unwrap(place))).collect(),
            )?;
        }
        seen += 1;
    }
    Ok(Outcome { columns, truncated: false, warnings: Vec::new() })
}

fn explained(error: rusqlite::Error) -> Error {
    let message = match (&error, error.sqlite_error_code()) {
        (_, Some(ErrorCode::OutOfMemory)) => return Error::OutOfMemory,
        (_, Some(ErrorCode::TooBig)) => return Error::ValueTooLong,
        (rusqlite::Error::MultipleStatement, _)
        | (_, Some(ErrorCode::AuthorizationForStatementDenied)) => return Error::NotASelect,
        (rusqlite::Error::SqlInputError { msg, .. }, _) => msg.clone(),
        _ => error.to_string(),
    };
    Error::Sql(match message.as_str() {
        text if text.ends_with("may not be modified") || text.starts_with("SQL is empty") => {
            return Error::NotASelect;
        }
        text if text.starts_with("no such table") || text.starts_with("no such column") => {
            format!("{text}; the tables are {}", tables())
        }
        text if text.starts_with("no such function") => {
            let names: Vec<_> = functions::OF_OBJECT.iter().map(|it| it.name).collect();
            format!("{text}; beside SQLite's own, there are {}, object", names.join(", "))
        }
        "no query solution" => {
            "entries and instances need an argument, as in instances('java.lang.Thread')".to_owned()
        }
        _ => message,
    })
}

fn tables() -> String {
    let large = graph::TABLES.iter().map(|table| (table.name, table.columns));
    let all = large.chain(catalog::TABLES.iter().map(|table| (table.name, table.columns)));
    let described = all.map(|(name, columns)| {
        format!("{name}({})", columns.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", "))
    });
    described.collect::<Vec<_>>().join(", ")
}

fn inward(value: ValueRef) -> Value {
    match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => Value::Integer(number),
        ValueRef::Real(number) => Value::Real(number),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => {
            Value::Text(String::from_utf8_lossy(bytes).into_owned())
        }
    }
}

fn outward(value: Value) -> types::Value {
    match value {
        Value::Null => types::Value::Null,
        Value::Integer(number) => types::Value::Integer(number),
        Value::Real(number) => types::Value::Real(number),
        Value::Text(text) => types::Value::Text(text),
    }
}
