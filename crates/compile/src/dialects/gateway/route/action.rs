//! Where a rule sends its requests.

use std::sync::Arc;

use http::StatusCode;
use narthex_model::{
    Action, Condition, Encryption, FailureReason, FieldPath, Forward, Mirror, Origin, Protocol,
    Reason, Reply, ResponseStep, Share, Split,
};

use super::filters::Filters;
use super::matches::Test;
use super::rule::ValidRule;
use super::services::ServicePort;
use super::{RouteCompiler, timing, unsupported};
use crate::dialects::gateway::backend::{self, BackendUse};
use crate::dialects::gateway::fault::Fault;
use crate::dialects::gateway::tls_policy;
use crate::nginx_lang::headers::extended;
use crate::objects::gateway::{BackendSpec, MirrorFilter};
use crate::report::Finding;

impl RouteCompiler<'_> {
    /// `pattern` is how the rule's settings would have a request sent.
    pub(super) fn action(
        &mut self,
        rule: &ValidRule,
        pattern: &Forward,
        test: &Test,
    ) -> Result<(Origin, Action), Fault> {
        let mut common = pattern.clone();
        // A pod sees a request twice only if the rule, its settings or the ConfigMap ask for that.
        if !self.defaults.is_shared && !rule.settings.has("proxy-next-upstream") {
            common.retry.only_unsent = true;
        }
        if !self.defaults.is_shared {
            common.redirect_header = None;
        }
        timing::apply(rule.spec, &rule.field, &mut common)?;
        rule.filters.apply(&mut common, &test.path)?;
        self.add_fallback(rule, &mut common, test)?;
        self.add_mirrors(rule, &rule.filters, &mut common);

        let mut shares = Vec::new();
        for (index, spec) in rule.spec.backend_refs.iter().enumerate() {
            shares.push(self.share(
                rule,
                spec,
                rule.field.child("backendRefs").index(index),
                &common,
                test,
            )?);
        }
        shares.retain(|share| share.weight > 0);
        let origin = self.origin(rule.field.clone(), &test.text);
        Ok(match <[Share; 1]>::try_from(shares) {
            Ok([only]) => (only.origin, only.action),
            Err(shares) if shares.is_empty() => (origin, self.refusal()),
            Err(shares) => (origin, Action::Split(Box::new(Split { shares, cookie: None }))),
        })
    }

    /// The Service that `default-backend` names.
    fn add_fallback(
        &mut self,
        rule: &ValidRule,
        common: &mut Forward,
        test: &Test,
    ) -> Result<(), Fault> {
        let Some(fallback) = &rule.settings.fallback else { return Ok(()) };
        let field = rule.field.child("filters");
        // Error pages are always fetched without TLS.
        if let Some(policy) = tls_policy::any_for(&fallback.service, self.context) {
            let problem =
                format!("narthex cannot apply BackendTLSPolicy {policy} to a default-backend");
            return Err(unsupported(field, problem, "Name another Service in its RouteSettings"));
        }
        if let Some(Action::Forward(forward)) = &mut common.fallback {
            rule.filters.apply(forward, &test.path)?;
        }
        self.found.backends.push(BackendUse {
            id: backend::id(fallback, &[]),
            backend: fallback.clone(),
            field,
            tuning: None,
            if_empty: "default-backend has no effect",
        });
        Ok(())
    }

    fn share(
        &mut self,
        rule: &ValidRule,
        spec: &BackendSpec,
        field: FieldPath,
        common: &Forward,
        test: &Test,
    ) -> Result<Share, Fault> {
        let filters = self.filters(&spec.filters, &field)?;
        if filters.cors.is_some() || !filters.extensions.is_empty() {
            let problem = "CORS and RouteSettings act before a backend is chosen";
            let fault =
                unsupported(field.child("filters"), problem, "Move that filter to the rule");
            return Err(Fault { reason: "IncompatibleFilters", ..fault });
        }
        let weight = spec.weight.unwrap_or(1);
        let origin = self.origin(field.clone(), &test.text);
        if let Some(reply) = self.redirect(&filters, &test.path)? {
            return Ok(Share { weight, origin, action: Action::Reply(reply) });
        }
        let found = self.service_port(&spec.reference(), &field).and_then(|port| {
            let if_empty = if weight == 0 {
                "it would get 503 if it had a weight"
            } else {
                "its requests get 503"
            };
            Ok((self.forward_to(&port, &field, rule, common, if_empty)?, port))
        });
        let (mut forward, port) = match found {
            Ok(found) => found,
            Err(fault) => {
                let consequence = if self.is_grpc() {
                    "its share of the calls gets UNAVAILABLE"
                } else {
                    "its share of the requests gets 500"
                };
                self.found.unresolved.push(fault.so(consequence));
                return Ok(Share { weight, origin, action: self.refusal() });
            }
        };
        filters.apply(&mut forward, &test.path)?;
        self.add_mirrors(rule, &filters, &mut forward);
        if !filters.response.is_empty() {
            // A snippet replaces the bare removals among a pod's steps with its own.
            let always = ResponseStep::When(Condition::All(Vec::new()), filters.response);
            forward.response = extended(&forward.response, vec![always]);
        }
        Ok(Share {
            weight,
            origin: port.behind(origin),
            action: Action::Forward(Box::new(forward)),
        })
    }

    /// A gRPC client takes 503 for UNAVAILABLE.
    fn refusal(&self) -> Action {
        let status = if self.is_grpc() {
            StatusCode::SERVICE_UNAVAILABLE
        } else {
            StatusCode::INTERNAL_SERVER_ERROR
        };
        Action::Reply(Reply::error(status, FailureReason::BackendNotFound))
    }

    fn forward_to(
        &mut self,
        port: &ServicePort,
        field: &FieldPath,
        rule: &ValidRule,
        common: &Forward,
        if_empty: &'static str,
    ) -> Result<Forward, Fault> {
        let mut forward = common.clone();
        if !rule.settings.has("backend-protocol") {
            self.follow_app_protocol(port, field, &mut forward)?;
        }
        if let Some(tls) = self.tls_towards(port, field)? {
            forward.encryption = Encryption::Tls;
            forward.tls = Some(tls);
        }

        let tuning = &rule.settings.tuning;
        let mut tuned_by = Vec::new();
        if tuning.settings.is_some() {
            tuned_by.push(self.route.name.namespace());
            tuned_by.extend(
                rule.filters.extensions.iter().map(|(_, reference)| reference.name.as_str()),
            );
            tuned_by.push(self.route.kind.kind);
        }
        if self.defaults.is_shared {
            tuned_by.push("shared address");
        }
        forward.backend = backend::id(&port.backend, &tuned_by);
        self.found.backends.push(BackendUse {
            id: forward.backend.clone(),
            backend: port.backend.clone(),
            field: field.clone(),
            tuning: Some(tuning.clone()),
            if_empty,
        });
        Ok(forward)
    }

    fn follow_app_protocol(
        &self,
        port: &ServicePort,
        field: &FieldPath,
        forward: &mut Forward,
    ) -> Result<(), Fault> {
        match port.app_protocol {
            "kubernetes.io/h2c" | "grpc" => {
                forward.protocol = Protocol::Http2;
                // Either side may stream.
                forward.buffering.request = forward.retry.non_idempotent && !self.is_grpc();
                forward.buffering.response = false;
            }
            "https" => forward.encryption = Encryption::Tls,
            "kubernetes.io/wss" if !self.is_grpc() => forward.encryption = Encryption::Tls,
            "kubernetes.io/ws" if !self.is_grpc() => {}
            other if other.starts_with("kubernetes.io/") => {
                let problem = format!(
                    "the Service's port has appProtocol {other:.80}, which a {} cannot speak",
                    self.route.kind.kind
                );
                let finding = Finding::new(
                    Reason::UnsupportedBackend,
                    problem,
                    "Change that, or name another port",
                );
                return Err(Fault::new("UnsupportedProtocol", field.clone(), finding));
            }
            _ => {}
        }
        Ok(())
    }

    fn add_mirrors(&mut self, rule: &ValidRule, filters: &Filters, forward: &mut Forward) {
        let mut mirrors = Vec::new();
        for (field, spec) in &filters.mirrors {
            match self.mirror(rule, spec, &field.child("backendRef"), forward) {
                Ok(mirror) => mirrors.push(mirror),
                Err(fault) => self.found.unresolved.push(fault.so("nothing is mirrored there")),
            }
        }
        forward.mirrors = extended(&forward.mirrors, mirrors);
    }

    fn mirror(
        &mut self,
        rule: &ValidRule,
        spec: &MirrorFilter,
        field: &FieldPath,
        original: &Forward,
    ) -> Result<Mirror, Fault> {
        let port = self.service_port(&spec.backend_ref, field)?;
        let plain = &rule.settings.features.forward;
        // The copy is the pod's request, and goes its own way.
        let common = Forward {
            headers: original.headers.clone(),
            added_headers: original.added_headers.clone(),
            path: original.path.clone(),
            mirrors: Arc::default(),
            ..plain.clone()
        };
        let forward = self.forward_to(&port, field, rule, &common, "nothing is mirrored there")?;
        let (count, total) = match &spec.fraction {
            Some(fraction) => (fraction.numerator, fraction.denominator.unwrap_or(100)),
            None => (spec.percent.unwrap_or(100), 100),
        };
        Ok(Mirror::Backend { forward: Box::new(forward), count, total })
    }
}
