//! How each load balancer gets its address, and keeps it.

use super::nlb::nlb;
use super::*;

const WIDE_POOL: &str = "--lb-address-pool=10.241.0.0/24";
const PUBLIC: (&str, &str) = ("scheme", "internet-facing");

/// The fourth of the five stories.
#[test]
fn an_nlb_and_two_ingresses_of_which_one_joins_the_others_group() {
    in_cluster(|lab| {
        lab.cluster().allow_alb();
        lab.flags(&[WIDE_POOL]);
        let [echo] = lab.service("echo");
        lab.service::<1>("blue")[0].serve_only_root();
        let service = nlb(
            lab,
            "echo",
            json!({}),
            &[PUBLIC, ("healthcheck-port", "8080"), ("cross-zone-load-balancing-enabled", "true")],
        );
        let apply_first = |group| {
            lab.alb(&["/blue Prefix blue"], &[PUBLIC, ("group.name", group)]).name("first").apply()
        };
        let first = apply_first("");
        let second = lab.alb(&["/echo Prefix echo"], &[PUBLIC]).apply();
        let [of_service, alone, shared] =
            [&service, &first, &second].map(|object| lab.address_of(object));
        assert!(of_service != alone && alone != shared);
        let at = |address: &str, target| Request::new(target).address(address);
        let through = at(&of_service, "/").send();
        assert_eq!((through.pod(), through.seen().head.names()), (echo.ip, vec!["Host"]));
        assert_eq!(
            lab.cluster().read(&service)["status"]["loadBalancer"]["ingress"][0]["ipMode"],
            "Proxy"
        );
        let blue = at(&alone, "/blue").send();
        assert_eq!((blue.status, blue.service()), (404, Some("blue")), "the pod serves only /");

        apply_first("site");
        becomes([shared.clone()], || lab.cluster().addresses(&first));
        assert_eq!(
            ["/blue", "/echo"].map(|target| at(&shared, target).send().served()),
            ["blue", "echo"]
        );
        assert!(at(&alone, "/blue").try_send().is_err());
        // It is the older, and holds the group's address as it leaves.
        apply_first("");
        becomes([alone], || lab.cluster().addresses(&first));
        assert_eq!(lab.cluster().addresses(&second), [shared]);
    });
}

#[test]
fn a_recorded_address_is_kept_and_a_full_pool_says_so() {
    in_cluster(|lab| {
        lab.cluster().allow_alb();
        let newer = lab.alb(&["/ Prefix new"], &[("group.name", "a")]).apply();
        let holder = lab.alb(&["/ Prefix web"], &[("group.name", "z")]).apply();
        lab.cluster().set_status(&holder, json!({"loadBalancer": {"ingress": [{"ip": BALANCER}]}}));
        lab.flags(&[POOL]);
        assert_eq!(served(lab, ["/"]), ["web"]);
        assert!(lab.cluster().warning(&newer, "NoAddressToPublish").contains("--lb-address-pool"));
        lab.delete(&holder);
        assert_eq!((lab.address_of(&newer), served(lab, ["/"])), (BALANCER.into(), ["new".into()]));
    });
}

#[test]
fn an_address_goes_to_no_other_while_a_status_shows_it() {
    in_cluster(|lab| {
        lab.cluster().allow_alb();
        lab.flags(&[POOL]);
        let apply = |group, class: &str| {
            let ingress = lab.alb(&["/ Prefix old"], &[("group.name", group)]).name("old");
            ingress.set("/spec/ingressClassName", json!(class)).apply()
        };
        let old = apply("a", "alb");
        lab.address_of(&old);
        // Its own status does not keep it from the address.
        apply("b", "alb");
        let owner =
            || lab.cluster().read(&old)["metadata"]["annotations"]["narthex.io/address-of"].take();
        becomes(json!("group/b"), owner);

        apply("b", "nginx");
        let new = lab.alb(&["/ Prefix new"], &[]).apply();
        assert!(lab.cluster().warning(&new, "NoAddressToPublish").contains("empty the status"));
        assert!(get(lab, "/").try_send().is_err());
        lab.cluster().set_status(&old, json!({"loadBalancer": {"ingress": null}}));
        assert_eq!(lab.address_of(&new), BALANCER);
        assert_eq!(served(lab, ["/"]), ["new"]);
    });
}

