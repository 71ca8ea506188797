//! narthex's own annotations for sign-in.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use narthex_model::{
    FieldPath, Identity, Oidc, OidcClient, OnUnauthenticated, Origin, PathMatch, PathRank, Profile,
    Provenance, Provider, Rank, Reason, Route, Rule, SignOut, Url,
};

use super::RouteBuilder;
use crate::keys::{List, Notes, Pairs, Reader, Risk, Source, Table, Value, keys, unknown, values};
use crate::nginx_lang::values::Reference;
use crate::report::{Acceptance, Finding};
use crate::shared::{OWN_PREFIX, SIGN_IN_STEM, client_credentials, own_cookies};

/// The flow sets these itself.
const OWN_PARAMETERS: [&str; 9] = [
    "client_id",
    "code_challenge",
    "code_challenge_method",
    "nonce",
    "redirect_uri",
    "response_mode",
    "response_type",
    "scope",
    "state",
];

pub(crate) struct Issuer(String, Url);
pub(crate) struct PlainPath(String);
pub(crate) struct AbsoluteUrl(String);
pub(crate) struct Domain(String);
pub(crate) struct Lifetime(Duration);
pub(crate) struct Choices(Vec<String>);

values! {
    Issuer, "an https URL with no query", |text| {
        let document = format!("{}/.well-known/openid-configuration", text.trim_end_matches('/'));
        if text.contains(['?', '#']) || text.contains("/.well-known/") {
            return Err(None);
        }
        Oidc::provider_url(text)?;
        Ok(Self(text.to_owned(), Oidc::provider_url(&document)?))
    };
    PlainPath, "a path of letters, digits and -._~/ that begins with a slash", |text| {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._~/".contains(c);
        let is_normal = !text.contains("//") && !text.split('/').any(|it| it == "." || it == "..");
        let is_valid = text.starts_with('/') && text.chars().all(is_plain) && is_normal;
        if is_valid { Ok(Self(text.to_owned())) } else { Err(None) }
    };
    AbsoluteUrl, "a whole URL", |text| {
        let is_valid = Url::parse(text.as_bytes()).is_some() && text.bytes().all(|it| it.is_ascii_graphic());
        if is_valid { Ok(Self(text.to_owned())) } else { Err(None) }
    };
    Domain, "a domain, such as example.com", |text| {
        let name = text.trim_start_matches('.').to_ascii_lowercase();
        let is_valid = name.contains('.') && name.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c));
        if is_valid { Ok(Self(name)) } else { Err(None) }
    };
    Lifetime, "a time of a second or more, such as 30m or 8h", |text| {
        Some(Duration::parse(text)?).filter(|time| time.as_secs() > 0).map(Self).ok_or(None)
    };
    Choices, "one or more, with commas between", |text| {
        Some(List::parse(text)?.0).filter(|all| !all.is_empty()).map(Self).ok_or(None)
    };
}

keys! {
    KEYS:
    /// The provider, exactly as its tokens name it. Its endpoints and keys are discovered.
    ISSUER: Issuer = "oidc-issuer" => guards;
    /// The Secret with the keys `clientID` and `clientSecret`.
    SECRET: Reference = "oidc-secret" => guards;
    /// What is asked of the provider, with spaces between. `openid` is added if it is missing.
    SCOPES: String = "oidc-scopes" or "openid email profile" => guards;
    /// More for the provider's sign-in page, such as `access_type=offline`.
    PARAMETERS: Pairs = "oidc-parameters" => guards;
    /// Only a user in one of these groups may pass.
    GROUPS: Choices = "oidc-groups" => guards;
    /// The claim that has the groups. Dots lead into nested ones.
    GROUPS_CLAIM: String = "oidc-groups-claim" or "groups" => guards;
    /// Only a user with a verified address in one of these domains may pass.
    EMAIL_DOMAINS: Choices = "oidc-email-domains" => guards;
    /// A bearer token of the provider's for one of these audiences does instead of a session.
    AUDIENCES: Choices = "oidc-bearer-audiences" => guards;
    /// Sends pods the access token, in `X-Auth-Request-Access-Token`.
    PASSES_TOKEN: bool = "oidc-pass-access-token" or "false" => guards;
    /// How long a session lasts at most.
    LIFETIME: Lifetime = "oidc-session-lifetime" or "24h" => guards;
    /// Shares the session with all hosts of this domain.
    COOKIE_DOMAIN: Domain = "oidc-cookie-domain" => guards;
    /// Where the provider sends browsers back to.
    CALLBACK: PlainPath = "oidc-callback-path" or "/oauth2/callback" => guards;
    /// A request for this path signs the user out.
    SIGN_OUT_PATH: PlainPath = "oidc-sign-out-path" or "/oauth2/sign_out" => guards;
    /// Where the browser goes after that. The provider may have to know it.
    SIGN_OUT_URL: AbsoluteUrl = "oidc-sign-out-url" => guards;
}

pub(crate) const TABLE: Table = Table { prefix: OWN_PREFIX, honoured: KEYS, ..Table::EMPTY };

/// A provider, with the annotation that names it.
#[derive(Clone)]
pub(crate) struct SignIn {
    pub(crate) oidc: Arc<Oidc>,
    pub(crate) by: Provenance,
}

/// A misspelt key is one too, as it may be what keeps users out.
pub(crate) fn is_for_sign_in(key: &str) -> bool {
    key.starts_with(SIGN_IN_STEM)
}

