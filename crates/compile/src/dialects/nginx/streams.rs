//! TCP and UDP services: ports that a ConfigMap leads to Services, and those of `stream-snippet`.

use std::collections::BTreeSet;

use narthex_model::{
    AddressList, Backend, Balance, Diagnosis, Listener, ObjectName, ObjectRef, Origin,
    ProxyVersion, Reason, Stream, Subject, field,
};

use crate::Options;
use crate::nginx_lang::snippets::directives::StreamSnippet;
use crate::nginx_routes::route::label;
use crate::nginx_routes::settings::Settings;
use crate::nginx_routes::snippets::STREAM_SNIPPET;
use crate::nginx_routes::stream_ports::{self, StreamService, Streams, client_lists, listener};
use crate::objects::Port;
use crate::report::Finding;
use crate::shared::{BackendRef, Context, EndpointMode, PortOwners, resolve};

/// The ports of the snippet of an Ingress, or without one, of the ConfigMap.
pub(super) fn of_snippet(
    snippet: &StreamSnippet,
    ingress: Option<&ObjectName>,
    settings: &Settings,
    options: &Options,
) -> Streams {
    let owners = match ingress {
        Some(name) => PortOwners::one(
            Subject::ingress(name.clone()),
            options.annotation_field(STREAM_SNIPPET),
        ),
        None => {
            let subject =
                options.configmap.clone().map_or(Subject::Controller, Subject::config_map);
            PortOwners::one(subject, field!(data[STREAM_SNIPPET]))
        }
    };
    let object = ingress.cloned().map(ObjectRef::ingress);
    stream_ports::of_snippet(snippet, object.as_ref(), &owners, &settings.proxy)
}

/// `taken` has the ports that narthex itself uses, and `clients` is the list for all streams.
pub(crate) fn streams(
    context: &Context,
    taken: &BTreeSet<u16>,
    clients: Option<&AddressList>,
    diagnoses: &mut Vec<Diagnosis>,
) -> Streams {
    let options = context.options;
    let mut streams = Streams::new();
    for (flag, is_udp) in
        [(&options.tcp_services_configmap, false), (&options.udp_services_configmap, true)]
    {
        let Some(name) = flag else { continue };
        let subject = Subject::config_map(name.clone());
        for (key, value) in context.config_map_of_flag(Some(name)).into_iter().flatten() {
            match stream(key, value.trim(), is_udp, taken, clients, context) {
                Ok((port, listener)) => {
                    let owners = PortOwners::one(subject.clone(), field!(data[key]));
                    streams.push(StreamService { port, is_udp, listener, owners });
                }
                Err(finding) => {
                    let finding = finding.so("the port stays closed");
                    diagnoses.push(finding.about(&subject, field!(data[key])));
                }
            }
        }
    }
    streams
}

/// `NAMESPACE/SERVICE:PORT[:PROXY[:PROXY]]`: the first `PROXY` is expected, and the second sent.
fn stream(
    key: &str,
    value: &str,
    is_udp: bool,
    taken: &BTreeSet<u16>,
    clients: Option<&AddressList>,
    context: &Context,
) -> Result<(u16, Listener), Finding> {
    let invalid = |problem: String, fix: &str| Finding::new(Reason::InvalidSetting, problem, fix);
    let port = key.parse().ok().filter(|&port: &u16| port > 0);
    let port = port.ok_or_else(|| {
        invalid(format!("{key:?} is no port"), "Make the key a number from 1 to 65535")
    })?;
    if !is_udp && taken.contains(&port) {
        return Err(invalid(format!("narthex itself uses port {port}"), "Choose another"));
    }
    let mut fields = value.split(':');
    let (Some(Ok(service)), Some(target)) = (fields.next().map(str::parse), fields.next()) else {
        return Err(invalid(format!("{value:?} is not valid"), "Write NAMESPACE/SERVICE:PORT"));
    };
    let mut is_proxy =
        || fields.next().is_some_and(|field| field.eq_ignore_ascii_case("proxy")) && !is_udp;
    let expects_proxy_header = is_proxy();
    let sends_proxy_header = is_proxy();

    let backend = BackendRef {
        service,
        port: Some(target.parse().map_or(Port::Name(target.into()), Port::Number)),
    };
    let endpoints = resolve(
        &backend,
        if is_udp { EndpointMode::UdpPods } else { EndpointMode::TcpPods },
        context,
    )?;
    let origin = Origin {
        backend: format!("{}-{}", if is_udp { "udp" } else { "tcp" }, label(&backend)),
        ..Origin::default()
    };
    let mut backend = Backend::new(backend.id(), endpoints, Balance::RoundRobin);
    backend.client_lists = client_lists(clients);
    let proxy_header = if sends_proxy_header { Some(ProxyVersion::V1) } else { None };
    let stream = Stream::to(origin, backend, proxy_header);
    Ok((port, listener(port, expects_proxy_header, stream)))
}
