//! How long the explorer takes to answer each click on a large heap.
//!
//! It uses the dumps that `cargo xtask bench heap` leaves, or those named as arguments.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tenure_bench::{data_folder, median, tenure, verdict};

const ROUNDS: usize = 3;
const TARGET_MS: f64 = 200.0;

struct Server {
    child: Child,
    host: String,
    base: String,
}

/// What the page asks for when one thing is clicked.
struct Click {
    name: &'static str,
    routes: Vec<String>,
}

fn main() -> Result<()> {
    let mut dumps: Vec<PathBuf> = std::env::args_os().skip(1).map(Into::into).collect();
    if dumps.is_empty() {
        dumps.push(data_folder()?.join("heap-service-25000000.hprof"));
    }
    for dump in dumps {
        ensure!(dump.exists(), "{} is missing; run `cargo xtask bench heap` first", dump.display());
        measure(&dump)?;
    }
    Ok(())
}

fn measure(dump: &Path) -> Result<()> {
    let cache = tempfile::tempdir_in(data_folder()?)?;
    let clicks = clicks(&Server::start(dump, cache.path())?)?;
    let mut times = vec![Vec::new(); clicks.len()];
    // The server remembers its answers, so each round has a new one.
    for _ in 0..ROUNDS {
        let server = Server::start(dump, cache.path())?;
        for (click, times) in clicks.iter().zip(&mut times) {
            times.push(server.time(click)?);
        }
    }
    for (click, times) in clicks.iter().zip(times) {
        let ms = median(times);
        verdict(click.name, &format!("{ms:.0} ms"), "200 ms", ms <= TARGET_MS);
    }
    Ok(())
}

/// A walk from the overview to the first suspect and into the most numerous class.
fn clicks(server: &Server) -> Result<Vec<Click>> {
    let text = |route: &str, pointer: &str| -> Result<String> {
        let answer = server.get(route)?;
        let found = answer.pointer(pointer).and_then(Value::as_str);
        Ok(found.with_context(|| format!("{route} has no {pointer}"))?.to_owned())
    };
    println!("{} objects", server.get("report")?["summary"]["objects"]);
    let suspect = text("report", "/suspects/0/id")?;
    let below = text(&format!("top?under={suspect}"), "/objects/0/id")?;
    let class = text("histo?order=count", "/classes/0/name")?;
    let small = text(&format!("instances?name={class}"), "/instances/49/id")?;
    let click = |name, routes: &[&str]| {
        let routes = routes.iter().map(|route| {
            let route = route.replace("SUSPECT", &suspect).replace("BELOW", &below);
            route.replace("SMALL", &small).replace("CLASS", &class)
        });
        Click { name, routes: routes.collect() }
    };
    Ok(vec![
        click("overview, as soon as the URL is printed", &["report"]),
        click("dominator tree and picture", &["picture", "top"]),
        click("histogram", &["histo"]),
        click("histogram, filtered and by package", &["histo?filter=java&group=package"]),
        click("instances of the most numerous class", &["instances?name=CLASS"]),
        click("their page 20", &["instances?name=CLASS&offset=950"]),
        click("their paths from roots", &["why?limit=10&target=CLASS"]),
        click("zoom to the first suspect", &["picture?under=SUSPECT", "top?under=SUSPECT"]),
        click("unfold its largest child", &["top?under=BELOW&limit=15"]),
        click("inspect the suspect", &["show?target=SUSPECT"]),
        click("page 20 of its entries", &["show?target=SUSPECT&offset=950"]),
        click("inspect its largest child", &["show?target=BELOW"]),
        click("inspect a small object", &["show?target=SMALL"]),
        click("its paths from roots", &["why?limit=10&target=SMALL"]),
        click("threads", &["threads"]),
        click("the suspect as a set", &["objects?target=suspect:1"]),
        click("what it retains, by class", &["objects?target=suspect:1&by=retained"]),
        click("one of those classes", &["objects?target=suspect:1|retained|class+CLASS"]),
        click("the most numerous class as a set", &["objects?target=CLASS"]),
        click("its referrers by class", &["objects?target=CLASS&by=referrers"]),
        click("its references by class", &["objects?target=CLASS&by=references"]),
        click("its dominators by class", &["objects?target=CLASS&by=dominators"]),
        click("its owners by class", &["objects?target=CLASS&by=owners"]),
        click("its holders", &["objects?target=CLASS&by=holder"]),
        click("its values", &["objects?target=CLASS&by=value"]),
        click("all collections by size", &["objects?target=collections:all&by=size"]),
        click("a search in strings", &["objects?target=text:12345"]),
        click("class loaders", &["loaders"]),
        click("roots and references", &["roots"]),
        click("properties", &["properties"]),
        click("SQL by id", &["sql?sql=SELECT+*+FROM+objects+WHERE+id='SMALL'"]),
        click("SQL by class, first page", &["sql?sql=SELECT+*+FROM+objects+WHERE+class='CLASS'"]),
    ])
}

impl Server {
    fn start(dump: &Path, cache: &Path) -> Result<Server> {
        let mut command = tenure();
        command.args(["serve", "--port", "0", "--cache-dir"]).args([cache, dump]);
        let mut child = command.stdout(Stdio::piped()).spawn()?;
        let mut url = String::new();
        BufReader::new(child.stdout.take().context("no output")?).read_line(&mut url)?;
        let parts = url.trim().strip_prefix("http://").and_then(|rest| rest.split_once('/'));
        let (host, base) = parts.context("tenure serve printed no URL")?;
        Ok(Server { child, host: host.to_owned(), base: base.to_owned() })
    }

    fn get(&self, route: &str) -> Result<Value> {
        let mut stream = TcpStream::connect(&self.host)?;
        let request = format!(
            "GET /{}api/0/{route} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n",
            self.base
        );
        stream.write_all(request.as_bytes())?;
        let mut response = String::new();
        stream.read_to_string(&mut response)?;
        let (head, body) = response.split_once("\r\n\r\n").context("no response")?;
        ensure!(head.starts_with("HTTP/1.1 200"), "{route}: {body}");
        Ok(serde_json::from_str(body)?)
    }

    /// In milliseconds, with the requests one after another.
    fn time(&self, click: &Click) -> Result<f64> {
        let start = Instant::now();
        click.routes.iter().try_for_each(|route| self.get(route).map(drop))?;
        Ok(start.elapsed().as_secs_f64() * 1e3)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
