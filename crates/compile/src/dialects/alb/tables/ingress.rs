use narthex_model::Codes;

use super::json::{Action, Condition, Json, Jwt, ListenPorts, MutualAuth, Provider, Transform};
use super::{CLOUD, SECURITY_GROUPS, Scheme, SslPolicy, TargetType};
use crate::keys::{
    List, Networks, Number, Pairs, RequestTarget, Seconds, Table, Token, choice, keys, values,
};
use crate::shared::CheckPort;

pub(crate) struct GroupName(pub(crate) String);

values! {
    GroupName, "up to 63 lower-case letters, digits, dashes and dots, with a letter or digit at each end", |text| {
        let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
        let is_valid = text.len() <= 63
            && text.starts_with(is_plain)
            && text.ends_with(is_plain)
            && text.chars().all(|c| is_plain(c) || matches!(c, '-' | '.'));
        if is_valid { Ok(Self(text.to_owned())) } else { Err(None) }
    };
}

choice! {
    WebProtocol { Http = "HTTP", Https = "HTTPS" }
    Version { Http1 = "HTTP1", Http2 = "HTTP2", Grpc = "GRPC" }
    AuthType { None = "none", Oidc = "oidc", Cognito = "cognito" }
    Unauthenticated { Authenticate = "authenticate", Allow = "allow", Deny = "deny" }
}

keys! {
    KEYS:
    /// Ingresses with the same name share one address, across namespaces.
    GROUP: GroupName = "group.name" => guards;
    /// The rules of a member with a lower number come first.
    ORDER: Number<-1000, 1000> = "group.order" or "0" => guards;
    /// Whether the address is for clients outside the cluster.
    SCHEME: Scheme = "scheme" or "internal" => guards;
    /// The ports that its rules go on: HTTP 80, or with a `certificate-arn`, HTTPS 443.
    PORTS: ListenPorts = "listen-ports" => guards;
    /// Every HTTP listener of the group redirects to this HTTPS port.
    SSL_REDIRECT: u16 = "ssl-redirect" => guards;
    /// Only these clients can connect to its ports.
    INBOUND: Networks = "inbound-cidrs" => guards;
    /// Certificates, for each of which `--certificate-arn` names a Secret. The first is the default.
    CERTIFICATES: List = "certificate-arn";
    /// Makes HTTPS 443 the default port. The certificate must come from `spec.tls`.
    CREATES_CERTIFICATE: bool = "create-acm-cert" or "false";
    /// The versions of TLS, instead of 1.2 and 1.3.
    SSL_POLICY: SslPolicy = "ssl-policy" => guards;
    /// Asks the clients of HTTPS ports for certificates.
    MUTUAL_AUTH: Json<Vec<MutualAuth>> = "mutual-authentication" => guards;
    /// [Attributes](#attributes-of-a-load-balancer) of the whole group.
    ATTRIBUTES: Pairs = "load-balancer-attributes";
    /// [Attributes](#attributes-of-a-listener) of one listener, such as `HTTPS-443`.
    LISTENER_ATTRIBUTES: Pairs = "listener-attributes.*";
    /// What a backend of this name does, if its port is `use-annotation`.
    ACTIONS: Json<Action> = "actions.*" => guards;
    /// More conditions for the paths with a backend of this name.
    CONDITIONS: Json<Vec<Condition>> = "conditions.*" => guards;
    /// Rewrites the URL or the host for the paths with a backend of this name.
    TRANSFORMS: Json<Vec<Transform>> = "transforms.*" => guards;
    /// Makes `ImplementationSpecific` paths regular expressions, less their first character.
    REGEX_PATHS: bool = "use-regex-path-match" or "false" => guards;
    /// Whether traffic goes to the pods, or to the Service's NodePort on each node.
    TARGET_TYPE: TargetType = "target-type" or "instance" => guards;
    /// Whether pods are spoken to in TLS. Their certificates are not verified.
    PROTOCOL: WebProtocol = "backend-protocol" or "HTTP" => guards;
    /// What the pods speak.
    VERSION: Version = "backend-protocol-version" or "HTTP1" => guards;
    /// [Attributes](#attributes-of-a-target-group) of each backend.
    TARGET_ATTRIBUTES: Pairs = "target-group-attributes";
    /// Where a target is checked.
    CHECK_PORT: CheckPort = "healthcheck-port" or "traffic-port";
    /// Whether the check uses TLS, instead of what `backend-protocol` says.
    CHECK_PROTOCOL: WebProtocol = "healthcheck-protocol";
    /// What the check asks for, instead of `/`, or for gRPC, of `/AWS.ALB/healthcheck`.
    CHECK_PATH: RequestTarget = "healthcheck-path";
    /// The time between checks.
    CHECK_INTERVAL: Seconds<5, 300> = "healthcheck-interval-seconds" or "15";
    /// How long a check may take.
    CHECK_TIMEOUT: Seconds<2, 120> = "healthcheck-timeout-seconds" or "5";
    /// The passes in a row that bring an unhealthy target back.
    HEALTHY: Number<2, 10> = "healthy-threshold-count" or "2";
    /// The failures in a row that take a target out.
    UNHEALTHY: Number<2, 10> = "unhealthy-threshold-count" or "2";
    /// The statuses that pass, instead of 200, or for gRPC, of 12.
    CHECK_CODES: Codes = "success-codes";
    /// Has users sign in. Only AWS can do that with `cognito`, so it refuses traffic.
    AUTH: AuthType = "auth-type" or "none" => guards;
    /// The provider, and the Secret with `clientID` and `clientSecret`.
    PROVIDER: Json<Provider> = "auth-idp-oidc" => guards;
    /// What becomes of a request without a session.
    UNAUTHENTICATED: Unauthenticated = "auth-on-unauthenticated-request" or "authenticate" => guards;
    /// The scopes that are asked for, with spaces between.
    SCOPE: String = "auth-scope" or "openid";
    /// What the names of the session's cookies begin with.
    SESSION_COOKIE: Token = "auth-session-cookie" or "AWSELBAuthSessionCookie";
    /// How long a session lasts.
    SESSION_TIMEOUT: Seconds<1, 604800> = "auth-session-timeout" or "604800" => guards;
    /// Lets in only requests with a valid bearer token.
    JWT: Json<Jwt> = "jwt-validation" => guards;
}

/// Of the restrictions that only AWS can enforce, this alone covers just its member's ports.
pub(crate) const PREFIX_LISTS_NAME: &str = "security-group-prefix-lists";

pub(crate) const TABLE: Table = Table {
    prefix: "alb.ingress.kubernetes.io/",
    honoured: KEYS,
    without_effect: &[
        (
            CLOUD,
            &[
                "acm-pca-arn",
                "customer-owned-ipv4-pool",
                "dry-run-plan",
                "enable-frontend-nlb",
                "frontend-nlb-*",
                "ip-address-type",
                "ipam-ipv4-pool-id",
                "load-balancer-name",
                "manage-backend-security-group-rules",
                "minimum-load-balancer-capacity",
                "multi-cluster-target-group",
                "shield-advanced-protection",
                "subnets",
                "tags",
                "target-control-port.*",
                "target-node-labels",
            ],
        ),
        ("`auth-type: cognito` is what refuses traffic", &["auth-idp-cognito"]),
    ],
    unsupported: &[],
    unenforceable: &[
        (SECURITY_GROUPS, &["security-groups", PREFIX_LISTS_NAME, "frontend-nlb-security-groups"]),
        (
            "only AWS can enforce its web application firewall",
            &["waf-acl-id", "wafv2-acl-arn", "wafv2-acl-name", "web-acl-id"],
        ),
    ],
};
