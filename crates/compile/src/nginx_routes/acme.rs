//! The paths on which an ACME server checks a host. A refusal spares them, or the host could not
//! renew its certificate.

use std::sync::{Arc, LazyLock};

use http::StatusCode;
use narthex_model::{
    Case, Condition, FailureReason, Pattern, Provenance, Reply, Route, Step, Variable,
};

const FOLDER: &str = "/.well-known/acme-challenge";

/// It goes by the target as it was sent, which is what the pod gets. So no spelling that a pod might
/// read as another path is spared.
static IS_CHALLENGE: LazyLock<Arc<Condition>> = LazyLock::new(|| {
    let source = format!(r"^{}/[\w-][\w.=-]*(?:\?|$)", Pattern::escape(FOLDER));
    let pattern = Pattern::new(&source, Case::Sensitive);
    let matches = pattern.map(|pattern| Condition::Matches(Variable::Target.into(), pattern));
    Arc::new(matches.unwrap_or(Condition::Any(Vec::new())))
});

/// Whether an Ingress's path takes only challenges, also as a regular expression.
pub(crate) fn is_challenge_path(path: &str) -> bool {
    path.strip_prefix(FOLDER)
        .is_some_and(|rest| rest.is_empty() || (rest.starts_with('/') && !rest.contains('|')))
}

pub(crate) fn is_challenge() -> Arc<Condition> {
    IS_CHALLENGE.clone()
}

/// The same route, answering all but challenges with `status`.
pub(crate) fn only_for_challenges(mut route: Route, status: StatusCode) -> Route {
    let refusal = vec![Step::Reply(Reply::error(status, FailureReason::RouteRefused))];
    let by = Provenance::Other("a refusal, which spares only ACME's challenges");
    route.steps.insert(0, Step::When(!Condition::clone(&IS_CHALLENGE), refusal).by(by));
    route
}
