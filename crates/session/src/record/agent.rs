//! Writes out the agent's library, for `-agentpath`.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::Serialize;
use tenure_files::{Access, Content, Destination};
use tenure_recorder::Agent;

use crate::output::is_standard_output;

#[derive(Serialize, JsonSchema)]
pub struct WrittenAgent {
    pub output: String,
    /// What to start the JVM with.
    pub option: String,
}

/// `None` if it went to standard output.
pub fn write_agent(output: &Path) -> Result<Option<WrittenAgent>> {
    let agent = Agent::embedded();
    if is_standard_output(output) {
        std::io::stdout().lock().write_all(agent.bytes())?;
        return Ok(None);
    }
    let path = std::path::absolute(output)?;
    // Writing over a library in place would crash the JVMs that have it loaded.
    let destination = Destination::check(&path, Content::Library, &[])?;
    let draft = destination.draft(Access::Shared)?;
    let mut draft = draft.with_context(|| format!("{} is not a regular file", path.display()))?;
    // The JVM may run as another user.
    (draft.file.set_permissions(PermissionsExt::from_mode(0o644)))
        .and_then(|()| draft.file.write_all(agent.bytes()))
        .map_err(|error| destination.failure(error))?;
    destination.publish(draft)?;
    let output = path.to_string_lossy().into_owned();
    Ok(Some(WrittenAgent { option: format!("-agentpath:{output}"), output }))
}
