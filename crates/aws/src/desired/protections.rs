//! WAF and Shield on a load balancer, and mutual TLS on a port. Each stays as it is unless a member
//! speaks of it.

use std::collections::BTreeMap;

use narthex_compile::spec::{LoadBalancerSpec, MutualTls, Protection, Setting};
use narthex_model::Reason;

use super::settle::{Current, field, resolved, settle, settle_at};
use super::{Draft, DraftMember, Objections};
use crate::diagnosis::PartialDiagnosis;
use crate::resources::{Attachment, Id, Tls};

impl Draft<'_> {
    pub(super) fn protections(&self) -> Result<BTreeMap<Protection, Attachment>, Objections> {
        let mut all = self.found.protections.clone();
        for protection in [Protection::Waf, Protection::WafClassic, Protection::Shield] {
            let askers =
                || self.served().filter(|it| it.spec.protections.contains_key(&protection));
            let Some(newest) = askers().max_by_key(|member| member.spec.created) else { continue };
            let place = |subject: &_| {
                let own = askers().find(|member| member.spec.subject == *subject).unwrap_or(newest);
                field(subject, own.spec.protections.get(&protection).map_or("", |it| it.key))
            };
            let current =
                Current::of(self.found.protections.get(&protection), |old| Some(old.value.clone()));
            let value = settle_at(place, &self.members, current, |spec| {
                self.asked_protection(spec, protection)
            })?;
            if let Some(value) = value {
                let owner = Some(newest.spec.subject.clone());
                all.insert(protection, Attachment { value, own_id: None, owner });
            }
        }
        Ok(all)
    }

    /// `Is(None)` turns it off.
    pub(super) fn asked_protection(
        &self,
        spec: &LoadBalancerSpec,
        protection: Protection,
    ) -> Result<Setting<Option<Id>>, PartialDiagnosis> {
        let Some(asked) = spec.protections.get(&protection) else { return Ok(Setting::None) };
        let switched_off = self.options.flag_against(protection).map(|flag| {
            let problem = format!("narthex-aws runs with {flag}=false");
            PartialDiagnosis::new(
                Reason::UnsupportedAnnotation,
                problem,
                "Remove that flag, or this",
            )
        });
        match (switched_off.or(self.lookups.unread.get(&protection).cloned()), &asked.value) {
            (Some(_), Setting::Is(None)) => Ok(Setting::None),
            (Some(problem), _) => Err(problem),
            (None, value) if protection == Protection::Waf => resolved(value, |acl| {
                acl.as_ref().map(|name| arn_of(name, &self.lookups.web_acls)).transpose()
            }),
            (None, value) => Ok(value.clone()),
        }
    }

    pub(super) fn mutual_tls(
        &self,
        port: u16,
        users: &[DraftMember],
        old: Option<&Tls>,
    ) -> Result<Option<MutualTls>, Objections> {
        let with_arn = |asked: &MutualTls| {
            let store =
                asked.trust_store.as_ref().map(|name| arn_of(name, &self.lookups.trust_stores));
            Ok(MutualTls { trust_store: store.transpose()?, ..asked.clone() })
        };
        let current = Current::of(old, |old| Some(old.mutual.clone()));
        let asked = settle("mutual-authentication", users, current, |spec| {
            let own = match &spec.mutual_tls {
                Setting::Is(by_port) => by_port.get(&port).into(),
                Setting::Unreadable => Setting::Unreadable,
                Setting::None => Setting::None,
            };
            resolved(&own, |asked| asked.as_ref().map(with_arn).transpose())
        })?;
        Ok(asked.unwrap_or_else(|| old?.mutual.clone()))
    }
}

/// An ARN is not looked up, and AWS is its judge.
fn arn_of(
    name: &String,
    known: &BTreeMap<String, Result<Id, PartialDiagnosis>>,
) -> Result<Id, PartialDiagnosis> {
    known.get(name).cloned().unwrap_or_else(|| Ok(name.clone()))
}
