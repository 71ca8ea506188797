//! The listeners that stand for one host, each with its rules.

use narthex_model::{Alias, Host, HostCertificate, ObjectName};

use super::api::PathMatch;
use super::kept::{Kept, sample_of};
use super::rules::{PathPlan, Planner, Share};
use super::sources::{Source, Sources};
use super::{matches, standard};
use crate::dialects::nginx::{Candidate, Role, plain_rules};
use crate::nginx_routes::features::www_counterpart;
use crate::shared::Referrer;

pub(super) struct HostPlan<'a> {
    pub(super) name: &'a str,
    /// Its Gateway is in this Ingress's namespace.
    pub(super) oldest: &'a Source<'a>,
    /// The listeners of each of its names.
    pub(super) names: Vec<Vec<ListenerPlan>>,
    pub(super) kept: Kept<'a>,
}

pub(super) struct ListenerPlan {
    pub(super) hostname: String,
    pub(super) protocol: Protocol,
    pub(super) paths: Vec<PathPlan>,
}

pub(super) enum Protocol {
    Http,
    /// With the Secret of its certificate.
    Https(Option<ObjectName>),
    /// With the Ingress whose backend gets the connections.
    Passthrough(ObjectName, Share),
}

/// One host, while it is planned.
struct Reading<'a> {
    sources: &'a Sources<'a>,
    host: &'a Host,
    mains: Vec<&'a Source<'a>>,
    matches: Vec<(PathMatch, Role<'a>)>,
}

impl<'a> HostPlan<'a> {
    /// `None` if only canaries name it. An error says why the host cannot be converted, and what would mend that.
    pub(super) fn of(name: &'a str, sources: &'a Sources<'a>) -> Result<Option<Self>, String> {
        for source in sources.of_host(name) {
            if let Some(refusal) = sources.refusal_of(source.name()) {
                return Err(format!("narthex refuses {}: {}", source.name(), refusal.message()));
            } else if source.claims.refuses {
                return Err(format!("narthex refuses {}. narthex check says why", source.name()));
            }
        }
        let mains = Vec::from_iter(sources.of_host(name).filter(|it| it.claims.canary.is_none()));
        let (Some(&oldest), Some(host)) = (mains.first(), sources.hosts.get(name)) else {
            return Ok(None);
        };
        let claims = Vec::from_iter(mains.iter().map(|source| &source.claims));
        let matches = matches::of(&plain_rules(name, &claims, &sources.settings))?;
        let reading = Reading { sources, host, mains, matches };
        reading.check_client_certificates()?;

        let root = reading.paths().find(|path| path.claim.backend.is_none());
        let kept = Kept::of(host, oldest, &reading.mains, root, sources)?;
        let mut names = vec![reading.listeners(name, reading.passthrough(&kept)?)?];
        for alias in reading.aliases()? {
            names.push(reading.listeners(alias, None)?);
        }
        Ok(Some(Self { name, oldest, names, kept }))
    }

    /// Keeps the host apart from a wider one that stays an Ingress, which would take its names.
    pub(super) fn shield(&mut self) {
        let mut listeners = self.names.iter().flatten();
        let passes_through = listeners.any(|it| matches!(it.protocol, Protocol::Passthrough(..)));
        if !self.kept.is_needed() && !passes_through {
            self.kept.purposes.push("keeping a wider Ingress from this host".into());
        }
    }
}

