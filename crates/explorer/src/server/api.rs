//! The questions that the pages ask of a heap.

use std::collections::BTreeMap;
use std::str::FromStr;

use tenure_analysis::browse::{ClassView, Grouping, Order, Window};
use tenure_analysis::{Inspector, diff};
use tenure_heap::Object;
use tenure_heap::facts::ThreadState;

use super::http::{Response, Status};
use super::jobs::Job;
use super::site::not_found;
use crate::Wording;
use crate::overview::{Overview, Picture};

const PAGE_ROWS: usize = 50;
const MOST_ROWS: usize = 1000;
const SUSPECTS: usize = 5;
const PATHS: usize = 10;
const HOLDERS: usize = 10;

pub struct Question<'a, 'h> {
    pub inspector: &'a Inspector<'h>,
    /// By file.
    pub heaps: &'a [Option<Inspector<'h>>],
    pub states: &'a [ThreadState],
    pub wording: Wording,
    pub arguments: &'a BTreeMap<String, String>,
    pub job: &'a Job<'a>,
}

type Answer<T = Response> = Result<T, Response>;

fn refused(error: impl ToString) -> Response {
    Response::error(Status::BadRequest, error)
}

impl Question<'_, '_> {
    pub fn answer(&self, topic: &str) -> Answer {
        let (inspector, window) = (self.inspector, self.window()?);
        let progress = |phase: &str, done, total| self.job.advance(phase, done, total);
        Ok(match topic {
            "overview" => Response::json(Overview::of(
                &inspector.report(SUSPECTS, false, &progress),
                self.wording,
            )),
            "classes" => Response::json(inspector.class_rows(&self.class_view()?, window)),
            "instances" => {
                Response::json(inspector.instances(self.text("name"), window).map_err(refused)?)
            }
            "picture" => Response::json(Picture::of(inspector, self.object_or_top()?)),
            "dominated" => Response::json(inspector.dominated(self.object_or_top()?, window)),
            "object" => Response::json(inspector.show(self.object()?, 0)),
            "members" => Response::json(inspector.members(self.object()?, window)),
            "referrers" => Response::json(inspector.referrers(self.object()?, window)),
            "paths" => Response::json(inspector.why(self.text("id"), PATHS).map_err(refused)?),
            "threads" => {
                let threads = inspector.threads(self.states, window.end());
                Response::json(window.page(threads.total, threads.threads, |thread| thread))
            }
            "waste" => Response::json(inspector.waste(HOLDERS, &progress)),
            "diff" => {
                let old = self.parsed("old")?.and_then(|old: usize| self.heaps.get(old)?.as_ref());
                let old = old.ok_or_else(not_found)?;
                Response::json(diff::compare_with_progress(old, inspector, HOLDERS, &progress))
            }
            "sql" => {
                let cancelled = || self.job.is_cancelled();
                let rows = tenure_query::query(inspector, self.text("sql"), window, &cancelled);
                Response::json(rows.map_err(refused)?)
            }
            _ => return Err(not_found()),
        })
    }

    fn text(&self, name: &str) -> &str {
        self.arguments.get(name).map_or("", String::as_str)
    }

    fn parsed<T: FromStr>(&self, name: &str) -> Answer<Option<T>> {
        let parse =
            |text: &String| text.parse().map_err(|_| refused(format!("{name} cannot be {text}")));
        self.arguments.get(name).map(parse).transpose()
    }

    fn window(&self) -> Answer<Window> {
        let offset: u32 = self.parsed("offset")?.unwrap_or(0);
        let limit = self.parsed("limit")?.unwrap_or(PAGE_ROWS).clamp(1, MOST_ROWS);
        Ok(Window { offset: offset as usize, limit })
    }

    fn object(&self) -> Answer<Object> {
        self.inspector.object(self.text("id")).map_err(refused)
    }

    fn object_or_top(&self) -> Answer<Object> {
        if self.text("id").is_empty() { Ok(Object::ROOT) } else { self.object() }
    }

    fn class_view(&self) -> Answer<ClassView> {
        let mut view = ClassView::default();
        view.filter = self.text("filter").to_owned();
        view.package = self.arguments.get("package").cloned();
        view.loader = self.parsed("loader")?;
        view.grouping = match self.text("group") {
            "package" => Grouping::Package,
            "loader" => Grouping::Loader,
            _ => Grouping::Class,
        };
        view.order = match self.text("order") {
            "retained" => Order::Retained,
            "count" => Order::Count,
            "name" => Order::Name,
            _ => Order::Shallow,
        };
        Ok(view)
    }
}
