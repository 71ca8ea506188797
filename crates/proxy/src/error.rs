use std::io;

use narthex_model::Bind;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot listen on {0}: {1}")]
    Listen(Bind, io::Error),
    #[error("cannot start a thread: {0}")]
    Thread(io::Error),
    #[error("cannot set up TLS: {0}")]
    Tls(#[from] rustls::Error),
    #[error("cannot make the fallback certificate: {0}")]
    FallbackCertificate(#[from] rcgen::Error),
}
