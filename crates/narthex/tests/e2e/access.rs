//! Who gets in: source ranges, block lists and passwords.

use base64::prelude::*;
use md5::{Digest, Md5};

use crate::lab::*;

const STRANGER: &str = "10.243.0.1";
/// `ann:secret`, as `htpasswd -s` writes it.
const HASH: &str = "{SHA}5en6G6MezRroT3XKqkdPOmY/BfQ=";
const BASIC: [(&str, &str); 2] = [("auth-type", "basic"), ("auth-secret", "users")];

fn signed_in(request: Request, credentials: &str) -> Request {
    request.header("Authorization", &format!("Basic {}", BASE64_STANDARD.encode(credentials)))
}

#[test]
fn source_ranges_let_clients_in_or_keep_them_out() {
    from_files(|lab| {
        let both = || [CLIENT, STRANGER].map(|source| lab.get("/").from(source).status());
        for name in ["allowlist-source-range", "whitelist-source-range"] {
            lab.annotate(&[(name, "192.0.2.1, 10.242.0.0/16")]);
            assert_eq!(both(), [200, 403]);
        }
        lab.annotate(&[("denylist-source-range", CLIENT)]);
        assert_eq!(both(), [403, 200]);
        for unusable in ["10.242.0.0/99", ""] {
            lab.annotate(&[("allowlist-source-range", unusable)]);
            assert_eq!(both(), [503, 503]);
        }
    });
}

#[test]
fn block_lists_cover_every_host() {
    from_files(|lab| {
        lab.web(&[]);
        lab.settings(json!({
            "block-cidrs": "10.243.0.0/16",
            "block-user-agents": "~*crawler",
            "block-referers": "http://spam.test/",
        }));
        assert_eq!(lab.get("/").header("User-Agent", "curl").status(), 200);
        assert_eq!(lab.get("/").from(STRANGER).status(), 403);
        assert_eq!(lab.get("/").header("User-Agent", "A Crawler/1").status(), 403);
        assert_eq!(lab.get("/").header("Referer", "http://spam.test/").status(), 403);
    });
}

#[test]
fn settings_that_work_outlast_a_guard_that_cannot_be_read() {
    from_files(|lab| {
        lab.web(&[]);
        lab.settings(json!({"block-cidrs": STRANGER}));
        assert_eq!(lab.get("/").from(STRANGER).status(), 403);
        lab.settings(json!({"block-cidrs": "10.243.0.1, nonsense"}));
        assert!(lab.narthex().line_with("InvalidSetting").contains("block-cidrs"));
        assert_eq!([CLIENT, STRANGER].map(|ip| lab.get("/").from(ip).status()), [200, 403]);
    });
}

#[test]
fn basic_authentication_asks_for_a_password_that_the_pod_never_sees() {
    from_files(|lab| {
        lab.annotate(&[BASIC[0], BASIC[1], ("auth-realm", "Staff only")]);
        assert_eq!(lab.get("/").status(), 503, "the Secret is missing");

        lab.secret("users", json!({"auth": format!("# staff\r\nann:{HASH}\r\n")}));
        let asked = lab.get("/").send();
        assert_eq!(
            (asked.status, asked.header("WWW-Authenticate")),
            (401, Some("Basic realm=\"Staff only\""))
        );
        assert_eq!(signed_in(lab.get("/"), "ann:wrong").status(), 401);
        assert_eq!(
            signed_in(lab.get("/"), "ann:secret").send().seen().header("Authorization"),
            None
        );

        lab.secret("users", json!({"bob": HASH}));
        lab.annotate(&[BASIC[0], BASIC[1], ("auth-secret-type", "auth-map")]);
        assert_eq!(
            ["ann:secret", "bob:secret"].map(|user| signed_in(lab.get("/"), user).status()),
            [401, 200]
        );
    });
}

#[test]
fn curl_signs_in_by_digest_and_nobody_can_repeat_its_request() {
    from_files(|lab| {
        let hash: String =
            Md5::digest("ann:staff:secret").iter().map(|byte| format!("{byte:02x}")).collect();
        lab.secret("users", json!({"auth": format!("ann:staff:{hash}")}));
        lab.web(&[("auth-type", "digest"), BASIC[1], ("auth-realm", "staff")]);
        assert_eq!(lab.get("/").status(), 401);
        let status = |user| {
            try_curl(&format!("--digest -u {user} -o /dev/null -w %{{http_code}} {HOST}/a?b"))
                .unwrap()
        };
        assert_eq!(["ann:secret", "ann:wrong"].map(status), ["200", "401"]);

        let trace = try_curl(&format!("--digest -u ann:secret -v --stderr - {HOST}/a?b")).unwrap();
        let overheard = trace.lines().find_map(|line| line.strip_prefix("> Authorization: "));
        let replayed = lab.get("/a?b").header("Authorization", overheard.unwrap()).send();
        assert_eq!(replayed.status, 401);
        assert!(replayed.header("WWW-Authenticate").unwrap().contains("stale"));
    });
}

#[test]
fn satisfy_asks_for_all_guards_or_for_any() {
    from_files(|lab| {
        lab.secret("users", json!({"auth": format!("ann:{HASH}")}));
        for (satisfy, wanted) in [("all", [401, 403, 403]), ("any", [200, 401, 200])] {
            lab.annotate(&[
                BASIC[0],
                BASIC[1],
                ("allowlist-source-range", CLIENT),
                ("satisfy", satisfy),
            ]);
            let stranger = lab.get("/").from(STRANGER);
            let requests = [lab.get("/"), stranger.clone(), signed_in(stranger, "ann:secret")];
            assert_eq!(requests.map(|request| request.status()), wanted, "{satisfy}");
        }
    });
}

#[test]
fn a_final_newline_does_not_lead_past_a_guarded_pattern() {
    from_files(|lab| {
        lab.web(&[]);
        let guard = [("use-regex", "true"), ("denylist-source-range", CLIENT)];
        lab.ingress(&["/admin(/|$) ImplementationSpecific web"]).annotations(&guard).apply();
        assert_eq!(lab.served(["/admin", "/admin%0a", "/admins"]), ["403", "403", "web"]);
    });
}
