//! From attributes to the settings of a listener.

mod headers;
pub(super) mod tls;

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use ipnet::IpNet;
use narthex_model::{
    ClientLimits, FieldPath, HeaderNames, Host, Hosts, Listener, ListenerOwner, Reason, Settings,
    TlsSettings,
};

use super::tables::attributes::{DROPS_INVALID, HTTP2, IDLE_TIMEOUT, KEEP_ALIVE};
use crate::keys::{Key, Notes, Reader, Source, Table};
use crate::report::Finding;

/// One port of an ALB, once its members have agreed.
pub(super) struct Port<'a> {
    pub(super) number: u16,
    pub(super) tls: Option<TlsSettings>,
    pub(super) clients: Option<Arc<[IpNet]>>,
    /// Those of the load balancer and of the listener.
    pub(super) attributes: &'a Reader<'a>,
}

impl Port<'_> {
    /// `host` has the rules.
    pub(super) fn listener(self, host: Host, base: &Settings) -> Option<Listener> {
        let attributes = self.attributes;
        let idle = attributes.get(&IDLE_TIMEOUT)?.0;
        let client = ClientLimits {
            head_timeout: idle,
            body_timeout: idle,
            send_timeout: idle,
            idle_timeout: idle,
            max_requests: u64::MAX,
            max_age: Some(attributes.get(&KEEP_ALIVE)?.0),
            max_line: 16 << 10,
            max_head: 64 << 10,
            http2: attributes.is_on(&HTTP2),
            max_streams: 128,
            header_names: if attributes.is_on(&DROPS_INVALID) {
                HeaderNames::LettersDigitsDashes
            } else {
                HeaderNames::Any
            },
            ..base.client
        };
        let host = Host { steps: self.steps()?, request_headers: self.request_headers()?, ..host };
        let mut hosts = Hosts::default();
        hosts.set("", Some(Arc::new(host)));
        let settings = Settings {
            client,
            tls: self.tls.clone().unwrap_or_else(|| base.tls.clone()),
            response: self.response_steps(),
            ..base.clone()
        };
        Some(Listener {
            owner: ListenerOwner::LoadBalancer,
            tls: self.tls.is_some(),
            public_port: self.number,
            hosts,
            settings: Some(Arc::new(settings)),
            clients: self.clients,
            ..Listener::default()
        })
    }
}

/// The attributes whose values are valid. The reader notes the others.
pub(super) fn checked(attributes: Reader, table: &Table) -> BTreeMap<String, String> {
    let mut valid = attributes.entries();
    valid
        .retain(|name, _| attributes.validate(name, table) && headers::is_known(name, &attributes));
    valid
}

/// A reader of attributes that are known to be valid.
pub(super) fn settled(attributes: BTreeMap<String, String>, unheard: &Notes) -> Reader<'_> {
    Reader::new(vec![Rc::new(Source::attributes(attributes, FieldPath::default()))], unheard, "")
}

/// Notes each annotation of this family that is for none of `listeners`.
pub(super) fn report_strays<T>(reader: &Reader, key: &Key<T>, listeners: &[String]) {
    for stray in
        reader.parts(key).into_iter().filter(|part| !listeners.iter().any(|own| own == part))
    {
        let fix = format!("Name one of {}", listeners.join(", "));
        let finding =
            Finding::new(Reason::InvalidAnnotation, format!("there is no listener {stray}"), fix);
        reader.warn(&key.0.name.replace('*', stray), finding.so("it has no effect"));
    }
}
