//! This dialect's units, and what they have built.

use std::collections::{BTreeMap, BTreeSet};

use narthex_model::{
    Backend, BackendId, Diagnosis, FieldPath, ObjectKind, ObjectName, ObjectRef, Reason, Subject,
    field,
};

use super::advice::{IngressAdvice, ResourceAdvice};
use super::builder::Builder;
use super::claims::{Claim, Site};
use super::keys::{CONFIG_MAP, FREE, OTHERS, PLUS};
use super::ports::{ExtraPorts, share_own_ports};
use super::settings::Settings;
use super::site::{self, Sites};
use super::statuses::{Standing, Statuses, Verdict};
use super::upstream::Upstream;
use crate::dialects::{Admission, Advice, Dialect, Environment, Installer, Output, Publication};
use crate::incremental::Input;
use crate::objects::{Ingress, Object};
use crate::options::Options;
use crate::report::Finding;
use crate::shared::{Context, Vocabulary};

#[derive(Default)]
pub(crate) struct F5 {
    /// `None` without `--serve-f5`, and until they have been read.
    settings: Option<Box<Settings>>,
    has_unusable_settings: bool,
    claims: BTreeMap<ObjectRef, Claim>,
    claims_by_site: BTreeMap<Site, BTreeSet<Claim>>,
    upstreams: BTreeMap<BackendId, Upstream>,
    upstreams_by_site: BTreeMap<Site, Vec<BackendId>>,
    ports: ExtraPorts,
    statuses: Statuses,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Unit {
    Settings,
    /// What a custom resource asks for. For a Policy, whether it is valid.
    Resource(ObjectRef),
    Site(Site),
    Backend(BackendId),
}

pub(crate) struct Built {
    unit: Unit,
    content: Content,
    /// Statuses repeat them.
    diagnoses: Vec<Diagnosis>,
}

enum Content {
    Settings(Box<Settings>),
    Resource(ObjectRef, Option<Claim>, Option<Verdict>),
    Site(Site, site::Built),
    Backend(BackendId, Option<Box<Backend>>),
}

impl Dialect for F5 {
    type Unit = Unit;
    type Claims = Claim;
    type Built = Built;

    const ADVICE: &'static dyn Advice = &IngressAdvice;
    const SHARES_ADDRESS: bool = true;
    const VOCABULARY: Option<Vocabulary> = Some(Vocabulary::F5);

    fn first_units() -> Vec<Unit> {
        vec![Unit::Settings]
    }

    fn unit_for(object: &Object, is_new: bool, options: &Options) -> Option<Unit> {
        let kind =
            object.kind().of_f5().filter(|kind| *kind != ObjectKind::GLOBAL_CONFIGURATION)?;
        if is_new && options.serve_f5 {
            Some(Unit::Resource(kind.named(object.name.clone())))
        } else {
            None
        }
    }

    fn describe(unit: &Unit) -> FieldPath {
        match unit {
            Unit::Site(Site::Host(name)) => FieldPath::label(format_args!("host {name}")),
            _ => FieldPath::label("routes"),
        }
    }

    fn claims(
        &self,
        name: &ObjectName,
        ingress: &Ingress,
        context: &Context,
        diagnoses: &mut Vec<Diagnosis>,
    ) -> Option<Claim> {
        let claim = Claim::of_ingress(name, ingress, context)?;
        diagnoses.extend(lack_of_hosts(name, ingress));
        Some(claim)
    }

    fn refuse(&self, name: &ObjectName, ingress: &Ingress, context: &Context) -> Option<Claim> {
        Claim::of_ingress(name, ingress, context)
    }

