//! A step as one line, for `plan` and the log. Users' text is quoted, so it cannot break the line.

use std::fmt::{self, Display};

use narthex_compile::spec::{
    Action, Auth, Check, Condition, Patterns, Protection, Redirect, Rule, Target,
};

use super::AwsChange::*;
use super::ClusterChange::*;
use super::{AwsChange, Change, ClusterChange, Step};
use crate::resources::{
    Balancer, Listener, Origin, Placement, TargetGroup, is_new, name_in, short,
};

impl Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.change {
            Change::Aws(change) => change.fmt(f),
            Change::Cluster(change) => change.fmt(f),
        }
    }
}

impl Display for AwsChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            CreateSecurityGroup(group) => write!(f, "create security group {}", group.name),
            Authorize(id, all) => write!(f, "let {} admit {}", short(id), list(all.keys())),
            Revoke(id, all) => write!(f, "stop {} from admitting {}", short(id), list(all.keys())),
            CreateTargetGroup(TargetGroup { name, form, port, check, .. }) => {
                write!(
                    f,
                    "create target group {name}: {} {} {port}, {}",
                    form.target_type,
                    form.protocol,
                    checked(check)
                )
            }
            SetCheck(group) => {
                write!(f, "have target group {} {}", group.name, checked(&group.check))
            }
            CreateBalancer(own @ Balancer { name, scheme, kind, .. }) => {
                let groups = own.security_groups.iter().map(|id| short(id).to_owned());
                let pools =
                    own.ipam_pool.iter().chain(&own.outpost_pool).map(|id| format!("{id:?}"));
                let addresses =
                    own.is_dualstack().then(|| format!("{} addresses", own.address_type));
                let parts = subnets(own).chain(groups).chain(pools).chain(addresses);
                write!(f, "create {scheme} {kind} load balancer {name} with {}", list(parts))
            }
            SetSubnets { balancer, sets_nat } => {
                let nat = match (sets_nat, balancer.has_nat_prefixes) {
                    (false, _) => "",
                    (true, true) => ", with prefixes for source NAT",
                    (true, false) => ", without prefixes for source NAT",
                };
                write!(f, "put {} in {}{nat}", short(&balancer.id), list(subnets(balancer)))
            }
            SetAddressType(id, kind) => write!(f, "give {} {kind} addresses", short(id)),
            SetPool(id, Some(pool)) => write!(f, "give {} addresses from {pool:?}", short(id)),
            SetPool(id, None) => write!(f, "give {} addresses from no IPAM pool", short(id)),
            Reserve(id, units) => write!(f, "reserve {units} capacity units for {}", short(id)),
            SetSecurityGroups(id, all, exempts_private_link) => {
                let link = match exempts_private_link {
                    None => "",
                    Some(true) => ", from which PrivateLink is exempt",
                    Some(false) => ", which hold for PrivateLink too",
                };
                write!(f, "give {} only {}{link}", short(id), list(all.iter().map(|id| short(id))))
            }
            Attach(Protection::Shield, id, _) => write!(f, "protect {} with Shield", short(id)),
            Attach(_, id, acl) => write!(f, "protect {} with the web ACL {acl:?}", short(id)),
            Detach(Protection::Shield, id) => write!(f, "delete Shield's protection {id}"),
            Detach(_, id) => write!(f, "take the web ACL from {}", short(id)),
            PutCertificate(own, Origin::Import(_)) => {
                let verb = if is_new(&own.id) { "import" } else { "renew" };
                write!(f, "{verb} {} in ACM", short(&own.id))
            }
            PutCertificate(_, Origin::Request { hosts, authority: Some(authority) }) => {
                write!(f, "request a certificate for {hosts:?} from {authority:?}")
            }
            PutCertificate(_, Origin::Request { hosts, .. }) => {
                write!(
                    f,
                    "request a certificate for {hosts:?}, to be proved by records in Route 53"
                )
            }
            Prove(zone, proof) => {
                write!(f, "set the CNAME {} in {zone} to {}", proof.name, proof.value)
            }
            CreateListener(_, own) => write!(f, "create listener {}", listener(own)),
            ModifyListener { listener: own, .. } => {
                write!(f, "change listener to {}", listener(own))
            }
            SetDefault(id, own) => write!(f, "by default, have {} {}", short(id), action(own)),
            AddCertificate(id, arn) => write!(f, "add {arn:?} to {}", short(id)),
            RemoveCertificate(id, arn) => write!(f, "remove {arn:?} from {}", short(id)),
            SetPriorities(all) => {
                write!(f, "renumber rules as {}", list(all.iter().map(|(_, priority)| priority)))
            }
            CreateRule(id, own) => {
                write!(f, "create rule {} of {}: {}", own.priority, short(id), rule(&own.body))
            }
            ModifyRule { rule: own, .. } => {
                write!(f, "change rule {} to: {}", own.priority, rule(&own.body))
            }
            DeleteRule(own) => write!(f, "delete rule: {}", rule(&own.body)),
            DeleteSecurityGroup(id)
            | DeleteTargetGroup(id)
            | DeleteBalancer(id)
            | DeleteCertificate(id)
            | DeleteListener(id) => {
                write!(f, "delete {}", short(id))
            }
            SetAttributes(_, id, pairs) => write!(f, "set attributes of {}: {pairs:?}", short(id)),
            Tag(id, pairs) => write!(f, "tag {}: {pairs:?}", short(id)),
            Untag(id, keys) => write!(f, "untag {}: {keys:?}", short(id)),
            Register(id, all, _) => write!(f, "register {} in {}", list(all), name_in(id)),
            Deregister(id, all, _) => write!(f, "deregister {} from {}", list(all), name_in(id)),
        }
    }
}

