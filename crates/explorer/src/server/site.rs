//! The routes. Files are known by their place on the command line, never by a path.

use std::collections::BTreeMap;
use std::net::TcpStream;

use serde_json::json;
use tenure_analysis::Inspector;
use tenure_symbols::Search;

use super::api::Question;
use super::http::{Request, Response, Status};
use super::jobs::{Job, Jobs};
use super::memo::Memo;
use crate::{About, Content, Wording, assets};

/// What the first clicks need, and so is computed before them.
const FIRST_QUESTIONS: [&str; 3] = ["overview", "picture", "dominated"];

pub struct Site<'a> {
    files: &'a [(About, Content<'a>)],
    /// By file.
    inspectors: Vec<Option<Inspector<'a>>>,
    wording: Wording,
    memo: Memo,
    pub jobs: Jobs,
}

impl<'a> Site<'a> {
    pub fn new(files: &'a [(About, Content<'a>)], search: &Search, wording: Wording) -> Site<'a> {
        let inspector = |(_, content): &(About, Content<'a>)| match *content {
            Content::Heap { heap, .. } => Some(Inspector::new(heap).with_search(search.clone())),
            _ => None,
        };
        let inspectors = files.iter().map(inspector).collect();
        Site { files, inspectors, wording, memo: Memo::default(), jobs: Jobs::default() }
    }

    pub fn warm_up(&self) -> Response {
        let job = self.jobs.start("", None);
        for (file, topic) in (0..self.files.len()).flat_map(|it| FIRST_QUESTIONS.map(|t| (it, t))) {
            self.about_file(file, topic, &BTreeMap::new(), &job);
        }
        self.list()
    }

    pub fn respond(&self, route: &str, request: &Request, connection: &TcpStream) -> Response {
        let job_name = request.headers("tenure-job").next().unwrap_or_default();
        match route.split('/').collect::<Vec<_>>()[..] {
            [""] => Response::of("text/html", assets::PAGE),
            ["style.css"] => Response::of("text/css", assets::STYLE),
            ["script.js"] => Response::of("text/javascript", &assets::script()),
            ["api", "files"] => self.list(),
            ["api", "progress", job] => Response::json(self.jobs.stage(job)),
            ["api", file, topic] => {
                let job = self.jobs.start(job_name, Some(connection));
                self.about_file(file.parse().unwrap_or(usize::MAX), topic, &request.query, &job)
            }
            _ => not_found(),
        }
    }

    fn list(&self) -> Response {
        let files = self.files.iter().map(|(about, content)| {
            let mut file = json!(about);
            file["kind"] = match content {
                Content::Heap { .. } => "heap",
                Content::Recording { .. } => "recording",
                Content::GcLog { .. } => "log",
            }
            .into();
            if let Content::Recording { report, .. } = content {
                let parts = ["alloc", "native", "jni"].into_iter();
                file["recorded"] = parts.filter(|&part| report[part]["recorded"] == true).collect();
            }
            file
        });
        Response::json(files.collect::<Vec<_>>())
    }

    fn about_file(
        &self,
        file: usize,
        topic: &str,
        arguments: &BTreeMap<String, String>,
        job: &Job,
    ) -> Response {
        let Some((_, content)) = self.files.get(file) else { return not_found() };
        match (*content, &self.inspectors[file], topic) {
            (Content::Heap { states, .. }, Some(inspector), _) => {
                let (heaps, wording) = (&self.inspectors[..], self.wording);
                let question = Question { inspector, heaps, states, wording, arguments, job };
                self.memo.answer(format!("{file} {topic} {arguments:?}"), || {
                    question.answer(topic).unwrap_or_else(|refusal| refusal)
                })
            }
            (Content::Recording { report, .. }, _, "recording") => Response::json(report),
            (Content::Recording { flame_page: page, .. }, _, "flame")
            | (Content::Recording { gc_page: page, .. } | Content::GcLog { page }, _, "gc") => {
                Response::framed(page)
            }
            _ => not_found(),
        }
    }
}

pub fn not_found() -> Response {
    Response::error(Status::NotFound, "there is no such page")
}
