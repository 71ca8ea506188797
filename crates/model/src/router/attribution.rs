//! What logs, metrics and pages call the rule and the hostname that take a request.

use crate::{
    Domain, DomainContent, FieldPath, HostnameRank, ObjectKind, ObjectRef, Origin, Segment,
};

impl ObjectRef {
    /// Whether it is a custom resource that has routes.
    pub fn is_route(&self) -> bool {
        matches!(
            self.kind,
            ObjectKind::HTTP_ROUTE
                | ObjectKind::GRPC_ROUTE
                | ObjectKind::TLS_ROUTE
                | ObjectKind::TCP_ROUTE
                | ObjectKind::UDP_ROUTE
                | ObjectKind::VIRTUAL_SERVER
                | ObjectKind::VIRTUAL_SERVER_ROUTE
                | ObjectKind::TRANSPORT_SERVER
        )
    }
}

impl Origin {
    /// Its object, if that is a custom resource with routes.
    pub fn route(&self) -> Option<&ObjectRef> {
        self.object.as_ref().filter(|object| object.is_route())
    }

    /// Its object, if that is an Ingress.
    pub fn ingress(&self) -> Option<&ObjectRef> {
        self.object.as_ref().filter(|object| object.kind == ObjectKind::INGRESS)
    }

    /// The path of an Ingress, or the rule of a route, that its backend is named in.
    pub fn rule_field(&self) -> FieldPath {
        match self.field.segments() {
            [rule @ .., Segment::Name("backendRefs"), Segment::Index(_)] => {
                rule.iter().cloned().collect()
            }
            _ => self.field.without_last("backend"),
        }
    }
}

impl Domain {
    /// How narrowly its routes name a host. `None` if none of them is for that host.
    pub fn rank_of(&self, name: &str) -> Option<HostnameRank> {
        let rank = match &self.content {
            DomainContent::Http(rules) => rules.covering(name).next()?.0,
            DomainContent::Tls { streams, .. } => streams.covering(name).next()?.0,
            DomainContent::Closed(_) => return None,
        };
        Some(rank.max(HostnameRank::of(&self.hostname)))
    }
}

impl HostnameRank {
    /// The part of a name that a hostname of this rank spells out.
    pub fn part_of(self, name: &str) -> &str {
        match self {
            Self::Any => "",
            Self::Wildcard(length) => name.get(name.len().saturating_sub(length)..).unwrap_or(name),
            Self::Exact => name,
        }
    }

    /// The hostname of this rank that covers a name. That of every name is empty.
    pub fn hostname_over(self, name: &str) -> String {
        let star = if matches!(self, Self::Wildcard(_)) { "*" } else { "" };
        format!("{star}{}", self.part_of(name))
    }
}
