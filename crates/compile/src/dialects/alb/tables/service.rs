use narthex_model::Codes;

use super::json::{Action, Json};
use super::{CLOUD, SECURITY_GROUPS, Scheme, SslPolicy, TargetType};
use crate::keys::{List, Networks, Number, Pairs, RequestTarget, Seconds, Table, choice, keys};
use crate::shared::CheckPort;

choice! {
    CheckProtocol { Tcp = "TCP", Http = "HTTP", Https = "HTTPS" }
    EveryPort { All = "*" }
    Alpn {
        None = "None", Http1Only = "HTTP1Only", Http2Only = "HTTP2Only", Http2Optional = "HTTP2Optional",
        Http2Preferred = "HTTP2Preferred"
    }
}

keys! {
    KEYS:
    /// `nlb-ip`, or `external` beside a target type, claims a Service that has no `loadBalancerClass`.
    TYPE: String = "aws-load-balancer-type";
    /// Whether traffic goes to the pods, or to the Service's NodePort on each node.
    TARGET_TYPE: TargetType = "aws-load-balancer-nlb-target-type" or "instance" => guards;
    /// Whether the address is for clients outside the cluster.
    SCHEME: Scheme = "aws-load-balancer-scheme" => guards;
    /// The older way to say that. With neither, it is internal.
    INTERNAL: bool = "aws-load-balancer-internal" or "true" => guards;
    /// Only these clients can connect. `spec.loadBalancerSourceRanges` wins.
    SOURCE_RANGES: Networks = "load-balancer-source-ranges" => guards;
    /// Targets get a header of the PROXY protocol, version 2.
    PROXY: EveryPort = "aws-load-balancer-proxy-protocol" => guards;
    /// Only the targets of these ports get one.
    PROXY_PORTS: List = "aws-load-balancer-proxy-protocol-per-target-group";
    /// Without it a replica uses the targets in its own zone, while any there is healthy.
    CROSS_ZONE: bool = "aws-load-balancer-cross-zone-load-balancing-enabled";
    /// [Attributes](#attributes-of-a-load-balancer) of the whole Service.
    ATTRIBUTES: Pairs = "aws-load-balancer-attributes";
    /// [Attributes](#attributes-of-a-listener) of one listener, such as `TCP-80`.
    LISTENER_ATTRIBUTES: Pairs = "aws-load-balancer-listener-attributes.*";
    /// [Attributes](#attributes-of-a-target-group) of each port's targets.
    TARGET_ATTRIBUTES: Pairs = "aws-load-balancer-target-group-attributes";
    /// The same for one port.
    PORT_ATTRIBUTES: Pairs = "aws-load-balancer-target-group-attributes.*";
    /// Ends TLS with these certificates, for each of which `--certificate-arn` names a Secret.
    CERTIFICATES: List = "aws-load-balancer-ssl-cert";
    /// The ports that end TLS, by number or name, instead of every TCP port.
    SSL_PORTS: List = "aws-load-balancer-ssl-ports";
    /// The versions of TLS, instead of 1.2 and 1.3.
    SSL_POLICY: SslPolicy = "aws-load-balancer-ssl-negotiation-policy" => guards;
    /// With `ssl`, a port that ends TLS speaks it to its targets too.
    BACKEND_PROTOCOL: String = "aws-load-balancer-backend-protocol";
    /// The protocols that a TLS port offers.
    ALPN: Alpn = "aws-load-balancer-alpn-policy" or "None";
    /// Allows TCP and UDP on one port number.
    TCP_AND_UDP: bool = "aws-load-balancer-enable-tcp-udp-listener" or "false";
    /// Divides the connections of one listener, such as `TCP-80`, between Services by weight.
    ACTIONS: Json<Action> = "actions.*" => guards;
    /// What the check speaks, instead of TCP. For instance targets with `externalTrafficPolicy: Local`, the default is HTTP.
    CHECK_PROTOCOL: CheckProtocol = "aws-load-balancer-healthcheck-protocol";
    /// Where a target is checked, instead of the traffic port, or in that case, of `healthCheckNodePort`.
    CHECK_PORT: CheckPort = "aws-load-balancer-healthcheck-port";
    /// What the check asks for, instead of `/`, or in that case, of `/healthz`.
    CHECK_PATH: RequestTarget = "aws-load-balancer-healthcheck-path";
    /// The time between checks.
    CHECK_INTERVAL: Seconds<5, 300> = "aws-load-balancer-healthcheck-interval" or "10";
    /// How long a check may take, instead of 10, or in that case, of 6.
    CHECK_TIMEOUT: Seconds<2, 120> = "aws-load-balancer-healthcheck-timeout";
    /// The passes in a row that bring a target back, instead of 3, or in that case, of 2.
    HEALTHY: Number<2, 10> = "aws-load-balancer-healthcheck-healthy-threshold";
    /// The failures in a row that take a target out, instead of 3, or in that case, of 2.
    UNHEALTHY: Number<2, 10> = "aws-load-balancer-healthcheck-unhealthy-threshold";
    /// The statuses that pass.
    CHECK_CODES: Codes = "aws-load-balancer-healthcheck-success-codes" or "200-399";
}

pub(crate) const TABLE: Table = Table {
    prefix: "service.beta.kubernetes.io/",
    honoured: KEYS,
    without_effect: &[
        (
            CLOUD,
            &[
                "aws-load-balancer-access-log-*",
                "aws-load-balancer-additional-resource-tags",
                "aws-load-balancer-disable-nlb-sg",
                "aws-load-balancer-eip-allocations",
                "aws-load-balancer-enable-icmp-for-path-mtu-discovery",
                "aws-load-balancer-enable-prefix-for-ipv6-source-nat",
                "aws-load-balancer-inbound-sg-rules-on-private-link-traffic",
                "aws-load-balancer-ip-address-type",
                "aws-load-balancer-ipv6-addresses",
                "aws-load-balancer-manage-backend-security-group-rules",
                "aws-load-balancer-minimum-load-balancer-capacity",
                "aws-load-balancer-multi-cluster-target-group",
                "aws-load-balancer-name",
                "aws-load-balancer-private-ipv4-addresses",
                "aws-load-balancer-quic-enabled-*",
                "aws-load-balancer-source-nat-ipv6-prefixes",
                "aws-load-balancer-subnets",
                "aws-load-balancer-target-node-labels",
            ],
        ),
        (
            "it is for a Classic Load Balancer, and an NLB has no use for it either",
            &["aws-load-balancer-connection-*"],
        ),
    ],
    unsupported: &[],
    unenforceable: &[(
        SECURITY_GROUPS,
        &["aws-load-balancer-security-groups", "aws-load-balancer-security-group-prefix-lists"],
    )],
};