#[test]
fn nothing_is_claimed_without_a_flag() {
    in_cluster(|lab| {
        lab.cluster().allow_alb();
        lab.flags(&["--publish-status-address=192.0.2.1"]);
        let theirs = [annotate(lab, &[]), nlb(lab, "web", json!({}), &[])];
        lab.address_of(&lab.web(&[]));
        assert_eq!(theirs.map(|object| lab.cluster().addresses(&object).len()), [0, 0]);
    });
}

#[test]
fn without_a_pool_each_gets_a_service_that_comes_and_goes_with_it() {
    in_cluster(|lab| {
        let cluster = lab.cluster();
        cluster.allow_alb();
        lab.flags(&["--serve-alb"]);
        let owned_by = |kind: &str, name: &str, uid: &Value| json!([{"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": uid, "controller": true}]);
        let labels = json!({"app": "narthex", "pod-template-hash": "1"});
        let pod = json!({"containers": [{"name": "a", "image": "a"}]});
        let spec = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
        let metadata = json!({"ownerReferences": owned_by("Deployment", "narthex", &json!("1"))});
        let set = lab.object(
            "apps/v1",
            "ReplicaSet",
            "edge/narthex-1",
            json!({"metadata": metadata, "spec": spec}),
        );
        let metadata = json!({"labels": labels, "ownerReferences": owned_by("ReplicaSet", "narthex-1", &cluster.read(&set)["metadata"]["uid"])});
        lab.object("v1", "Pod", "edge/narthex-0", json!({"metadata": metadata, "spec": pod}));
        let lb_services =
            || cluster.get("/api/v1/namespaces/edge/services")["items"].as_array().unwrap().clone();

        let ingress = annotate(lab, &[]);
        let inside = lab.address_of(&ingress);
        let mut lb_service = lb_services().remove(0);
        let spec = lb_service["spec"].clone();
        assert_eq!(
            (&spec["type"], &spec["clusterIP"], &spec["selector"]),
            (&json!("ClusterIP"), &json!(inside), &json!({"app": "narthex"}))
        );
        assert_eq!(lb_service["metadata"]["ownerReferences"][0]["kind"], "Deployment");
        let through =
            Request::new("/").port(spec["ports"][0]["targetPort"].as_u64().unwrap() as u16);
        assert_eq!(through.send().seen().header("X-Forwarded-Port"), Some("80"));

        annotate(lab, &[PUBLIC]);
        becomes(json!("Local"), || lb_services()[0]["spec"]["externalTrafficPolicy"].take());
        assert!(cluster.warning(&ingress, "NoAddressToPublish").contains("has no address yet"));
        lb_service["apiVersion"] = json!("v1");
        lb_service["kind"] = json!("Service");
        cluster.set_status(
            &lb_service,
            json!({"loadBalancer": {"ingress": [{"hostname": "lb.test"}]}}),
        );
        becomes(["lb.test"], || cluster.addresses(&ingress));
        lab.flags(&["--serve-alb"]);
        lab.narthex();
        assert_eq!(through.send().served(), "web");

        // A class that is deleted and made again does not cost the address.
        cluster.delete(&json!({"apiVersion": "networking.k8s.io/v1", "kind": "IngressClass", "metadata": {"name": "alb"}}));
        becomes(503, || through.status());
        cluster.warning(&ingress, "IngressClassNotFound");
        assert_eq!(lb_services()[0]["metadata"]["uid"], lb_service["metadata"]["uid"]);
        cluster.allow_alb();
        becomes(200, || through.status());

        // Parameters that cannot be listed are not known to be missing.
        let class = |parameters: Value| {
            cluster.patch(
                "/apis/networking.k8s.io/v1/ingressclasses/alb",
                json!({"spec": {"parameters": parameters}}),
            )
        };
        class(json!({"apiGroup": "elbv2.k8s.aws", "kind": "IngressClassParams", "name": "staff"}));
        becomes(503, || through.status());
        assert_eq!(lb_services()[0]["metadata"]["uid"], lb_service["metadata"]["uid"]);
        class(Value::Null);

        lab.delete(&ingress);
        for (annotation, kind) in
            [(("internal", "false"), "LoadBalancer"), (("scheme", "internal"), "ClusterIP")]
        {
            nlb(lab, "web", json!({}), &[("internal", "false"), annotation]);
            let summary = |lb_service: &Value| {
                json!([
                    lb_service["metadata"]["annotations"]["narthex.io/address-of"],
                    lb_service["spec"]["type"]
                ])
            };
            becomes([json!(["service/shop/web", kind])], || {
                Vec::from_iter(lb_services().iter().map(summary))
            });
        }
    });
}

