//! What is done to a response's head.

use crate::{Condition, Expiry, Pattern, SetHeader, Template};

#[derive(Clone, Debug)]
pub enum ResponseStep {
    /// Replaces the header, or removes it if the value is empty.
    Set(SetHeader),
    /// Adds the header beside any of its name, unless the value is empty.
    Add(SetHeader),
    Remove(Box<str>),
    /// Removes the headers whose names begin like this.
    RemoveFamily(Box<str>),
    Expire(Expiry),
    When(Condition, Vec<ResponseStep>),
    /// Adds each of the auth server's headers of this name.
    CopyFromAuth(Box<str>),
    /// Replaces the start of `Location`, and of the URL in `Refresh`.
    Relocate {
        from: Template,
        to: Template,
    },
    /// Replaces a cookie's domain, if it is this one.
    CookieDomain {
        from: Box<str>,
        to: Box<str>,
    },
    /// Replaces the start of a cookie's path.
    CookiePath {
        from: Box<str>,
        to: Box<str>,
    },
    /// The first of these that is for a cookie changes it.
    FlagCookies(Vec<CookieFlags>),
    /// Names the charset in a `Content-Type` that is one of these and has no parameter.
    NameCharset {
        charset: Template,
        types: Vec<String>,
    },
}

#[derive(Clone, Debug)]
pub struct CookieFlags {
    pub cookies: CookieName,
    /// Each gives `secure`, `httponly`, `samesite=VALUE`, or one of those names after `no`.
    pub flags: Vec<Template>,
}

#[derive(Clone, Debug)]
pub enum CookieName {
    /// In any letter case.
    Is(Template),
    Matches(Pattern),
}
