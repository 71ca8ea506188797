//! Reads an Ingress's annotations, and holds it to the shape that its role asks for.

use std::rc::Rc;
use std::sync::Arc;

use narthex_model::{
    Case, FieldPath, Lookup, Part, Provenance, Reason, ResponseStep, SetHeader, Subject, Template,
    Variable, field,
};

use super::annotation;
use crate::dialects::f5::builder::Builder;
use crate::dialects::f5::keys::*;
use crate::keys::{Notes, Reader, Record, Source, Support, Table, Value, wildcard};
use crate::nginx_lang::rewrites::redirect_base;
use crate::nginx_lang::snippets::block::Block;
use crate::nginx_lang::snippets::directives::Place;
use crate::nginx_lang::values::BackendProtocol;
use crate::nginx_routes::health_checks::{self, CheckSpec};
use crate::objects::Ingress;
use crate::report::{Acceptance, Finding, Report};
use crate::shared::{OWN_PREFIX, own_sign_in_annotation};

pub(crate) struct Read {
    pub(super) annotations: Annotations,
    pub(super) plus: PlusAnnotations,
    pub(super) server_snippet: Option<Arc<Block>>,
    pub(super) location_snippet: Option<Arc<Block>>,
    pub(super) relocation: Option<ResponseStep>,
    /// What narthex's own annotations ask for.
    pub(super) health: Option<CheckSpec>,
}

pub(crate) fn role_of(ingress: &Ingress) -> Option<Role> {
    Role::parse(ingress.annotation("nginx.org/mergeable-ingress-type")?.trim()).ok()
}

