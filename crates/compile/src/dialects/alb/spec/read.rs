//! What reading an Ingress and reading a Service have in common.

use std::rc::Rc;

use ipnet::IpNet;
use narthex_model::{FieldPath, Reason};

use super::{Clients, HELD, Pairs, Setting};
use crate::dialects::alb::tables::Scheme;
use crate::keys::{
    self, Entry, Key, List, Networks, Notes, Reader, Source, Table, Value, unknown, values,
    wildcard,
};
use crate::report::Finding;

/// How narthex-aws departs from a table of the proxy.
pub(super) struct Scope {
    pub(super) table: &'static Table,
    /// The proxy has no use for these, or cannot enforce them.
    pub(super) also: &'static [&'static [Entry]],
    /// They do nothing in AWS either.
    pub(super) harmless: &'static [&'static str],
}

pub(super) struct BalancerName(pub(super) String);

pub(super) struct AddressType(pub(super) String);

pub(super) struct Capacity(pub(super) i32);

values! {
    AddressType, "ipv4, dualstack or dualstack-without-public-ipv4", |text| {
        let is_known = ["ipv4", "dualstack", "dualstack-without-public-ipv4"].contains(&text);
        if is_known { Ok(Self(text.into())) } else { Err(None) }
    };
    Capacity, "CapacityUnits=N", |text| {
        let units = text.strip_prefix("CapacityUnits=").and_then(|units| units.trim().parse().ok());
        units.filter(|units| *units >= 0).map(Self).ok_or(None)
    };
    BalancerName, "up to 32 letters, digits and dashes, with no dash at either end", |text| {
        let is_valid = text.len() <= 32
            && text.trim_matches('-') == text
            && !text.starts_with("internal-")
            && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        if is_valid { Ok(Self(text.to_owned())) } else { Err(None) }
    };
}

impl Scope {
    /// `default` holds unless the annotations have its key.
    pub(super) fn reader<'a>(
        &self,
        class: Option<Source>,
        annotations: &[(String, String)],
        (key, default): (&str, &str),
        notes: &'a Notes,
    ) -> Reader<'a> {
        let mut given = vec![(format!("{}{key}", self.table.prefix), default.to_owned())];
        given.extend_from_slice(annotations);
        let sources = class.into_iter().chain([Source::annotations(
            &given,
            self.table.prefix,
            FieldPath::default(),
        )]);
        let mut reader = Reader::new(sources.map(Rc::new).collect(), notes, HELD);
        reader.is_strict = true;
        self.audit(&reader);
        reader
    }

    /// Refuses each name of the dialect that is not provided for, so that none is passed over.
    pub(super) fn audit(&self, reader: &Reader) {
        let Table { honoured, without_effect, unenforceable, .. } = self.table;
        for (name, text) in reader.entries() {
            let matches = |pattern: &&str| wildcard(pattern, &name).is_some();
            let is_in = |entries: &[Entry]| entries.iter().any(|entry| matches(&entry.name));
            let is_provided = is_in(honoured) || self.also.iter().copied().any(is_in);
            let mut others =
                without_effect.iter().chain(*unenforceable).flat_map(|(_, names)| *names);
            if !is_in(honoured) && !others.any(matches) {
                reader.warn(&name, unknown(&name, self.table));
            } else if !is_provided
                && bool::parse(&text) != Ok(false)
                && !self.harmless.iter().any(matches)
            {
                reader.refuse(&name, unsupported());
            }
        }
    }
}

fn unsupported() -> Finding {
    let fix = "Remove it if it is no guard, or leave this load balancer to the AWS Load Balancer Controller";
    Finding::new(Reason::UnsupportedAnnotation, "narthex-aws does not provide this", fix)
}

pub(super) fn setting<T: Value, U>(
    reader: &Reader,
    key: &Key<T>,
    convert: impl FnOnce(T) -> U,
) -> Setting<U> {
    match reader.given(key) {
        None if reader.has(key, "") => Setting::Unreadable,
        given => given.map(convert).into(),
    }
}

/// As it was written, once it is known to be valid.
pub(super) fn verbatim<T: Value>(reader: &Reader, key: &Key<T>) -> Setting<String> {
    setting(reader, key, |_| reader.text(key.0.name).unwrap_or_default().into())
}

pub(super) fn pairs(reader: &Reader, key: &Key<keys::Pairs>, part: &str) -> Pairs {
    reader.pairs(&[(key, part)]).entries()
}

pub(super) fn scheme(scheme: Scheme) -> String {
    if scheme == Scheme::Internal { "internal" } else { "internet-facing" }.into()
}

pub(super) fn clients(ranges: Setting<Networks>, lists: Setting<List>) -> Setting<Clients> {
    match (ranges, lists) {
        (Setting::Unreadable, _) | (_, Setting::Unreadable) => Setting::Unreadable,
        (ranges, lists) => {
            let ranges = ranges.value().map_or(&[][..], |given| &given.0);
            let lists = lists.value().map_or(&[][..], |given| &given.0);
            let clients = Clients {
                ranges: ranges.iter().map(IpNet::trunc).collect(),
                prefix_lists: lists.iter().cloned().collect(),
            };
            let given = if ranges.is_empty() && lists.is_empty() { None } else { Some(clients) };
            given.into()
        }
    }
}
