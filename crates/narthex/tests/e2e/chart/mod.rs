//! The Helm chart, as far as it can be tried without a kubelet. `scripts/node-tests` does the rest.

mod gate;
mod moving;
mod old_release;

use std::process::Command;

use crate::lab::*;

const EVERYTHING: &str = "alb.enabled=true,f5.enabled=true,f5.ingressClassResource.enabled=true,controller.replicaCount=2,controller.metrics.enabled=true,controller.metrics.dashboard.enabled=true,\
    controller.addHeaders.X-A=a,controller.proxySetHeaders.X-B=b,tcp.5432=shop/db:5432,udp.53=shop/dns:53,controller.check.enabled=true,\
    controller.ingressClassResource.default=true,controller.ingressClassResource.aliases={old},commonLabels.team=edge";

fn only(kind: &str, objects: &[Value]) -> Value {
    objects
        .iter()
        .find(|it| it["kind"] == kind && it["metadata"]["name"] == "narthex")
        .cloned()
        .unwrap_or_default()
}

fn container(objects: &[Value]) -> Value {
    only("Deployment", objects)["spec"]["template"]["spec"]["containers"][0].take()
}

fn flags(objects: &[Value]) -> Vec<String> {
    serde_json::from_value(container(objects)["args"].take()).unwrap()
}

#[test]
fn the_plain_manifest_and_the_versions_are_current() {
    with_tools(|_| {
        let rendered =
            output_of(&mut Command::new(format!("{ROOT}/scripts/render-install"))).unwrap();
        assert_eq!(
            rendered,
            include_str!("../../../../../deploy/install.yaml"),
            "run scripts/render-install >deploy/install.yaml"
        );
        assert!(rendered.contains(concat!("narthex:", env!("CARGO_PKG_VERSION"))));
        output_of(Command::new("helm").current_dir(ROOT).args([
            "lint",
            "--strict",
            "deploy/chart",
        ]))
        .unwrap();
    });
}

#[test]
fn a_value_that_would_have_no_effect_is_refused() {
    with_tools(|_| {
        for (values, named) in [
            ("controller.replicacount=2", "replicacount"),
            ("controller.service.type=Loadbalancer", "service/type"),
            ("tcp.80=web", "tcp/80"),
            ("controller.extraArgs.election-id=x", "controller.electionID"),
            (
                "controller.scope.enabled=true,controller.extraArgs.default-ssl-certificate=far/tls",
                "far/tls",
            ),
            ("gatewayApi.controllerName=narthex", "controllerName"),
            ("gatewayApi.enabled=true,gatewayApi.sharedGatewayClass.name=narthex", "must differ"),
            (
                "gatewayApi.enabled=true,gatewayApi.sharedOnly=true,gatewayApi.addressPool=10.241.0.0/24",
                "only one",
            ),
            (
                "gatewayApi.enabled=true,controller.extraArgs.gateway-controller-name=a.test/b",
                "gatewayApi.controllerName",
            ),
            ("controller.extraArgs.gateway-address-pool=10.241.0.0/24", "gatewayApi.addressPool"),
            ("aws.enabled=true", "aws.clusterName"),
            ("controller.http3.enabled=true,controller.service.type=NodePort", "nodePorts.https"),
            ("aws.enabled=true,aws.clusterName=x,alb.enabled=true", "the same class"),
            ("controller.metrics.serviceMonitor.enabled=true", "controller.metrics.enabled"),
        ] {
            let error = render_chart(values).unwrap_err();
            assert!(error.contains(named), "{error}");
        }
    });
}

