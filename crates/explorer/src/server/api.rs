//! The questions that the pages ask. Files are known by their place on the command line, never by a path.

use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use axum::extract::{Path, Query, Request, State};
use axum::http::StatusCode;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tenure_analysis::histogram::HistogramQuestion;
use tenure_analysis::instances::InstancesQuestion;
use tenure_analysis::loaders::LoadersQuestion;
use tenure_analysis::picture::PictureQuestion;
use tenure_analysis::properties::PropertiesQuestion;
use tenure_analysis::roots::RootsQuestion;
use tenure_analysis::sets::SetQuestion;
use tenure_analysis::show::ShowQuestion;
use tenure_analysis::threads::ThreadsQuestion;
use tenure_analysis::top::TopQuestion;
use tenure_analysis::waste::WasteQuestion;
use tenure_analysis::why::WhyQuestion;
use tenure_analysis::{Question, Window};
use tenure_diagnosis::ReportQuestion;
use tenure_session::Session;
use tenure_session::files::{Content, OpenFile};
use tenure_session::heap::{DiffRequest, Dump, Task};

use super::jobs::Jobs;
use super::memo::Memo;
use crate::json::for_browser;
use crate::{FileKind, ServedFile, assets};

/// A framed page has inline code, so it gets an origin of its own and no network.
const FRAMED_POLICY: &str = "sandbox allow-scripts; default-src 'none'; script-src 'unsafe-inline'; \
                             style-src 'unsafe-inline'; frame-ancestors 'self'";

pub struct Site {
    session: Session,
    files: Vec<OpenFile>,
    memo: Memo,
    jobs: Jobs,
}

type Shared = State<Arc<Site>>;
type Reply = Result<Response, StatusCode>;

pub fn routes() -> Router<Arc<Site>> {
    Router::new()
        .route("/files", get(files))
        .route("/progress/{job}", get(progress))
        .route("/{file}/report", get(ask::<ReportQuestion>))
        .route("/{file}/histo", get(ask::<HistogramQuestion>))
        .route("/{file}/instances", get(ask::<InstancesQuestion>))
        .route("/{file}/picture", get(ask::<PictureQuestion>))
        .route("/{file}/top", get(ask::<TopQuestion>))
        .route("/{file}/show", get(ask::<ShowQuestion>))
        .route("/{file}/why", get(ask::<WhyQuestion>))
        .route("/{file}/threads", get(ask::<ThreadsQuestion>))
        .route("/{file}/waste", get(ask::<WasteQuestion>))
        .route("/{file}/objects", get(ask::<SetQuestion>))
        .route("/{file}/loaders", get(ask::<LoadersQuestion>))
        .route("/{file}/roots", get(ask::<RootsQuestion>))
        .route("/{file}/properties", get(ask::<PropertiesQuestion>))
        .route("/{file}/contents", get(contents))
        .route("/{file}/diff", get(diff))
        .route("/{file}/sql", get(sql))
        .route("/{file}/recording", get(recording))
        .route("/{file}/flame", get(flame_graph))
        .route("/{file}/growth", get(growth))
        .route("/{file}/gc", get(gc))
        .route("/{file}/post-mortem", get(post_mortem))
}

impl Site {
    pub fn new(session: Session, files: Vec<OpenFile>) -> Site {
        Site { session, files, memo: Memo::default(), jobs: Jobs::default() }
    }

    /// Works out what the first clicks need, before they come.
    pub fn warm_up(&self) {
        let ((_job, task), window) = (self.jobs.start(String::new()), Window::default());
        for (file, dump) in (0..self.files.len()).filter_map(|it| Some((it, self.heap(it).ok()?))) {
            let keep = |topic, work: &dyn Fn() -> _| {
                drop(self.memo.answer(format!("/{file}/{topic}"), work))
            };
            keep("report", &|| answer(dump, &ReportQuestion::default(), window, &task));
            keep("picture", &|| answer(dump, &PictureQuestion::default(), window, &task));
            keep("flame", &|| dump.flame_page(&task));
            keep("top", &|| answer(dump, &TopQuestion::default(), window, &task));
        }
    }

