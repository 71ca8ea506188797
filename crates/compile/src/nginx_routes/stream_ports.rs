//! The ports that pass on TCP or UDP, and those of them that a snippet opens.

use std::sync::Arc;

use narthex_model::{
    AddressList, Backend, BackendId, Endpoints, Listener, ListenerOwner, ObjectRef, Origin,
    ProxyVersion, Settings, Stream,
};

use crate::nginx_lang::snippets::directives::{StreamPort, StreamServer, StreamSnippet};
use crate::shared::PortOwners;

pub(crate) type Streams = Vec<StreamService>;

pub(crate) struct StreamService {
    pub(crate) port: u16,
    pub(crate) is_udp: bool,
    pub(crate) listener: Listener,
    pub(crate) owners: PortOwners,
}

/// Without an object, the snippet is a ConfigMap's.
pub(crate) fn of_snippet(
    snippet: &StreamSnippet,
    object: Option<&ObjectRef>,
    owners: &PortOwners,
    settings: &Settings,
) -> Streams {
    let mut streams = Streams::new();
    for server in &snippet.servers {
        let mut limits = server.scope.limits.clone();
        if !server.scope.tries_next {
            limits.attempts = Some(1);
        }
        let own = Arc::new(Settings { stream: limits, ..settings.clone() });
        for port in &server.ports {
            let origin = Origin {
                object: object.cloned(),
                backend: server.name.clone(),
                field: owners.field.clone(),
                ..Origin::default()
            };
            let listener =
                Listener { settings: Some(own.clone()), ..listener_of(server, port, origin) };
            let owners = owners.clone();
            streams.push(StreamService {
                port: port.number,
                is_udp: port.is_udp,
                listener,
                owners,
            });
        }
    }
    streams
}

fn listener_of(server: &StreamServer, port: &StreamPort, origin: Origin) -> Listener {
    let endpoints = Endpoints::Servers(server.servers.clone());
    let mut backend =
        Backend::new(BackendId::new(&*server.name), endpoints, server.balance.clone());
    backend.client_lists = client_lists(server.scope.clients.as_ref());
    let proxy_header = if server.scope.sends_proxy_header { Some(ProxyVersion::V1) } else { None };
    listener(port.number, port.expects_proxy_header, Stream::to(origin, backend, proxy_header))
}

pub(crate) fn client_lists(list: Option<&AddressList>) -> Box<[Vec<AddressList>]> {
    list.into_iter().map(|list| vec![list.clone()]).collect()
}

pub(crate) fn listener(
    port: u16,
    expects_proxy_header: bool,
    stream: impl Into<Arc<Stream>>,
) -> Listener {
    Listener {
        owner: ListenerOwner::StreamService,
        expects_proxy_header,
        public_port: port,
        stream: Some(stream.into()),
        ..Listener::default()
    }
}