#[test]
fn each_way_in_publishes_an_address_that_leads_there() {
    with_tools(|_| {
        let way = |values| {
            let objects = render_chart(values).unwrap();
            let published = flags(&objects).into_iter().find(|flag| flag.starts_with("--publish"));
            (container(&objects)["ports"][0]["hostPort"].as_u64(), published.unwrap_or_default())
        };
        assert_eq!(way(""), (None, "--publish-service=edge/narthex".into()));
        assert_eq!(
            way("controller.service.type=ClusterIP,controller.hostPort.enabled=true"),
            (Some(80), String::new())
        );
        assert_eq!(
            way("controller.service.type=ClusterIP,controller.service.externalIPs={192.0.2.1}"),
            (None, "--publish-status-address=192.0.2.1".into())
        );
        assert_eq!(way("controller.service.type=NodePort"), (None, String::new()));
        assert_eq!(
            way(
                "controller.service.external.enabled=false,controller.service.internal.enabled=true,\
                 controller.service.internal.annotations.internal=yes"
            ),
            (None, "--publish-service=edge/narthex-internal".into())
        );
        assert_eq!(
            way("controller.extraArgs.publish-status-address=lb.test"),
            (None, "--publish-status-address=lb.test".into())
        );
    });
}

#[test]
fn settings_and_flags_become_text_as_they_were_written() {
    with_tools(|_| {
        let objects = render_chart("controller.config.keep-alive-requests=10000000,controller.config.hsts=false,controller.extraArgs.ignore-unsupported={a,b}").unwrap();
        assert_eq!(
            only("ConfigMap", &objects)["data"],
            json!({"keep-alive-requests": "10000000", "hsts": "false"})
        );
        assert!(
            flags(&objects).join(" ").contains("--ignore-unsupported=a --ignore-unsupported=b")
        );
    });
}

#[test]
fn the_operators_objects_select_the_metrics_and_carry_the_alerts() {
    with_tools(|_| {
        let values = ["enabled", "serviceMonitor.enabled", "prometheusRule.enabled"]
            .map(|key| format!("controller.metrics.{key}=true"));
        let objects = render_chart(&values.join(",")).unwrap();
        let monitor = only("ServiceMonitor", &objects);
        let service =
            objects.iter().find(|it| it["metadata"]["name"] == "narthex-metrics").unwrap();
        for (label, value) in monitor["spec"]["selector"]["matchLabels"].as_object().unwrap() {
            assert_eq!(&service["metadata"]["labels"][label], value);
        }
        assert_eq!(monitor["spec"]["endpoints"][0]["port"], service["spec"]["ports"][0]["name"]);
        assert_eq!(
            only("PrometheusRule", &objects)["spec"]["groups"][0]["rules"][0]["alert"],
            "NarthexDiagnosis"
        );
        // ingress-nginx's dashboard reads this label, so the alerts do too.
        assert_eq!(monitor["spec"]["endpoints"][0]["honorLabels"], Value::Null);
        let alerts = only("PrometheusRule", &objects)["spec"].to_string();
        assert!(alerts.contains("sum by (exported_namespace, ingress)"), "{alerts}");
    });
}

#[test]
fn an_api_server_takes_every_form_of_it() {
    in_cluster(|lab| {
        for values in [
            "controller.kind=DaemonSet,controller.hostNetwork=true,controller.scope.enabled=true,controller.shadow=true",
            "controller.autoscaling.enabled=true,controller.autoscaling.minReplicas=2,controller.maxUnavailable=1,controller.service.type=LoadBalancer",
            "nameOverride=old,defaultBackend.enabled=true,defaultBackend.autoscaling.enabled=true,defaultBackend.autoscaling.minReplicas=2,\
             defaultBackend.networkPolicy.enabled=true,controller.networkPolicy.enabled=true,controller.sysctls.a=1,alb.enabled=true",
            EVERYTHING,
        ] {
            for object in render_chart(values).unwrap() {
                lab.cluster().try_out(&object);
            }
        }
    });
}

/// Gives narthex the chart's roles, and no others.
fn install(lab: &Lab, values: &str) -> Vec<String> {
    let objects = render_chart(values).unwrap();
    for mut object in objects.iter().filter(|it| it["kind"] != "Deployment").cloned() {
        if object["subjects"].is_array() {
            object["subjects"] = json!([{"apiGroup": "rbac.authorization.k8s.io", "kind": "User", "name": "narthex"}]);
        }
        lab.apply(object);
    }
    flags(&objects)
}