    fn content(&self, file: usize) -> Result<&Content, StatusCode> {
        self.files.get(file).map(|file| &file.content).ok_or(StatusCode::NOT_FOUND)
    }

    fn heap(&self, file: usize) -> Result<&Dump, StatusCode> {
        let Content::Heap(dump) = self.content(file)? else { return Err(StatusCode::NOT_FOUND) };
        Ok(dump)
    }

    fn recording(&self, file: usize) -> Result<&std::path::Path, StatusCode> {
        let Content::Recording { source, .. } = self.content(file)? else {
            return Err(StatusCode::NOT_FOUND);
        };
        Ok(source)
    }

    /// Runs `work` on a thread, for as long as the page waits for it. It gets the name under which to remember its answer.
    async fn run(
        self: Arc<Site>,
        request: Request,
        work: impl FnOnce(&Site, String, &Task) -> Result<Result<Response>, StatusCode> + Send + 'static,
    ) -> Reply {
        let name = request.headers().get("tenure-job").and_then(|name| name.to_str().ok());
        let (_job, task) = self.jobs.start(name.unwrap_or_default().to_owned());
        let (site, question) = (self.clone(), request.uri().to_string());
        let working = tokio::task::spawn_blocking(move || {
            let refusal = |error| (StatusCode::BAD_REQUEST, format!("{error:#}")).into_response();
            Ok(work(&site, question, &task)?.unwrap_or_else(refusal))
        });
        let bug =
            (StatusCode::INTERNAL_SERVER_ERROR, "tenure hit a bug; its terminal has the details");
        working.await.unwrap_or_else(|_| Ok(bug.into_response()))
    }

    /// As `run`, for JSON about the heaps of `files`.
    async fn answer<const N: usize>(
        self: Arc<Site>,
        request: Request,
        files: [usize; N],
        work: impl FnOnce(&[&Dump], &Task) -> Result<String> + Send + 'static,
    ) -> Reply {
        self.run(request, move |site, question, task| {
            let heaps: Vec<_> =
                files.map(|it| site.heap(it)).into_iter().collect::<Result<_, _>>()?;
            Ok(site.memo.answer(question, || work(&heaps, task)).map(json_response))
        })
        .await
    }
}

async fn ask<Q: Question + DeserializeOwned + Send + 'static>(
    State(site): Shared,
    Path(file): Path<usize>,
    Query(question): Query<Q>,
    Query(window): Query<Window>,
    request: Request,
) -> Reply {
    site.answer(request, [file], move |heaps, task| answer(heaps[0], &question, window, task)).await
}

fn answer(dump: &Dump, question: &impl Question, window: Window, task: &Task) -> Result<String> {
    Ok(encode(dump.inspect(task, |inspector| Ok(question.answer(inspector, window)?))?.result))
}

#[derive(Deserialize)]
struct Earlier {
    old: usize,
}

async fn diff(
    State(site): Shared,
    Path(new): Path<usize>,
    Query(Earlier { old }): Query<Earlier>,
    Query(window): Query<Window>,
    request: Request,
) -> Reply {
    site.answer(request, [old, new], move |heaps, task| {
        let request = DiffRequest { limit: window.limit, ..DiffRequest::default() };
        Ok(encode(request.run(heaps[0], &[], heaps[1], task)?.result))
    })
    .await
}

#[derive(Deserialize)]
struct Statement {
    sql: String,
}

async fn sql(
    State(site): Shared,
    Path(file): Path<usize>,
    Query(Statement { sql }): Query<Statement>,
    Query(window): Query<Window>,
    request: Request,
) -> Reply {
    site.answer(request, [file], move |heaps, task| {
        let mut rows = heaps[0].inspect(task, |it| Ok(tenure_query::query(it, &sql, window)?))?;
        // The page shows those of the dump already.
        rows.caveats.warnings = rows.result.outcome.warnings.clone();
        Ok(encode(rows))
    })
    .await
}

