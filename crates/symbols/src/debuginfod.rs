//! Fetches a debug file by build id from a server that the user named.

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use ureq::Agent;
use ureq::tls::{RootCerts, TlsConfig};

use crate::hex;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A server may have to unpack a large package before its first byte.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(90);
const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(30 * 60);
const MAX_FILE_SIZE: u64 = 8 << 30;

pub fn download(server: &str, build_id: &[u8], into: &mut File) -> Result<(), ureq::Error> {
    #[allow(deprecated, reason = "the files are public, and aws-lc takes minutes to compile")]
    let crypto = Arc::new(rustls::crypto::ring::default_provider());
    let agent: Agent = Agent::config_builder()
        .tls_config(
            TlsConfig::builder()
                .unversioned_rustls_crypto_provider(crypto)
                .root_certs(trusted_roots())
                .build(),
        )
        .user_agent(concat!("tenure/", env!("CARGO_PKG_VERSION")))
        .timeout_connect(Some(CONNECT_TIMEOUT))
        .timeout_recv_response(Some(ANSWER_TIMEOUT))
        .timeout_recv_body(Some(DOWNLOAD_TIMEOUT))
        .build()
        .into();
    let url = format!("{}/buildid/{}/debuginfo", server.trim_end_matches('/'), hex(build_id));
    let body = agent.get(url).call()?.into_body();
    io::copy(&mut body.into_with_config().limit(MAX_FILE_SIZE).reader(), into)?;
    Ok(())
}

/// The system's, so that a company's own server is trusted. A bare container has none, and gets Mozilla's.
fn trusted_roots() -> RootCerts {
    #[cfg(not(target_os = "macos"))]
    if let found @ [_, ..] = &rustls_native_certs::load_native_certs().certs[..] {
        return found.iter().map(|der| ureq::tls::Certificate::from_der(der).to_owned()).into();
    }
    RootCerts::WebPki
}
