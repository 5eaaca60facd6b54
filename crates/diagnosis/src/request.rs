//! The request and the SQL statement that a thread is working on.

use std::collections::VecDeque;

use itertools::Itertools;
use rustc_hash::FxHashSet;
use tenure_analysis::{HeapText, Role};
use tenure_heap::Object;

use crate::Diagnosis;

const MAX_CHARS: usize = 400;
/// How far from the thread's locals, and through how many objects, the search goes.
const MAX_DEPTH: usize = 4;
const MAX_VISITED: usize = 3000;
/// An object with more references is a collection of data.
const MAX_REFERENCES: usize = 100;

/// The classes in which servers keep a request, with the fields of its path and of its query.
const REQUESTS: [(&str, &str, &str); 7] = [
    ("sun.net.httpserver.ExchangeImpl", "uri", ""),
    ("org.apache.coyote.Request", "uriMB", "queryMB"),
    ("org.eclipse.jetty.http.HttpURI$Immutable", "_path", "_query"),
    ("org.eclipse.jetty.http.HttpURI", "_path", "_query"),
    ("io.undertow.server.HttpServerExchange", "requestURI", "queryString"),
    ("io.netty.handler.codec.http.DefaultHttpRequest", "uri", ""),
    ("io.grpc.MethodDescriptor", "fullMethodName", ""),
];

#[derive(Default)]
pub struct Work {
    pub request: Option<String>,
    pub sql: Option<String>,
}

impl Diagnosis<'_, '_> {
    /// It searches outwards from the locals, those of the innermost frames first.
    pub fn work_of(&self, thread: Object) -> Work {
        let (inspector, mut work) = (self.inspector, Work::default());
        let locals = inspector.thread(thread).filter(|_| inspector.shows_values()).into_iter();
        let locals = locals.flat_map(|it| &it.locals).sorted_by_key(|&&(_, _, frame)| frame);
        let mut pending: VecDeque<_> =
            locals.filter_map(|it| Some((self.heap.find(it.1)?, 0))).collect();
        let mut seen = FxHashSet::default();
        while let Some((object, depth)) = pending.pop_front().filter(|_| seen.len() < MAX_VISITED) {
            let role = inspector.role(object);
            if matches!(role, Role::Class | Role::Loader | Role::Thread) || !seen.insert(object) {
                continue;
            }
            work.request = work.request.or_else(|| self.request(object));
            if inspector.class(object).name == "java.lang.String" {
                let text =
                    || inspector.heap_text(object, MAX_CHARS).filter(|it| it.satisfies(is_sql));
                work.sql = work.sql.or_else(|| Some(text()?.shown()?.split_whitespace().join(" ")));
                continue;
            }
            // A collection has other statements and requests, such as a cache's.
            let is_opened = depth < MAX_DEPTH && role == Role::Data;
            let links =
                self.heap.references(object).take(if is_opened { MAX_REFERENCES } else { 0 });
            pending.extend(links.map(|link| (link.to, depth + 1)));
        }
        work
    }

    fn request(&self, object: Object) -> Option<String> {
        let class = self.heap.class_of(object);
        let &(_, path, query) =
            REQUESTS.iter().find(|it| self.heap.classes().extends(class, it.0))?;
        let part = |name| {
            let text = self.request_text(self.inspector.field(object, name)?)?;
            text.shown().filter(|it| !it.is_empty()).map(str::to_owned)
        };
        Some(part(path).into_iter().chain(part(query)).join("?")).filter(|url| !url.is_empty())
    }

    /// Tomcat's `MessageBytes` is a string, or else a part of the bytes that were received.
    fn request_text(&self, object: Object) -> Option<HeapText> {
        let string = self.inspector.field(object, "strValue").unwrap_or(object);
        self.inspector.heap_text(string, MAX_CHARS).or_else(|| {
            let chunk = self.heap.instance(self.inspector.field(object, "byteC")?)?;
            let number = |name| usize::try_from(chunk.integer(name)?).ok();
            let (start, end) = (number("start")?, number("end")?);
            self.inspector.heap_bytes(chunk.object("buff")?, start..end.min(start + MAX_CHARS))
        })
    }
}

fn is_sql(text: &str) -> bool {
    let words = text.split_whitespace().map(str::to_ascii_lowercase).collect_vec();
    let pairs = [
        ("select", "from"),
        ("with", "select"),
        ("insert", "into"),
        ("update", "set"),
        ("delete", "from"),
        ("merge", "into"),
    ];
    // A long list of columns puts `from` past the end of what was read.
    let is_cut_list = text.ends_with('…') && text.contains(',');
    pairs.iter().any(|&(verb, keyword)| {
        words.first().is_some_and(|it| it == verb)
            && (is_cut_list || words.iter().any(|it| it == keyword))
    })
}
