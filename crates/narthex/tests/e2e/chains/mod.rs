//! Chains and revocation lists. nginx must give each answer that is expected of narthex.

mod nginx;
mod office;

use std::process::Command;

use nginx::{ADDRESS, Nginx, PORT};
pub(crate) use office::{AUTHORITY, LEAF, Office};

use crate::lab::*;

const EXPIRED: &str = "-days -1";
const STALE: &str = "-crl_lastupdate 200101000000Z -crl_nextupdate 200102000000Z";
const OLD: &str = "-crl_lastupdate 200101000000Z -crl_nextupdate 491231000000Z";
const EARLY: &str = "-crl_lastupdate 480101000000Z -crl_nextupdate 490101000000Z";

/// The chain that is shown, `ca.crt`, `ca.crl`, and the status.
type Case<'a> = (&'a str, &'a str, &'a str, u16);

/// It has `root`, its client `ann`, its intermediate `team`, and that one's client `bob`.
fn company() -> Office {
    let office = Office::new();
    office.draft("root", AUTHORITY).signed_by("root");
    office.draft("ann", LEAF).signed_by("root");
    office.draft("team", AUTHORITY).signed_by("root");
    office.draft("bob", LEAF).signed_by("team");
    office.draft("server", LEAF).signed_by("server");
    office
}

