use http::StatusCode;
use ipnet::IpNet;

use crate::{Pattern, Template};

/// A test on an exchange. Variables let it see the method, any header and the query.
#[derive(Clone, Debug)]
pub enum Condition {
    /// The client did not use TLS, here or at a balancer in front.
    PlainHttp,
    /// The connection to this proxy is TLS.
    Tls,
    /// A host asks for TLS under the request's name.
    HasCertificate,
    ClientIn(Vec<IpNet>),
    StatusIn(Vec<StatusCode>),
    /// The media types of the response, or of the request.
    ResponseTypeIn(Vec<String>),
    RequestTypeIn(Vec<String>),
    /// A step, an error or a pod has given the request its URI.
    IsInternal,
    /// An earlier step has asked for it to be routed again. It holds only as the whole condition of
    /// a step, negated or not.
    RoutesAgain,
    Equals(Template, Box<str>),
    Same(Template, Template),
    StartsWith(Template, Box<str>),
    Matches(Template, Pattern),
    /// Any one of the request's headers of this name matches.
    AnyHeader(Box<str>, Pattern),
    /// Any one of the query's arguments matches, once it is decoded.
    AnyArgument {
        name: Option<Pattern>,
        value: Pattern,
    },
    /// The first of the query's arguments of this name matches, once it is decoded.
    FirstArgument(Box<str>, Pattern),
    /// It holds for `weight` in `total` of the requests that it is asked about.
    Chance {
        weight: u32,
        total: u32,
    },
    Not(Box<Condition>),
    All(Vec<Condition>),
    Any(Vec<Condition>),
}

impl Condition {
    pub fn equals(text: impl Into<Template>, value: &str) -> Self {
        Self::Equals(text.into(), value.into())
    }
}

impl std::ops::Not for Condition {
    type Output = Self;

    fn not(self) -> Self {
        Self::Not(Box::new(self))
    }
}
