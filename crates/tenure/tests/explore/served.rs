//! A running `tenure serve`, and plain HTTP requests to it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use serde_json::Value;

pub struct Served {
    pub child: Child,
    pub url: String,
}

impl Served {
    pub fn start(command: &mut Command) -> Served {
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut url = String::new();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut url).unwrap();
        Served { child, url: url.trim().to_owned() }
    }

    /// The host with its port, and the path with the token.
    pub fn parts(&self) -> (&str, &str) {
        let rest = self.url.strip_prefix("http://").expect("a URL");
        rest.split_at(rest.find('/').unwrap())
    }

    pub fn send(&self, line: &str, headers: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.parts().0).unwrap();
        stream
            .write_all(
                format!("{line} HTTP/1.1\r\nConnection: close\r\n{headers}\r\n\r\n").as_bytes(),
            )
            .unwrap();
        stream
    }

    pub fn exchange(&self, line: &str, headers: &str) -> (u16, String) {
        let mut response = String::new();
        self.send(line, headers).read_to_string(&mut response).unwrap();
        let (head, body) = response.split_once("\r\n\r\n").expect("a response");
        (head[9..12].parse().unwrap(), body.to_owned())
    }

    pub fn get(&self, route: &str) -> (u16, String) {
        self.exchange(&format!("GET {}{route}", self.parts().1), "Host: localhost")
    }

    pub fn json(&self, route: &str) -> Value {
        let (status, body) = self.get(route);
        assert_eq!(status, 200, "{route}: {body}");
        serde_json::from_str(&body).unwrap()
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
