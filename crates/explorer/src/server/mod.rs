//! A server on loopback. Questions run on threads of their own, while the files stay open.

mod api;
mod guard;
mod jobs;
mod memo;

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::from_fn_with_state;
use axum::routing::get;
use tenure_session::Session;
use tenure_session::files::OpenFile;

use self::api::Site;
use self::guard::Token;
#[cfg(test)]
pub(crate) use self::jobs::Stage;
use crate::assets;

pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    token: Token,
}

impl Server {
    /// Port 0 is any free one.
    pub fn bind(port: u16) -> io::Result<Server> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        listener.set_nonblocking(true)?;
        Ok(Server { address: listener.local_addr()?, listener, token: Token::random()? })
    }

    pub fn port(&self) -> u16 {
        self.address.port()
    }

    /// The only way in: it has the token.
    pub fn url(&self) -> String {
        format!("http://{}/{}/", self.address, self.token.as_str())
    }

    /// Serves for ever.
    pub fn run(self, session: Session, files: Vec<OpenFile>) -> io::Result<()> {
        let (site, base) =
            (Arc::new(Site::new(session, files)), format!("/{}", self.token.as_str()));
        let pages = [("", "text/html", assets::PAGE), ("style.css", "text/css", assets::STYLE)];
        let modules = assets::MODULES.iter().map(|&(path, text)| (path, "text/javascript", text));
        let mut router = Router::new().nest(&format!("{base}/api"), api::routes());
        for (path, media_type, text) in pages.into_iter().chain(modules) {
            let asset = ([(CONTENT_TYPE, format!("{media_type}; charset=utf-8"))], text);
            router = router.route(&format!("{base}/{path}"), get(asset));
        }
        let guard = from_fn_with_state(Arc::new(self.token), guard::admit);
        let router = router.layer(guard).with_state(site.clone());
        std::thread::spawn(move || site.warm_up());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(async {
            axum::serve(tokio::net::TcpListener::from_std(self.listener)?, router).await
        })
    }
}

/// What these locks guard stays whole when a holder unwinds.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
