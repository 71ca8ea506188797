//! Upgrading a release of ingress-nginx's chart where it stands.

use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::old_release::*;
use crate::lab::*;

const CONTROLLER: &str = "/apis/apps/v1/namespaces/edge/deployments/ingress-nginx-controller";
const WEBHOOK: &str =
    "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/ingress-nginx-admission";

/// What clouds, NetworkPolicies, dashboards and the API server know of the release.
fn outline(lab: &Lab) -> Vec<Value> {
    let kinds = "services,deployments,configmaps,ingressclasses,validatingwebhookconfigurations";
    // The Service through which replicas find each other is an addition.
    let not_added = "--selector=app.kubernetes.io/component!=peers";
    let all = lab.cluster().kubectl(&["get", kinds, not_added, "-n=edge", "--output=json"]);
    let all: Value = serde_json::from_str(&all.unwrap()).unwrap();
    let identity = |metadata: &Value| {
        let keys = ["name", "instance", "component", "part-of"];
        json!(keys.map(|key| &metadata["labels"][format!("app.kubernetes.io/{key}")]))
    };
    let outline = |object: &Value| {
        let metadata = &object["metadata"];
        let spec = &object["spec"];
        let webhook = &object["webhooks"][0];
        let content = match object["kind"].as_str().unwrap() {
            "Deployment" => json!([
                spec["selector"],
                spec["replicas"],
                identity(&spec["template"]["metadata"]),
                spec["template"]["spec"]["containers"][0]["ports"],
            ]),
            "Service" => json!([spec, metadata["annotations"]]),
            _ => json!([spec, object["data"], webhook["clientConfig"], webhook["failurePolicy"]]),
        };
        json!([metadata["name"], metadata["uid"], identity(metadata), content])
    };
    all["items"].as_array().unwrap().iter().map(outline).collect()
}

fn container(lab: &Lab) -> Value {
    lab.cluster().get(CONTROLLER)["spec"]["template"]["spec"]["containers"][0].take()
}

fn arguments(lab: &Lab) -> Vec<String> {
    serde_json::from_value(container(lab)["args"].take()).unwrap()
}

#[test]
fn an_upgrade_and_a_rollback_keep_every_name_selector_port_and_flag() {
    in_cluster(|lab| {
        let no_operator = "--set=controller.metrics.serviceMonitor.enabled=false";
        for sample in [CLOUD, COMPANY, HOME_LAB] {
            install(lab, &[sample]);
            let before = outline(lab);
            let old_container = container(lab);
            let old_flags = arguments(lab);

            upgrade(lab, &[sample, NAME, no_operator]).unwrap();
            assert_eq!(outline(lab), before, "{sample}");
            assert_eq!(container(lab)["image"], concat!("narthex:", env!("CARGO_PKG_VERSION")));
            let flags = arguments(lab);
            for flag in &old_flags[1..] {
                assert!(flags.contains(&flag.replace("$(POD_NAMESPACE)", "edge")), "{flag}");
            }

            roll_back(lab);
            assert_eq!(outline(lab), before, "{sample}");
            assert_eq!(container(lab), old_container);
            uninstall(lab);
        }
    });
}

#[test]
fn an_upgrade_that_would_rename_the_release_or_lose_its_statuses_is_stopped() {
    in_cluster(|lab| {
        install(lab, &[COMPANY, "--set=fullnameOverride="]);
        let before = outline(lab);
        for (flags, advice) in [
            (&[COMPANY][..], "--set nameOverride=ingress-nginx"),
            (&[COMPANY, NAME, "--set=fullnameOverride=front"], "the old fullnameOverride"),
            (&["--reuse-values", NAME], "--reset-then-reuse-values"),
            (&[COMPANY, NAME, "--set=rbac.create=false"], "update-status-on-shutdown=false"),
        ] {
            let error = upgrade(lab, flags).unwrap_err();
            assert!(error.contains(advice), "{error}");
        }
        upgrade(lab, &["--reset-then-reuse-values", NAME]).unwrap();
        let error = upgrade(lab, &[COMPANY]).unwrap_err();
        assert!(error.contains("--set nameOverride=ingress-nginx"), "{error}");
        assert_eq!(outline(lab), before);
    });
}