#[test]
fn class_parameters_override_annotations_once_their_crd_is_there() {
    in_cluster(|lab| {
        lab.cluster().allow_alb();
        lab.flags(&[POOL]);
        let parameters =
            json!({"apiGroup": "elbv2.k8s.aws", "kind": "IngressClassParams", "name": "staff"});
        lab.object(
            "networking.k8s.io/v1",
            "IngressClass",
            "/alb",
            json!({"spec": {"controller": "ingress.k8s.aws/alb", "parameters": parameters}}),
        );
        let ingress = annotate(lab, &[("target-type", "instance"), ("inbound-cidrs", "0.0.0.0/0")]);
        lab.narthex();
        assert!(lab.cluster().warning(&ingress, "IngressClassNotFound").contains("staff"));

        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let definition = json!({
            "group": "elbv2.k8s.aws", "scope": "Cluster", "names": {"kind": "IngressClassParams", "plural": "ingressclassparams"},
            "versions": [{"name": "v1beta1", "served": true, "storage": true, "schema": schema}],
        });
        lab.object(
            "apiextensions.k8s.io/v1",
            "CustomResourceDefinition",
            "/ingressclassparams.elbv2.k8s.aws",
            json!({"spec": definition}),
        );
        eventually("the CRD is served", || {
            lab.cluster().get("/apis")["groups"].to_string().contains("elbv2")
        });
        let spec = json!({
            "targetType": "ip", "inboundCIDRs": ["10.242.0.0/24"], "namespaceSelector": {"matchLabels": {"team": "shop"}},
            "listeners": [{"protocol": "HTTP", "port": 80, "listenerAttributes": [{"key": "routing.http.response.x_frame_options.header_value", "value": "DENY"}]}],
        });
        lab.object("elbv2.k8s.aws/v1beta1", "IngressClassParams", "/staff", json!({"spec": spec}));
        lab.narthex().line_with("leaves out shop");
        lab.cluster()
            .patch("/api/v1/namespaces/shop", json!({"metadata": {"labels": {"team": "shop"}}}));
        lab.address_of(&ingress);
        let response = get(lab, "/").send();
        assert_eq!(
            (response.service(), response.header("X-Frame-Options")),
            (Some("web"), Some("DENY"))
        );
        assert!(get(lab, "/").from("10.242.1.1").try_send().is_err());
    });
}

#[test]
fn a_class_that_narthex_aws_has_claimed_is_left_to_it() {
    in_cluster(|lab| {
        lab.cluster().allow_alb();
        lab.flags(&[WIDE_POOL]);
        let claim = |classes: Value| {
            let change =
                json!({"metadata": {"annotations": {"narthex.io/claimed-by-aws": classes}}});
            lab.cluster().patch("/apis/networking.k8s.io/v1/ingressclasses/alb", change);
        };
        claim(json!("alb"));
        lab.service::<1>("web");
        let ingress = lab.alb(&["/ Prefix web"], &[]).apply();
        let service = nlb(lab, "web", json!({}), &[]);
        lab.address_of(&service);
        assert_eq!(lab.cluster().addresses(&ingress), [""; 0]);

        claim(Value::Null);
        assert_eq!(Request::new("/").address(&lab.address_of(&ingress)).status(), 200);
    });
}