#[test]
fn replicas_agree_on_a_webhook_certificate_of_their_own_making() {
    in_cluster(|lab| {
        // No Service leads the API server to these replicas.
        let flags = install(lab, "controller.admissionWebhooks.failurePolicy=Ignore");
        lab.flags(&Vec::from_iter(flags.iter().map(String::as_str)));
        let second = lab.start(
            "narthex-1",
            &[
                "--http-port=81",
                "--https-port=444",
                "--healthz-port=1",
                "--status-port=0",
                "--validating-webhook=:8444",
            ],
        );
        lab.narthex();
        const SECRET: &str = "/api/v1/namespaces/edge/secrets/narthex-admission";
        let trusted = || {
            let mut all = lab.cluster().get("/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/narthex-admission");
            all["webhooks"][0]["clientConfig"]["caBundle"].take()
        };
        let is_trusted_on = |port| {
            use base64::prelude::{BASE64_STANDARD, Engine};
            std::fs::write(
                lab.file("ca"),
                BASE64_STANDARD.decode(trusted().as_str().unwrap_or_default()).unwrap(),
            )
            .unwrap();
            let arguments = format!(
                "-sS --cacert {} --connect-to ::{NODE}: https://narthex-admission.edge.svc:{port}",
                lab.file("ca").display()
            );
            output_of(Command::new("curl").args(arguments.split(' '))).is_ok()
        };
        becomes([true; 2], || [8443, 8444].map(is_trusted_on));
        let first = trusted();

        lab.cluster().patch(SECRET, json!({"data": null}));
        eventually("another is made", || trusted() != first);
        becomes([true; 2], || [8443, 8444].map(is_trusted_on));
        assert!(!second.log().contains("ERROR"), "{}", second.log());
    });
}

#[test]
fn a_shadow_serves_and_writes_nothing_even_where_it_may() {
    in_cluster(|lab| {
        lab.cluster().allow_alb();
        let binding = json!({
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"apiGroup": "rbac.authorization.k8s.io", "kind": "User", "name": "narthex"}],
        });
        lab.object("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "/everything", binding);
        let secret = lab.secret("edge/admission", json!({}));
        lab.flags(&[
            "--shadow",
            "--serve-alb",
            "--publish-status-address=192.0.2.1",
            "--validating-webhook=:8443",
            "--webhook-name=admission",
        ]);
        lab.service::<1>("dead")[0].kill();
        let ingress =
            lab.ingress(&["/ Prefix web", "/dead Prefix dead", "/typo Prefix no-such"]).apply();
        let watched = [ingress, lab.alb(&["/ Prefix web"], &[]).apply(), secret];
        let before = watched.each_ref().map(|object| lab.cluster().read(object));
        assert_eq!(lab.served(["/", "/dead"]), ["web", "502"]);
        lab.narthex().line_with("BackendRefusedConnection");
        lab.narthex().line_with("with --shadow none is written");

        // A replica that does write shows when the shadow has had time to.
        let writer = lab
            .ingress(&["/ Prefix no-such"])
            .name("kube-public/writer")
            .host("writer.test")
            .apply();
        let flags = format!(
            "--kubeconfig={} --watch-namespace=kube-public --disable-leader-election \
             --http-port=81 --https-port=444 --healthz-port=1 --status-port=0",
            lab.cluster().kubeconfig().display()
        );
        let _writer = Narthex::start(flags.split(' '), "narthex-1");
        lab.cluster().warning(&writer, "ServiceNotFound");
        let written = lab.cluster().get("/api/v1/events?fieldSelector=source=narthex");
        assert_eq!(written["items"][0]["involvedObject"]["name"], "writer");

        assert_eq!(watched.each_ref().map(|object| lab.cluster().read(object)), before);
        for kind in [
            // The API server writes Events of its own.
            "api/v1/namespaces/shop/events?fieldSelector=source=narthex",
            "api/v1/namespaces/edge/services",
            "apis/coordination.k8s.io/v1/namespaces/edge/leases",
        ] {
            assert_eq!(lab.cluster().get(&format!("/{kind}"))["items"], json!([]), "{kind}");
        }
    });
}

