//! Keeps out the machine's other users, and the other pages in the user's browser.

use std::io;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{self, HeaderName, HeaderValue};
use axum::http::{Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

/// Every response has these, unless it brings its own.
const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; connect-src 'self'; \
         frame-src 'self'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub async fn admit(State(token): State<Arc<Token>>, request: Request, next: Next) -> Response {
    let mut response = match token.refusal(&request) {
        Some(refusal) => refusal.into_response(),
        None => next.run(request).await,
    };
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

pub struct Token(String);

impl Token {
    pub fn random() -> io::Result<Token> {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
        Ok(Token(format!("{:032x}", u128::from_le_bytes(bytes))))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    fn refusal(&self, request: &Request) -> Option<(StatusCode, &'static str)> {
        let forbidden = |why| Some((StatusCode::FORBIDDEN, why));
        let values = |name: HeaderName| {
            let values = request.headers().get_all(name).into_iter();
            values.map(|value| String::from_utf8_lossy(value.as_bytes()).to_lowercase())
        };
        let hosts: Vec<_> = values(header::HOST).collect();
        let ([host], true) = (&hosts[..], hosts.iter().all(|host| is_loopback(host))) else {
            return forbidden("the explorer answers only as localhost; forward a port with ssh -L");
        };
        if values(header::ORIGIN).any(|origin| origin.strip_prefix("http://") != Some(host)) {
            return forbidden("the explorer answers only its own pages");
        }
        let parts = request.uri().path().strip_prefix('/').and_then(|path| path.split_once('/'));
        if !parts.is_some_and(|(token, _)| self.matches(token)) {
            return forbidden("open the whole URL that tenure serve printed");
        }
        (request.method() != Method::GET)
            .then_some((StatusCode::METHOD_NOT_ALLOWED, "the explorer answers only GET"))
    }

    /// Takes as long wherever the difference is.
    fn matches(&self, offered: &str) -> bool {
        let differences = self.0.bytes().zip(offered.bytes()).map(|(one, other)| one ^ other);
        offered.len() == self.0.len() && differences.fold(0, |all, bits| all | bits) == 0
    }
}

/// Any other name could be one that DNS was made to point here. The port may be a forwarded one.
fn is_loopback(host: &str) -> bool {
    ["localhost", "127.0.0.1", "[::1]"].iter().filter_map(|name| host.strip_prefix(name)).any(
        |rest| {
            rest.is_empty() || rest.strip_prefix(':').is_some_and(|it| it.parse::<u16>().is_ok())
        },
    )
}
