//! A heap as a flame graph of retained bytes.

use std::path::Path;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;
use tenure_files::Access;
use tenure_profile::Format;

use super::{Dump, Task};
use crate::{Answer, recording};

#[derive(Serialize, JsonSchema)]
pub struct WrittenFlameGraph {
    pub output: String,
    /// All that is reachable.
    pub bytes: u64,
}

impl Dump {
    /// It has names of code alone, so anyone may read it.
    pub fn export_flame_graph(
        &self,
        output: &Path,
        format: Format,
    ) -> Result<Answer<WrittenFlameGraph>> {
        let destination = recording::destination(output, format, &[&self.resolved.path])?;
        self.inspect(&self.session.task(), |inspector| {
            let profile = inspector.retained_profile();
            match &destination {
                Some(file) => file.write(Access::Shared, |out| profile.write(format, out))?,
                None => profile.write(format, std::io::stdout().lock())?,
            }
            Ok(WrittenFlameGraph {
                output: output.to_string_lossy().into_owned(),
                bytes: inspector.heap.reachable_total(),
            })
        })
    }

    /// A whole HTML document.
    pub fn flame_page(&self, task: &Task) -> Result<String> {
        let mut page = Vec::new();
        self.inspect(task, |inspector| Ok(inspector.retained_profile()))?
            .result
            .write(Format::Html, &mut page)?;
        Ok(String::from_utf8(page)?)
    }
}
