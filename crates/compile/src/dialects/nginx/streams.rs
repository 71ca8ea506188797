//! TCP and UDP services: ports that a ConfigMap leads to Services.

use std::sync::Arc;

use narthex_model::{
    Backend, Balance, Diagnosis, Listener, ListenerOwner, Origin, ProxyVersion, Reason, Stream,
    Subject, field,
};

use super::ingress::route::label;
use crate::objects::Port;
use crate::report::{Finding, Report};
use crate::shared::{BackendRef, Context, EndpointMode, resolve};

/// Listeners by port, each with whether it is UDP.
pub(crate) type Streams = Vec<(u16, bool, Listener)>;

pub(crate) fn streams(context: &Context, diagnoses: &mut Vec<Diagnosis>) -> Streams {
    let Context { options, store, reads } = context;
    let mut streams = Streams::new();
    for (name, is_udp) in
        [(&options.tcp_services_configmap, false), (&options.udp_services_configmap, true)]
    {
        let Some((name, data)) =
            name.as_ref().and_then(|name| Some((name, store.config_maps.get(name, reads)?)))
        else {
            continue;
        };
        for (key, value) in data {
            match stream(key, value.trim(), is_udp, context) {
                Ok((port, listener)) => streams.push((port, is_udp, listener)),
                Err(finding) => {
                    let mut report = Report::new(Subject::config_map(name.clone()), diagnoses);
                    report.add(field!(data[key]), finding.so("the port stays closed"));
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
    context: &Context,
) -> Result<(u16, Listener), Finding> {
    let invalid = |problem: String, fix: &str| Finding::new(Reason::InvalidSetting, problem, fix);
    let port = key.parse().ok().filter(|&port: &u16| port > 0);
    let port = port.ok_or_else(|| {
        invalid(format!("{key:?} is no port"), "Make the key a number from 1 to 65535")
    })?;
    if !is_udp && context.options.uses_port(port) {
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
    let backend = Backend::new(backend.id(), endpoints, Balance::RoundRobin);
    let stream = Stream::to(origin, backend, sends_proxy_header.then_some(ProxyVersion::V1));
    Ok((
        port,
        Listener {
            owner: ListenerOwner::StreamService,
            expects_proxy_header,
            public_port: port,
            stream: Some(Arc::new(stream)),
            ..Listener::default()
        },
    ))
}
