//! Ingresses that share a load balancer.

use super::*;

#[test]
fn members_take_turns_by_order_and_a_rule_that_cannot_match_is_told() {
    alone(|lab| {
        lab.alb(&["/api Prefix api"], &[]).name("narrow").apply();
        let wide =
            |order| lab.alb(&["/ Prefix wide"], &[("group.order", order)]).name("wide").apply();
        wide("1");
        assert_eq!(served(lab, ["/api", "/"]), ["api", "wide"]);
        wide("-1");
        assert_eq!(served(lab, ["/api"]), ["wide"]);
        assert!(
            lab.narthex()
                .line_with("RouteConflict on Ingress shop/narrow")
                .contains("of Ingress shop/wide")
        );
    });
}

#[test]
fn a_member_has_its_rules_only_on_its_own_ports() {
    alone(|lab| {
        lab.alb(&["/a Prefix a"], &[]).apply();
        let other = lab.alb(&["/b Prefix b"], &[("listen-ports", r#"[{"HTTP": 8081}]"#)]).apply();
        assert_eq!(served(lab, ["/a", "/b"]), ["a", "404"]);
        assert_eq!(get(lab, "/b").port(8081).send().seen().header("Host"), Some("shop.test:8081"));
        lab.delete(&other);
        eventually("the port is closed", || get(lab, "/b").port(8081).try_send().is_err());
    });
}

#[test]
fn an_address_of_the_pool_never_reaches_the_nginx_routes() {
    alone(|lab| {
        lab.web(&[]);
        lab.alb(&["/ Prefix other"], &[]).apply();
        assert_eq!(
            [lab.get("/").https().send().served(), get(lab, "/").send().served()],
            ["web", "other"]
        );
        assert!(get(lab, "/").https().try_send().is_err());
    });
}

#[test]
fn a_broken_member_refuses_its_own_paths_and_holds_up_no_other() {
    alone(|lab| {
        lab.alb(&["/ Prefix rest"], &[("group.order", "9")]).apply();
        for broken in [
            ("auth-type", "cognito"),
            ("auth-type", "odic"),
            ("conditions.web", "[oops"),
            ("target-type", "pod"),
        ] {
            lab.alb(&["/private Prefix web"], &[broken]).name("main").apply();
            assert_eq!(served(lab, ["/private", "/"]), ["503", "rest"], "{broken:?}");
        }
        let harmless = [
            ("wafv2-acl-arn", "none"),
            ("subnets", "a,b"),
            ("healthcheck-interval-seconds", "soon"),
        ];
        lab.alb(&["/private Prefix web"], &harmless).name("main").apply();
        assert_eq!(served(lab, ["/private"]), ["web"]);
    });
}

#[test]
fn the_operator_can_waive_what_only_aws_enforces() {
    alone(|lab| {
        lab.flags(&[POOL, "--ignore-unsupported=security-groups@shop/main"]);
        annotate(lab, &[("security-groups", "sg-1")]);
        assert_eq!(served(lab, ["/"]), ["web"]);
        lab.narthex().line_with("it is skipped");
    });
}

#[test]
fn a_rule_with_unreadable_conditions_yields_to_narrower_ones_only() {
    alone(|lab| {
        lab.alb(&["/a Prefix web"], &[("conditions.web", "{")]).apply();
        lab.alb(&["/a/b Prefix narrow", "/ Prefix wide"], &[("group.order", "1")]).apply();
        assert_eq!(served(lab, ["/a/b", "/a/c", "/c"]), ["narrow", "503", "wide"]);
    });
}

#[test]
fn of_two_source_ranges_on_a_port_both_hold() {
    alone(|lab| {
        lab.alb(&["/old Prefix old"], &[("inbound-cidrs", "10.242.0.0/24")]).apply();
        lab.alb(&["/open Prefix open"], &[]).apply();
        let ranges = ("inbound-cidrs", "10.242.0.1/32,10.242.1.0/24");
        lab.alb(&["/new Prefix new"], &[ranges]).name("new").apply();
        assert_eq!(served(lab, ["/old", "/open", "/new"]), ["old", "open", "new"]);
        for outsider in ["10.242.0.2", "10.242.1.1"] {
            assert!(get(lab, "/open").from(outsider).try_send().is_err());
        }
        let told = lab.narthex().line_with("InvalidAnnotation on Ingress shop/new");
        assert!(told.contains("only clients that both allow"), "{told}");
    });
}

#[test]
fn cert_managers_solver_gets_ahead_of_rules_and_of_the_redirect() {
    const CHALLENGE: &str = "/.well-known/acme-challenge/token";
    alone(|lab| {
        let solver = lab
            .ingress(&[&format!("{CHALLENGE} ImplementationSpecific solver")])
            .set("/spec/ingressClassName", json!("alb"));
        let solver = solver
            .set("/metadata/labels", json!({"acme.cert-manager.io/http01-solver": "true"}))
            .apply();
        annotate_tls(lab, &[("ssl-redirect", "443")]);
        assert_eq!(served(lab, [CHALLENGE, "/"]), ["solver", "301"]);
        annotate_tls(lab, &[("listen-ports", r#"[{"HTTPS": 443}]"#)]);
        assert_eq!(served(lab, [CHALLENGE, "/"]), ["solver", "404"]);
        // A list of clients covers port 80 only if its own member listens there.
        let others = ("inbound-cidrs", "192.0.2.0/24");
        annotate_tls(lab, &[("listen-ports", r#"[{"HTTP": 80}, {"HTTPS": 443}]"#), others]);
        assert!(get(lab, CHALLENGE).try_send().is_err());
        annotate_tls(lab, &[("listen-ports", r#"[{"HTTPS": 443}]"#), others]);
        assert_eq!(served(lab, [CHALLENGE, "/"]), ["solver", "404"]);
        lab.delete(&solver);
        eventually("port 80 is closed", || get(lab, CHALLENGE).try_send().is_err());
    });
}

#[test]
fn a_refusing_rule_keeps_what_it_was_to_guard_and_reorders_no_other() {
    alone(|lab| {
        let posts = r#"[{"field": "http-request-method", "httpRequestMethodConfig": {"values": ["POST"]}}]"#;
        let broken = ("auth-type", "cognito");
        lab.alb(&["/a Prefix web"], &[broken, ("conditions.web", posts)]).apply();
        lab.alb(&["/b Prefix web"], &[broken]).apply();
        lab.alb(&["/b/c Prefix between"], &[("group.order", "1")]).apply();
        lab.alb(&["/a Prefix last", "/b Prefix last"], &[("group.order", "2")]).apply();
        assert_eq!(get(lab, "/a").method("POST").status(), 503);
        assert_eq!(served(lab, ["/a", "/b", "/b/c"]), ["last", "last", "between"]);

        lab.alb(&["/own Prefix web", "/own Prefix open"], &[("conditions.web", "{")]).apply();
        assert_eq!(served(lab, ["/own"]), ["503"]);
    });
}
