//! The tools for a process as a whole.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use tenure_analysis::Window;
use tenure_session::Answer;
use tenure_session::capture::list_jvms;
use tenure_session::heap::Task;
use tenure_session::rss::RssRequest;

use super::{Tool, window};
use crate::page::Page;
use crate::sources::Sources;

const MAX_FILES: usize = 5;

/// Where a JVM's resident memory is: heap, metaspace, threads, direct buffers, malloc and mapped files, beside its container's limit. Use it when the process is far larger than its heap. It does not pause the JVM.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rss {
    /// The path of a core file; or a pid, if the server allows that.
    source: String,
}

impl Tool for Rss {
    const NAME: &str = "rss";

    fn call(&self, sources: &Sources, _: &Task) -> Result<Page> {
        sources.check(&self.source)?;
        let request =
            RssRequest { source: self.source.clone().into(), limit: MAX_FILES, sysroot: None };
        Ok(Page::of(request.once(&sources.session)?, &[], false))
    }
}

/// Lists the running JVMs, whose pids the other tools take as `source`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Ps {
    /// The rows to skip.
    offset: Option<usize>,
    /// The most rows to give.
    limit: Option<usize>,
}

impl Tool for Ps {
    const NAME: &str = "ps";

    fn call(&self, _: &Sources, _: &Task) -> Result<Page> {
        let window = window(self.offset, self.limit, 50);
        Ok(Page::of_whole(
            Answer::without_caveats(list_jvms(Window::ALL)?),
            &["/jvms"],
            window.offset,
            window.limit,
        ))
    }
}