impl<'a> Reading<'a> {
    fn paths(&self) -> impl Iterator<Item = Candidate<'a>> {
        self.matches.iter().filter_map(|(_, role)| match role {
            Role::Path(path) => Some(*path),
            _ => None,
        })
    }

    fn check_client_certificates(&self) -> Result<(), String> {
        let demanding = self.host.rules.iter().find(|rule| rule.route.client_auth.is_some());
        match demanding.and_then(|rule| rule.route.origin.object.as_ref()) {
            Some(object) => Err(format!(
                "{} asks for other client certificates than its host does, which a rule cannot. \
                 Give all Ingresses of the host the same auth-tls annotations",
                object.name
            )),
            None => Ok(()),
        }
    }

    /// Those that no other host has taken.
    fn aliases(&self) -> Result<Vec<&'a str>, String> {
        let mut names = Vec::new();
        for alias in &self.host.aliases {
            let name = match alias {
                Alias::Name(name) => name,
                Alias::Pattern(pattern) => pattern.source(),
            };
            if !standard::is_hostname(name.strip_prefix("*.").unwrap_or(name)) {
                return Err(format!(
                    "no listener can have the name {name:?} of server-alias. List the names that it stands for"
                ));
            }
            let is_own = self.sources.hosts.find(&sample_of(name)).name == self.host.name;
            if is_own && name != &*self.host.name && !names.contains(&name) {
                names.push(name);
            }
        }
        Ok(names)
    }

    fn passthrough(&self, kept: &Kept) -> Result<Option<Protocol>, String> {
        let is_enabled = self.sources.context.options.enable_ssl_passthrough;
        let asker = self.mains.iter().find(|source| source.annotations.ssl_passthrough);
        let root = self.paths().find(|path| path.claim.path() == "/");
        let backend = root.and_then(|root| root.claim.backend.as_ref());
        let (Some(asker), Some(root), Some(backend)) = (asker, root, backend) else {
            return Ok(None);
        };
        if !is_enabled || self.host.name.is_empty() {
            return Ok(None);
        }
        let targets = self.host.passthrough.iter().flat_map(|stream| &stream.targets);
        let obstacle = match targets.flat_map(|target| &target.backend).next() {
            None => "its Service has no endpoints. Start its pods",
            Some(backend) if !backend.client_lists.is_empty() => {
                "a TLSRoute cannot have its list of addresses"
            }
            Some(_) if kept.is_needed() => "a TLSRoute cannot share its host with an Ingress",
            Some(_) => {
                let share = Share::of(backend, 1, self.sources)?;
                return Ok(Some(Protocol::Passthrough(root.owner.name().clone(), share)));
            }
        };
        Err(format!("{} has ssl-passthrough, and {obstacle}", asker.name()))
    }

    fn listeners(
        &self,
        hostname: &str,
        passthrough: Option<Protocol>,
    ) -> Result<Vec<ListenerPlan>, String> {
        let settings = &self.sources.settings;
        let mut protocols = vec![Protocol::Http];
        // A listener for any name would take the handshakes that `ssl-reject-handshake` refuses.
        if !(hostname.is_empty() && settings.proxy.tls.refuses_unknown_names) {
            protocols.push(passthrough.unwrap_or(Protocol::Https(self.secret_for(hostname))));
        }
        let listener = |protocol| {
            let paths = match protocol {
                Protocol::Passthrough(..) => Vec::new(),
                _ if self.is_redirected(hostname) => Vec::new(),
                Protocol::Http => self.planner(hostname, false).plan(&self.matches)?,
                Protocol::Https(_) => self.planner(hostname, true).plan(&self.matches)?,
            };
            Ok(ListenerPlan { hostname: hostname.into(), protocol, paths })
        };
        protocols.into_iter().map(listener).collect()
    }

    /// Whether `from-to-www-redirect` answers all its requests.
    fn is_redirected(&self, hostname: &str) -> bool {
        let counterpart = Alias::Name(www_counterpart(&self.host.name).into());
        matches!(counterpart, Alias::Name(name) if *name == *hostname)
            && self.mains.iter().any(|source| source.claims.whole_host.www_redirect.is_some())
    }

    fn planner(&self, hostname: &str, is_tls: bool) -> Planner<'a> {
        let lender = self.mains.iter().find(|it| it.claims.whole_host.backend_tls.is_some());
        let is_own_name = *self.host.name == *hostname;
        let parent = if is_own_name { hostname.strip_prefix("*.") } else { None };
        Planner {
            sources: self.sources,
            host: &self.host.name,
            tls_lender: self.host.backend_tls.as_ref().and(lender.copied()),
            is_tls,
            has_certificate: self.sources.hosts.certificate(&sample_of(hostname)).is_some(),
            header: parent.map(matches::one_label),
        }
    }

    fn secret_for(&self, hostname: &str) -> Option<ObjectName> {
        if let HostCertificate::Own(own) = self.sources.hosts.certificate(&sample_of(hostname))? {
            return Some(own.source.clone());
        }
        // A certificate that is yet to be issued is served once it is there.
        let secret = self.mains.iter().find_map(|source| {
            let mut entries = source.ingress.tls.iter();
            let entry = entries.find(|tls| tls.hosts.iter().any(|host| host == hostname))?;
            Some(source.name().sibling(entry.secret.as_ref()?))
        })?;
        let found = self.sources.context.secret(Referrer::Operator, &secret);
        if found.is_ok_and(|it| it.certificate.is_some()) { None } else { Some(secret) }
    }
}
