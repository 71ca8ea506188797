//! The memory that one object's routes may take. It is reckoned from the text, before anything is
//! built, so a refusal is quick and every replica comes to the same one.

use std::collections::HashSet;

use narthex_model::{FieldPath, ObjectName, Pattern, Reason, field};

use crate::Options;
use crate::nginx_lang::annotations::Annotations;
use crate::nginx_lang::snippets::size::ROUTE_BYTES;
use crate::nginx_routes::owner::OwnerKind;
use crate::objects::Ingress;
use crate::report::Finding;
use crate::shared::{Context, Referrer};

pub(crate) const MAX_BYTES: usize = 64 << 20;
/// So much of each annotation is part of that.
const USUAL_ANNOTATION_LENGTH: usize = 256;
/// Text grows as it is parsed, most of all if it is full of variables.
const BYTES_PER_CHARACTER: usize = 16;
const RANGE_BYTES: usize = 20;
const HEADER_BYTES: usize = 128;
/// The ends of the names of annotations that all routes of an Ingress share, however long they are.
const SHARED_ANNOTATIONS: [&str; 6] =
    ["-source-range", "-allowlist", "-whitelist", "-snippet", "server-alias", "cors-allow-origin"];

pub(crate) struct Budget {
    pub(crate) kind: OwnerKind,
    spent: usize,
    pub(crate) paths: usize,
    pub(crate) hosts: usize,
    /// How many copies of its guards and response headers snippets make.
    pub(crate) copies: usize,
    /// The first field that did not fit, and why.
    excess: Option<(FieldPath, Finding)>,
    /// What its paths take beyond that, should another Ingress make patterns of them.
    dormant_patterns: usize,
}

impl Budget {
    /// A budget of which nothing is spent yet.
    pub(crate) fn new(kind: OwnerKind, paths: usize, hosts: usize) -> Self {
        Self { kind, spent: 0, paths, hosts, copies: 0, excess: None, dormant_patterns: 0 }
    }

    /// A budget with the routes of the Ingress's paths and their patterns paid for.
    pub(crate) fn of(ingress: &Ingress, annotations: &Annotations, options: &Options) -> Self {
        let paths = || ingress.rules.iter().flat_map(|rule| &rule.paths).map(|path| &*path.path);
        let hosts = ingress.rules.len().max(1);
        // Each host also has a `/`.
        let count = paths().count() + hosts;
        let mut budget = Self::new(OwnerKind::Ingress, count, hosts);
        budget.spend(|| field!(spec.rules), count * ROUTE_BYTES, "Split the Ingress");

        let annotated = ingress.annotations.iter().map(|(key, text)| (key, text));
        let annotated = annotated.filter(|(key, _)| key.starts_with(&options.annotations_prefix));
        budget.pay_for_text(annotated, FieldPath::annotation);

        let is_rewritten = annotations.rewrite_target.is_some();
        let size = |path: &str| {
            let of_rewrite = if is_rewritten { Pattern::size_of(path) } else { 0 };
            Pattern::size_of(&format!("^{path}")).saturating_add(of_rewrite)
        };
        let distinct: HashSet<&str> = paths().collect();
        let patterns = distinct.into_iter().map(size).fold(0, usize::saturating_add);
        if annotations.use_regex || is_rewritten {
            budget.spend(|| field!(spec.rules), patterns, SMALLER_PATTERNS);
        } else {
            budget.dormant_patterns = patterns;
        }
        budget
    }

    /// Pays for the annotations of which each route has a copy.
    pub(crate) fn pay_for_text<'a>(
        &mut self,
        annotations: impl Iterator<Item = (&'a String, &'a String)>,
        field: fn(&str) -> FieldPath,
    ) {
        for (key, text) in annotations {
            if !SHARED_ANNOTATIONS.iter().any(|end| key.ends_with(end)) {
                let each = text.len().saturating_sub(USUAL_ANNOTATION_LENGTH) * BYTES_PER_CHARACTER;
                let fix = "Shorten it, or give it to fewer paths";
                self.spend(|| field(key), each.saturating_mul(self.paths), fix);
            }
        }
    }

    /// Pays for what routes share until a snippet gives each its own.
    pub(crate) fn pay_for_copies(
        &mut self,
        name: &ObjectName,
        annotations: &Annotations,
        context: &Context,
    ) {
        const FIX: &str = "Shorten it, or give the Ingress's snippets fewer blocks or paths";
        if self.copies == 0 {
            return;
        }
        let lists = [
            ("allowlist-source-range", &annotations.allowlist_source_range),
            ("whitelist-source-range", &annotations.whitelist_source_range),
            ("denylist-source-range", &annotations.denylist_source_range),
            ("limit-allowlist", &annotations.limit_allowlist),
            ("limit-whitelist", &annotations.limit_whitelist),
        ];
        let mut sizes = Vec::from(lists.map(|(key, list)| (key, list.0.len() * RANGE_BYTES)));
        let maps = [
            ("auth-proxy-set-headers", &annotations.auth_proxy_set_headers),
            ("custom-headers", &annotations.custom_headers),
        ];
        for (key, reference) in maps {
            // The size of another namespace's ConfigMap is not this Ingress's to learn.
            let Some(reference) = reference else { continue };
            if reference.namespace.as_ref().is_none_or(|other| other == name.namespace()) {
                let data =
                    context.config_map(Referrer::Confined(name), &name.sibling(&reference.name));
                let entries = data.into_iter().flatten();
                let bytes = entries.map(|(name, value)| HEADER_BYTES + name.len() + value.len());
                sizes.push((key, bytes.sum()));
            }
        }
        let kind = self.kind;
        for (key, bytes) in sizes {
            let field = || kind.field(key, context.options);
            self.spend(field, bytes.saturating_mul(self.copies), FIX);
        }
    }

    /// Returns whether all that was spent so far fits.
    pub(crate) fn spend(&mut self, field: impl Fn() -> FieldPath, bytes: usize, fix: &str) -> bool {
        self.spent = self.spent.saturating_add(bytes);
        if self.spent > MAX_BYTES && self.excess.is_none() {
            let finding = match self.kind {
                OwnerKind::Ingress => too_large("with this, the Ingress's routes", self.spent, fix),
                OwnerKind::RouteSettings => settings_too_large(),
            };
            self.excess = Some((field(), finding.so(self.kind.refusal())));
        }
        self.excess.is_none()
    }

    pub(crate) fn spent(&self) -> usize {
        self.spent
    }

    pub(crate) fn excess(&self) -> Option<(FieldPath, Finding)> {
        self.excess.clone()
    }

    /// What the Ingress would take with its paths as patterns, if that is too much.
    pub(crate) fn excess_as_patterns(&self) -> Option<usize> {
        Some(self.spent.saturating_add(self.dormant_patterns)).filter(|&bytes| bytes > MAX_BYTES)
    }
}

pub(crate) const SMALLER_PATTERNS: &str =
    "Write + or * in place of large counts such as {1,8000}, or split the Ingress";

fn settings_too_large() -> Finding {
    let problem = format!("with this, one rule could take more than {} MiB", MAX_BYTES >> 20);
    Finding::new(Reason::InvalidAnnotation, problem, "Shorten it").refusing(true)
}

pub(crate) fn too_large(what: &str, bytes: usize, fix: &str) -> Finding {
    let problem = format!(
        "{what} would take about {} MiB, and an Ingress may take {}",
        bytes.div_ceil(1 << 20),
        MAX_BYTES >> 20
    );
    Finding::new(Reason::IngressTooLarge, problem, fix).refusing(true)
}
