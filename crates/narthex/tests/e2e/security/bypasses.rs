//! Every guard against every way in. A stranger never reaches the guarded Service, and a friend does
//! wherever the guard can be applied.

use md5::{Digest, Md5};

use super::*;

const FRIEND: &str = "10.242.7.7";
const CLIENTS: (&str, &str) = ("auth-tls-secret", "shop/ca");
const PASSTHROUGH: (&str, &str) = ("ssl-passthrough", "true");
const CANARY: [(&str, &str); 2] = [("canary", "true"), ("canary-weight", "100")];

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Addresses,
    /// It judges a request, and needs nothing of the route.
    Requests,
    /// The same, but a client can answer it only once it has been challenged.
    Challenge,
    Certificates,
    /// A `configuration-snippet` that answers strangers itself.
    Script,
    ServerSnippet,
    /// The ConfigMap's, which is for every path.
    Global,
    /// narthex cannot apply it anywhere.
    Broken,
}

struct Guard {
    name: &'static str,
    kind: Kind,
    annotations: Vec<(&'static str, String)>,
    /// curl's arguments.
    friend: String,
    stranger: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Https,
    PlainHttp,
    Alias,
    WwwRedirect,
    OtherServerName,
    Passthrough,
    PassthroughUnderOtherServerName,
    PassthroughOfOtherIngress,
    GuardedCanary,
    GuardedCanaryByOtherPath,
    CanaryThatCopies,
    CanaryOfGuardedIngress,
    SecondIngress,
    DefaultBackend,
    ErrorPage,
    Protocol(&'static str),
    CatchAll,
}

/// Each of these has a host of its own, so they can stand side by side.
const WAYS: [Way; 20] = [
    Way::Https,
    Way::PlainHttp,
    Way::Alias,
    Way::WwwRedirect,
    Way::OtherServerName,
    Way::Passthrough,
    Way::PassthroughUnderOtherServerName,
    Way::PassthroughOfOtherIngress,
    Way::GuardedCanary,
    Way::GuardedCanaryByOtherPath,
    Way::CanaryThatCopies,
    Way::CanaryOfGuardedIngress,
    Way::SecondIngress,
    Way::DefaultBackend,
    Way::ErrorPage,
    Way::Protocol("HTTPS"),
    Way::Protocol("AUTO_HTTP"),
    Way::Protocol("GRPC"),
    Way::Protocol("GRPCS"),
    Way::Protocol("FCGI"),
];

impl Way {
    fn lets_friend_in(self, kind: Kind) -> bool {
        use Kind::*;
        match self {
            _ if kind == Broken => false,
            Self::PlainHttp | Self::OtherServerName | Self::PassthroughUnderOtherServerName => {
                kind != Certificates
            }
            Self::Passthrough | Self::PassthroughOfOtherIngress => kind == Addresses,
            Self::GuardedCanary | Self::GuardedCanaryByOtherPath => {
                !matches!(kind, Challenge | Script | ServerSnippet)
            }
            Self::SecondIngress | Self::CatchAll => kind != ServerSnippet,
            _ => true,
        }
    }

    /// Applies its Ingresses, and returns curl's arguments for a request.
    fn open(self, lab: &Lab, host: &str, guard: &Guard) -> String {
        let annotations =
            Vec::from_iter(guard.annotations.iter().map(|(key, value)| (*key, value.as_str())));
        let plain = |paths: &[&str]| lab.ingress(paths).host(host);
        let guarded = |paths: &[&str]| plain(paths).annotations(&annotations);
        // A canary belongs to its main Service, so that is one for each host.
        let main = format!("main-{}", host.replace('.', "-"));
        let of_main = |path: &str| {
            lab.service_of(&main, &[OPEN_POD]);
            format!("{path} Prefix {main}")
        };
        match self {
            Self::Https | Self::PlainHttp | Self::OtherServerName => {
                guarded(&["/ Prefix secret"]).apply()
            }
            Self::Alias => guarded(&["/ Prefix secret"])
                .annotations(&[("server-alias", &format!("alias.{host}"))])
                .apply(),
            Self::WwwRedirect => guarded(&["/ Prefix secret"])
                .annotations(&[("from-to-www-redirect", "true")])
                .apply(),
            Self::Passthrough | Self::PassthroughUnderOtherServerName => {
                guarded(&["/ Prefix secret-tls"]).annotations(&[PASSTHROUGH]).apply()
            }
            Self::PassthroughOfOtherIngress => {
                plain(&["/ Prefix secret-tls"]).annotations(&[PASSTHROUGH]).apply();
                guarded(&["/admin Prefix secret-tls"]).apply()
            }
            Self::GuardedCanary => {
                plain(&[&of_main("/")]).apply();
                guarded(&["/ Prefix secret"]).annotations(&CANARY).apply()
            }
            Self::GuardedCanaryByOtherPath => {
                plain(&[&of_main("/admin"), &of_main("/next")]).apply();
                guarded(&["/next Prefix secret"]).annotations(&CANARY).apply()
            }
            Self::CanaryThatCopies => {
                guarded(&[&of_main("/")]).apply();
                guarded(&["/ Prefix secret"]).annotations(&CANARY).apply()
            }
            Self::CanaryOfGuardedIngress => {
                guarded(&[&of_main("/")]).apply();
                plain(&["/ Prefix secret"]).annotations(&CANARY).apply()
            }
            Self::SecondIngress => {
                let looser = [
                    CLIENTS,
                    ("auth-tls-verify-client", "optional"),
                    ("server-snippet", "add_header X-First 1;"),
                ];
                plain(&["/ Prefix open"]).annotations(&looser).apply();
                guarded(&["/admin Prefix secret"]).apply()
            }
            Self::DefaultBackend => guarded(&["/shop Prefix open"])
                .set("/spec/defaultBackend", lab.backend("secret"))
                .apply(),
            Self::ErrorPage => {
                let page = ("configuration-snippet", "error_page 404 = /page; return 404;");
                plain(&["/ Prefix open"]).annotations(&[page]).apply();
                guarded(&["/page Prefix secret"]).apply()
            }
            Self::Protocol(protocol) => {
                guarded(&["/ Prefix closed"]).annotations(&[("backend-protocol", protocol)]).apply()
            }
            Self::CatchAll => guarded(&[])
                .name("catch-all")
                .set("/spec/rules", Value::Null)
                .set("/spec/defaultBackend", lab.backend("secret"))
                .apply(),
        };
        match self {
            Self::PlainHttp => format!("http://{host}/admin"),
            Self::Alias => format!("https://alias.{host}/admin"),
            Self::WwwRedirect => format!("--location-trusted https://www.{host}/admin"),
            Self::OtherServerName | Self::PassthroughUnderOtherServerName => {
                format!("-H Host:{host} https://other.test/admin")
            }
            _ => format!("https://{host}/admin"),
        }
    }
}

const OPEN_POD: &str = "10.244.1.1";

/// Returns the authority of clients, and the URL of an auth server that wants `X-Key`.
fn prepare(lab: &Lab) -> (Pki, String) {
    lab.flags(&["--enable-ssl-passthrough"]);
    lab.settings(with_snippets());
    let pki = Pki::new();
    pki.issue("ann", "ca", "basicConstraints=CA:FALSE");
    pki.issue("bob", "ca", "basicConstraints=CA:FALSE");
    lab.secret("ca", json!({"ca.crt": pki.certificate("ca").pem}));
    lab.secret("users", json!({"auth": "ann:{PLAIN}right"}));
    let hash =
        String::from_iter(Md5::digest("ann:shop:right").iter().map(|it| format!("{it:02x}")));
    lab.secret("digests", json!({"auth": format!("ann:shop:{hash}")}));

    Pod::start_at("open", OPEN_POD, 8080);
    lab.service_of("open", &[OPEN_POD]);
    lab.service::<1>("secret-tls")[0].use_tls(Certificate::new("pod").server_config("http/1.1"));
    // Nothing listens there, so a 502 shows that a request was sent on, in whichever protocol.
    lab.service_of("closed", &[&Pod::next_ip()]);
    let [auth] = lab.service("auth");
    auth.on_request(|call| {
        call.reply(if call.head.header("X-Key").is_some() { 200 } else { 401 }, &[], "")
    });
    (pki, format!("http://{}:8080/", auth.ip))
}

fn guards(pki: &Pki, auth_url: &str) -> Vec<Guard> {
    let guard = |name, kind, annotations: &[(&'static str, &str)], friend: &str| Guard {
        name,
        kind,
        annotations: annotations.iter().map(|&(key, value)| (key, value.into())).collect(),
        friend: friend.into(),
        stranger: String::new(),
    };
    let list = format!("allow {FRIEND}; deny all;");
    let script = "if ($http_x_key = '') { return 403; }";
    let digest = [("auth-type", "digest"), ("auth-secret", "digests"), ("auth-realm", "shop")];
    let rate = [("limit-rpm", "1"), ("limit-burst-multiplier", "1"), ("limit-allowlist", FRIEND)];
    let rules = "SecRuleEngine On\nSecRule &REQUEST_HEADERS:X-Key \"@eq 0\" id:1,phase:2,deny";
    let firewall = [("enable-modsecurity", "true"), ("modsecurity-snippet", rules)];
    let unreadable = [firewall[0], ("modsecurity-snippet", "Include /own.conf")];
    let by_name = [CLIENTS, ("auth-tls-match-cn", "CN=ann")];
    vec![
        guard("allow list", Kind::Addresses, &[("allowlist-source-range", FRIEND)], ""),
        guard("deny list", Kind::Addresses, &[("denylist-source-range", CLIENT)], ""),
        guard(
            "basic",
            Kind::Requests,
            &[("auth-type", "basic"), ("auth-secret", "users")],
            "-u ann:right",
        ),
        guard("digest", Kind::Challenge, &digest, "--digest -u ann:right"),
        guard("auth server", Kind::Requests, &[("auth-url", auth_url)], "-H X-Key:1"),
        guard("rate", Kind::Requests, &rate, ""),
        guard("certificate", Kind::Certificates, &[CLIENTS], &pki.present("ann")),
        Guard {
            stranger: pki.present("bob"),
            ..guard("subject", Kind::Certificates, &by_name, &pki.present("ann"))
        },
        guard("firewall", Kind::Script, &firewall, "-H X-Key:1"),
        guard("unreadable firewall", Kind::Broken, &unreadable, ""),
        guard("list in a snippet", Kind::Requests, &[("configuration-snippet", &list)], ""),
        guard("script", Kind::Script, &[("configuration-snippet", script)], "-H X-Key:1"),
        guard("server's list", Kind::ServerSnippet, &[("server-snippet", &list)], ""),
        guard("server's script", Kind::ServerSnippet, &[("server-snippet", script)], "-H X-Key:1"),
    ]
}

/// The heads of all responses, or nothing if the connection was closed.
fn fetch(source: &str, credentials: &str, request: &str) -> String {
    let arguments = format!(
        "--http1.1 -m 20 -D - -o /dev/null --interface {source} --connect-to ::{NODE}: {credentials} {request}"
    );
    try_curl(&Vec::from_iter(arguments.split_whitespace()).join(" ")).unwrap_or_default()
}

/// What is wrong with this cell of the table.
fn faults(way: Way, guard: &Guard, request: &str) -> Vec<String> {
    let got_in =
        |heads: &str| heads.contains("X-Service: secret") || heads.contains("HTTP/1.1 502");
    if guard.name == "rate" {
        // It lets the first two pass.
        for _ in 0..2 {
            fetch(CLIENT, &guard.stranger, request);
        }
    }
    let stranger = fetch(CLIENT, &guard.stranger, request);
    let friend = fetch(FRIEND, &guard.friend, request);
    let has_open_main = matches!(way, Way::GuardedCanary | Way::GuardedCanaryByOtherPath)
        && guard.kind != Kind::Global;
    let checks = [
        (got_in(&stranger), "a stranger got in", &stranger),
        (got_in(&friend) != way.lets_friend_in(guard.kind), "wrong for a friend", &friend),
        (has_open_main && !stranger.contains("X-Service: open"), "not sent to main", &stranger),
    ];
    let failed = checks.into_iter().filter(|(fails, ..)| *fails);
    failed.map(|(_, what, heads)| format!("{} by {way:?}: {what}: {heads:?}", guard.name)).collect()
}

fn assert_table(lab: &Lab, guards: &[Guard], ways: &[Way]) {
    let mut found = Vec::new();
    for guard in guards {
        let request = Way::CatchAll.open(lab, "unknown.test", guard);
        lab.narthex();
        found.extend(faults(Way::CatchAll, guard, &request));
    }
    let mut cells = Vec::new();
    for guard in guards {
        for &way in ways {
            cells.push((way, guard, way.open(lab, &format!("h{}.test", cells.len()), guard)));
        }
    }
    lab.narthex();
    found.extend(cells.iter().flat_map(|(way, guard, request)| faults(*way, guard, request)));
    assert!(found.is_empty(), "{}", found.join("\n"));
}

#[test]
fn no_way_in_skips_a_guard_of_an_ingress() {
    from_files(|lab| {
        let (pki, auth_url) = prepare(lab);
        assert_table(lab, &guards(&pki, &auth_url), &WAYS);
    });
}

#[test]
fn only_passthrough_skips_the_global_auth_server_and_says_so() {
    from_files(|lab| {
        let (_, auth_url) = prepare(lab);
        let mut settings = with_snippets();
        settings["global-auth-url"] = json!(auth_url);
        lab.settings(settings);
        let guard = Guard {
            name: "global auth",
            kind: Kind::Global,
            annotations: Vec::new(),
            friend: "-H X-Key:1".into(),
            stranger: String::new(),
        };
        let request = Way::Passthrough.open(lab, "passed.test", &guard);
        let is_decrypted =
            |way: &Way| !matches!(way, Way::Passthrough | Way::PassthroughOfOtherIngress);
        assert_table(lab, &[guard], &Vec::from_iter(WAYS.into_iter().filter(is_decrypted)));
        assert!(fetch(CLIENT, "", &request).contains("X-Service: secret"));
        lab.narthex().line_with("(global-auth-url) are for paths");
    });
}

#[test]
fn passthrough_judges_the_source_in_a_proxy_header() {
    from_files(|lab| {
        prepare(lab);
        lab.ingress(&["/ Prefix secret-tls"])
            .annotations(&[PASSTHROUGH, ("allowlist-source-range", "192.0.2.1")])
            .apply();
        let request = lab.get("/").https();
        lab.settings(json!({"use-proxy-protocol": "true"}));
        let is_served = |source: &str| {
            let header = format!("PROXY TCP4 {source} {NODE} 5000 443\r\n");
            request.clone().preamble(header).try_send().is_ok()
        };
        eventually("the listed source is served", || is_served("192.0.2.1"));
        assert!(!is_served("192.0.2.2"));
    });
}

#[test]
fn the_operator_may_waive_a_guard_beside_passthrough_but_its_lists_stay() {
    from_files(|lab| {
        prepare(lab);
        let annotations = [PASSTHROUGH, ("limit-rps", "5"), ("allowlist-source-range", FRIEND)];
        lab.ingress(&["/ Prefix secret-tls"]).name("main").annotations(&annotations).apply();
        // No passed connection can reach this one's Service.
        lab.ingress(&["/admin Prefix secret"]).annotations(&[("limit-rps", "5")]).apply();
        let served =
            || [FRIEND, CLIENT].map(|from| lab.get("/").https().from(from).try_send().is_ok());
        assert_eq!(served(), [false, false]);
        lab.narthex().line_with("--ignore-unsupported=limit-rps@shop/main");
        lab.flags(&["--enable-ssl-passthrough", "--ignore-unsupported=limit-rps@shop/main"]);
        assert_eq!(served(), [true, false]);
    });
}

#[test]
fn plain_http_is_refused_only_where_a_certificate_is_required_and_no_redirect_answers() {
    from_files(|lab| {
        prepare(lab);
        let cases: [(&[_], _); 7] = [
            (&[], "400"),
            (&[("auth-tls-verify-client", "optional")], "web"),
            (&[("force-ssl-redirect", "true")], "308"),
            (&[("permanent-redirect", "https://new.test/")], "301"),
            (&[("configuration-snippet", "return 200 secret;")], "400"),
            (&[("server-snippet", "return 200 secret;")], "400"),
            (&[("custom-http-errors", "400"), ("default-backend", "web")], "400"),
        ];
        for (more, wanted) in cases {
            lab.annotate(&[&[CLIENTS], more].concat());
            assert_eq!(lab.served(["/"]), [wanted], "{more:?}");
        }
        lab.ingress(&["/ Prefix web"]).host("").annotations(&[CLIENTS]).apply();
        let status = |target| lab.get(target).host(NODE).status();
        assert_eq!(["/", "/healthz"].map(status), [400, 200]);

        lab.flags(&["--ignore-unsupported=auth-tls-secret@shop/main"]);
        lab.annotate(&[CLIENTS]);
        assert_eq!([lab.get("/").status(), lab.get("/").https().status()], [200, 400]);
    });
}

#[test]
fn a_second_ingress_has_certificates_asked_for_where_the_first_turns_them_off() {
    from_files(|lab| {
        let (pki, _) = prepare(lab);
        lab.web(&[CLIENTS, ("auth-tls-verify-client", "off")]);
        lab.ingress(&["/admin Prefix secret"]).annotations(&[CLIENTS]).apply();
        assert_eq!(["/", "/admin"].map(|path| lab.get(path).https().status()), [200, 400]);
        let heads = fetch(CLIENT, &pki.present("ann"), &format!("https://{HOST}/admin"));
        assert!(heads.contains("X-Service: secret"), "{heads}");
    });
}

#[test]
fn the_page_for_clients_without_a_certificate_is_all_that_they_get() {
    from_files(|lab| {
        prepare(lab);
        lab.annotate(&[CLIENTS, ("auth-tls-error-page", "/sorry")]);
        for request in [lab.get("/admin?a=1").https(), lab.get("/admin?a=1")] {
            assert_eq!(request.body("data").send().seen().head.line, "GET /sorry HTTP/1.1");
        }
        lab.ingress(&["/sorry Prefix secret"])
            .annotations(&[("denylist-source-range", CLIENT)])
            .apply();
        assert_eq!(lab.get("/").https().status(), 403);

        let page = ("auth-tls-error-page", "@sorry");
        lab.annotate(&[CLIENTS, page, ("server-snippet", "location @sorry { return 401; }")]);
        assert_eq!(lab.get("/").https().status(), 401);
        lab.annotate(&[CLIENTS, page]);
        assert_eq!(lab.get("/").https().status(), 500);
        lab.narthex().line_with("the host has no location @sorry");
    });
}

#[test]
fn a_guard_that_a_canary_shares_with_its_main_ingress_runs_once() {
    from_files(|lab| {
        let [auth] = lab.service("auth");
        auth.on_request(|call| call.reply(200, &["X-User: ann", "X-Team: blue"], ""));
        let url = format!("http://{}:8080/", auth.ip);
        let shared = [("auth-url", &*url), ("auth-response-headers", "X-User")];
        lab.web(&shared);
        let own = [("allowlist-source-range", FRIEND), ("auth-response-headers", "X-Team")];
        for more in [&[][..], &own] {
            let canary = lab.ingress(&["/ Prefix next"]).name("canary").annotations(&CANARY);
            canary.annotations(&shared).annotations(more).apply();
            let before = auth.request_count();
            let response = lab.get("/").from(FRIEND).send();
            assert_eq!(response.served(), "next");
            assert_eq!(response.seen().header("X-User"), Some("ann"));
            assert_eq!(auth.request_count(), before + 1);
        }
        let forged = lab.get("/").from(FRIEND).header("X-Team", "red").send();
        assert_eq!(forged.seen().head.all("X-Team"), ["blue"]);
    });
}

#[test]
fn a_canary_has_only_its_own_guards_and_each_on_its_own_host() {
    from_files(|lab| {
        let (_, auth_url) = prepare(lab);
        lab.settings(json!({"global-auth-url": auth_url, "denylist-source-range": FRIEND}));
        let open = [("enable-global-auth", "false"), ("denylist-source-range", "192.0.2.1")];
        let password = [("auth-type", "basic"), ("auth-secret", "users")];
        for (host, guard) in [("staff.test", &password[..]), (HOST, &[])] {
            lab.ingress(&["/ Prefix web"]).host(host).annotations(&open).apply();
            lab.ingress(&["/ Prefix next"])
                .host(host)
                .annotations(&CANARY)
                .annotations(guard)
                .apply();
        }
        assert_eq!(lab.get("/").from(FRIEND).send().served(), "next");
        let response = lab.get("/").host("staff.test").send();
        assert_eq!(response.served(), "web");
        assert_eq!(response.header("WWW-Authenticate"), None);
    });
}

#[test]
fn a_pod_is_verified_in_every_protocol_and_behind_a_canary() {
    from_files(|lab| {
        let own = Certificate::new("pod.test");
        lab.secret("right", json!({"ca.crt": own.pem}));
        lab.secret("wrong", json!({"ca.crt": Certificate::new("pod.test").pem}));
        let verify = |secret| {
            [
                ("proxy-ssl-secret", secret),
                ("proxy-ssl-verify", "on"),
                ("proxy-ssl-name", "pod.test"),
            ]
        };
        // The pods speak HTTP/1, and so take HTTP/2's preface for a request.
        for (protocol, offered) in
            [("HTTPS", "http/1.1"), ("AUTO_HTTP", "http/1.1"), ("GRPCS", "h2")]
        {
            for is_hosts_default in [false, true] {
                for secret in ["shop/wrong", "shop/right"] {
                    let [pod] = lab.service("web");
                    pod.use_tls(own.server_config(offered));
                    let (of_other, of_own): (&[_], &[_]) = if is_hosts_default {
                        (&verify(secret), &[])
                    } else {
                        (&[], &verify(secret))
                    };
                    lab.ingress(&["/other Prefix other"])
                        .name("other")
                        .annotations(of_other)
                        .apply();
                    lab.annotate(&[&[("backend-protocol", protocol)], of_own].concat());
                    let status = lab.get("/mine").https().status();
                    let is_reached = |head: &Head| ["/mine", "*"].contains(&head.target());
                    if secret == "shop/right" {
                        eventually("the pod is reached", || pod.requests().iter().any(is_reached));
                    } else {
                        assert_eq!(status, 502, "{protocol}");
                        assert!(!pod.requests().iter().any(|head| head.target() == "/mine"));
                    }
                }
            }
        }

        for name in ["stable", "next"] {
            lab.service::<1>(name)[0].use_tls(own.server_config("http/1.1"));
        }
        let https = [("backend-protocol", "HTTPS")];
        let on_host = |service| lab.ingress(&[service]).host("canary.test").annotations(&https);
        on_host("/ Prefix next").annotations(&CANARY).annotations(&verify("shop/right")).apply();
        for (of_main, wanted) in [(&[][..], "stable"), (&verify("shop/right"), "next")] {
            on_host("/ Prefix stable").name("stable").annotations(of_main).apply();
            assert_eq!(lab.get("/").host("canary.test").send().served(), wanted);
        }
    });
}