    fn build(
        &self,
        unit: &Unit,
        context: &Context,
        environment: &Environment,
        diagnoses: &mut Vec<Diagnosis>,
    ) -> Option<Built> {
        let content = match unit {
            Unit::Settings if !context.options.serve_f5 => return None,
            Unit::Settings => {
                let base = environment.base_settings(context.reads)?;
                Content::Settings(Box::new(Settings::read(base, context, diagnoses)))
            }
            Unit::Resource(object) => {
                let claim = Claim::of_resource(object, context);
                let policy = claim.as_ref().filter(|_| object.kind == ObjectKind::POLICY);
                let verdict = policy.and_then(|claim| self.judge_policy(claim, context, diagnoses));
                Content::Resource(object.clone(), claim, verdict)
            }
            Unit::Site(site) => {
                let built = match self.claims_by_site.get(site) {
                    Some(claims) => {
                        let sites =
                            Sites { settings: self.settings(context)?, context, environment };
                        match site {
                            Site::Host(name) => sites.host(name, claims, diagnoses),
                            Site::Listener(name) => sites.listener(name, claims, diagnoses),
                        }
                    }
                    None => site::Built::default(),
                };
                Content::Site(site.clone(), built)
            }
            Unit::Backend(id) => {
                let backend = self.upstreams.get(id).and_then(|upstream| {
                    let subject = Subject::Object(upstream.owner.clone());
                    let tell = |it: Finding| {
                        diagnoses.push(it.so(upstream.if_empty).about(&subject, &upstream.field))
                    };
                    upstream.build(id, context).map_err(tell).ok()
                });
                Content::Backend(id.clone(), backend.map(Box::new))
            }
        };
        Some(Built { unit: unit.clone(), content, diagnoses: diagnoses.clone() })
    }

    fn install_claims(
        &mut self,
        name: &ObjectName,
        claim: Option<Claim>,
        installer: &mut Installer<Unit>,
    ) -> Option<Input> {
        let fingerprint = claim.as_ref().map(|claim| claim.fingerprint);
        self.set_claim(ObjectRef::ingress(name.clone()), claim, installer);
        fingerprint
    }

    fn install(
        &mut self,
        Built { unit, content, diagnoses }: Built,
        installer: &mut Installer<Unit>,
    ) {
        let mut verdicts = Vec::new();
        match content {
            Content::Settings(settings) => self.install_settings(settings, installer),
            Content::Resource(object, claim, verdict) => {
                verdicts.extend(verdict);
                self.install_resource(object, claim, installer);
            }
            Content::Site(site, mut built) => {
                verdicts.append(&mut built.verdicts);
                self.install_site(site, built, installer);
            }
            Content::Backend(id, backend) => {
                installer.output.set_backend(&id, backend.map(|it| *it))
            }
        }
        self.statuses.set(&unit, verdicts, &diagnoses, installer.output);
    }

    fn publish(&self, options: &Options, output: &Output, publication: &mut Publication) {
        let Some(settings) = &self.settings else { return };
        publication.has_unusable_settings |= self.has_unusable_settings;
        publication.withholds_routes |= settings.is_unusable && !self.claims_by_site.is_empty();
        let fingerprints = (publication.settings_fingerprint, settings.fingerprint);
        publication.settings_fingerprint = Some(Input::of(fingerprints));
        share_own_ports(settings, options, output, publication);
        self.ports.listen(settings, options, &mut publication.ports);
    }

    fn admit(&self, name: &ObjectName, ingress: &Ingress, context: &Context) -> Admission {
        let (Some(claim), Some(settings)) =
            (Claim::of_ingress(name, ingress, context), &self.settings)
        else {
            return Admission::default();
        };
        let mut builder = Builder::new(&claim, "", settings, context);
        builder.read_ingress(ingress, None);
        let is_rejected = builder.is_rejected();
        let all = builder.diagnoses.into_iter().chain(lack_of_hosts(name, ingress));
        let (denials, warnings): (Vec<_>, Vec<_>) = all.partition(|it| is_rejected && it.refuses());
        let [denials, warnings] =
            [denials, warnings].map(|all| all.iter().map(Diagnosis::message).collect());
        Admission { denials, warnings }
    }

    fn annotation_without_effect(name: &str, _: &Options) -> Option<&'static str> {
        [FREE, PLUS, OTHERS].iter().find_map(|table| table.why_without_effect(name))
    }

    fn setting_without_effect(
        map: &ObjectName,
        key: &str,
        options: &Options,
    ) -> Option<&'static str> {
        CONFIG_MAP
            .why_without_effect(key)
            .filter(|_| options.nginx_configmaps.as_ref() == Some(map))
    }
}

