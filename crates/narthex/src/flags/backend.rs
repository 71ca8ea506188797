//! The value of `--backend`.

use std::net::{SocketAddr, ToSocketAddrs};

use narthex_compile::StaticBackend;

pub(crate) fn static_backend(text: &str) -> Result<StaticBackend, String> {
    const FORM: &str =
        "expected NAMESPACE/SERVICE:PORT=HOST:PORT, such as default/web:80=127.0.0.1:3000";
    let (service, target) = text.split_once('=').ok_or(FORM)?;
    let (service, port) = service.split_once(':').ok_or(FORM)?;
    let addresses = target.to_socket_addrs().map_err(|error| format!("{target}: {error}"))?;
    // `localhost` has both, and most development servers listen on IPv4.
    let address = addresses.min_by_key(SocketAddr::is_ipv6).ok_or(FORM)?;
    Ok(StaticBackend {
        service: service.parse().map_err(|_| FORM)?,
        port: port.to_owned(),
        address,
    })
}
