//! The hook that stops an upgrade. Its Job's command is run here, with its Job's rights.

use super::old_release::*;
use crate::lab::*;

/// Gives the exit status, and each error as `REASON OBJECT: PROBLEM. FIX`.
fn gate(lab: &Lab, flags: &[&str]) -> (i32, Vec<String>) {
    let hooks = hooks(lab, flags);
    let of_kind = |kind: &str| hooks.iter().find(|it| it["kind"] == kind);
    let role = lab.apply(of_kind("ClusterRole").or(of_kind("Role")).unwrap().clone());
    take_rights_of(lab, "ingress-nginx-check", &[&role["kind"].as_str().unwrap().to_lowercase()]);
    let manifests = &of_kind("ConfigMap").unwrap()["data"]["manifests.yaml"];
    std::fs::write(lab.file("manifests.yaml"), manifests.as_str().unwrap()).unwrap();

    let container = &of_kind("Job").unwrap()["spec"]["template"]["spec"]["containers"][0];
    let folder = lab.file("").display().to_string();
    let arguments = container["args"].as_array().unwrap().iter();
    let mut arguments =
        Vec::from_iter(arguments.map(|it| it.as_str().unwrap().replace("/upgrade/", &folder)));
    arguments.extend([lab.source(), "--output=json".into()]);
    let mut check = Narthex::start(arguments.iter().map(String::as_str), "");
    let status = check.wait().code().unwrap();
    let output = check.log();
    let report: Value = serde_json::from_str(&output).expect(&output);
    let errors =
        report["findings"].as_array().unwrap().iter().filter(|it| it["severity"] == "error");
    let line = |finding: &Value| {
        let [reason, name, problem, fix] = ["/reason", "/object/name", "/problem", "/fix"]
            .map(|field| finding.pointer(field).unwrap().as_str().unwrap());
        format!("{reason} {name}: {problem}. {fix}")
    };
    (status, errors.map(line).collect())
}

#[track_caller]
fn assert_stops((status, errors): (i32, Vec<String>), expected: &[&str]) {
    assert_eq!((status, errors.len()), (1, expected.len()), "{errors:#?}");
    for part in expected {
        assert!(errors.iter().any(|error| error.contains(part)), "{part} is not in {errors:#?}");
    }
}

fn ingress(lab: &Lab, name: &str, class: &str, annotations: &[(&str, &str)]) {
    let ingress = lab.ingress(&["/ Prefix web"]).name(name).host(&format!("{name}.test"));
    ingress.set("/spec/ingressClassName", json!(class)).annotations(annotations).apply();
}

#[test]
fn it_is_on_for_upgrades_of_a_moved_release_alone() {
    with_tools(|_| {
        let events = |values| {
            let objects = render_chart(values).unwrap();
            let job = objects.iter().find(|it| it["kind"] == "Job").cloned().unwrap_or_default();
            job["metadata"]["annotations"]["helm.sh/hook"].clone()
        };
        assert_eq!(events(""), Value::Null);
        assert_eq!(events("controller.check.enabled=true"), "pre-install,pre-upgrade");
        assert_eq!(events("nameOverride=ingress-nginx"), "pre-upgrade");
        assert_eq!(
            events("nameOverride=ingress-nginx,controller.check.enabled=false"),
            Value::Null
        );
    });
}

#[test]
fn what_the_old_pods_serve_and_the_new_would_not_stops_it() {
    in_cluster(|lab| {
        install(lab, &[COMPANY]);
        lab.service_of("web", &["192.0.2.1"]);
        lab.object("v1", "Namespace", "/git", json!({}));
        lab.object("v1", "Service", "git/ssh", json!({"spec": {"ports": [{"port": 22}]}}));
        let slice = json!({
            "metadata": {"labels": {"kubernetes.io/service-name": "ssh"}},
            "addressType": "IPv4",
            "ports": [{"port": 22}],
            "endpoints": [{"addresses": ["192.0.2.2"]}],
        });
        lab.object("discovery.k8s.io/v1", "EndpointSlice", "git/ssh", slice);
        ingress(lab, "shop", "public", &[]);
        let rules = [("modsecurity-snippet", "SecRuleEngine On")];
        ingress(lab, "anothers", "traefik", &rules);
        assert_eq!(gate(lab, &[COMPANY]), (0, vec![]));

        assert_stops(
            gate(lab, &[]),
            &["LostInUpgrade shop: it is served today", "22/tcp", "--default-backend-service"],
        );
        for change in [
            "--set=controller.ingressClassResource.name=other",
            "--set=controller.scope.enabled=true",
        ] {
            let (status, errors) = gate(lab, &[COMPANY, change]);
            assert!(status == 1 && errors.concat().contains("LostInUpgrade shop"), "{errors:?}");
        }
    });
}

