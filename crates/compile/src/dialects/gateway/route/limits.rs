//! How large a route may be. Its parts multiply, and files are not held to the CRDs' limits.

use narthex_model::{FieldPath, ObjectKind, Reason, field};

use super::{RouteCompiler, rule_field, unsupported};
use crate::dialects::gateway::fault::Fault;
use crate::nginx_lang::snippets::size::ROUTE_BYTES;
use crate::nginx_routes::budget::MAX_BYTES;
use crate::objects::gateway::{HeaderFilter, RouteSpec, RuleSpec};
use crate::report::Finding;

// None of these is below what the CRDs allow.
const MAX_ENTRIES: usize = 64;
const MAX_TLS_HOSTNAMES: usize = 1024;
const MAX_MATCHES: usize = 256;

const HEADER_BYTES: usize = 128;

/// The first list that is too long for the route to be compiled at all.
pub(super) fn overlong(kind: &ObjectKind, spec: &RouteSpec) -> Option<Fault> {
    let rules = spec.rules.as_deref().unwrap_or_default();
    let max_hostnames = if kind == ObjectKind::TLS_ROUTE { MAX_TLS_HOSTNAMES } else { MAX_ENTRIES };
    let matches = rules.iter().map(|rule| rule.matches.len()).sum();
    let of_rule = |(index, rule)| overlong_in_rule(rule, &rule_field(index));
    exceeds(spec.parent_refs.len(), MAX_ENTRIES, "entries", || field!(spec.parentRefs))
        .or_else(|| {
            exceeds(spec.hostnames.len(), max_hostnames, "entries", || field!(spec.hostnames))
        })
        .or_else(|| exceeds(rules.len(), MAX_ENTRIES, "entries", || field!(spec.rules)))
        .or_else(|| exceeds(matches, MAX_MATCHES, "matches", || field!(spec.rules)))
        .or_else(|| rules.iter().enumerate().find_map(of_rule))
}

fn overlong_in_rule(rule: &RuleSpec, field: &FieldPath) -> Option<Fault> {
    let tests = rule.matches.iter().flat_map(|it| [it.headers.len(), it.query_params.len()]);
    let filters = rule.backend_refs.iter().map(|backend| backend.filters.len());
    let edits = header_modifiers(rule).flat_map(|it| [it.set.len(), it.add.len(), it.remove.len()]);
    let own = [rule.matches.len(), rule.backend_refs.len(), rule.filters.len()];
    let longest = own.into_iter().chain(tests).chain(filters).chain(edits).max()?;
    exceeds(longest, MAX_ENTRIES, "entries in one list", || field.clone())
}

fn exceeds(count: usize, max: usize, what: &str, field: impl Fn() -> FieldPath) -> Option<Fault> {
    if count <= max {
        return None;
    }
    let problem = format!("it has {count} {what}, and narthex takes {max}");
    let finding = Finding::new(Reason::InvalidRoute, problem, "Split the route");
    Some(Fault::new("UnsupportedValue", field(), finding).so_refuses("the route is not served"))
}

/// What each match of a rule takes: for every backend and mirror, a copy of the filters.
pub(super) fn bytes_per_match(rule: &RuleSpec) -> usize {
    let mirrors = rule.all_filters().filter(|filter| filter.request_mirror.is_some()).count();
    let headers =
        header_modifiers(rule).flat_map(|modifier| modifier.set.iter().chain(&modifier.add));
    let text: usize = headers.map(|it| HEADER_BYTES + it.name.len() + it.value.len()).sum();
    (rule.backend_refs.len().max(1) + mirrors).saturating_mul(ROUTE_BYTES + text)
}

fn header_modifiers(rule: &RuleSpec) -> impl Iterator<Item = &HeaderFilter> {
    let filters = rule.all_filters();
    let all = filters.flat_map(|it| [&it.request_header_modifier, &it.response_header_modifier]);
    all.filter_map(Option::as_deref)
}

impl RouteCompiler<'_> {
    /// Pays for a part of the route before it is built.
    pub(super) fn spend(
        &mut self,
        bytes: usize,
        field: &FieldPath,
        fix: &str,
    ) -> Result<(), Fault> {
        let total = self.spent.saturating_add(bytes);
        if total > MAX_BYTES {
            let problem =
                format!("with this, the route would take more than {} MiB", MAX_BYTES >> 20);
            return Err(unsupported(field.clone(), problem, fix));
        }
        *self.spent = total;
        Ok(())
    }
}
