//! A bug that one object sets off must not stop every replica, each time that it starts.

use std::panic::{AssertUnwindSafe, catch_unwind};

use narthex_model::{Diagnosis, FieldPath, Reason, Subject};

use crate::dialects::Admission;
use crate::report::Finding;

const PROBLEM: &str = "narthex has a bug, and failed to compile this";

/// `None` if the work panicked. Building only reads, so a panic leaves nothing half done.
pub(super) fn caught<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}

/// The diagnosis of a unit that keeps its last result.
pub(super) fn kept(subject: &Subject, field: FieldPath) -> Diagnosis {
    finding().so("it stays as it was").about(subject, field)
}

/// The diagnosis of an Ingress that its dialect has made refuse.
pub(super) fn refused(subject: &Subject) -> Diagnosis {
    finding().so("its requests get 503").refusing(true).about(subject, FieldPath::label("routes"))
}

pub(super) fn denial() -> Admission {
    Admission { denials: vec![format!("{PROBLEM}.")], warnings: Vec::new() }
}

fn finding() -> Finding {
    let fix = "Undo the last change, and report it with the panic from the log";
    Finding::new(Reason::InternalError, PROBLEM, fix)
}

#[cfg(test)]
pub(super) mod tests {
    use narthex_model::Action;

    use super::*;
    use crate::objects::Ingress;
    use crate::{Compiler, Options, Update, manifests};

    pub(in crate::compiler) fn trip(ingress: &Ingress) {
        assert!(ingress.annotation("test/panic").is_none());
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
                matches!(action("/bad"), Action::Reply(reply) if reply.status() == 503),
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
