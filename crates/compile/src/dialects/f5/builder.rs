//! Gathers what the objects of one host make, and what is wrong with them.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use narthex_model::{
    BackendId, CacheZone, Case, Diagnosis, FieldPath, ObjectKind, ObjectName, ObjectRef, Pattern,
    Provenance, Reason, Rule, Subject, Written,
};

use super::claims::Claim;
use super::policies::Applied;
use super::server::Location;
use super::settings::Settings;
use super::snippets::{Declarations, Parsed};
use super::upstream::Upstream;
use crate::keys::{Value, quoted};
use crate::nginx_lang::snippets::block::Block;
use crate::nginx_lang::snippets::directives::Place;
use crate::nginx_routes::budget::{MAX_BYTES, SMALLER_PATTERNS, too_large};
use crate::report::Finding;
use crate::shared::Context;

pub(super) struct Builder<'a> {
    pub(super) context: &'a Context<'a>,
    pub(super) settings: &'a Settings,
    /// The host or the listener.
    pub(super) site: &'a str,
    /// The object that is being read.
    pub(super) owner: Claim,
    pub(super) declarations: Declarations,
    pub(super) diagnoses: Vec<Diagnosis>,
    /// The objects that F5's controller would not serve at all.
    pub(super) rejected: BTreeSet<ObjectRef>,
    pub(super) upstreams: BTreeMap<BackendId, Upstream>,
    pub(super) locations: Vec<Location>,
    /// The rules that guards need for themselves, which no path can displace.
    pub(super) own_rules: Vec<Rule>,
    pub(super) cache_zones: Vec<CacheZone>,
    /// Each is read once, however many routes name it.
    pub(super) policies: BTreeMap<ObjectName, Rc<Result<Applied, Finding>>>,
    /// The memory that each object's routes will take.
    spent: BTreeMap<ObjectRef, usize>,
}

impl<'a> Builder<'a> {
    pub(super) fn new(
        owner: &Claim,
        site: &'a str,
        settings: &'a Settings,
        context: &'a Context<'a>,
    ) -> Self {
        Self {
            context,
            settings,
            site,
            owner: owner.clone(),
            declarations: settings.declarations.clone(),
            diagnoses: Vec::new(),
            rejected: BTreeSet::new(),
            upstreams: BTreeMap::new(),
            locations: Vec::new(),
            own_rules: Vec::new(),
            cache_zones: Vec::new(),
            policies: BTreeMap::new(),
            spent: BTreeMap::new(),
        }
    }

    /// Reads another object as a part of this one. What that declares stays its own.
    pub(super) fn within<T>(&mut self, part: &Claim, read: impl FnOnce(&mut Self) -> T) -> T {
        let owner = std::mem::replace(&mut self.owner, part.clone());
        let declarations = self.declarations.clone();
        let result = read(self);
        self.owner = owner;
        self.declarations = declarations;
        result
    }

    pub(super) fn name(&self) -> &ObjectName {
        &self.owner.object.name
    }

    pub(super) fn by(&self, field: &FieldPath) -> Provenance {
        Provenance::field_of(self.owner.object.clone(), field.clone())
    }

    /// Whether only some files are at hand, and the ConfigMap is not among them.
    pub(super) fn lacks_config_map(&self) -> bool {
        self.context.options.is_partial && self.context.options.nginx_configmaps.is_none()
    }

    pub(super) fn is_rejected(&self) -> bool {
        self.rejected.contains(&self.owner.object)
    }

    pub(super) fn warn(&mut self, field: &FieldPath, finding: Finding) {
        self.diagnoses.push(finding.about(&Subject::Object(self.owner.object.clone()), field));
    }

    pub(super) fn reject(&mut self, field: &FieldPath, finding: Finding) {
        self.warn(field, finding.so(self.refusal()).refusing(true));
        self.rejected.insert(self.owner.object.clone());
    }

    pub(super) fn invalid(
        &mut self,
        field: &FieldPath,
        problem: impl Into<String>,
        fix: impl Into<String>,
    ) {
        let reason = match self.owner.object.kind {
            ObjectKind::INGRESS => Reason::InvalidAnnotation,
            ObjectKind::POLICY => Reason::InvalidPolicy,
            _ => Reason::InvalidRoute,
        };
        self.reject(field, Finding::new(reason, problem, fix));
    }

    /// For a field that is left out.
    pub(super) fn unsupported(&mut self, field: &FieldPath, why: &str) {
        self.warn(
            field,
            Finding::new(Reason::UnsupportedAnnotation, why, "Remove it").so("it is skipped"),
        );
    }

