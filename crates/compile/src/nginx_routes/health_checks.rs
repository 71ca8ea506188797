//! narthex's own annotations, which give a backend health checks.

use std::rc::Rc;

use narthex_model::{
    Backend, Checks, Codes, FieldPath, HealthCheck, Probe, ProbeProtocol, Reason, Subject,
    TargetPolicy,
};

use crate::keys::{
    Notes, Number, Reader, RequestTarget, Seconds, Source, Table, Value, choice, keys, unknown,
};
use crate::nginx_lang::values::BackendProtocol;
use crate::nginx_routes::features::sign_in::is_for_sign_in;
use crate::report::{Finding, Report};
use crate::shared::{BackendRef, CheckPort, Context, OWN_PREFIX, pod_targets};

choice! {
    CheckProtocol { Http = "HTTP", Https = "HTTPS", Grpc = "GRPC", Grpcs = "GRPCS", Tcp = "TCP" }
}

keys! {
    KEYS:
    /// What is asked for, instead of `/`. For gRPC it is a method, by default one that no server has.
    PATH: RequestTarget = "health-check-path";
    /// What the check speaks, instead of `backend-protocol`. FastCGI pods are checked by TCP.
    PROTOCOL: CheckProtocol = "health-check-protocol";
    /// Where the pod is checked.
    PORT: CheckPort = "health-check-port" or "traffic-port";
    /// The time between checks.
    INTERVAL: Seconds<1, 300> = "health-check-interval" or "15";
    /// How long a check may take.
    TIMEOUT: Seconds<1, 120> = "health-check-timeout" or "5";
    /// The passes in a row that bring an unhealthy pod back.
    HEALTHY: Number<1, 10> = "health-check-healthy-threshold" or "2";
    /// The failures in a row that take a pod out.
    UNHEALTHY: Number<1, 10> = "health-check-unhealthy-threshold" or "2";
    /// The statuses that pass, instead of 200, or for gRPC, of 12.
    CODES: Codes = "health-check-success-codes";
}

pub(crate) const TABLE: Table = Table {
    prefix: OWN_PREFIX,
    honoured: KEYS,
    without_effect: &[(
        "narthex writes it, to record whose address a status holds",
        &["address-of"],
    )],
    ..Table::EMPTY
};

/// The key that an error of [`CheckSpec::checks`] is about.
pub(crate) const PORT_KEY: &str = PORT.0.name;

#[derive(Clone)]
pub(crate) struct CheckSpec {
    pub(crate) check: HealthCheck,
    pub(crate) port: CheckPort,
}

/// Any one of the annotations turns the checks on.
pub(crate) fn read(
    source: Source,
    protocol: BackendProtocol,
    report: &mut Report,
) -> Option<CheckSpec> {
    let notes = Notes::default();
    let reader = Reader::new(vec![Rc::new(source)], &notes, "");
    for name in reader.entries().keys().filter(|name| !TABLE.knows(name) && !is_for_sign_in(name)) {
        reader.warn(name, unknown(name, &TABLE));
    }
    let is_wanted = KEYS.iter().any(|entry| reader.text(entry.name).is_some());
    let spec = if is_wanted { check_spec(&reader, protocol) } else { None };
    report.extend(notes.take());
    spec
}

fn check_spec(reader: &Reader, backend: BackendProtocol) -> Option<CheckSpec> {
    use CheckProtocol::{Grpc, Grpcs, Http, Https, Tcp};
    let protocol = reader.get(&PROTOCOL).unwrap_or(match backend {
        BackendProtocol::Http | BackendProtocol::Auto => Http,
        BackendProtocol::Https => Https,
        BackendProtocol::Grpc => Grpc,
        BackendProtocol::Grpcs => Grpcs,
        BackendProtocol::FastCgi => Tcp,
    });
    let (spoken, path, codes) = match protocol {
        Grpc | Grpcs => (ProbeProtocol::Grpc, "/narthex.Health/Check", "12"),
        _ => (ProbeProtocol::Http1, "/", "200"),
    };
    let request = Probe::Request {
        protocol: spoken,
        path: reader.get(&PATH).map_or(path.into(), |path| path.0),
        user_agent: "narthex-health-check",
        passing: reader.get(&CODES).or(Codes::parse(codes).ok())?,
    };
    let check = HealthCheck {
        probe: if protocol == Tcp { Probe::Connect } else { request },
        tls: matches!(protocol, Https | Grpcs),
        sends_proxy_header: false,
        interval: reader.get(&INTERVAL)?.0,
        timeout: reader.get(&TIMEOUT)?.0,
        healthy_after: reader.get(&HEALTHY)?.0.unsigned_abs(),
        unhealthy_after: reader.get(&UNHEALTHY)?.0.unsigned_abs(),
    };
    Some(CheckSpec { check, port: reader.get(&PORT)? })
}

impl CheckSpec {
    /// The checks of a backend that these objects use. `None` if it has no pods to check.
    pub(crate) fn checks(
        &self,
        backend: &BackendRef,
        built: &Backend,
        owners: impl Iterator<Item = (Subject, FieldPath)>,
        context: &Context,
    ) -> Result<Option<Checks>, Finding> {
        let addresses = built.endpoints.addresses();
        if addresses.is_empty() || backend.port.is_none() {
            return Ok(None);
        }
        let Some(targets) = pod_targets(&backend.service, addresses, &self.port, None, context)
        else {
            let service = &backend.service;
            let problem =
                format!("Service {service} has no port of that name, so its pods are not checked");
            let fix = "Name one of its ports, or give a number";
            return Err(Finding::new(Reason::InvalidAnnotation, problem, fix));
        };
        Ok(Some(Checks {
            check: self.check.clone(),
            targets,
            hidden: None,
            policy: TargetPolicy::default(),
            owners: owners.collect(),
            how_to_adjust: "set narthex.io/health-check-path or narthex.io/health-check-success-codes",
            how_to_uncover: "",
        }))
    }
}