impl RouteBuilder<'_, '_> {
    /// Reads the entries of the map at `field` that are for sign-in, after their `prefix`.
    pub(crate) fn sign_in<'m>(
        &mut self,
        map: impl Iterator<Item = (&'m String, &'m String)>,
        field: FieldPath,
        prefix: &str,
    ) -> Option<SignIn> {
        let own = map.filter_map(|(name, text)| Some((name.strip_prefix(prefix)?, text.trim())));
        let entries = own.filter(|(key, _)| is_for_sign_in(key));
        let entries = BTreeMap::from_iter(entries.map(|(key, text)| (key.into(), text.into())));
        if entries.is_empty() {
            return None;
        }
        let notes = Notes::default();
        let source = Rc::new(Source::map(entries, field, prefix));
        let reader = Reader::new(vec![source.clone()], &notes, self.kind.refusal());
        for (key, _) in source.entries().filter(|(key, _)| !TABLE.knows(key)) {
            let Finding { reason, fix, .. } = unknown(key, &TABLE);
            reader.refuse(key, Finding::new(reason, "sign-in has no such setting", fix));
        }
        let client = self.oidc_client(&reader);
        let is_refused = reader.refuses();
        let object = self.kind.object_kind().named(self.name.clone());
        let by = Provenance::field_of(object, reader.field(ISSUER.0.name));
        self.report.extend(notes.take());
        match client {
            Some(client) if !is_refused => Some(SignIn { oidc: Arc::new(Oidc::new(client)), by }),
            _ => {
                self.acceptance = self.acceptance.max(Acceptance::Refusing);
                None
            }
        }
    }

    fn oidc_client(&self, reader: &Reader) -> Option<OidcClient> {
        let refuse = |key, problem: &str, fix: &str| {
            reader.refuse(key, Finding::new(Reason::InvalidAnnotation, problem, fix));
        };
        for key in [ISSUER.0.name, SECRET.0.name] {
            if reader.text(key).is_none() {
                refuse(key, "sign-in is asked for, and this is not set", "Set it");
            }
        }
        // It has narthex send requests to any URL, as auth-url does.
        if self.settings.values.policy.risk_level < Risk::High {
            let problem = "its risk is High, and the ConfigMap allows less";
            refuse(ISSUER.0.name, problem, "Set annotations-risk-level: High");
        }
        let parameters = reader.get(&PARAMETERS).map(|pairs| pairs.0).unwrap_or_default();
        if let Some(name) = OWN_PARAMETERS.iter().find(|name| parameters.contains_key(**name)) {
            refuse(PARAMETERS.0.name, &format!("narthex sets {name} itself"), "Take it out");
        }
        let choices = |key| reader.get(key).map(|all: Choices| all.0).unwrap_or_default();
        let domains = choices(&EMAIL_DOMAINS);
        let profile = Profile {
            groups_claim: reader.get(&GROUPS_CLAIM)?,
            has_access_token: reader.get(&PASSES_TOKEN)?,
            groups: choices(&GROUPS),
            email_domains: domains.iter().map(|it| it.trim_start_matches('@').into()).collect(),
        };
        if profile.email_domains.iter().any(|it| Domain::parse(it).is_err()) {
            refuse(
                EMAIL_DOMAINS.0.name,
                "not each is a domain",
                "Write them out, such as example.com",
            );
        }
        let Issuer(issuer, document) = reader.get(&ISSUER)?;
        let secret_name = self.in_full(&reader.get(&SECRET)?);
        let credentials = client_credentials(self.referrer(), &secret_name, self.context);
        let (id, secret) = credentials.map_err(|it| reader.refuse(SECRET.0.name, it)).ok()?;
        let scope = with_openid(&reader.get(&SCOPES)?);
        let Lifetime(session_lifetime) = reader.get(&LIFETIME)?;
        let domain = reader.get(&COOKIE_DOMAIN).map(|domain| domain.0);
        // Browsers hold the names that are made of this. Routes that agree on it share sessions.
        let traits = format!(
            "{issuer} {id} {scope} {} {} {} {} {}",
            session_lifetime.as_secs(),
            domain.as_deref().unwrap_or_default(),
            profile.groups_claim,
            profile.has_access_token,
            String::from_iter(parameters.iter().map(|(name, value)| format!("{name}={value}&"))),
        );
        Some(OidcClient {
            issuer,
            provider: Provider::Discovered(document),
            id,
            secret,
            scope,
            more_parameters: parameters.into_iter().collect(),
            callback_path: reader.get(&CALLBACK)?.0,
            sign_out: Some(SignOut {
                path: reader.get(&SIGN_OUT_PATH)?.0,
                url: reader.get(&SIGN_OUT_URL).map(|url| url.0),
            }),
            cookies: own_cookies(&traits, domain, self.settings.proxy.client.max_line),
            session_lifetime,
            on_unauthenticated: OnUnauthenticated::SignInForPages,
            bearer_audiences: choices(&AUDIENCES),
            identity: Identity::Profile(profile),
            provider_failure: StatusCode::BAD_GATEWAY,
        })
    }
}

impl SignIn {
    /// The rules for its own paths, which need not be among those that it guards. They are logged
    /// and ranked as a part of the route `guarded`.
    pub(crate) fn own_rules(&self, guarded: &Route) -> Vec<Rule> {
        let mut rules = self.oidc.own_rules(&self.by);
        for rule in &mut rules {
            let PathMatch::Exact(path) = &rule.path else { continue };
            let route = Arc::make_mut(&mut rule.route);
            let object = guarded.origin.object.clone();
            route.origin = Origin { object, path: path.to_string(), ..Origin::default() };
            route.rank = Rank { path: PathRank::Exact, ..guarded.rank };
            route.logged = guarded.logged;
        }
        rules
    }
}

fn with_openid(scopes: &str) -> String {
    let others = scopes.split([' ', ',']).filter(|scope| !["", "openid"].contains(scope));
    Vec::from_iter(["openid"].into_iter().chain(others)).join(" ")
}
