//! The compiled routes, from the snapshot down to a single step. They are data, and know nothing of a
//! request.

mod access;
mod backend;
mod backend_tls;
mod cache;
mod call;
mod client_auth;
mod compression;
mod condition;
mod delivery;
mod domain;
mod expiry;
mod external_auth;
mod firewall;
mod forward;
mod hostnames;
mod hosts;
mod jwt;
mod lookup;
mod off_limits;
mod oidc;
mod pass;
mod rank;
mod response;
mod route;
mod rules;
mod seal;
mod settings;
mod sharing;
mod snapshot;
mod step;
mod stream;
mod substitution;
mod template;
mod trace;
mod trust;
mod variable;

pub use access::{
    Access, AddressList, AddressRule, ApiKeys, GlobalLimit, Guard, InFlightLimit, Limits, Rate,
    Users,
};
pub(crate) use backend::Ring;
pub use backend::{
    Affinity, Backend, BackendId, BackendState, Balance, Canary, CanaryAccess, CanaryGuards,
    CanaryRule, Endpoints, Restraints, Server, Share, Split, Stickiness, StickyCookie,
};
pub use backend_tls::{BackendTls, Verification};
pub use cache::{CacheLock, CachePolicy, CacheZone};
pub use call::Call;
pub use client_auth::{ClientAuth, Demand, Refusal, SubjectDemand};
pub use compression::{Codec, Compression};
pub use condition::Condition;
pub use delivery::Delivery;
pub use domain::{Domain, DomainAccess, DomainContent};
pub use expiry::Expiry;
pub use external_auth::{AuthCache, ExternalAuth, LocalAuth};
pub use firewall::Firewall;
pub use forward::{
    Buffering, Deadlines, Encryption, Forward, Mirror, Protocol, Retry, Throttle, Timeouts,
};
pub use hostnames::{HostnameMap, HostnameRank};
pub use hosts::{Alias, Host, HostCertificate, Hosts, SharedMap};
pub use jwt::{Claim, ClaimForm, Jwt, KeySource};
pub use lookup::Lookup;
pub use off_limits::OffLimits;
pub(crate) use oidc::is_loopback;
pub use oidc::{
    Identity, Oidc, OidcClient, OnUnauthenticated, Profile, Provider, SignInCookies, SignOut,
};
pub use pass::{LocalCall, Pass, ServerGroups};
pub use rank::{PathRank, Rank};
pub use response::{CookieFlags, CookieName, ResponseStep};
pub use route::{Action, BodyLimit, ErrorRoute, KeepAlive, Origin, Route};
pub use rules::{PathMatch, Rule, Rules};
pub(crate) use seal::Seal;
pub use settings::{
    AccessLog, ClientLimits, Destination, GeoSettings, HeadLimits, HeaderNames, PoolLimits,
    Settings, StreamLimits, TicketKey, TlsSettings,
};
pub use sharing::{Peer, Peers, Sharing, Store};
pub use snapshot::{Bind, Listener, ListenerOwner, Snapshot};
pub use step::{Assignment, Hop, Reply, ReplyBody, Rewrite, SetHeader, Step};
pub use stream::{ProxyVersion, Stream, StreamTarget};
pub use substitution::{Replacements, Substitution};
pub use template::{Escape, Part, Template};
pub use trace::{Collector, Tracing};
pub use trust::Trust;
pub use variable::{AttemptField, Counter, Encoding, GeoField, Variable};
