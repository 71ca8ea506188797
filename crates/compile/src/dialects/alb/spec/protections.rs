//! What guards a whole ALB or a whole port: WAF, Shield and mutual TLS.

use std::collections::BTreeMap;

use narthex_model::Reason;

use super::Setting;
use super::read::setting;
use crate::dialects::alb::tables::ingress::MUTUAL_AUTH;
use crate::dialects::alb::tables::json::MutualAuth;
use crate::keys::{Key, Reader, keys};
use crate::report::Finding;

keys! {
    pub(super) PROTECTION_KEYS:
    /// A web ACL of WAF, or `none`. It wins over the next.
    ACL_NAME: String = "wafv2-acl-name";
    /// The same by its ARN.
    ACL_ARN: String = "wafv2-acl-arn";
    /// A web ACL of WAF Classic, or `none`.
    CLASSIC_ACL: String = "waf-acl-id";
    /// Its older name.
    OLD_CLASSIC_ACL: String = "web-acl-id";
    /// Whether Shield Advanced protects it.
    SHIELD: bool = "shield-advanced-protection";
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protection {
    Waf,
    WafClassic,
    Shield,
}

/// What one member asks of one of them.
#[derive(Clone, Debug, PartialEq)]
pub struct AskedProtection {
    /// The annotation that asks.
    pub key: &'static str,
    /// The ACL by its ARN, name or ID, or [`Protection::ON`]. `None` turns it off.
    pub value: Setting<Option<String>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct MutualTls {
    /// `verify` or `passthrough`.
    pub mode: String,
    /// By its ARN or its name.
    pub trust_store: Option<String>,
    pub ignores_expiry: bool,
    pub advertises_authorities: bool,
}

impl Protection {
    /// Shield is there or not, and has nothing to name.
    pub const ON: &str = "on";
}

/// Those that the Ingress says nothing of are absent.
pub(super) fn read(reader: &Reader) -> BTreeMap<Protection, AskedProtection> {
    let acl = |keys: [&Key<String>; 2]| {
        let is_given =
            |key: &&Key<String>| reader.text(key.0.name).is_some_and(|it| !it.is_empty());
        let key = keys.into_iter().find(is_given)?;
        let value = setting(reader, key, |text| if text == "none" { None } else { Some(text) });
        Some(AskedProtection { key: key.0.name, value })
    };
    let shield =
        setting(reader, &SHIELD, |is_on| if is_on { Some(Protection::ON.into()) } else { None });
    let shield = Some(shield).filter(|value| *value != Setting::None);
    let all = [
        (Protection::Waf, acl([&ACL_NAME, &ACL_ARN])),
        (Protection::WafClassic, acl([&CLASSIC_ACL, &OLD_CLASSIC_ACL])),
        (Protection::Shield, shield.map(|value| AskedProtection { key: SHIELD.0.name, value })),
    ];
    all.into_iter().filter_map(|(protection, asked)| Some((protection, asked?))).collect()
}

/// By the port. `None` turns it off there.
pub(super) fn mutual_tls(
    reader: &Reader,
    tls_ports: &[u16],
) -> Setting<BTreeMap<u16, Option<MutualTls>>> {
    setting(reader, &MUTUAL_AUTH, |given| given.0).and_then(|entries| {
        let all = entries.iter().map(|entry| Ok((entry.port, of_entry(entry, tls_ports)?)));
        let refuse = |(problem, fix): (String, &str)| {
            reader.refuse(MUTUAL_AUTH.0.name, Finding::new(Reason::InvalidAnnotation, problem, fix))
        };
        all.collect::<Result<_, _>>().map_err(refuse).ok()
    })
}

/// The error is a problem and its fix.
fn of_entry(
    entry: &MutualAuth,
    tls_ports: &[u16],
) -> Result<Option<MutualTls>, (String, &'static str)> {
    let MutualAuth { port, mode, .. } = entry;
    let trust_store = entry.trust_store.clone().filter(|name| !name.is_empty());
    let advertises = entry.advertise_trust_store_ca_names.as_deref().unwrap_or("off");
    match (mode.as_str(), &trust_store) {
        ("off", None) => Ok(None),
        _ if !tls_ports.contains(port) => {
            Err((format!("{port} is none of its HTTPS ports"), "Add it to listen-ports"))
        }
        ("verify", Some(_)) | ("passthrough", None) if ["on", "off"].contains(&advertises) => {
            let verifies = trust_store.is_some();
            Ok(Some(MutualTls {
                mode: mode.clone(),
                trust_store,
                ignores_expiry: verifies && entry.ignore_client_certificate_expiry,
                advertises_authorities: verifies && advertises == "on",
            }))
        }
        _ => Err((
            format!("the entry for port {port} is not valid"),
            "Write the mode off or passthrough, or verify with a trustStore",
        )),
    }
}