impl Display for ClusterChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            AddFinalizer(subject, name) => write!(f, "add finalizer {name} to {subject}"),
            RemoveFinalizer(subject, name) => write!(f, "remove finalizer {name} from {subject}"),
            Publish(subject, all) if all.is_empty() => write!(f, "take the address from {subject}"),
            Publish(subject, all) => {
                write!(f, "give {subject} the address {}", list(all.iter().map(|it| short(it))))
            }
            CreateBinding(binding) => write!(f, "create {}", binding.subject()),
            UpdateBinding(binding) => write!(f, "update {}", binding.subject()),
            DeleteBinding(name) => write!(f, "delete TargetGroupBinding {name}"),
            SetGates(pod, _) => write!(f, "set the readiness gates of Pod {pod}"),
        }
    }
}

fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(", ")
}

fn checked(check: &Check) -> String {
    let Check { protocol, interval, timeout, healthy_after, unhealthy_after, .. } = check;
    let port = check.port.map(|port| format!(" on {port}")).unwrap_or_default();
    let request = check
        .path
        .iter()
        .zip(&check.codes)
        .map(|(path, codes)| format!(" at {path:?} for {codes}"));
    format!(
        "checked by {protocol}{port}{} every {interval} s within {timeout} s, up after {healthy_after}, down after {unhealthy_after}",
        String::from_iter(request)
    )
}

fn listener(Listener { protocol, port, tls, default, .. }: &Listener) -> String {
    let tls = tls.iter().map(|tls| {
        let mutual = tls.mutual.iter().map(|mutual| match &mutual.trust_store {
            Some(store) => format!(", verifying clients by {store:?}"),
            None => ", passing clients' certificates on".into(),
        });
        format!(" with {:?} and {:?}{}", tls.policy, tls.certificate, String::from_iter(mutual))
    });
    format!("{protocol} {port}{}: by default {}", String::from_iter(tls), action(default))
}

fn subnets(balancer: &Balancer) -> impl Iterator<Item = String> {
    balancer.subnets.iter().map(|(id, placement)| {
        let Placement { allocation, private_address, ipv6_address, nat_prefix } = placement;
        let named = allocation.iter().chain(nat_prefix).map(|it| format!(" at {it:?}"));
        let addresses = private_address.iter().chain(ipv6_address).map(|it| format!(" at {it}"));
        format!("{id}{}", String::from_iter(named.chain(addresses)))
    })
}

fn rule(Rule { conditions, transforms, action: own }: &Rule) -> String {
    let patterns = |Patterns { globs, regexes }: &Patterns| {
        let all = globs
            .iter()
            .map(|glob| format!("{glob:?}"))
            .chain(regexes.iter().map(|regex| format!("~{regex:?}")));
        Vec::from_iter(all).join(" or ")
    };
    let conditions = conditions.iter().map(|condition| match condition {
        Condition::Host(own) => format!("host {}", patterns(own)),
        Condition::Path(own) => format!("path {}", patterns(own)),
        Condition::Header(name, own) => format!("header {name:?} {}", patterns(own)),
        Condition::Method(values) => format!("method {values:?}"),
        Condition::Source(values) => format!("source {values:?}"),
        Condition::Query(pairs) => {
            let pair = |(key, value): &(Option<String>, String)| {
                format!("{:?}={value:?}", key.as_deref().unwrap_or("*"))
            };
            format!("query {}", Vec::from_iter(pairs.iter().map(pair)).join(" or "))
        }
        Condition::Foreign(field) => field.clone(),
    });
    let transforms = transforms.iter().map(|it| {
        format!(
            "rewrite the {} {:?} as {:?}",
            if it.is_for_host { "host" } else { "URL" },
            it.regex,
            it.replacement
        )
    });
    format!(
        "if {}, {}",
        Vec::from_iter(conditions).join(" and "),
        list(transforms.chain([action(own)]))
    )
}

fn action(action: &Action) -> String {
    match action {
        Action::Forward { shares, stickiness } => {
            let share = |(target, weight): (&Target, &u16)| {
                let (Target::Own(id) | Target::Arn(id) | Target::Name(id)) = target;
                if shares.len() == 1 {
                    name_in(id).to_owned()
                } else {
                    format!("{} × {weight}", name_in(id))
                }
            };
            format!(
                "forward to {}{}",
                list(shares.iter().map(share)),
                stickiness.map_or("", |_| ", sticky")
            )
        }
        Action::Redirect(Redirect { status, protocol, host, port, path, query }) => {
            format!(
                "redirect with {status} to {:?}",
                format!("{protocol}://{host}:{port}{path}?{query}")
            )
        }
        Action::Respond { status, body, .. } if body.is_empty() => format!("answer {status}"),
        Action::Respond { status, body, .. } => format!("answer {status} {body:?}"),
        Action::Behind(auth, last) => {
            let first = match &**auth {
                Auth::Oidc(oidc, _) => format!("sign in at {:?}", oidc.issuer),
                Auth::Cognito(cognito, _) => format!("sign in at {:?}", cognito.pool),
                Auth::Jwt { issuer, .. } => format!("require a token of {issuer:?}"),
            };
            format!("{first}, then {}", self::action(last))
        }
        Action::Foreign(kinds, _) => kinds.clone(),
    }
}
