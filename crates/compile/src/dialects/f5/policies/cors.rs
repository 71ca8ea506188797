//! The headers of cross-origin resource sharing.

use std::sync::Arc;

use narthex_model::{
    Case, Condition, FieldPath, Pattern, ResponseStep, SetHeader, Variable, field,
};

use super::Applied;
use crate::dialects::f5::builder::Builder;
use crate::objects::f5::Cors;

const ALLOW_ORIGIN: &str = "Access-Control-Allow-Origin";
/// F5's CRD has this default, which a file and the chart's CRD lack.
const USUAL_MAX_AGE: i64 = 86_400;

impl Builder<'_> {
    pub(super) fn cors_policy(&mut self, spec: &Cors) -> Option<Applied> {
        let field = field!(spec.cors.allowOrigin);
        let add = |name, value: &str| ResponseStep::Add(SetHeader::new(name, value));
        let mut steps = match &spec.allow_origin[..] {
            all if all.iter().any(|origin| origin == "*") && spec.allow_credentials => {
                self.invalid(
                    &field,
                    "browsers send no credentials to any origin at all",
                    "List the origins, or remove allowCredentials",
                );
                return None;
            }
            [any] if any == "*" => vec![add(ALLOW_ORIGIN, "*")],
            [only] if !only.contains('*') => vec![add("Vary", "Origin"), add(ALLOW_ORIGIN, only)],
            origins => vec![add("Vary", "Origin"), self.echo_of(origins, &field)?],
        };
        steps.extend([
            add("Access-Control-Allow-Methods", &spec.allow_methods.join(", ")),
            add("Access-Control-Allow-Headers", &spec.allow_headers.join(", ")),
            add("Access-Control-Expose-Headers", &spec.expose_headers.join(", ")),
            add("Access-Control-Allow-Credentials", &spec.allow_credentials.to_string()),
            add("Access-Control-Max-Age", &spec.max_age.unwrap_or(USUAL_MAX_AGE).to_string()),
        ]);
        Some(Applied::Cors(Arc::from(steps)))
    }

    /// A star stands for one label.
    fn echo_of(&mut self, origins: &[String], field: &FieldPath) -> Option<ResponseStep> {
        let sources =
            origins.iter().map(|origin| Pattern::escape(origin).replace(r"\*", r"[^./]+"));
        let pattern = self.pattern(
            field,
            &format!("^(?:{})$", Vec::from_iter(sources).join("|")),
            Case::Insensitive,
        )?;
        let origin = Variable::Header("origin".into());
        let echo = ResponseStep::Add(SetHeader::new(ALLOW_ORIGIN, origin.clone()));
        Some(ResponseStep::When(Condition::Matches(origin.into(), pattern), vec![echo]))
    }
}
