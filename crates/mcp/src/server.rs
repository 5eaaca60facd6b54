//! The protocol's side: lists the tools, runs each call on a thread, tells its progress and cancels it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities,
    ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::json;
use tenure_session::heap::Task;
use tenure_session::{Cancel, ErrorKind, Failure, Session};
use tokio::sync::watch;

use crate::Permissions;
use crate::sources::Sources;
use crate::tools::{self, Listed};

const INSTRUCTIONS: &str = include_str!("instructions.md");
const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);

struct Server {
    sources: Arc<Sources>,
    tools: Vec<Listed>,
}

/// Returns when the client closes standard input.
pub fn serve(session: Session, permissions: Permissions) -> Result<()> {
    let sources = Arc::new(Sources::new(session, permissions));
    let server = Server { sources, tools: tools::all(permissions) };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    let outcome = runtime.block_on(async {
        server.serve(rmcp::transport::stdio()).await?.waiting().await?;
        Ok(())
    });
    // An index that is still being built must not keep the process.
    runtime.shutdown_background();
    outcome
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("tenure", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let described = self.tools.iter().map(|tool| {
            Tool::new(tool.name, tool.description.clone(), tool.input_schema.clone())
                .with_annotations(ToolAnnotations::new().read_only(true).open_world(false))
        });
        Ok(ListToolsResult::with_all_items(described.collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Some(tool) = self.tools.iter().find(|tool| tool.name == request.name) else {
            let names: Vec<_> = self.tools.iter().map(|tool| tool.name).collect();
            let message =
                format!("there is no tool {}; there are {}", request.name, names.join(", "));
            return Err(ErrorData::invalid_params(message, None));
        };
        let (stage, stages) = watch::channel("Working".to_owned());
        let progress = Box::new(move |phase: &str, done: u64, total: u64| {
            stage.send_replace(format!(
                "{phase}: {:.0}%",
                100.0 * done as f64 / total.max(1) as f64
            ));
        });
        let cancel = Cancel::default();
        let task = Task { progress, cancel: cancel.clone() };
        let (sources, call, arguments) =
            (self.sources.clone(), tool.call, request.arguments.unwrap_or_default());
        let work = tokio::task::spawn_blocking(move || call(&sources, arguments, &task));
        let outcome = tokio::select! {
            outcome = work => outcome.map_err(|_| ErrorData::internal_error("tenure hit a bug; its log has the details", None))?,
            () = context.ct.cancelled() => {
                cancel.set();
                return Err(ErrorData::internal_error("the call was cancelled", None));
            }
            never = tell_progress(&context, &stages) => match never {},
        };
        Ok(match outcome {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Err(error) => CallToolResult::error(vec![ContentBlock::text(failure(&error))]),
        }
        .into())
    }
}

/// The protocol wants a number that only rises, and each phase starts from 0, so the number counts messages.
async fn tell_progress(
    context: &RequestContext<RoleServer>,
    stages: &watch::Receiver<String>,
) -> std::convert::Infallible {
    let mut count = 0.0;
    loop {
        tokio::time::sleep(PROGRESS_INTERVAL).await;
        count += 1.0;
        if let Some(token) = context.meta.get_progress_token() {
            let message = stages.borrow().clone();
            let _ = context
                .peer
                .notify_progress(ProgressNotificationParam::new(token, count).with_message(message))
                .await;
        }
    }
}

fn failure(error: &anyhow::Error) -> String {
    const MAX_CHARS: usize = 4000;
    let kind = ErrorKind::of(error);
    let advice = match kind {
        ErrorKind::NotFound => {
            "Take an id or a name from an earlier answer, or find a class with `histo` and `match`."
        }
        ErrorKind::Query => "The description of `query` lists the tables and functions.",
        ErrorKind::Consent => {
            "No argument allows a long pause. Ask the user to run `tenure dump PID -o FILE`, and give that file as the source."
        }
        _ => "Correct the arguments, and call again.",
    };
    let failure = Failure::new(kind, format!("{error:#}").chars().take(MAX_CHARS).collect());
    json!({ "error": failure.error, "advice": advice }).to_string()
}