#[test]
fn it_judges_by_the_new_flags_and_settings() {
    in_cluster(|lab| {
        let snippets = "--set-string=controller.config.allow-snippet-annotations=true,\
            controller.config.annotations-risk-level=Critical";
        install(lab, &[COMPANY, snippets]);
        let snippet = [("configuration-snippet", "deny 192.0.2.1;")];
        ingress(lab, "walled", "public", &snippet);
        // This one gets 503 from ingress-nginx too.
        let broken = [("auth-type", "basic"), ("auth-secret", "absent")];
        ingress(lab, "broken", "public", &broken);
        let own_address = "--set=controller.healthCheckHost=$(POD_IP)";
        assert_eq!(gate(lab, &[COMPANY, snippets, own_address]), (0, vec![]));
        assert_stops(gate(lab, &[COMPANY]), &["walled: snippets are turned off"]);
        assert_stops(
            gate(lab, &[COMPANY, snippets, "--set=controller.extraArgs.no-such-flag=1"]),
            &["would not start with --no-such-flag"],
        );
        let unusable = "--set=controller.config.block-cidrs=nonsense";
        let (status, errors) = gate(lab, &[COMPANY, snippets, unusable]);
        assert!(status == 1 && errors.concat().contains("InvalidSetting"), "{errors:?}");

        let firewall = [
            ("enable-modsecurity", "true"),
            ("modsecurity-snippet", "SecRemoteRules key https://a.test/"),
        ];
        ingress(lab, "firewalled", "public", &firewall);
        let (status, errors) = gate(lab, &[COMPANY, snippets]);
        assert!(status == 1 && errors.concat().contains("firewalled"), "{errors:?}");
    });
}

#[test]
fn a_version_with_other_defaults_stops_it_until_the_printed_settings_are_given() {
    in_cluster(|lab| {
        install(lab, &[COMPANY, "--set=controller.image.tag=v1.11.5"]);
        let (status, errors) = gate(lab, &[COMPANY]);
        let advice = errors.iter().map(|error| error.split_once("--set-string ").unwrap().1);
        let advice = Vec::from_iter(advice.map(|it| it.split_once(". ").unwrap().0));
        assert_eq!(status, 1);
        assert_eq!(
            advice,
            [
                "controller.extraArgs.enable-metrics=true",
                "controller.extraArgs.enable-annotation-validation=false",
                "controller.config.annotations-risk-level=Critical",
                "controller.config.allow-cross-namespace-resources=true",
                "controller.config.strict-validate-path-type=false",
            ]
        );
        let settings = format!("--set-string={}", advice.join(","));
        assert_eq!(gate(lab, &[COMPANY, &settings]), (0, vec![]));
    });
}

#[test]
fn rights_in_one_namespace_are_enough_for_a_release_that_has_no_more() {
    in_cluster(|lab| {
        let values = "--set=controller.admissionWebhooks.enabled=false";
        install(lab, &[values, "--set=controller.extraArgs.watch-namespace=edge"]);
        let class = [("kubernetes.io/ingress.class", "nginx")];
        lab.ingress(&["/ Prefix web"]).name("edge/own").annotations(&class).apply();
        let scoped = "--set=rbac.scope=true,controller.scope.enabled=true";
        assert_eq!(gate(lab, &[values, scoped]), (0, vec![]));
        let (status, errors) = gate(lab, &[values, scoped, "--set=controller.extraArgs.no-such=1"]);
        assert_eq!(status, 1, "{errors:?}");
    });
}

#[test]
fn a_limit_that_would_wake_stops_it_until_that_is_decided() {
    in_cluster(|lab| {
        let no_webhook = "--set=controller.admissionWebhooks.enabled=false";
        install(lab, &[no_webhook]);
        lab.service_of("web", &["192.0.2.1"]);
        let limit = [("global-rate-limit", "10"), ("global-rate-limit-window", "1m")];
        ingress(lab, "api", "nginx", &limit);
        assert_stops(gate(lab, &[no_webhook]), &["DormantLimit api: ingress-nginx ignores it"]);
        let decided = "--set-string=controller.config.enable-global-rate-limit=true";
        assert_eq!(gate(lab, &[no_webhook, decided]), (0, vec![]));
    });
}
