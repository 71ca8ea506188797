//! What a refusal takes, and what it leaves.

use super::*;

const FOLDER: &str = "/.well-known/acme-challenge";
const CHALLENGE: &str = "/.well-known/acme-challenge/k3-Y_token";
const REJECTED: (&str, &str) = ("limit-rps", "many");

#[test]
fn a_refused_ingress_takes_only_what_it_names() {
    from_files(|lab| {
        for (host, fault) in [("a.test", REJECTED), ("b.test", ("auth-url", "nowhere"))] {
            let served =
                || ["/own", "/", "/x"].map(|path| lab.get(path).host(host).send().served());
            let refused = lab.ingress(&["/own Prefix web"]).host(host);
            refused.annotations(&[fault, ("app-root", "/own")]).apply();
            assert_eq!(served(), ["503", "404", "404"]);
            let valid = lab.ingress(&["/shop Prefix web"]).host(host);
            valid.set("/spec/defaultBackend", lab.backend("rest")).apply();
            assert_eq!(served(), ["503", "rest", "rest"]);
        }
        let refused = lab.ingress(&["/own Prefix web"]).annotations(&[REJECTED]);
        refused.set("/spec/defaultBackend", lab.backend("rest")).apply();
        lab.ingress(&["/shop Prefix web"]).apply();
        assert_eq!(lab.served(["/shop", "/x"]), ["web", "503"]);
    });
}

#[test]
fn every_kind_of_refusal_spares_a_challenge_and_nothing_else() {
    from_files(|lab| {
        lab.settings(with_snippets());
        lab.secret("ca", json!({"ca.crt": Certificate::new("ca").pem}));
        let clients = ("auth-tls-secret", "shop/ca");
        let broken = format!("/({}", "a".repeat(60));
        let refusals: [(&str, &[_]); 8] = [
            ("/", &[REJECTED]),
            ("/", &[("auth-type", "basic"), ("auth-secret", "absent")]),
            ("/", &[("auth-tls-secret", "shop/absent")]),
            ("/", &[clients]),
            ("/", &[clients, ("auth-tls-match-cn", "CN=ann")]),
            ("/", &[("server-snippet", "access_by_lua_block { }")]),
            ("/", &[("server-snippet", "location ~ . { uwsgi_pass a; }"), ("use-regex", "true")]),
            (&broken, &[("use-regex", "true")]),
        ];
        let challenge = format!("{CHALLENGE} ImplementationSpecific solver");
        let mut hosts = Vec::new();
        for (at, (path, annotations)) in refusals.iter().enumerate() {
            let path = format!("{path} ImplementationSpecific web");
            // cert-manager makes an Ingress for the challenge, or adds it to the one that is there.
            let [apart, in_place] = ["apart", "in-place"].map(|how| format!("{how}-{at}.test"));
            lab.ingress(&[&path]).host(&apart).annotations(annotations).apply();
            lab.ingress(&[&challenge]).host(&apart).apply();
            lab.ingress(&[&path, &challenge]).host(&in_place).annotations(annotations).apply();
            hosts.extend([apart, in_place]);
        }
        for host in hosts {
            let send = |target: &str| lab.get(target).host(&host).send();
            assert_eq!(send(CHALLENGE).served(), "solver", "{host}");
            for target in ["/".into(), format!("{FOLDER}/other"), format!("{CHALLENGE}/../../../a")]
            {
                assert_eq!(send(&target).service(), None, "{host}{target}");
            }
        }
    });
}

#[test]
fn a_spared_folder_is_no_way_to_the_rest_of_its_service() {
    from_files(|lab| {
        lab.ingress(&[&format!("{FOLDER} Prefix web"), &format!("{FOLDER}/a|/admin Prefix web")])
            .annotations(&[REJECTED, ("use-regex", "true")])
            .apply();
        let climbing = format!("{FOLDER}/..;/..;/admin");
        let detour = format!("/admin/..{CHALLENGE}");
        assert_eq!(
            lab.served([CHALLENGE, "/admin", &climbing, &detour]),
            ["web", "503", "503", "503"]
        );
    });
}

#[test]
fn a_hosts_guard_outlasts_the_refusal_of_its_ingress() {
    from_files(|lab| {
        lab.ingress(&["/other Prefix other"]).apply();
        let served = |snippet: &str, more: &[(&str, &str)]| {
            lab.annotate(&[&[("server-snippet", snippet)], more].concat());
            lab.served(["/", "/other", "/other/admin"])
        };
        assert_eq!(served("add_header A b;", &[]), ["503", "other", "other"]);
        assert_eq!(served("location /other/admin { deny all; }", &[]), ["503", "other", "503"]);
        assert_eq!(served("deny all;", &[]), ["503", "503", "503"]);
        lab.settings(with_snippets());
        assert_eq!(served("deny all;", &[REJECTED]), ["503", "403", "403"]);
    });
}

#[test]
fn a_second_server_snippet_keeps_its_guards() {
    from_files(|lab| {
        lab.settings(with_snippets());
        lab.web(&[("server-snippet", "deny 192.0.2.1; location /a/admin { deny all; }")]);
        let served = |snippet| {
            let second = lab.ingress(&["/b Prefix b"]).name("second");
            second.annotations(&[("server-snippet", snippet)]).apply();
            lab.served(["/", "/a/admin", "/b", "/b/admin"])
        };
        assert_eq!(served("location /b/admin { deny all; }"), ["web", "403", "b", "403"]);
        assert_eq!(served("add_header A b;\ndeny   192.0.2.1;"), ["web", "403", "b", "b"]);
        assert_eq!(served("deny 192.0.2.2;"), ["web", "403", "503", "503"]);
    });
}