#[test]
fn each_right_that_an_old_role_lacks_is_named() {
    in_cluster(|lab| {
        let rules = json!([
            {"apiGroups": [""], "resources": ["configmaps", "endpoints", "nodes", "pods", "secrets", "services", "events"], "verbs": ["*"]},
            {"apiGroups": ["extensions"], "resources": ["ingresses", "ingresses/status"], "verbs": ["*"]},
            {"apiGroups": ["authorization.k8s.io"], "resources": ["subjectaccessreviews"], "verbs": ["create"]},
        ]);
        let grant = |kind, name, rules: &Value| {
            lab.object("rbac.authorization.k8s.io/v1", kind, name, json!({"rules": rules}))
        };
        let container =
            json!({"name": "old", "image": "old", "args": ["/nginx-ingress-controller"]});
        lab.object("v1", "Pod", "edge/old", json!({"spec": {"containers": [container]}}));
        grant(
            "ClusterRole",
            "/narthex",
            &json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["list", "create"]}]),
        );
        let mut check = Narthex::start(["check", &lab.source()], "");
        assert_eq!(check.wait().code(), Some(1));

        grant("ClusterRole", "/narthex", &rules);
        grant("Role", "edge/narthex", &json!([]));
        let narthex = lab.start("narthex-0", &[]);
        for rule in [
            "resources: [ingresses], verbs: [list, watch]",
            "resources: [ingressclasses], verbs: [list, watch]",
            "resources: [endpointslices], verbs: [list, watch]",
            "resources: [ingresses/status], verbs: [update]",
            "resources: [leases], verbs: [create]",
            "resources: [leases], verbs: [get, update]",
        ] {
            narthex.line_with(rule);
            assert!(check.log().contains(rule), "{}", check.log());
        }
        assert!(!narthex.log().contains("[events]"));
    });
}

const CLASSES: &str = "/apis/gateway.networking.k8s.io/v1/gatewayclasses";

#[test]
fn gateway_api_is_off_until_it_is_asked_for() {
    with_tools(|_| {
        let text = json!(render_chart(EVERYTHING).unwrap()).to_string().to_lowercase();
        assert!(!text.contains("gateway") && !text.contains("routesettings"), "{text}");
        assert_eq!(render_chart("gatewayApi=null"), render_chart(""));
    });
}

#[test]
fn the_classes_and_the_flags_follow_the_values() {
    with_tools(|_| {
        let rendered = |values: &str| {
            let objects = render_chart(&format!("gatewayApi.enabled=true,{values}")).unwrap();
            let classes = objects.iter().filter(|it| it["kind"] == "GatewayClass");
            let classes =
                classes.map(|it| json!([it["metadata"]["name"], it["spec"]["controllerName"]]));
            let flags = flags(&objects).into_iter().filter(|flag| flag.starts_with("--gateway"));
            (Value::from_iter(classes), Vec::from_iter(flags).join(" "))
        };
        let own = json!(["narthex", "narthex.io/gateway"]);
        let shared = json!(["narthex-shared", "narthex.io/gateway"]);
        assert_eq!(rendered(""), (json!([own, shared]), String::new()));
        assert_eq!(rendered("gatewayApi.sharedOnly=true"), (json!([shared]), String::new()));
        assert_eq!(
            rendered(
                "gatewayApi.controllerName=shop.test/inner,gatewayApi.gatewayClass.name=inner,\
                 gatewayApi.sharedGatewayClass.enabled=false,gatewayApi.addressPool=10.241.0.0/24"
            ),
            (
                json!([["inner", "shop.test/inner"]]),
                "--gateway-address-pool=10.241.0.0/24 --gateway-controller-name=shop.test/inner"
                    .into()
            )
        );
    });
}

fn route_settings(spec: Value) -> Value {
    json!({
        "apiVersion": "narthex.io/v1alpha1",
        "kind": "RouteSettings",
        "metadata": {"namespace": "shop", "name": "staff-only"},
        "spec": spec,
    })
}

