//! Puts a directive that is not honoured into words.

use narthex_model::{Consequence, ObjectName, Reason};

use super::directives::{Instead, Unhonoured};
use crate::Options;
use crate::report::Finding;

pub(crate) const ALL_CLOSED: &str = "the snippet's ports stay closed";

impl Unhonoured {
    /// `refusal` is what follows if it cannot be skipped. Without an owner, it is a ConfigMap's.
    pub(crate) fn finding(
        &self,
        refusal: &str,
        owner: Option<&ObjectName>,
        options: &Options,
    ) -> Finding {
        let Self { at, name, why, outcome, lacks_declaration, .. } = self;
        let (instead, fix) = match outcome {
            Instead::Needless => {
                let problem = format!("{name} is not needed, as {why}");
                let fix = "It can be deleted, with its auth_request_set, once ingress-nginx no longer serves this";
                let finding = Finding::new(Reason::UnsupportedDirective, problem, fix).at(*at);
                return finding.with_consequence(Consequence::Warns);
            }
            Instead::Refused => {
                let on = owner.map(|owner| format!("@{owner}")).unwrap_or_default();
                let fix = format!(
                    "Mend or remove it, or start narthex with --ignore-unsupported={name:.80}{on} to serve without it. If it is a guard, the route is open without it"
                );
                (refusal, fix)
            }
            Instead::Partial => ("only the rest of it holds", "Mend it".into()),
            Instead::Skipped => ("it is skipped", "Mend or remove it".into()),
        };
        let finding = Finding::new(Reason::UnsupportedDirective, self.problem(), fix);
        let finding = finding.unless_configured(*lacks_declaration && options.assumes_settings);
        finding.at(*at).so(instead).refusing(*outcome == Instead::Refused)
    }

    /// The same for a snippet of TCP and UDP, where a fault closes ports.
    pub(crate) fn finding_in_stream(&self) -> Finding {
        let refuses = self.outcome == Instead::Refused;
        let instead = match (refuses, self.is_confined) {
            (false, _) => "it is skipped",
            (true, true) => "the ports of its server stay closed",
            (true, false) => ALL_CLOSED,
        };
        let finding =
            Finding::new(Reason::UnsupportedDirective, self.problem(), "Mend or remove it");
        finding.at(self.at).so(instead).refusing(refuses)
    }

    fn problem(&self) -> String {
        format!("{:.80} cannot be honoured, as {}", self.name, self.why)
    }
}
