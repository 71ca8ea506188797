//! What a bearer token must say.

use crate::Url;

#[derive(Debug)]
pub struct Jwt {
    pub keys: Url,
    pub issuer: String,
    pub claims: Vec<Claim>,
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