impl Builder<'_> {
    /// A minion comes with its master, if it has one.
    pub(crate) fn read_ingress(&mut self, ingress: &Ingress, master: Option<&Ingress>) -> Read {
        let role = role_of(ingress);
        let text =
            |key: &str| ingress.annotation(&format!("{}{key}", FREE.prefix)).unwrap_or_default();
        let server_text = if role == Some(Role::Minion) { "" } else { text("server-snippets") };
        self.declarations.learn("", [server_text, text("location-snippets")]);

        let mut annotations = self.settings.annotations.clone();
        if let Some(master) = master {
            self.inherit(master, &mut annotations);
        }
        let old_field = FieldPath::annotation(OLD_SSL_REDIRECT);
        if let Some(is_on) =
            self.value(&old_field, ingress.annotation(OLD_SSL_REDIRECT).unwrap_or_default())
        {
            annotations.ssl_redirect = is_on;
        }
        let mut plus = PlusAnnotations::defaults();
        self.fill(&mut annotations, &FREE, ingress, role);
        self.fill(&mut plus, &PLUS, ingress, role);
        self.report_others(ingress);
        self.check_shape(ingress, role);

        let subject = Subject::Object(self.owner.object.clone());
        let own = Source::annotations(&ingress.annotations, OWN_PREFIX, FieldPath::default());
        let protocol = if annotations.ssl_services.0.is_empty() {
            BackendProtocol::Http
        } else {
            BackendProtocol::Https
        };
        let health =
            health_checks::read(own, protocol, &mut Report::new(subject, &mut self.diagnoses));
        let relocation = self.relocation(&annotations);
        let mut snippet = |key, text, place| self.snippet(&annotation(key), key, text, place);
        Read {
            server_snippet: snippet("server-snippets", server_text, Place::Server),
            location_snippet: snippet(
                "location-snippets",
                text("location-snippets"),
                Place::Location,
            ),
            annotations,
            plus,
            relocation,
            health,
        }
    }

    /// The annotation, or else the ConfigMap's key or its default.
    pub(super) fn setting(&self, annotations: &Annotations, key: &'static str) -> Provenance {
        if annotations.given.contains(&key) {
            self.by(&annotation(key))
        } else if self.settings.config.given.contains(&key) {
            Provenance::ConfigMap(key)
        } else {
            Provenance::Default(key)
        }
    }

    /// The master reports its own mistakes, and they make the whole host refuse.
    fn inherit(&self, master: &Ingress, annotations: &mut Annotations) {
        let source = Source::annotations(&master.annotations, FREE.prefix, FieldPath::default());
        for (key, text) in source.entries().filter(|(key, _)| is_among(key, &INHERITED)) {
            if let Support::Honoured(entry) = FREE.support(key) {
                let _ = annotations.set(entry, text, &self.declarations.names);
            }
        }
    }

    fn fill(
        &mut self,
        record: &mut impl Record,
        table: &Table,
        ingress: &Ingress,
        role: Option<Role>,
    ) {
        let notes = Notes::default();
        let source =
            Rc::new(Source::annotations(&ingress.annotations, table.prefix, FieldPath::default()));
        let mut reader = Reader::new(vec![source.clone()], &notes, self.refusal());
        reader.is_strict = true;
        for (key, _) in source.entries() {
            let finding = match (table.support(key), role) {
                (Support::Honoured(_), Some(Role::Minion)) if is_among(key, &OF_MASTERS) => {
                    Some(misplaced("minion", "master"))
                }
                (Support::Honoured(_), Some(Role::Master)) if is_among(key, &OF_MINIONS) => {
                    Some(misplaced("master", "minions"))
                }
                (Support::Honoured(entry), _) => {
                    reader.store(key, entry, record, &self.declarations.names).err()
                }
                (support, _) => reader.unused(key, support, table, |_| None),
            };
            if let Some(finding) = finding {
                if finding.acceptance != Acceptance::Served {
                    self.rejected.insert(self.owner.object.clone());
                }
                self.warn(&reader.field(key), finding);
            }
        }
        // A template that has left a guard empty has let nobody in.
        for entry in table.honoured.iter().filter(|entry| entry.is_guard()) {
            let name = format!("{}{}", table.prefix, entry.name);
            if ingress
                .annotation(&name)
                .is_some_and(|text| text.trim_matches([' ', ',', '\n']).is_empty())
            {
                self.invalid(
                    &FieldPath::annotation(&name),
                    "it is empty",
                    "Give it a value, or remove it if any client may get in",
                );
            }
        }
    }

    fn relocation(&mut self, own: &Annotations) -> Option<ResponseStep> {
        let field = annotation("proxy-redirect-from");
        let from = own.proxy_redirect_from.as_str();
        if ["", "off", "default"].contains(&from) {
            return None;
        }
        let Some(to) = own.proxy_redirect_to.clone() else {
            self.invalid(&field, "nothing takes its place", "Set nginx.org/proxy-redirect-to too");
            return None;
        };
        let is_path =
            matches!(to.parts().first(), Some(Part::Text(start)) if start.starts_with('/'));
        let to = if is_path { redirect_base(false, false).then(to) } else { to };
        let pattern = match (from.strip_prefix("~*"), from.strip_prefix('~')) {
            (Some(source), _) => self.pattern(&field, source, Case::Insensitive)?,
            (None, Some(source)) => self.pattern(&field, source, Case::Sensitive)?,
            (None, None) => {
                return Some(ResponseStep::Relocate { from: self.required(&field, from)?, to });
            }
        };
        let location = Template::from(Variable::ResponseHeader("location".into()));
        let lookup = Lookup {
            slot: None,
            key: location.clone(),
            exact: Default::default(),
            patterns: vec![(pattern, to)],
            networks: Vec::new(),
            otherwise: location,
        };
        Some(ResponseStep::Set(SetHeader::new("Location", Variable::Lookup(Arc::new(lookup)))))
    }

    fn report_others(&mut self, ingress: &Ingress) {
        for (name, text) in
            ingress.annotations.iter().filter(|(_, text)| bool::parse(text) != Ok(false))
        {
            let key = name.rsplit('/').next().unwrap_or_default();
            match OTHERS.support(name) {
                Support::Unenforceable(why) if !text.is_empty() => {
                    self.unenforceable(&FieldPath::annotation(name), key, why)
                }
                Support::Unsupported(why) => self.unsupported(&FieldPath::annotation(name), why),
                _ => {}
            }
        }
        if let Some(name) = own_sign_in_annotation(ingress) {
            let problem = "F5's Ingresses do not read this";
            let fix = "Name a Policy with oidc in nginx.org/policies instead";
            self.reject(
                &FieldPath::annotation(name),
                Finding::new(Reason::UnsupportedAnnotation, problem, fix),
            );
        }
    }

    fn check_shape(&mut self, ingress: &Ingress, role: Option<Role>) {
        let has_paths = ingress.rules.iter().any(|rule| !rule.paths.is_empty());
        let (field, problem, fix) = match role {
            Some(_) if ingress.rules.len() > 1 => (
                field!(spec.rules),
                "a master or a minion can have only one rule",
                "Split the Ingress",
            ),
            Some(Role::Master) if has_paths => {
                (field!(spec.rules), "a master can have no paths", "Move them to a minion")
            }
            Some(Role::Minion) if !ingress.tls.is_empty() => {
                (field!(spec.tls), "a minion can have no TLS", "Move it to the master")
            }
            _ => return,
        };
        self.reject(&field, Finding::new(Reason::InvalidRoute, problem, fix));
    }
}

fn is_among(key: &str, patterns: &[&str]) -> bool {
    patterns.iter().any(|pattern| wildcard(pattern, key).is_some())
}

fn misplaced(own: &str, other: &str) -> Finding {
    let problem = format!("a {own} does not read it, so it has no effect");
    Finding::new(Reason::InvalidAnnotation, problem, format!("Move it to the {other}"))
}
