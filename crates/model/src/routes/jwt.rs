//! What a bearer token must say.

use std::fmt;
use std::sync::Arc;

use crate::{Template, Url};

#[derive(Debug)]
pub struct Jwt {
    pub keys: KeySource,
    /// With one, a token must name it, have an expiry and be signed with RS256.
    pub issuer: Option<String>,
    pub claims: Vec<Claim>,
    /// Where the token is, instead of `Authorization`.
    pub token: Option<Template>,
    pub realm: Option<String>,
}

/// Where a set of JSON Web Keys is. It prints without them.
pub enum KeySource {
    Url(Url),
    /// The set itself. Only such a one may have keys that are shared secrets.
    Given(Arc<[u8]>),
}

/// A claim that must have all of these values. A single string must be one of them.
#[derive(Debug)]
pub struct Claim {
    pub name: String,
    pub form: ClaimForm,
    pub values: Vec<String>,
}

#[derive(Clone, Copy, Debug)]
pub enum ClaimForm {
    Single,
    Array,
    Words,
}

impl fmt::Debug for KeySource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Url(url) => url.fmt(f),
            Self::Given(_) => f.write_str("Given"),
        }
    }
}