#[test]
fn helm_asks_for_gateway_api_then_installs_the_classes_and_leaves_route_settings_behind() {
    in_cluster(|lab| {
        let cluster = lab.cluster();
        let values = "--set=gatewayApi.enabled=true,controller.ingressClassResource.enabled=false";
        let install =
            || cluster.helm(&["install", "a", "deploy/chart", "--namespace=edge", values]);
        let error = install().unwrap_err();
        assert!(error.contains("lacks Gateway API's CRDs"), "{error}");

        lab.install_gateway_api_alone(Crds::Standard);
        install().unwrap();
        assert_eq!(
            cluster.get(&format!("{CLASSES}/narthex"))["spec"]["parametersRef"],
            Value::Null
        );
        assert_eq!(
            cluster.get(&format!("{CLASSES}/narthex-shared"))["spec"]["parametersRef"],
            json!({"group": "", "kind": "ConfigMap", "namespace": "edge", "name": "a-narthex-shared"})
        );
        assert_eq!(
            cluster.get("/api/v1/namespaces/edge/configmaps/a-narthex-shared")["data"],
            json!({"share-address": "true"})
        );
        eventually("RouteSettings are served", || {
            cluster.kubectl(&["get", "routesettings"]).is_ok()
        });
        let settings = lab.apply(route_settings(json!({"settings": {"limit-rps": "20"}})));

        cluster.helm(&["uninstall", "a", "--namespace=edge"]).unwrap();
        assert_eq!(cluster.get(CLASSES)["items"], json!([]));
        let crd = cluster.get(
            "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/routesettings.narthex.io",
        );
        assert_eq!(crd["metadata"]["deletionTimestamp"], Value::Null);
        assert_eq!(cluster.read(&settings)["spec"], settings["spec"]);
        install().unwrap();
    });
}

#[test]
fn route_settings_hold_only_text() {
    in_cluster(|lab| {
        lab.install_gateway_api(Crds::Experimental);
        lab.cluster().try_out(&route_settings(json!({"settings": {"limit-rps": "20"}})));
        for (spec, named) in [
            (json!({"settings": {"limit-rps": 20}}), "spec.settings.limit-rps"),
            (json!({"settings": {"ssl-redirect": true}}), "spec.settings.ssl-redirect"),
            (json!({}), "spec.settings: Required"),
        ] {
            let refusal = lab.cluster().refusal(&route_settings(spec));
            assert!(refusal.contains(named), "{refusal}");
        }
    });
}

#[test]
fn old_crds_take_the_classes_too() {
    in_cluster(|lab| {
        lab.install_gateway_api(Crds::Old);
        let old = lab.cluster().get("/apis/gateway.networking.k8s.io/v1alpha2/tcproutes");
        assert_eq!(old["items"], json!([]));
        for object in render_chart(&format!("{EVERYTHING},gatewayApi.enabled=true")).unwrap() {
            lab.cluster().try_out(&object);
        }
    });
}

/// Asks the API server about a right, which is written `VERB RESOURCE[.GROUP][/SUBRESOURCE] [NAMESPACE]`.
fn may(lab: &Lab, user: &str, right: &str) -> bool {
    let words = Vec::from_iter(right.split(' '));
    let (resource, subresource) = words[1].split_once('/').unwrap_or((words[1], ""));
    let (resource, group) = resource.split_once('.').unwrap_or((resource, ""));
    let review = json!({
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SubjectAccessReview",
        "spec": {"user": user, "resourceAttributes": {
            "verb": words[0],
            "group": group,
            "resource": resource,
            "subresource": subresource,
            "namespace": words.get(2),
        }},
    });
    let answer = lab.cluster().post("/apis/authorization.k8s.io/v1/subjectaccessreviews", &review);
    answer["status"]["allowed"] == true
}

#[test]
fn the_rights_cover_every_kind_of_gateway_api() {
    in_cluster(|lab| {
        lab.install_gateway_api(Crds::Standard);
        lab.allow_gateway_api();
        let values = "gatewayApi.enabled=true,controller.check.enabled=true";
        for object in render_chart(values).unwrap() {
            if object["metadata"]["name"] == "narthex-check" {
                lab.apply(object);
            }
        }
        let crds = lab.cluster().get("/apis/apiextensions.k8s.io/v1/customresourcedefinitions");
        let crds = crds["items"].as_array().unwrap();
        assert_eq!(crds.len(), 11);
        for crd in crds {
            let kind = crd["metadata"]["name"].as_str().unwrap();
            let has_status = crd["spec"]["versions"][0]["subresources"]["status"].is_object();
            let rights = || {
                [
                    may(lab, "narthex", &format!("list {kind}")),
                    may(lab, "narthex", &format!("watch {kind}")),
                    may(lab, "narthex", &format!("update {kind}/status")),
                    may(lab, "narthex", &format!("update {kind}")),
                    may(lab, "system:serviceaccount:edge:narthex-check", &format!("list {kind}")),
                ]
            };
            becomes((kind, [true, true, has_status, false, true]), || (kind, rights()));
        }
    });
}

