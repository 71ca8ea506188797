//! Rewrites of the URL and the host.

use std::collections::{BTreeMap, BTreeSet};

use std::sync::Arc;

use narthex_model::{
    Assignment, Case, Condition, Encoding, Lookup, Part, Step, Template, Variable, template,
};
use serde_json::json;

use super::matching::regex;
use crate::dialects::alb::tables::json::{Rewrite, Rewrites, Transform};
use crate::objects::{Ingress, IngressBackend};

/// Holds the host that pods get, if it was rewritten.
pub(crate) const HOST_SLOT: &str = "rewritten host";
const REST: &str = "narthex_rest";

pub(crate) fn steps(transforms: Vec<Transform>) -> Result<Vec<Step>, String> {
    let mut url = None;
    let mut host = None;
    for Transform { r#type: kind, url_rewrite_config, host_header_rewrite_config } in transforms {
        let only = |config: Option<Rewrites>| {
            let rewrites = config.unwrap_or_default().rewrites;
            <[_; 1]>::try_from(rewrites)
                .map(|[one]| one)
                .map_err(|_| format!("{kind} needs exactly one rewrite"))
        };
        let earlier = match kind.as_str() {
            "url-rewrite" => url.replace(rewrite_url(&only(url_rewrite_config)?)?),
            "host-header-rewrite" => {
                host.replace(rewrite_host(&only(host_header_rewrite_config)?)?)
            }
            _ => return Err(format!("there is no transform {kind:?}")),
        };
        if earlier.is_some() {
            return Err(format!("a rule can have only one {kind}"));
        }
    }
    Ok(url.into_iter().chain(host).collect())
}

/// It sees the path that the rule matched, so that no spelling of it can climb out of the new one.
/// The query is its business only if the expression asks for a question mark.
fn rewrite_url(rewrite: &Rewrite) -> Result<Step, String> {
    use Variable::{Encoded, Path, Query, QueryMark};
    let path = template![Encoded(Encoding::Path, Box::new(Path))];
    let query = template![QueryMark, Query];
    let (subject, kept) = if rewrite.regex.contains(r"\?") {
        (path.then(query), Template::default())
    } else if rewrite.replace.contains('?') {
        let exact = [(Vec::new(), Template::default())].into_iter().collect();
        let joined = Lookup {
            key: Query.into(),
            exact,
            otherwise: template!["&", Query],
            ..Lookup::default()
        };
        (path, Variable::Lookup(Arc::new(joined)).into())
    } else {
        (path, query)
    };
    let (matches, result) = substitution(subject, rewrite, Case::Sensitive)?;
    Ok(Step::When(matches, vec![Step::SetTarget(result.then(kept))]))
}

fn rewrite_host(rewrite: &Rewrite) -> Result<Step, String> {
    let (matches, value) = substitution(Variable::Host.into(), rewrite, Case::Insensitive)?;
    Ok(Step::When(matches, vec![Step::Store(Assignment { slot: HOST_SLOT.into(), value })]))
}

/// A test, and then the subject with the part that matched replaced.
fn substitution(
    subject: Template,
    Rewrite { regex: source, replace }: &Rewrite,
    case: Case,
) -> Result<(Condition, Template), String> {
    regex(source, case)?;
    // The two groups in front move the user's along, and the second stands for $0.
    let pattern = regex(&format!("^(.*?)({source})(?P<{REST}>.*)$"), case)?;
    let mut parts = vec![Part::from(Variable::Capture(1))];
    let mut pieces = replace.split('$');
    parts.extend(pieces.next().map(Part::from));
    for piece in pieces {
        let (number, rest) = match piece.strip_prefix('{').and_then(|inner| inner.split_once('}')) {
            Some(braced) => braced,
            None => piece.split_at(piece.bytes().take_while(u8::is_ascii_digit).count()),
        };
        let number: u8 = number
            .parse()
            .map_err(|_| format!("in {replace:?}, a $ names no group by its number"))?;
        parts.extend([Variable::Capture(usize::from(number) + 2).into(), rest.into()]);
    }
    parts.push(Variable::Slot(REST.into()).into());
    Ok((Condition::Matches(subject, pattern), parts.into_iter().collect()))
}

/// The annotations that do on an ALB what ingress-nginx does with this `rewrite-target`.
pub(crate) fn equivalent_of_rewrite_target(target: &str, ingress: &Ingress) -> String {
    let mut by_service = BTreeMap::<_, BTreeSet<_>>::new();
    for path in ingress.rules.iter().flat_map(|rule| &rule.paths) {
        if let IngressBackend::Service { name, .. } = &path.backend {
            let start =
                if target.contains('$') { &path.path } else { path.path.trim_end_matches('*') };
            let rewrites = json!([{"regex": format!("^{start}.*"), "replace": target}]);
            let transform = format!(
                r#"[{{"type":"url-rewrite","urlRewriteConfig":{{"rewrites":{rewrites}}}}}]"#
            );
            by_service.entry(name).or_default().insert(transform);
        }
    }
    let mut lines = Vec::new();
    for (service, transforms) in by_service {
        // A name has one rewrite, so a second annotation would replace the first.
        let is_shared = transforms.len() > 1;
        for (index, transform) in transforms.iter().enumerate() {
            let name =
                if is_shared { format!("{service}-{}", index + 1) } else { service.to_string() };
            lines.push(format!("alb.ingress.kubernetes.io/transforms.{name}: '{transform}'"));
        }
        if is_shared {
            lines.push(format!(
                "an action of each such name, for its path, that forwards to {service}"
            ));
        }
    }
    lines.join(" and ")
}
