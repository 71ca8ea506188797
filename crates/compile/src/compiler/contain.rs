//! A bug that one object sets off must not stop every replica, each time that it starts.

use std::panic::{AssertUnwindSafe, catch_unwind};

use narthex_model::{Consequence, Diagnosis, FieldPath, ObjectName, Reason, Subject};

use super::{Built, Compiler, Unit, build_ingress};
use crate::incremental::Reads;
use crate::objects::Ingress;
use crate::shared::{CLASS_ANNOTATION, Context};

pub(super) const PROBLEM: &str = "narthex has a bug, and failed to compile this";
/// They say where an Ingress's rules stand.
const PLACING: [&str; 6] =
    [CLASS_ANNOTATION, "/canary", "/use-regex", "/group.name", "/group.order", "/listen-ports"];

/// Building only reads the compiler, so a panic leaves nothing half done.
pub(super) fn caught<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}

impl Compiler {
    pub(super) fn build_or_contain(
        &self,
        unit: &Unit,
        reads: &Reads,
        diagnoses: &mut Vec<Diagnosis>,
    ) -> Option<Built> {
        caught(|| self.build(unit, reads, diagnoses)).unwrap_or_else(|| {
            let (subject, refusal) = match unit {
                Unit::Ingress(name) => {
                    (Subject::ingress(name.clone()), caught(|| self.refusal(name, reads)).flatten())
                }
                _ => (Subject::Controller, None),
            };
            let outcome =
                if refusal.is_some() { "its requests get 503" } else { "it stays as it was" };
            *diagnoses = vec![Diagnosis {
                subject,
                reason: Reason::InternalError,
                field: if let Unit::Host(name) = unit {
                    FieldPath::label(format_args!("host {name}"))
                } else {
                    FieldPath::label("routes")
                },
                position: None,
                problem: format!("{PROBLEM}, so {outcome}"),
                fix: "Undo the last change, and report it with the panic from the log".into(),
                consequence: if refusal.is_some() {
                    Consequence::Refuses
                } else {
                    Consequence::Warns
                },
            }];
            Some(refusal.unwrap_or(Built::Nothing))
        })
    }

    /// Its bare rules, behind a guard that neither dialect can apply. Left out, its paths would fall
    /// through to a wider rule.
    fn refusal(&self, name: &ObjectName, reads: &Reads) -> Option<Built> {
        let context = &Context { options: &self.options, store: &self.store, reads };
        let mut bare = Ingress::clone(self.store.ingresses.get(name, reads)?);
        bare.annotations.retain(|(key, _)| PLACING.iter().any(|end| key.ends_with(end)));
        let guards = [
            self.options.annotation("whitelist-source-range"),
            "alb.ingress.kubernetes.io/inbound-cidrs".into(),
        ];
        bare.annotations.extend(guards.map(|key| (key, "nobody".into())));
        bare.annotations.sort();
        Some(build_ingress(name, Some(&bare), context, self.settings.as_ref()?, &mut Vec::new()))
    }
}

#[cfg(test)]
pub(super) mod tests {
    use narthex_model::Action;

    use super::*;
    use crate::{Options, Update, manifests};

    pub(in crate::compiler) fn trip(ingress: Option<&Ingress>) {
        assert!(ingress.is_none_or(|ingress| ingress.annotation("test/panic").is_none()));
    }

    fn put(compiler: &mut Compiler, name: &str, class: &str, annotation: &str) {
        let text = format!(
            "{{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {{name: {name}, annotations: {{kubernetes.io/ingress.class: {class}, {annotation}}}}},
            spec: {{rules: [{{host: a.test, http: {{paths: [{{path: /{name}, pathType: Exact, backend: {{service: {{name: web, port: {{number: 80}}}}}}}}]}}}}]}}}}"
        );
        manifests::parse(text.as_bytes())
            .unwrap()
            .into_iter()
            .for_each(|object| compiler.apply(Update::Put(object)));
    }

    #[test]
    fn an_ingress_that_sets_off_a_panic_refuses_until_it_is_changed_and_harms_no_other() {
        for class in ["nginx", "alb"] {
            let mut compiler = Compiler::new(Options { serve_alb: true, ..Options::default() });
            put(&mut compiler, "good", "nginx", "");
            put(&mut compiler, "bad", class, "test/panic: now");
            let compiled = compiler.compile().unwrap();
            let hosts = compiled
                .snapshot
                .iter()
                .flat_map(|it| it.listeners.values())
                .flat_map(|it| it.hosts.sorted());
            let routes =
                Vec::from_iter(hosts.flat_map(|host| host.rules.iter()).map(|rule| &rule.route));
            let action =
                |path| &routes.iter().find(|route| route.origin.path == path).unwrap().action;
            assert!(
                matches!(action("/bad"), Action::Reply(reply) if reply.status == 503),
                "{class}"
            );
            assert!(matches!(action("/good"), Action::Forward(_)));
            let is_told = |compiled: &crate::Compiled| {
                compiled.diagnoses().iter().any(|it| it.reason == Reason::InternalError)
            };
            assert!(is_told(&compiled));

            put(&mut compiler, "bad", class, "");
            assert!(!is_told(&compiler.compile().unwrap()));
        }
    }
}