#[test]
fn each_form_of_gateway_api_has_only_the_rights_that_it_needs() {
    const SCOPED: &str = "controller.scope.enabled=true,controller.scope.namespace=shop";
    let namespaces = "watch namespaces";
    let routes = "watch httproutes.gateway.networking.k8s.io shop";
    let far_routes = "watch httproutes.gateway.networking.k8s.io default";
    let class_status = "update gatewayclasses.gateway.networking.k8s.io/status";
    let route_status = "update httproutes.gateway.networking.k8s.io/status shop";
    let services = "create services shop";
    let far_services = "create services default";
    let own_services = "create services edge";
    let owner = "get replicasets.apps edge";
    let rights = [
        namespaces,
        routes,
        far_routes,
        class_status,
        route_status,
        services,
        far_services,
        own_services,
        owner,
    ];
    in_cluster(|lab| {
        let pool = format!("{SCOPED},gatewayApi.addressPool=10.241.0.0/24");
        for (name, values, lacks) in [
            ("whole", "", vec![]),
            ("scoped", SCOPED, vec![far_routes, far_services]),
            ("pool", &pool, vec![far_routes, far_services, own_services]),
            (
                "shared",
                "gatewayApi.sharedOnly=true",
                vec![services, far_services, own_services, owner],
            ),
            (
                "shadow",
                "controller.shadow=true",
                vec![class_status, route_status, services, far_services, own_services, owner],
            ),
        ] {
            let values = format!("gatewayApi.enabled=true,fullnameOverride={name},{values}");
            for object in render_chart(&values).unwrap() {
                if object["apiVersion"] == "rbac.authorization.k8s.io/v1" {
                    lab.apply(object);
                }
            }
            let user = format!("system:serviceaccount:edge:{name}");
            let denied = || Vec::from_iter(rights.into_iter().filter(|it| !may(lab, &user, it)));
            becomes((name, lacks), || (name, denied()));
        }
    });
}

#[test]
fn an_upgrade_gives_the_service_a_port_for_http3_and_takes_it_away() {
    in_cluster(|lab| {
        let cluster = lab.cluster();
        let chart = format!("{ROOT}/deploy/chart");
        let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "narthex-b", "namespace": "edge"}});
        let upgrade = |is_on: bool, how: &str| {
            let values = format!(
                "--set=controller.http3.enabled={is_on},controller.ingressClassResource.enabled=false,\
                 controller.service.nodePorts.https=30443"
            );
            cluster.helm(&[
                "upgrade",
                "--install",
                "narthex-b",
                &chart,
                "-n=edge",
                &values,
                how,
            ])?;
            let ports = cluster.read(&service)["spec"]["ports"].take();
            let describe = |it: &Value| {
                format!("{}:{}/{}", it["port"], it["nodePort"], it["protocol"].as_str().unwrap())
            };
            Ok::<_, String>(Vec::from_iter(ports.as_array().unwrap().iter().skip(1).map(describe)))
        };
        assert_eq!(upgrade(false, "--server-side=false").unwrap(), ["443:30443/TCP"]);
        let refusal = upgrade(true, "--server-side=auto").unwrap_err();
        assert!(refusal.contains("Only server-side apply"), "{refusal}");
        upgrade(false, "--server-side=true").unwrap();
        assert_eq!(
            upgrade(true, "--server-side=auto").unwrap(),
            ["443:30443/TCP", "443:30443/UDP"]
        );
        assert_eq!(upgrade(false, "--server-side=auto").unwrap(), ["443:30443/TCP"]);
    });
}