#[test]
fn the_last_old_pod_cannot_empty_a_status_and_narthex_still_writes_them() {
    in_cluster(|lab| {
        let stop_last_pod = || {
            let mut script = Command::new(format!("{ROOT}/crates/rig/old-chart/stop-pod"));
            script.args(["edge", "helm.sh/chart=ingress-nginx-0.0.0"]);
            script.env("KUBECONFIG", lab.cluster().admin_kubeconfig());
            output_of(script.env("KUBECACHEDIR", lab.file("cache"))).unwrap()
        };
        let values = "--set=controller.admissionWebhooks.enabled=false";
        install(lab, &[values]);
        let ingress = lab.ingress(&["/ Prefix web"]).apply();
        let status = json!({"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}});
        lab.cluster().set_status(&ingress, status.clone());
        becomes(true, || stop_last_pod().is_empty());
        assert_eq!(lab.cluster().addresses(&ingress), [""; 0]);

        lab.cluster().set_status(&ingress, status);
        upgrade(lab, &[values, NAME]).unwrap();
        let refusal = stop_last_pod();
        assert!(refusal.contains("cannot get resource \"ingresses\""), "{refusal}");
        assert_eq!(lab.cluster().addresses(&ingress), ["192.0.2.1"]);

        take_rights_of(lab, "ingress-nginx", &["clusterrole", "role"]);
        let service =
            lab.cluster().get("/api/v1/namespaces/edge/services/ingress-nginx-controller");
        let status = json!({"loadBalancer": {"ingress": [{"ip": "192.0.2.2"}]}});
        lab.cluster().set_status(&service, status);
        lab.flags(&Vec::from_iter(arguments(lab).iter().map(String::as_str)));
        lab.narthex();
        becomes(["192.0.2.2"], || lab.cluster().addresses(&ingress));
        let log = lab.narthex().log();
        assert!(!log.contains("ERROR") && !log.contains("forbidden"), "{log}");
    });
}

#[test]
fn the_old_certificate_of_the_webhook_is_used_for_as_long_as_it_exists() {
    const HOST: &str = "ingress-nginx-controller-admission.edge.svc";
    in_cluster(|lab| {
        install(lab, &[]);
        let old = Certificate::new(HOST);
        std::fs::write(lab.file("cert"), &old.pem).unwrap();
        std::fs::write(lab.file("key"), &old.key_pem).unwrap();
        let change_bundle = |change: Value| {
            let patch = format!("--patch={}", json!([change]));
            let webhook = "validatingwebhookconfiguration/ingress-nginx-admission";
            lab.cluster().kubectl(&["patch", webhook, "--type=json", &patch]).unwrap();
        };
        let path = "/webhooks/0/clientConfig/caBundle";
        let given = format!("{}{}", old.pem, Certificate::new("other.test").pem);
        change_bundle(json!({"op": "add", "path": path, "value": BASE64_STANDARD.encode(&given)}));
        let bundle = || {
            let encoded = lab.cluster().get(WEBHOOK).pointer(path).cloned().unwrap_or_default();
            let bytes = BASE64_STANDARD.decode(encoded.as_str().unwrap_or_default()).unwrap();
            String::from_utf8(bytes).unwrap()
        };
        let is_trusted = || {
            std::fs::write(lab.file("ca"), bundle()).unwrap();
            let arguments = format!(
                "-sS --cacert {} --connect-to ::{NODE}: https://{HOST}:8443",
                lab.file("ca").display()
            );
            output_of(Command::new("curl").args(arguments.split(' '))).is_ok()
        };

        upgrade(lab, &[NAME]).unwrap();
        take_rights_of(lab, "ingress-nginx", &["clusterrole", "role"]);
        let folder = lab.file("").display().to_string();
        let flags = arguments(lab).into_iter();
        let flags = Vec::from_iter(flags.map(|it| it.replace("/usr/local/certificates/", &folder)));
        let narthex = lab.start("narthex-0", &Vec::from_iter(flags.iter().map(String::as_str)));
        narthex.line_with("now the leader");
        eventually("the old certificate is served", is_trusted);
        assert_eq!(bundle(), given);

        change_bundle(json!({"op": "remove", "path": path}));
        becomes(old.pem.clone(), bundle);

        std::fs::remove_file(lab.file("cert")).unwrap();
        eventually("narthex has made another", || bundle() != old.pem && is_trusted());
        assert!(!narthex.log().contains("ERROR"), "{}", narthex.log());
    });
}

fn render_moved(values: &str) -> Result<Vec<Value>, String> {
    render_chart(&format!("nameOverride=ingress-nginx,{values}"))
}

#[test]
fn a_value_that_needs_nginx_or_its_image_says_what_to_do() {
    with_tools(|_| {
        for (values, advice) in [
            ("controller.image.image=ingress-nginx/controller", "called narthex"),
            ("controller.image.repository=mirror.test/edge", "called narthex"),
            ("global.image.registry=registry.k8s.io", "Set controller.image.registry"),
            ("controller.image.tag=v1.11.5", "a version of ingress-nginx"),
            ("controller.image.digest=sha256:0", "set controller.image.tag"),
            ("controller.image.chroot=true", "chroot"),
            ("controller.customTemplate.configMapName=own", "controller.config"),
            ("controller.extraModules[0].name=geo", "loads no modules"),
            ("controller.maxmindLicenseKey=x", "Mount them"),
            ("dhParam=eA==", "ECDHE"),
            ("podSecurityPolicy.enabled=true", "Bind one"),
            ("controller.extraVolumeMounts[0].mountPath=/etc/nginx/lua", "only nginx reads"),
            ("controller.lifecycle.preStop.exec.command={sleep,30}", "shutdownGracePeriodSeconds"),
            ("controller.livenessProbe.exec.command={curl}", "httpGet"),
            ("controller.check.failOn=never", "failOn"),
        ] {
            let error = render_moved(values).unwrap_err();
            assert!(error.contains(advice), "{error}");
        }
    });
}

#[test]
fn a_value_that_asks_for_nothing_changes_nothing() {
    with_tools(|_| {
        let idle = "enabled=true,controller.replicacount=2,controller.enableMimalloc=false,\
            controller.image.chroot=false,controller.service.name=other,\
            controller.lifecycle.preStop.exec.command={/wait-shutdown},\
            controller.metrics.serviceMonitor.enabled=true,controller.service.internal.enabled=true";
        assert_eq!(render_moved(idle).unwrap(), render_moved("").unwrap());
    });
}

#[test]
fn the_optional_objects_have_their_old_names() {
    with_tools(|_| {
        let values = "fullnameOverride=front,namespaceOverride=far,portNamePrefix=p,udp.53=dns/dns:53,\
            controller.check.enabled=false,controller.networkPolicy.enabled=true,\
            controller.keda.enabled=true,controller.keda.minReplicas=2,controller.proxySetHeaders.A=a,\
            controller.admissionWebhooks.certManager.enabled=true,\
            controller.metrics.enabled=true,controller.metrics.serviceMonitor.enabled=true,\
            defaultBackend.enabled=true,defaultBackend.autoscaling.enabled=true,\
            global.image.registry=mirror.test";
        let objects = render_moved(values).unwrap();
        let name = |object: &Value| {
            assert_eq!(object["metadata"]["namespace"].as_str().unwrap_or("far"), "far");
            format!("{} {}", object["kind"], object["metadata"]["name"]).replace('"', "")
        };
        let mut names = Vec::from_iter(objects.iter().map(name));
        names.sort();
        assert_eq!(
            names,
            [
                "Certificate front-admission",
                "Certificate front-root-cert",
                "ClusterRole front",
                "ClusterRoleBinding front",
                "ConfigMap front-controller",
                "ConfigMap front-custom-proxy-headers",
                "ConfigMap front-udp",
                "Deployment front-controller",
                "Deployment front-defaultbackend",
                "HorizontalPodAutoscaler front-defaultbackend",
                "IngressClass nginx",
                "Issuer front-root-issuer",
                "Issuer front-self-signed-issuer",
                "NetworkPolicy front-controller",
                "PodDisruptionBudget front-controller",
                "Role front",
                "RoleBinding front",
                "ScaledObject front-controller",
                "Secret front-peers",
                "Service front-controller",
                "Service front-controller-admission",
                "Service front-controller-metrics",
                "Service front-defaultbackend",
                "Service front-peers",
                "ServiceAccount front",
                "ServiceAccount front-backend",
                "ServiceMonitor front-controller",
                "ValidatingWebhookConfiguration front-admission",
            ]
        );
        let text = json!(objects).to_string();
        for part in ["p-53-udp", "mirror.test/narthex:", "mirror.test/defaultbackend-amd64:1.5"] {
            assert!(text.contains(part), "{part}");
        }
    });
}

#[test]
fn the_firewalls_files_may_be_mounted_and_the_gate_has_them_too() {
    with_tools(|_| {
        let values = "controller.check.enabled=true,\
            controller.extraVolumes[0].name=rules,controller.extraVolumes[1].name=other,\
            controller.extraVolumeMounts[0].name=rules,controller.extraVolumeMounts[1].name=other,\
            controller.extraVolumeMounts[0].mountPath=/etc/nginx/modsecurity,\
            controller.extraVolumeMounts[1].mountPath=/other";
        let objects = render_chart(values).unwrap();
        let job = objects.iter().find(|it| it["kind"] == "Job").unwrap();
        let pod = &job["spec"]["template"]["spec"];
        for list in [&pod["volumes"], &pod["containers"][0]["volumeMounts"]] {
            let names = Vec::from_iter(list.as_array().unwrap().iter().map(|it| &it["name"]));
            assert_eq!(names, ["upgrade", "rules"]);
        }
    });
}
