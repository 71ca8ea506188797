//! The CORS filter.

use http::StatusCode;
use narthex_model::{
    Condition, FieldPath, Pattern, Provenance, Reply, ResponseStep, SetHeader, Step, Template,
    Variable,
};

use super::RouteCompiler;
use crate::dialects::gateway::fault::Fault;
use crate::objects::gateway::CorsFilter;

const DEFAULT_MAX_AGE: u32 = 5;

pub(super) struct Cors {
    /// It answers every preflight. One from an origin that is not allowed only lacks the headers.
    pub(super) preflight: Step,
    pub(super) response: Vec<ResponseStep>,
}

impl RouteCompiler<'_> {
    pub(super) fn cors(&mut self, spec: &CorsFilter, field: &FieldPath) -> Result<Cors, Fault> {
        let header = |name: &str| Template::from(Variable::Header(name.into()));
        let has = |name| !Condition::equals(header(name), "");
        let is_allowed = if has_star(&spec.allow_origins) {
            has("origin")
        } else {
            let origins =
                Vec::from_iter(spec.allow_origins.iter().map(|origin| origin_pattern(origin)));
            let pattern = self
                .pattern(&format!("^(?i:{})$", origins.join("|")), &field.child("allowOrigins"))?;
            Condition::All(vec![has("origin"), Condition::Matches(header("origin"), pattern)])
        };
        let is_preflight = Condition::All(vec![
            Condition::equals(Variable::Method, "OPTIONS"),
            has("origin"),
            has("access-control-request-method"),
        ]);

        // With credentials a browser takes a star for a name, so what it has asked for is echoed.
        let list = |names: &[String], asked| {
            if has_star(names) { header(asked) } else { names.join(", ").as_str().into() }
        };
        let exposed =
            spec.expose_headers.iter().filter(|name| *name != "*" || !spec.allow_credentials);
        let exposed = Vec::from_iter(exposed.map(String::as_str)).join(", ");
        let max_age = spec.max_age.unwrap_or(DEFAULT_MAX_AGE).to_string();
        let set = |name, value: Template| {
            ResponseStep::Set(SetHeader::new(&format!("Access-Control-{name}"), value))
        };
        let for_preflight = vec![
            set("Allow-Methods", list(&spec.allow_methods, "access-control-request-method")),
            set("Allow-Headers", list(&spec.allow_headers, "access-control-request-headers")),
            set("Max-Age", max_age.as_str().into()),
        ];
        let granted = vec![
            set("Allow-Origin", header("origin")),
            set("Allow-Credentials", if spec.allow_credentials { "true" } else { "" }.into()),
            set("Expose-Headers", exposed.as_str().into()),
            ResponseStep::When(is_preflight.clone(), for_preflight),
        ];
        Ok(Cors {
            preflight: Step::When(
                is_preflight,
                vec![Step::Reply(Reply::fixed(StatusCode::NO_CONTENT))],
            )
            .by(Provenance::field_of(self.route.clone(), field.clone())),
            response: vec![
                // The filter alone decides, whatever the pod allows.
                ResponseStep::RemoveFamily("Access-Control-".into()),
                ResponseStep::Add(SetHeader::new("Vary", "Origin")),
                ResponseStep::When(is_allowed, granted),
            ],
        })
    }
}

fn has_star(names: &[String]) -> bool {
    names.iter().any(|name| name == "*")
}

/// A star stands for any number of labels, and a scheme's usual port may be left out.
fn origin_pattern(origin: &str) -> String {
    let usual_port = if origin.starts_with("https:") { ":443" } else { ":80" };
    let bare = origin.strip_suffix(usual_port).unwrap_or(origin);
    let parts = Vec::from_iter(bare.split('*').map(Pattern::escape));
    format!("{}(?:{usual_port})?", parts.join("[a-z0-9.-]+"))
}
