//! One request and one response to a connection.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

const LONGEST_REQUEST: usize = 256 << 10;
const PATIENCE: Duration = Duration::from_secs(10);
const OWN_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; \
                          connect-src 'self'; frame-src 'self'; frame-ancestors 'none'";
/// A framed page has inline code, so it gets an origin of its own and no network.
const FRAMED_POLICY: &str = "sandbox allow-scripts; default-src 'none'; script-src 'unsafe-inline'; \
                             style-src 'unsafe-inline'; frame-ancestors 'self'";

pub struct Request {
    pub method: String,
    pub path: String,
    pub query: BTreeMap<String, String>,
    headers: Vec<(String, String)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Ok = 200,
    BadRequest = 400,
    Forbidden = 403,
    NotFound = 404,
    WrongMethod = 405,
    Cancelled = 409,
    Bug = 500,
    Unavailable = 503,
}

#[derive(Clone)]
pub struct Response {
    pub status: Status,
    media_type: &'static str,
    policy: &'static str,
    pub body: Arc<str>,
}

impl Request {
    /// `None` for what is not HTTP, too long or too slow.
    pub fn read(mut stream: &TcpStream) -> Option<Request> {
        stream.set_read_timeout(Some(PATIENCE)).ok()?;
        let (mut bytes, mut piece, start) = (Vec::new(), [0; 8192], Instant::now());
        while bytes.len() < LONGEST_REQUEST && start.elapsed() < PATIENCE {
            let length = stream.read(&mut piece).ok().filter(|&length| length > 0)?;
            bytes.extend(&piece[..length]);
            let mut headers = [httparse::EMPTY_HEADER; 100];
            let mut head = httparse::Request::new(&mut headers);
            if head.parse(&bytes).ok()?.is_complete() {
                return Request::of(&head);
            }
        }
        None
    }

    fn of(head: &httparse::Request) -> Option<Request> {
        let (path, query) = head.path?.split_once('?').unwrap_or((head.path?, ""));
        let header = |header: &httparse::Header| {
            (header.name.to_lowercase(), String::from_utf8_lossy(header.value).to_lowercase())
        };
        Some(Request {
            method: head.method?.to_owned(),
            path: path.to_owned(),
            query: form_urlencoded::parse(query.as_bytes()).into_owned().collect(),
            headers: head.headers.iter().map(header).collect(),
        })
    }

    /// In lower case.
    pub fn headers(&self, name: &str) -> impl Iterator<Item = &str> {
        self.headers.iter().filter(move |(it, _)| it == name).map(|(_, value)| value.as_str())
    }
}

impl Response {
    pub fn of(media_type: &'static str, body: &str) -> Response {
        Response { status: Status::Ok, media_type, policy: OWN_POLICY, body: body.into() }
    }

    pub fn framed(page: &str) -> Response {
        let page = format!("{page}<style>{}</style>", crate::assets::FRAMED_STYLE);
        Response { policy: FRAMED_POLICY, ..Response::of("text/html", &page) }
    }

    pub fn json(result: impl serde::Serialize) -> Response {
        Response::of("application/json", &crate::json::for_browser(result).to_string())
    }

    pub fn error(status: Status, message: impl ToString) -> Response {
        Response { status, ..Response::json(serde_json::json!({ "error": message.to_string() })) }
    }

    pub fn send(&self, mut stream: &TcpStream) {
        let Response { status, media_type, policy, body } = self;
        let message = format!(
            "HTTP/1.1 {} {}\r\nContent-Type: {media_type}; charset=utf-8\r\nContent-Length: {}\r\n\
             Content-Security-Policy: {policy}\r\nX-Content-Type-Options: nosniff\r\n\
             Referrer-Policy: no-referrer\r\nCross-Origin-Resource-Policy: same-origin\r\n\
             Cache-Control: no-store\r\nConnection: close\r\n\r\n{body}",
            *status as u16,
            if *status == Status::Ok { "OK" } else { "Error" },
            body.len(),
        );
        // A browser that has left needs no answer.
        let _ = stream.set_write_timeout(Some(PATIENCE));
        let _ = stream.write_all(message.as_bytes());
    }
}
