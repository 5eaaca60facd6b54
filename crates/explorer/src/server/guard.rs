//! Keeps out the machine's other users, and the other pages in the user's browser.

use std::io;

use super::http::{Request, Response, Status};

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

    /// The route of a request that may have an answer.
    pub fn admit<'a>(&self, request: &'a Request) -> Result<&'a str, Response> {
        let refuse = |why| Response::error(Status::Forbidden, why);
        let hosts: Vec<_> = request.headers("host").collect();
        let (&[host], true) = (&hosts[..], hosts.iter().all(|host| is_loopback(host))) else {
            return Err(refuse(
                "the explorer answers only as localhost; forward a port with ssh -L",
            ));
        };
        if request.headers("origin").any(|origin| origin.strip_prefix("http://") != Some(host)) {
            return Err(refuse("the explorer answers only its own pages"));
        }
        let parts = request.path.strip_prefix('/').and_then(|path| path.split_once('/'));
        let (_, route) = parts
            .filter(|(token, _)| self.matches(token))
            .ok_or_else(|| refuse("open the whole URL that tenure serve printed"))?;
        match request.method.as_str() {
            "GET" => Ok(route),
            _ => Err(Response::error(Status::WrongMethod, "the explorer answers only GET")),
        }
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
