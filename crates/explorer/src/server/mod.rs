//! A server on loopback: a thread for each request, while the heaps stay open.

mod api;
mod guard;
mod http;
mod jobs;
mod memo;
mod site;

use std::any::Any;
use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tenure_symbols::Search;

use self::guard::Token;
use self::http::{Request, Response, Status};
use self::jobs::Cancelled;
use self::site::Site;
use crate::{About, Content, Wording};

/// A browser opens six.
const MOST_CONNECTIONS: usize = 128;

pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    token: Token,
    search: Search,
}

type Payload = Box<dyn Any + Send>;

impl Server {
    /// Port 0 is any free one.
    pub fn bind(port: u16) -> io::Result<Server> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        let (address, token) = (listener.local_addr()?, Token::random()?);
        Ok(Server { address, listener, token, search: Search::default() })
    }

    /// Where to find the debug files for the stacks that a heap carries.
    pub fn with_search(self, search: Search) -> Server {
        Server { search, ..self }
    }

    pub fn port(&self) -> u16 {
        self.address.port()
    }

    /// The only way in: it has the token.
    pub fn url(&self) -> String {
        format!("http://{}/{}/", self.address, self.token.as_str())
    }

    /// Serves for ever. If a heap gives up, that unwinds from here to its `Heap::with`.
    pub fn run(&self, files: &[(About, Content)], wording: Wording) -> ! {
        let site = Site::new(files, &self.search, wording);
        let (abandoned, open) = (Mutex::new(None::<Payload>), AtomicUsize::new(0));
        let attempt = |work: &dyn Fn() -> Response| {
            catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
                let response = excuse(&payload);
                if response.status == Status::Unavailable {
                    *lock(&abandoned) = Some(payload);
                    site.jobs.cancel_all();
                    // Wakes the loop below.
                    let _ = TcpStream::connect(self.address);
                }
                response
            })
        };
        std::thread::scope(|scope| {
            scope.spawn(|| attempt(&|| site.warm_up()));
            while lock(&abandoned).is_none() {
                let Ok((stream, _)) = self.listener.accept() else {
                    std::thread::sleep(Duration::from_millis(20));
                    continue;
                };
                if open.load(Ordering::Relaxed) >= MOST_CONNECTIONS {
                    continue;
                }
                open.fetch_add(1, Ordering::Relaxed);
                let (attempt, site, open) = (&attempt, &site, &open);
                scope.spawn(move || {
                    if let Some(request) = Request::read(&stream) {
                        attempt(&|| self.respond(site, &request, &stream)).send(&stream);
                    }
                    open.fetch_sub(1, Ordering::Relaxed);
                });
            }
        });
        let payload = lock(&abandoned).take();
        resume_unwind(payload.expect("the loop ends only with one"))
    }

    fn respond(&self, site: &Site, request: &Request, stream: &TcpStream) -> Response {
        match self.token.admit(request) {
            Ok(route) => site.respond(route, request, stream),
            Err(refusal) => refusal,
        }
    }
}

/// A panic is a bug that spoils one answer. Any other unwinding is a heap that gave up.
fn excuse(payload: &Payload) -> Response {
    if payload.is::<Cancelled>() {
        Response::error(Status::Cancelled, "the work was cancelled")
    } else if payload.is::<String>() || payload.is::<&str>() {
        Response::error(Status::Bug, "tenure hit a bug; its terminal has the details")
    } else {
        Response::error(Status::Unavailable, "the heap is being opened again")
    }
}

/// What these locks guard stays whole when a holder unwinds.
fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
