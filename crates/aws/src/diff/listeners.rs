//! The steps for listeners and their certificates.

use std::collections::{BTreeMap, BTreeSet};

use narthex_compile::spec::Action;

use super::AwsChange::*;
use super::{AttributeOwner, Steps};
use crate::resources::{Balancer, Id, Listener, is_new};

type Listeners = BTreeMap<u16, Listener>;

impl Steps {
    /// Old rules serve until the new ones are there, unless both would exceed the quota. So do
    /// certificates.
    pub(super) fn listeners(
        &mut self,
        balancer: &Balancer,
        new: &Listeners,
        old: &Listeners,
        quotas: &BTreeMap<String, usize>,
    ) {
        let added = new
            .values()
            .flat_map(|listener| &listener.rules)
            .filter(|rule| is_new(&rule.id))
            .count();
        let present = old.values().map(|it| it.rules.len() + it.foreign_priorities.len());
        let peak = added + present.sum::<usize>();
        let most = |what: &str, default| {
            quotas.get(&format!("{what}-per-application-load-balancer")).copied().unwrap_or(default)
        };
        let is_tight = peak > most("rules", 100);
        let certificates = new
            .values()
            .chain(old.values())
            .flat_map(|it| it.certificates.iter().map(|id| (it.port, id)));
        let is_crowded = BTreeSet::from_iter(certificates).len() > most("certificates", 25);
        if is_tight {
            self.prune(new, old);
        }
        for (port, listener) in new {
            let mut old = old.get(port).cloned();
            if let Some(old) = &mut old
                && is_tight
            {
                old.rules.retain(|old| listener.rules.iter().any(|rule| rule.id == old.id));
            }
            if let Some(old) = &mut old
                && is_crowded
            {
                self.remove_certificates(listener, old);
                old.certificates.retain(|id| listener.certificates.contains(id));
            }
            self.listener(balancer, listener, old.as_ref());
        }
        self.owner = None;
        if !is_tight {
            self.prune(new, old);
        }
    }

    /// A rule may keep requests from a later one, so the last goes first.
    pub(super) fn prune(&mut self, new: &Listeners, old: &Listeners) {
        for (port, old) in old {
            let Some(new) = new.get(port) else {
                self.aws(DeleteListener(old.id.clone()));
                continue;
            };
            let unwanted =
                old.rules.iter().rev().filter(|old| new.rules.iter().all(|rule| rule.id != old.id));
            for rule in unwanted {
                self.aws(DeleteRule(rule.clone()));
            }
        }
    }

    fn listener(&mut self, balancer: &Balancer, new: &Listener, old: Option<&Listener>) {
        // A default action that forwards waits for the rules, which may keep requests from it.
        let mut first = new.clone();
        if !new.rules.is_empty() && !new.default.targets().is_empty() {
            let alike = old.filter(|old| old.protocol == new.protocol);
            first.default = alike.map_or(Action::text(404, ""), |old| old.default.clone());
        }
        self.owner.clone_from(&new.owner);
        // A default certificate that becomes an extra one is never absent.
        let has_tls = old.is_some_and(|old| old.tls.is_some());
        if has_tls {
            self.add_certificates(new, old);
        }
        let default = match old {
            Some(old) if (&old.protocol, &old.tls) == (&new.protocol, &new.tls) => &old.default,
            Some(old) => {
                let old_mutual = old.tls.as_ref().and_then(|tls| tls.mutual.clone());
                self.aws(ModifyListener { listener: first.clone(), old_mutual });
                &first.default
            }
            None => {
                self.aws(CreateListener(balancer.id.clone(), first.clone()));
                &first.default
            }
        };
        if !has_tls {
            self.add_certificates(new, old);
        }
        if let Some(old) = old {
            self.remove_certificates(new, old);
        }
        self.attributes(
            AttributeOwner::Listener,
            &new.id,
            &new.attributes,
            old.map(|old| &old.attributes),
        );
        let has_new_secret =
            old.is_some_and(|old| self.tags_before_action(&new.id, &new.tags, &old.tags));
        self.rules(balancer, new, old.map_or(&[], |old| &old.rules));
        self.owner.clone_from(&new.owner);
        if *default != new.default || has_new_secret {
            self.aws(SetDefault(new.id.clone(), new.default.clone()));
        }
        if let Some(old) = old {
            self.tags_after_action(&new.id, &new.tags, &old.tags);
        }
    }

    fn remove_certificates(&mut self, new: &Listener, old: &Listener) {
        let is_extra = |id: &&Id| new.tls.as_ref().is_some_and(|tls| tls.certificate != **id);
        let unwanted = old.certificates.difference(&new.certificates).filter(is_extra);
        for id in unwanted {
            self.aws(RemoveCertificate(new.id.clone(), id.clone()));
        }
    }

    fn add_certificates(&mut self, new: &Listener, old: Option<&Listener>) {
        let missing = new
            .certificates
            .iter()
            .filter(|id| old.is_none_or(|old| !old.certificates.contains(*id)));
        for id in missing {
            self.aws(AddCertificate(new.id.clone(), id.clone()));
        }
    }
}