    /// For one that protects, and is left out only if the operator waives `key`.
    pub(super) fn unenforceable(&mut self, field: &FieldPath, key: &str, why: &str) {
        if self.context.options.exempts(key, Some(self.name())) {
            return self.unsupported(field, why);
        }
        let fix = format!(
            "Guard the traffic in another way, or it will be open. Then remove it, or serve without it by --ignore-unsupported={key}@{}",
            self.name()
        );
        self.reject(field, Finding::new(Reason::UnsupportedAnnotation, why, fix));
    }

    /// What follows if the object is rejected.
    pub(super) fn refusal(&self) -> &'static str {
        match self.owner.object.kind {
            ObjectKind::POLICY => "every route that names it answers 500",
            ObjectKind::TRANSPORT_SERVER => "its connections are closed",
            _ => "its requests get 503",
        }
    }

    /// `None` if the text is empty, or not valid.
    pub(super) fn value<T: Value>(&mut self, field: &FieldPath, text: &str) -> Option<T> {
        if text.is_empty() { None } else { self.required(field, text) }
    }

    pub(super) fn required<T: Value>(&mut self, field: &FieldPath, text: &str) -> Option<T> {
        let parsed = T::parse_with(text, &self.declarations.names);
        let complain = |why: Option<String>| {
            let problem = why.unwrap_or_else(|| format!("{:?} is not valid", quoted(text)));
            self.invalid(field, problem, format!("Write {}", T::form()));
        };
        parsed.map_err(complain).ok()
    }

    pub(super) fn number<T: Value>(&mut self, field: &FieldPath, number: Option<i64>) -> Option<T> {
        self.required(field, &number?.to_string())
    }

    pub(super) fn pattern(
        &mut self,
        field: &FieldPath,
        source: &str,
        case: Case,
    ) -> Option<Pattern> {
        if !self.spend(field, Pattern::size_of(source), SMALLER_PATTERNS) {
            return None;
        }
        let invalid = |error| {
            let problem = format!("{:?} is no regular expression ({error})", quoted(source));
            self.reject(field, Finding::new(Reason::InvalidPath, problem, "Mend it"));
        };
        Pattern::new(source, case).map_err(invalid).ok()
    }

    /// Returns whether all that the object has spent so far fits.
    pub(super) fn spend(&mut self, field: &FieldPath, bytes: usize, fix: &str) -> bool {
        let spent = self.spent.entry(self.owner.object.clone()).or_default();
        let before = std::mem::replace(spent, spent.saturating_add(bytes));
        let spent = *spent;
        if before <= MAX_BYTES && spent > MAX_BYTES {
            self.reject(field, too_large("with this, its routes", spent, fix));
        }
        spent <= MAX_BYTES
    }

    /// `None` if there is no snippet, or if it is not applied.
    pub(super) fn snippet(
        &mut self,
        field: &FieldPath,
        key: &str,
        text: &str,
        place: Place,
    ) -> Option<Arc<Block>> {
        if !self.allows_snippet(field, key, text) {
            return None;
        }
        let parsed = self.parse(field, text).map_err(|finding| self.reject(field, finding)).ok()?;
        if !self.spend(field, parsed.size.shared.saturating_add(parsed.size.each), "Shorten it") {
            return None;
        }
        let refusal = self.refusal();
        let (block, findings) =
            self.declarations.block(parsed, place, refusal, self.context.options);
        findings.into_iter().for_each(|finding| self.warn(field, finding));
        if block.refuses {
            self.rejected.insert(self.owner.object.clone());
        }
        Some(block)
    }

    /// Whether there is one, and it may be read.
    pub(super) fn allows_snippet(&mut self, field: &FieldPath, key: &str, text: &str) -> bool {
        let options = self.context.options;
        let why = "snippets are off";
        if text.trim().is_empty() {
            false
        } else if options.enable_snippets {
            true
        } else if options.exempts(key, Some(self.name())) {
            self.unsupported(field, why);
            false
        } else {
            let fix = "Remove it, or start narthex with --enable-snippets";
            self.reject(field, Finding::new(Reason::UnsupportedAnnotation, why, fix));
            false
        }
    }

    pub(super) fn parse(&self, field: &FieldPath, text: &str) -> Result<Parsed, Finding> {
        let object = Some(self.owner.object.clone());
        Parsed::of(text, Written { object, field: field.clone(), directive: None })
    }
}

/// The text as nginx reads it between quotes, where F5's templates put it.
pub(super) fn unescaped(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match if character == '\\' { characters.next() } else { None } {
            None => plain.push(character),
            Some(escaped @ ('"' | '\'' | '\\')) => plain.push(escaped),
            Some('t') => plain.push('\t'),
            Some('r') => plain.push('\r'),
            Some('n') => plain.push('\n'),
            Some(other) => plain.extend([character, other]),
        }
    }
    plain
}