fn fetch(address: &str, port: u16, host: &str, arguments: &str) -> String {
    let target = format!("--resolve {host}:{port}:{address} https://{host}:{port}/");
    let mut curl = Command::new("curl");
    curl.env("OPENSSL_CONF", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/chains/lax.cnf"));
    curl.args(format!("-sSk {target} {arguments}").split_whitespace());
    output_of(&mut curl).unwrap_or_else(|error| error)
}

/// Asks narthex and nginx for each case's host.
#[track_caller]
fn compare(cases: &[Case], arguments: impl Fn(&Case) -> String) {
    let mut wrong = Vec::new();
    for (number, case) in cases.iter().enumerate() {
        let arguments = format!("-o /dev/null -w %{{http_code}} {}", arguments(case));
        for (judge, address, port) in [("nginx", ADDRESS, PORT), ("narthex", NODE, 443)] {
            let status = fetch(address, port, &format!("h{number}.test"), &arguments);
            if status != case.3.to_string() {
                wrong.push(format!("{case:?}: {judge} gave {status}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

fn server(office: &Office, number: usize, directives: &str) -> String {
    let own = office.identity("server");
    format!(
        "server {{
            listen {ADDRESS}:{PORT} ssl; server_name h{number}.test;
            ssl_certificate {own}; ssl_certificate_key {own};
            {directives}
        }}"
    )
}

/// Gives the Secret to narthex, and the paths of the same two files for nginx.
fn trust(lab: &Lab, office: &Office, number: usize, case: &Case) -> [String; 2] {
    let authorities = office.read(case.1, "crt");
    let lists = office.read(case.2, "crl");
    lab.secret(&format!("ca{number}"), json!({"ca.crt": authorities, "ca.crl": lists}));
    [("crt", authorities), ("crl", lists)]
        .map(|(ending, pem)| office.write(&format!("{number}.{ending}"), &pem))
}

fn ask_for_certificates(lab: &Lab, office: &Office, mode: &str, cases: &[Case]) -> Nginx {
    let mut servers = String::new();
    for (number, case) in cases.iter().enumerate() {
        let [authorities, lists] = trust(lab, office, number, case);
        let secret = format!("shop/ca{number}");
        lab.ingress(&["/ Prefix web"])
            .host(&format!("h{number}.test"))
            .annotations(&[("auth-tls-secret", &secret), ("auth-tls-verify-client", mode)])
            .apply();
        let lists = if case.2.is_empty() { String::new() } else { format!("ssl_crl {lists};") };
        let directives = format!(
            "ssl_client_certificate {authorities}; ssl_verify_client {mode}; {lists}
            return 200 $ssl_client_s_dn;"
        );
        servers += &server(office, number, &directives);
    }
    lab.narthex();
    Nginx::start(office, &servers)
}

#[track_caller]
fn judge_clients(lab: &Lab, office: &Office, mode: &str, cases: &[Case]) {
    let _nginx = ask_for_certificates(lab, office, mode, cases);
    compare(cases, |case| format!("--cert {}", office.identity(case.0)));
}

#[test]
fn a_path_must_lead_to_a_root() {
    with_tools(|lab| {
        let office = company();
        office.draft("unit", AUTHORITY).signed_by("team");
        office.draft("deep", LEAF).signed_by("unit");
        office.draft("of-ann", LEAF).signed_by("ann");
        office.draft("version-1", "").signed_by("team");
        office.draft("sub-authority", AUTHORITY).signed_by("team");
        office.draft("expired", LEAF).options(EXPIRED).signed_by("root");
        let old_root = office.draft("old-root", AUTHORITY).subject("/CN=root").key_of("root");
        old_root.options(EXPIRED).signed_by("old-root");
        office.draft("impostor", AUTHORITY).subject("/CN=root").signed_by("impostor");
        office.draft("forged", "").signed_by("impostor");
        office.draft("pinned", "keyUsage=digitalSignature").signed_by("pinned");
        office.draft("of-pinned", LEAF).signed_by("pinned");
        for (root, extensions) in [
            ("v1-root", ""),
            ("usage-root", "keyUsage=keyCertSign"),
            ("bare-root", "subjectKeyIdentifier=hash"),
        ] {
            office.draft(root, extensions).signed_by(root);
            office.draft(&format!("of-{root}"), LEAF).signed_by(root);
        }
        let cases = [
            ("ann", "root", "", 200),
            ("root", "root", "", 200),
            ("bob team", "root", "", 200),
            ("bob root ann team", "root", "", 200),
            ("bob", "root team", "", 200),
            ("bob", "root", "", 400),
            ("bob", "team", "", 400),
            ("bob team root", "team", "", 400),
            ("ann", "ann", "", 400),
            ("deep unit team", "root", "", 400),
            ("deep", "root team unit", "", 400),
            ("of-ann ann", "root", "", 400),
            ("version-1 team", "root", "", 200),
            ("sub-authority team", "root", "", 200),
            ("expired", "root", "", 400),
            ("ann", "old-root", "", 400),
            ("ann", "old-root root", "", 200),
            ("ann", "root old-root", "", 200),
            ("ann", "impostor root", "", 200),
            ("forged", "root", "", 400),
            ("forged impostor", "root", "", 400),
            ("pinned", "pinned", "", 200),
            ("of-pinned", "pinned", "", 400),
            ("of-v1-root", "v1-root", "", 200),
            ("of-usage-root", "usage-root", "", 200),
            ("of-bare-root", "bare-root", "", 400),
        ];
        judge_clients(lab, &office, "on", &cases);
    });
}

#[test]
fn names_constraints_purposes_and_strength_count() {
    with_tools(|lab| {
        let office = company();
        let printable = office.draft("printable", AUTHORITY).subject("/CN=TEAM").key_of("team");
        printable.strings("nombstr").signed_by("root");
        office.draft("policies", "certificatePolicies=critical,2.999.1").signed_by("root");
        office.draft("unknown", "2.999.2=critical,ASN1:NULL").signed_by("root");
        office.draft("for-clients", "extendedKeyUsage=clientAuth").signed_by("root");
        office.draft("for-servers", "extendedKeyUsage=serverAuth").signed_by("root");
        office.draft("for-mail", "keyUsage=keyEncipherment").signed_by("root");
        for (name, extension) in [
            ("strict", "policyConstraints=critical,requireExplicitPolicy:0"),
            ("servers-only", "extendedKeyUsage=serverAuth"),
            ("by-name", "nameConstraints=critical,permitted;dirName:own\n[own]\nO=Example"),
            ("by-dns", "nameConstraints=critical,permitted;DNS:example.test"),
        ] {
            office.draft(name, &format!("{AUTHORITY}\n{extension}")).signed_by("root");
            office.draft(&format!("of-{name}"), "subjectAltName=DNS:other.test").signed_by(name);
        }
        office.draft("staff", LEAF).subject("/O=Example/CN=staff").signed_by("by-name");
        office.draft("inside", "subjectAltName=DNS:a.example.test").signed_by("by-dns");
        let kinds = "permitted;IP:10.0.0.0/255.0.0.0,permitted;email:example.test,\
            permitted;URI:.example.test,permitted;DNS:.example.test,excluded;DNS:no.example.test";
        office
            .draft("kinds", &format!("{AUTHORITY}\nnameConstraints=critical,{kinds}"))
            .signed_by("root");
        for (name, names) in [
            (
                "within",
                "IP:10.0.0.1,email:a@example.test,URI:spiffe://a.example.test/b,DNS:a.example.test",
            ),
            ("upn", "otherName:msUPN;UTF8:a@other.test"),
            ("ip", "IP:11.0.0.1"),
            ("email", "email:a@other.test"),
            ("uri", "URI:spiffe://other.test/b"),
            ("excluded", "DNS:no.example.test"),
        ] {
            office.draft(name, &format!("subjectAltName={names}")).signed_by("kinds");
        }
        office.draft("other.test", LEAF).signed_by("kinds");
        let bound = format!("{AUTHORITY}\nnameConstraints=permitted;DNS:other.test");
        office.draft("bound", &bound).subject("/CN=root").key_of("root").signed_by("bound");
        office.draft("of-root", "subjectAltName=DNS:a.example.test").signed_by("root");
        let childless = office.draft("childless", "basicConstraints=CA:TRUE,pathlen:0");
        childless.subject("/CN=root").key_of("root").signed_by("childless");
        office.draft("sha-1", LEAF).options("-sha1").signed_by("root");
        office.draft("rsa", AUTHORITY).new_key("rsa:2048").options("-sha1").signed_by("rsa");
        office.draft("pss", LEAF).options("-sigopt rsa_padding_mode:pss").signed_by("rsa");
        office.draft("pss-1", LEAF).options("-sha1 -sigopt rsa_padding_mode:pss").signed_by("rsa");
        office.draft("small", AUTHORITY).new_key("rsa:1024").signed_by("small");
        office.draft("of-small", LEAF).signed_by("small");
        office.draft("edwards", AUTHORITY).new_key("ed25519").signed_by("root");
        office.draft("of-edwards", LEAF).new_key("ed25519").signed_by("edwards");
        let cases = [
            ("bob printable", "root", "", 200),
            ("policies", "root", "", 200),
            ("unknown", "root", "", 400),
            ("for-clients", "root", "", 200),
            ("for-servers", "root", "", 400),
            ("for-mail", "root", "", 400),
            ("of-strict strict", "root", "", 200),
            ("of-servers-only servers-only", "root", "", 400),
            ("staff by-name", "root", "", 200),
            ("of-by-name by-name", "root", "", 400),
            ("inside by-dns", "root", "", 200),
            ("of-by-dns by-dns", "root", "", 400),
            ("within kinds", "root", "", 200),
            ("upn kinds", "root", "", 200),
            ("ip kinds", "root", "", 400),
            ("email kinds", "root", "", 400),
            ("uri kinds", "root", "", 400),
            ("excluded kinds", "root", "", 400),
            ("other.test kinds", "root", "", 400),
            ("ann", "bound", "", 200),
            ("of-root", "bound", "", 400),
            ("ann", "childless", "", 200),
            ("bob team", "childless", "", 400),
            ("sha-1", "root", "", 400),
            ("pss", "rsa", "", 200),
            ("pss-1", "rsa", "", 400),
            ("of-small", "small", "", 400),
            ("of-edwards edwards", "root", "", 200),
        ];
        judge_clients(lab, &office, "on", &cases);
    });
}

#[test]
fn a_current_signed_list_must_clear_each_level() {
    with_tools(|lab| {
        let office = company();
        office.list("root", "root", &[], "");
        office.list("team", "team", &[], "");
        for (revoked, issuer) in [("ann", "root"), ("team", "root"), ("bob", "team")] {
            office.list(&format!("no-{revoked}"), issuer, &[revoked], "");
        }
        office.list("stale", "root", &[], STALE);
        office.list("early", "root", &[], EARLY);
        office.list("old", "root", &[], OLD);
        office.list("old-no-ann", "root", &["ann"], OLD);
        office.draft("impostor", AUTHORITY).subject("/CN=root").signed_by("impostor");
        office.list("forged", "impostor", &[], "");
        let printable = office.draft("printable", AUTHORITY).subject("/CN=root").key_of("root");
        printable.strings("nombstr").signed_by("printable");
        office.list("printable", "printable", &[], "");
        office.list("printable-no-ann", "printable", &["ann"], "");
        let no_lists = format!("{AUTHORITY}\nkeyUsage=keyCertSign");
        office
            .draft("no-lists", &no_lists)
            .subject("/CN=root")
            .key_of("root")
            .signed_by("no-lists");
        office.list_with("unknown", "root", &[], "", "2.999.2=critical,ASN1:NULL");
        for (name, scope) in [
            ("users", "onlyuser=TRUE"),
            ("authorities", "onlyCA=TRUE"),
            ("part", "fullname=URI:http://crl.test/1"),
            ("reasons", "onlysomereasons=keyCompromise"),
        ] {
            let extension = format!("issuingDistributionPoint=critical,@scope\n[scope]\n{scope}");
            office.list_with(name, "team", &[], "", &extension);
        }
        office.draft("in-part", "crlDistributionPoints=URI:http://crl.test/1").signed_by("team");
        let cases = [
            ("ann", "root", "root", 200),
            ("ann", "root", "no-ann", 400),
            ("ann", "root", "no-team", 200),
            ("ann", "root", "printable", 200),
            ("ann", "root", "printable-no-ann", 400),
            ("ann", "root", "stale", 400),
            ("ann", "root", "stale root", 200),
            ("ann", "root", "early", 400),
            ("ann", "root", "old no-ann", 400),
            ("ann", "root", "old-no-ann root", 200),
            ("ann", "root", "forged", 400),
            ("ann", "root", "forged root", 200),
            ("ann", "root", "forged old-no-ann", 400),
            ("ann", "root", "team", 400),
            ("ann", "root", "unknown", 400),
            ("ann", "no-lists", "root", 400),
            ("bob team", "root", "root team", 200),
            ("bob team", "root", "root", 400),
            ("bob team", "root", "team", 400),
            ("bob team", "root", "root no-bob", 400),
            ("bob", "root team", "no-team team", 400),
            ("bob team", "root", "root users", 200),
            ("bob team", "root", "root authorities", 400),
            ("bob team", "root", "root reasons", 400),
            ("bob team", "root", "root part", 400),
            ("in-part team", "root", "root part", 200),
        ];
        judge_clients(lab, &office, "on", &cases);
    });
}

#[test]
fn optional_no_ca_forgives_only_an_unknown_issuer() {
    with_tools(|lab| {
        let office = company();
        office.draft("expired", LEAF).options(EXPIRED).signed_by("root");
        office.draft("for-servers", "extendedKeyUsage=serverAuth").signed_by("root");
        office.draft("other", AUTHORITY).signed_by("other");
        office.draft("lapsed", LEAF).options(EXPIRED).signed_by("lapsed");
        office.draft("signer", "keyUsage=digitalSignature").signed_by("signer");
        office.list("other", "other", &[], "");
        office.list("no-ann", "root", &["ann"], "");
        let cases = [
            ("ann", "other", "", 200),
            ("root", "other", "", 200),
            ("signer", "other", "", 200),
            ("bob team", "other", "", 200),
            ("bob team root", "other", "", 200),
            ("bob", "team", "", 400),
            ("expired", "other", "", 400),
            ("lapsed", "other", "", 400),
            ("for-servers", "other", "", 200),
            ("for-servers root", "other", "", 400),
            ("ann", "root", "no-ann", 400),
            ("ann", "other", "other", 200),
            ("root", "other", "other", 400),
        ];
        judge_clients(lab, &office, "optional_no_ca", &cases);
    });
}

#[test]
fn a_secrets_own_chain_completes_a_clients_and_vouches_for_nobody() {
    from_files(|lab| {
        let office = company();
        office.draft("own", LEAF).signed_by("team");
        let status = |trusted| {
            let data = json!({
                "ca.crt": office.read(trusted, "crt"),
                "tls.crt": office.read("own team root", "crt"),
                "tls.key": office.read("own", "key"),
            });
            lab.secret("ca", data);
            lab.annotate(&[("auth-tls-secret", "shop/ca")]);
            lab.narthex();
            let arguments =
                format!("-o /dev/null -w %{{http_code}} --cert {}", office.identity("bob"));
            fetch(NODE, 443, HOST, &arguments)
        };
        lab.service::<1>("web");
        assert_eq!(["root", "server"].map(status), ["200", "400"]);
    });
}

#[test]
fn a_subject_is_spelled_as_nginx_spells_it() {
    with_tools(|lab| {
        let office = company();
        let x520 = (3..=54).chain([65, 72, 97, 100]).map(|number| format!("2.5.4.{number}"));
        let others = "UID DC mail uid emailAddress unstructuredName jurisdictionL jurisdictionST \
            jurisdictionC id-pda-placeOfBirth private";
        let kinds = x520.chain(others.split(' ').map(String::from));
        let every_kind = String::from_iter(kinds.map(|kind| format!("/{kind}=DE")));
        let subjects = [
            (&*every_kind, "utf8only"),
            ("/O=a+OU=b+CN=c/CN=# a,b\\+c\"d\\\\e<f>g;h=i\u{7f} ", "utf8only"),
            ("/CN=Zoë/O=Ωmega", "utf8only"),
            ("/CN=Zoë/O=Ωmega", "default"),
        ];
        let _nginx = ask_for_certificates(lab, &office, "on", &[("", "root", "", 200)]);
        for (subject, strings) in subjects {
            office.draft("client", LEAF).subject(subject).strings(strings).signed_by("root");
            let arguments = format!("--cert {}", office.identity("client"));
            let theirs = fetch(ADDRESS, PORT, "h0.test", &arguments);
            let seen = fetch(NODE, 443, "h0.test", &arguments);
            let ours = seen.lines().find_map(|line| line.strip_prefix("ssl-client-subject-dn: "));
            // A header's value cannot end in a space.
            assert_eq!(ours.map(str::trim_end), Some(theirs.trim_end()), "{seen}");
        }
    });
}

#[test]
fn pods_are_judged_as_nginx_judges_them() {
    const NAMED: &str = "subjectAltName=DNS:web.shop.internal";
    with_tools(|lab| {
        let office = company();
        office.draft("pod", NAMED).signed_by("team");
        office.draft("web.shop.internal", "").signed_by("team");
        office.draft("wild", "subjectAltName=DNS:*.shop.internal").signed_by("root");
        office.draft("expired", NAMED).options(EXPIRED).signed_by("root");
        office
            .draft("p-521", NAMED)
            .new_key("ec -pkeyopt ec_paramgen_curve:P-521")
            .signed_by("root");
        for (name, extension, issuer) in [
            ("policies", "certificatePolicies=critical,2.999.1", "root"),
            ("for-clients", "extendedKeyUsage=clientAuth", "root"),
            ("pinned", "keyUsage=critical,digitalSignature", "pinned"),
        ] {
            office.draft(name, &format!("{NAMED}\n{extension}")).signed_by(issuer);
        }
        let printable = office.draft("printable", AUTHORITY).subject("/CN=team").key_of("team");
        printable.strings("nombstr").signed_by("root");
        office.list("stale", "root", &[], STALE);
        office.list("no-pod", "team", &["pod"], "");
        let cases = [
            ("pod team", "root", "", 200),
            ("pod printable", "root", "", 200),
            ("pod team", "root", "stale", 200),
            ("pod team", "team", "", 502),
            ("pod", "root", "", 502),
            ("web.shop.internal team", "root", "", 200),
            ("wild", "root", "", 200),
            ("ann", "root", "", 502),
            ("expired", "root", "", 502),
            ("p-521", "root", "", 200),
            ("policies", "root", "", 200),
            ("for-clients", "root", "", 502),
            ("pinned", "pinned", "", 200),
            ("pinned", "root", "", 502),
            // Only narthex looks at lists here.
            ("pod team", "root", "no-pod", 502),
        ];
        let mut servers = String::new();
        for (number, case) in cases.iter().enumerate() {
            let [authorities, _] = trust(lab, &office, number, case);
            let pod = Pod::next_ip();
            let own = office.identity(case.0);
            servers += &format!(
                "server {{ listen {pod}:8080 ssl; ssl_certificate {own}; ssl_certificate_key {own}; return 200; }}"
            );
            let directives = format!(
                "location / {{
                    proxy_pass https://{pod}:8080; proxy_ssl_name Web.shop.internal;
                    proxy_ssl_verify on; proxy_ssl_trusted_certificate {authorities};
                }}"
            );
            servers += &server(&office, number, &directives);
            lab.service_of(&format!("pod{number}"), &[&pod]);
            lab.ingress(&[&format!("/ Prefix pod{number}")])
                .host(&format!("h{number}.test"))
                .annotations(&[
                    ("backend-protocol", "HTTPS"),
                    ("proxy-ssl-secret", &format!("shop/ca{number}")),
                    ("proxy-ssl-verify", "on"),
                    ("proxy-ssl-name", "Web.shop.internal"),
                ])
                .apply();
        }
        let _nginx = Nginx::start(&office, &servers);
        lab.narthex();
        let last = cases.len() - 1;
        compare(&cases[..last], |_| String::new());
        assert_eq!(lab.get("/").https().host(&format!("h{last}.test")).status(), 502);
    });
}

#[test]
fn an_albs_trust_store_follows_the_same_rules() {
    from_files(|lab| {
        let office = company();
        office.draft("expired", LEAF).options(EXPIRED).signed_by("root");
        office.draft("policies", "certificatePolicies=critical,2.999.1").signed_by("root");
        let printable = office.draft("printable", AUTHORITY).subject("/CN=root").key_of("root");
        printable.strings("nombstr").signed_by("printable");
        office.list("no-ann", "printable", &["ann"], "");
        let data =
            json!({"ca.crt": office.read("root", "crt"), "ca.crl": office.read("no-ann", "crl")});
        lab.secret("staff", data);
        lab.flags(&["--lb-address-pool=10.241.0.1/32"]);
        let mutual = json!([{"port": 443, "mode": "verify", "trustStore": "staff"}]).to_string();
        let annotations =
            [("listen-ports", r#"[{"HTTPS": 443}]"#), ("mutual-authentication", &mutual)];
        lab.alb(&["/ Prefix web"], &annotations).host(HOST).tls(&Certificate::new(HOST)).apply();
        lab.narthex();
        let is_served = |client| {
            let arguments =
                format!("-o /dev/null -w %{{http_code}} --cert {}", office.identity(client));
            fetch("10.241.0.1", 443, HOST, &arguments) == "200"
        };
        assert_eq!(
            ["policies", "ann", "expired", "bob team"].map(is_served),
            [true, false, false, false]
        );
    });
}
