//! The tools. Each is a type of arguments, and the comments on it are what the agent reads.

mod heap;
#[cfg(target_os = "linux")]
mod live;
mod time;

use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use tenure_analysis::Window;
use tenure_session::UsageError;
use tenure_session::heap::Task;

use crate::Permissions;
use crate::page::Page;
use crate::sources::Sources;

/// More rows than this never fit an answer.
const MAX_ROWS: usize = 500;

trait Tool: DeserializeOwned + JsonSchema {
    const NAME: &str;
    /// Follows the type's own comment in the description.
    const REFERENCE: &str = "";

    fn call(&self, sources: &Sources, task: &Task) -> Result<Page>;
}

pub struct Listed {
    pub name: &'static str,
    pub description: String,
    pub input_schema: Arc<Map<String, Value>>,
    pub call: fn(&Sources, Map<String, Value>, &Task) -> Result<String>,
}

#[cfg_attr(not(target_os = "linux"), expect(unused_variables, unused_mut))]
pub fn all(permissions: Permissions) -> Vec<Listed> {
    let mut tools = vec![
        listed::<heap::Report>(),
        listed::<heap::Histo>(),
        listed::<heap::Top>(),
        listed::<heap::Show>(),
        listed::<heap::Why>(),
        listed::<heap::Objects>(),
        listed::<heap::Threads>(),
        listed::<heap::Query>(),
        listed::<time::Diff>(),
        listed::<time::Gc>(),
    ];
    #[cfg(target_os = "linux")]
    {
        tools.push(listed::<live::Rss>());
        tools.extend(permissions.live.then(listed::<live::Ps>));
    }
    tools
}

fn listed<T: Tool>() -> Listed {
    let settings = SchemaSettings::draft2020_12()
        .with(|it| (it.inline_subschemas, it.meta_schema) = (true, None));
    let mut schema = settings.into_generator().into_root_schema_for::<T>().ensure_object().clone();
    schema.remove("title");
    let comment = schema.remove("description").unwrap_or_default();
    Listed {
        name: T::NAME,
        description: format!("{}\n\n{}", comment.as_str().unwrap_or_default(), T::REFERENCE)
            .trim()
            .to_owned(),
        input_schema: Arc::new(schema),
        call: |sources, mut arguments, task| {
            // A model often writes a pid as a number.
            if let Some(pid) = arguments.get_mut("source").filter(|source| source.is_u64()) {
                *pid = pid.to_string().into();
            }
            let tool: T = serde_json::from_value(arguments.clone().into()).map_err(|error| {
                UsageError(format!("the arguments of `{}` are wrong: {error}", T::NAME))
            })?;
            Ok(tool.call(sources, task)?.text((T::NAME, arguments), sources.permissions.values))
        },
    }
}

/// `usual` is the number of rows where the agent names none. 0 is as many as fit.
fn window(offset: Option<usize>, limit: Option<usize>, usual: usize) -> Window {
    let limit = Some(limit.unwrap_or(usual)).filter(|&limit| limit > 0).unwrap_or(MAX_ROWS);
    Window { offset: offset.unwrap_or(0), limit: limit.min(MAX_ROWS) }
}