async fn files(State(site): Shared) -> Response {
    let files = site.files.iter().map(|file| {
        let (kind, recorded) = match &file.content {
            Content::Heap(_) => (FileKind::Heap, Vec::new()),
            Content::GcLog { .. } => (FileKind::Log, Vec::new()),
            Content::PostMortem { .. } => (FileKind::PostMortem, Vec::new()),
            Content::Recording { report, .. } => {
                let parts = [
                    report.alloc.recorded.then_some("alloc"),
                    (!report.old_objects.is_empty()).then_some("old_objects"),
                    (report.memory.rss.is_some() || !report.memory.native_memory.is_empty())
                        .then_some("memory"),
                    report.native.recorded.then_some("native"),
                    report.jni.recorded.then_some("jni"),
                ];
                (FileKind::Recording, parts.into_iter().flatten().collect())
            }
        };
        ServedFile { name: file.name.clone(), kind, caveats: file.caveats.clone(), recorded }
    });
    json_response(encode(files.collect::<Vec<_>>()))
}

async fn progress(State(site): Shared, Path(job): Path<String>) -> Response {
    json_response(encode(site.jobs.stage(&job)))
}

async fn recording(State(site): Shared, Path(file): Path<usize>) -> Reply {
    match site.content(file)? {
        Content::Recording { report, .. } => Ok(json_response(encode(report))),
        _ => Err(StatusCode::NOT_FOUND),
    }
}

async fn flame_graph(State(site): Shared, Path(file): Path<usize>, request: Request) -> Reply {
    if let Content::Recording { flame_page, .. } = site.content(file)? {
        return Ok(framed(flame_page));
    }
    site.run(request, move |site, question, task| {
        let dump = site.heap(file)?;
        Ok(Ok(framed_or_refusal(site.memo.answer(question, || dump.flame_page(task)))))
    })
    .await
}

async fn growth(
    State(site): Shared,
    Path(new): Path<usize>,
    Query(Earlier { old }): Query<Earlier>,
    request: Request,
) -> Reply {
    site.run(request, move |site, question, _| {
        let (old, new) = (site.recording(old)?, site.recording(new)?);
        let page = site.memo.answer(question, || site.session.flame_graph_of_growth(old, new));
        Ok(Ok(framed_or_refusal(page)))
    })
    .await
}

/// As a download, which the browser never reads as a page.
async fn contents(
    State(site): Shared,
    Path(file): Path<usize>,
    Query(ShowQuestion { target, .. }): Query<ShowQuestion>,
    request: Request,
) -> Reply {
    site.run(request, move |site, _, task| {
        let saved = site.heap(file)?.inspect(task, |inspector| {
            let mut bytes = Vec::new();
            inspector.saveable(&target)?.write(&mut bytes)?;
            Ok(bytes)
        });
        let headers =
            [(CONTENT_TYPE, "application/octet-stream"), (CONTENT_DISPOSITION, "attachment")];
        Ok(saved.map(|saved| (headers, saved.result).into_response()))
    })
    .await
}

async fn gc(State(site): Shared, Path(file): Path<usize>) -> Reply {
    match site.content(file)? {
        Content::Recording { gc_page: page, .. } | Content::GcLog { page } => Ok(framed(page)),
        _ => Err(StatusCode::NOT_FOUND),
    }
}

async fn post_mortem(State(site): Shared, Path(file): Path<usize>) -> Reply {
    match site.content(file)? {
        Content::PostMortem { page } => Ok(framed(page)),
        _ => Err(StatusCode::NOT_FOUND),
    }
}

fn framed(page: &str) -> Response {
    let (style, script) = (assets::FRAMED_STYLE, assets::FRAMED_SCRIPT);
    let page = Html(format!("{page}<style>{style}</style><script type=module>{script}</script>"));
    ([(CONTENT_SECURITY_POLICY, FRAMED_POLICY)], page).into_response()
}

/// Under the usual policy, the browser would show a blocked frame in place of the reason.
fn framed_or_refusal(page: Result<String>) -> Response {
    let policy = [(CONTENT_SECURITY_POLICY, FRAMED_POLICY)];
    match page {
        Ok(page) => framed(&page),
        Err(error) => (StatusCode::BAD_REQUEST, policy, format!("{error:#}")).into_response(),
    }
}

fn encode(result: impl Serialize) -> String {
    for_browser(result).to_string()
}

fn json_response(body: String) -> Response {
    ([(CONTENT_TYPE, "application/json; charset=utf-8")], body).into_response()
}