impl F5 {
    /// The unit that asks is built again when they change.
    fn settings(&self, context: &Context) -> Option<&Settings> {
        context.reads.note(settings_input());
        self.settings.as_deref()
    }

    fn judge_policy(
        &self,
        claim: &Claim,
        context: &Context,
        diagnoses: &mut Vec<Diagnosis>,
    ) -> Option<Verdict> {
        let mut builder = Builder::new(claim, "", self.settings(context)?, context);
        let is_valid = builder.policy(&claim.object.name).is_ok();
        diagnoses.append(&mut builder.diagnoses);
        Some(Verdict::new(claim, if is_valid { Standing::Served } else { Standing::Rejected }))
    }

    fn install_settings(&mut self, settings: Box<Settings>, installer: &mut Installer<Unit>) {
        self.has_unusable_settings = settings.is_unusable;
        // Working settings outlast a broken replacement.
        if !settings.is_unusable || self.settings.as_ref().is_none_or(|old| old.is_unusable) {
            self.settings = Some(settings);
            installer.invalidate(settings_input());
        }
    }

    fn install_resource(
        &mut self,
        object: ObjectRef,
        claim: Option<Claim>,
        installer: &mut Installer<Unit>,
    ) {
        let output = &mut *installer.output;
        match &claim {
            Some(claim) => {
                output.routes.insert(object.clone(), (claim.fingerprint, &ResourceAdvice));
                let hosts = claim.sites.iter().filter_map(|site| match site {
                    Site::Host(name) => Some(name.to_string()),
                    Site::Listener(_) => None,
                });
                output.hostnames.insert(object.clone(), hosts.collect());
            }
            None => {
                output.routes.remove(&object);
                output.hostnames.remove(&object);
            }
        }
        self.set_claim(object, claim, installer);
    }

    fn set_claim(
        &mut self,
        object: ObjectRef,
        claim: Option<Claim>,
        installer: &mut Installer<Unit>,
    ) {
        if let Some(old) = self.claims.remove(&object) {
            for site in old.sites.iter() {
                let claims = self.claims_by_site.entry(site.clone()).or_default();
                claims.remove(&old);
                if claims.is_empty() {
                    self.claims_by_site.remove(site);
                }
                installer.schedule(Unit::Site(site.clone()));
            }
        }
        if let Some(claim) = claim {
            for site in claim.sites.iter() {
                self.claims_by_site.entry(site.clone()).or_default().insert(claim.clone());
                installer.schedule(Unit::Site(site.clone()));
            }
            self.claims.insert(object, claim);
        }
    }

    fn install_site(&mut self, site: Site, built: site::Built, installer: &mut Installer<Unit>) {
        if let Site::Host(name) = &site {
            self.ports.set_host(name, built.host.as_ref());
            let on_own_ports =
                built.host.filter(|(_, ports)| ports.iter().any(|(port, _)| port.is_own));
            installer.output.take_host(name.clone(), on_own_ports.map(|(host, _)| host));
        }
        self.ports.set_streams(&site, built.listeners);
        for id in self.upstreams_by_site.remove(&site).unwrap_or_default() {
            self.upstreams.remove(&id);
            installer.schedule(Unit::Backend(id));
        }
        for (id, upstream) in built.upstreams {
            self.upstreams_by_site.entry(site.clone()).or_default().push(id.clone());
            installer.schedule(Unit::Backend(id.clone()));
            self.upstreams.insert(id, upstream);
        }
    }
}

fn settings_input() -> Input {
    Input::of("F5's settings")
}

/// This dialect has no catch-all.
fn lack_of_hosts(name: &ObjectName, ingress: &Ingress) -> Option<Diagnosis> {
    let field = match ingress.rules.iter().position(|rule| rule.host.is_empty()) {
        Some(index) => field!(spec.rules[index].host),
        None if ingress.rules.is_empty() => field!(spec.rules),
        None => return None,
    };
    let problem =
        "F5's controller serves only rules that name a host, so nothing is served for this";
    Some(
        Finding::new(Reason::InvalidRoute, problem, "Name a host")
            .about(&Subject::ingress(name.clone()), field),
    )
}
