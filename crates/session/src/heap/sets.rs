//! The sets of objects that the diagnosis and SQL find, and an object's contents in a file.

use std::path::Path;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;
use tenure_analysis::{Inspector, TargetError, Window};
use tenure_files::{Access, Content};
use tenure_heap::Object;
use tenure_query::Value;

use super::Dump;
use crate::{Answer, output};

#[derive(Serialize, JsonSchema)]
pub struct SavedContents {
    pub output: String,
    pub bytes: u64,
    /// The file is UTF-8. Else it has an array's elements as they are, numbers with their high byte first.
    pub is_text: bool,
}

pub(super) fn find(
    inspector: &Inspector,
    kind: &str,
    argument: &str,
) -> Option<Result<Vec<Object>, TargetError>> {
    match kind {
        "suspect" => {
            tenure_diagnosis::objects_of_suspect(inspector, argument.parse().ok()?).map(Ok)
        }
        "sql" => Some(
            selected(&inspector.without_outer_sets(), argument)
                .map_err(|error| TargetError::BadSet(error.to_string())),
        ),
        _ => None,
    }
}

/// The objects of the column `id`, or else of the first column that has any.
fn selected(inspector: &Inspector, sql: &str) -> Result<Vec<Object>, tenure_query::Error> {
    let (mut objects, mut column, mut has_rows) = (Vec::new(), None, false);
    let object = |value: &Value| match value {
        Value::Text(text) if text.starts_with("0x") => inspector.heap.find(text.parse().ok()?),
        _ => None,
    };
    tenure_query::stream(inspector, sql, Window::ALL, |columns, row| {
        let first_with_object = || row.iter().position(|value| object(value).is_some());
        column = column
            .or_else(|| columns.iter().position(|name| name == "id"))
            .or_else(first_with_object);
        objects.extend(column.and_then(|column| object(&row[column])));
        has_rows = true;
        Ok::<_, tenure_query::Error>(())
    })?;
    match column.is_none() && has_rows {
        true => Err(tenure_query::Error::Sql(
            "no column of the query has the id of an object".to_owned(),
        )),
        false => Ok(objects),
    }
}

impl Dump {
    /// Writes a string or an array to a private file, or for `-` to standard output.
    pub fn save_contents(&self, target: &str, path: &Path) -> Result<Answer<SavedContents>> {
        let file = output::destination(Some(path), Content::Text, &[&self.resolved.path])?;
        self.inspect(&self.session.task(), |inspector| {
            let (contents, mut bytes) = (inspector.saveable(target)?, 0);
            match &file {
                Some(file) => file
                    .write(Access::Private, |out| contents.write(out).map(|count| bytes = count))?,
                None => bytes = contents.write(&mut std::io::stdout().lock())?,
            }
            Ok(SavedContents {
                output: path.to_string_lossy().into_owned(),
                bytes,
                is_text: contents.is_text,
            })
        })
    }
}
