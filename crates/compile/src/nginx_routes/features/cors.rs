//! The `cors-` annotations.

use http::StatusCode;
use narthex_model::{Condition, Reply, ResponseStep, SetHeader, Step, Template, Variable};

use super::RouteBuilder;

impl RouteBuilder<'_, '_> {
    /// The step that answers preflights, and those that add the headers.
    pub(crate) fn cors(&mut self) -> (Option<Step>, Vec<ResponseStep>) {
        let annotations = self.annotations;
        if !annotations.enable_cors {
            return (None, Vec::new());
        }
        let origins = &annotations.cors_allow_origin;
        if let Some(origin) = origins.skipped.first() {
            let problem = format!("{origin:?} has no scheme and matches no origin");
            self.warn("cors-allow-origin", &problem, &format!("Write https://{origin}"));
        }
        let origin = Template::from(Variable::Header("origin".into()));
        let is_allowed =
            origins.allowed.clone().map(|pattern| Condition::Matches(origin.clone(), pattern));

        let max_age = annotations.cors_max_age.to_string();
        let texts = [
            ("Allow-Credentials", if annotations.cors_allow_credentials { "true" } else { "" }),
            ("Allow-Methods", &annotations.cors_allow_methods),
            ("Allow-Headers", &annotations.cors_allow_headers),
            ("Expose-Headers", &annotations.cors_expose_headers),
            ("Max-Age", &max_age),
        ];
        let texts = texts
            .into_iter()
            .filter(|(_, text)| !text.is_empty())
            .map(|(name, text)| (name, text.into()));
        let headers = [("Allow-Origin", if is_allowed.is_some() { origin } else { "*".into() })]
            .into_iter()
            .chain(texts);
        let set = |(name, value): (&str, Template)| {
            ResponseStep::Set(SetHeader::new(&format!("Access-Control-{name}"), value))
        };

        let is_preflight =
            [Condition::equals(Variable::Method, "OPTIONS")].into_iter().chain(is_allowed.clone());
        let answer = Reply::fixed(StatusCode::NO_CONTENT).with_text("text/plain charset=UTF-8", "");
        let preflight =
            Step::When(Condition::All(is_preflight.collect()), vec![Step::Reply(answer)]);
        let headers = headers.map(set).collect();
        (
            Some(preflight.by(self.by("enable-cors"))),
            if let Some(condition) = is_allowed {
                vec![ResponseStep::When(condition, headers)]
            } else {
                headers
            },
        )
    }
}
