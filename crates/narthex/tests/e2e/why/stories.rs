//! Five things that went wrong for people. Each works, or names its own cause.

use super::*;

const PUBLISH: &str = "--publish-status-address=192.0.2.1";
const POOL: &str = "--lb-address-pool=10.241.0.0/24";

fn path(story: &str) -> String {
    format!("{}/tests/stories/{story}.yaml", env!("CARGO_MANIFEST_DIR"))
}

fn read(story: &str) -> Vec<Value> {
    serde_saphyr::from_multiple(&std::fs::read_to_string(path(story)).unwrap()).unwrap()
}

fn apply(lab: &Lab, mut object: Value) -> Value {
    if object["metadata"]["namespace"].is_null() {
        object["metadata"]["namespace"] = json!("shop");
    }
    lab.apply(object)
}

fn apply_all(lab: &Lab, story: &str) -> Vec<Value> {
    read(story).into_iter().map(|object| apply(lab, object)).collect()
}

/// What a kubelet and the EndpointSlice controller would add to a Service.
fn pods<const N: usize>(lab: &Lab, service: &str, port_name: &str, port: u16) -> [Pod; N] {
    let pods = std::array::from_fn(|_| Pod::start_at(service, &Pod::next_ip(), port));
    let slice = json!({
        "metadata": {"labels": {"kubernetes.io/service-name": service}},
        "addressType": "IPv4",
        "ports": [{"name": port_name, "port": port}],
        "endpoints": Value::from_iter(pods.iter().map(|pod: &Pod| json!({"addresses": [pod.ip]}))),
    });
    lab.object("discovery.k8s.io/v1", "EndpointSlice", service, slice);
    pods
}

fn probe(lab: &Lab) -> Vec<String> {
    run_on(lab, &["check", "--probe", "-ojson"]).reasons()
}

#[test]
fn a_502_names_the_protocol_mismatch() {
    in_cluster(|lab| {
        lab.flags(&[PUBLISH]);
        let mut ingress = apply_all(lab, "1-protocol-mismatch").remove(0);
        let _pods = pods::<3>(lab, "shop", "web", 80);
        let certificate = Certificate::new("shop.example.com");
        lab.tls_secret("shop-tls", &certificate);
        assert_eq!(probe(lab), ["BackendProtocolMismatch"]);

        // The pods have port 80.
        let _narthex = lab.start("narthex-0", &["--http-port=8000"]);
        let request = Request::new("/").https().host("shop.example.com");
        becomes(Some(502), || request.try_send().ok().map(|response| response.status));
        let warning = lab.cluster().warning(&ingress, "BackendProtocolMismatch");
        assert_has(
            &warning,
            &["speaks plain HTTP", "backend-protocol: HTTP.", "Clients would still get HTTPS"],
        );
        let response = request.send();
        assert_eq!((response.status, response.text().contains("Mismatch")), (502, false));

        ingress["metadata"]["annotations"] = json!({});
        lab.apply(ingress);
        becomes(200, || request.status());
        assert_eq!(probe(lab), [""; 0]);
    });
}

#[test]
fn a_sick_pod_is_found_before_any_user_meets_it() {
    in_cluster(|lab| {
        lab.cluster().allow_alb();
        for mut object in read("2-hidden-pod") {
            if object["spec"]["type"] == "NodePort" {
                object["spec"]["ports"][0]["nodePort"] = json!(30080);
            }
            apply(lab, object);
        }
        let [_, sick] = pods(lab, "by-pod", "", 80);
        let [_, hidden] = pods(lab, "by-node", "", 80);
        // The node's check happens to reach a pod that is well.
        lab.node("one", 30080, &[&Pod::start("by-node")]);
        assert_eq!(probe(lab), [""; 0]);

        [&sick, &hidden].iter().for_each(|pod| pod.on_request(|call| call.reply(403, &[], "")));
        assert_eq!(probe(lab), ["UnhealthyPodBehindNodePort", "TargetUnhealthy"]);
        assert_has(&run_on(lab, &["check", "--probe"]).text, &[&sick.ip, &hidden.ip, "403"]);
    });
}

#[test]
fn a_newcomer_is_led_from_silence_to_an_answer() {
    in_cluster(|lab| {
        let checked = run(["check", "-ojson", "-f", &path("3-nothing-happens")], "");
        assert_eq!((checked.status, checked.reasons()), (1, vec!["RemovedApiVersion".into()]));
        let replacement = checked.json()["findings"][0]["replacement"].take();
        let ingress = apply(lab, serde_saphyr::from_str(replacement.as_str().unwrap()).unwrap());

        lab.flags(&[PUBLISH]);
        lab.narthex();
        assert_has(&lab.cluster().warning(&ingress, "ServiceNotFound"), &["shop/hello"]);
        let service = |port: u16, target: u16| {
            lab.object(
                "v1",
                "Service",
                "hello",
                json!({"spec": {"ports": [{"port": port, "targetPort": target}]}}),
            )
        };
        service(8080, 8080);
        assert_has(&lab.cluster().warning(&ingress, "ServicePortNotFound"), &["8080"]);
        service(80, 8080);
        lab.cluster().warning(&ingress, "NoReadyEndpoints");
        let [pod] = pods(lab, "hello", "", 8080);
        assert_eq!(lab.get("/any").send().pod(), pod.ip);
        becomes([""; 0], || open(lab));
        assert_has(
            &run_on(lab, &["explain", "http://minikube/any"]).text,
            &["shop/hello", &format!("{}:8080", pod.ip)],
        );
    });
}

#[test]
fn a_404_under_a_prefix_comes_with_the_rewrite_that_mends_it() {
    in_cluster(|lab| {
        lab.cluster().allow_alb();
        lab.flags(&[POOL, PUBLISH]);
        let mut first = apply_all(lab, "4-groups-and-nlb").remove(1);
        for service in ["green", "red", "echo", "echo-nlb"] {
            pods::<1>(lab, service, "", 8080);
        }
        pods::<1>(lab, "blue", "", 8080)[0].serve_only_root();
        assert_eq!(probe(lab), ["BackendPathNotFound"]);

        let blue = Request::new("/blue").address(&lab.address_of(&first));
        assert_eq!(blue.status(), 404);
        let warning = lab.cluster().warning(&first, "BackendPathNotFound");
        let (name, value) = warning.split_once("add ").unwrap().1.split_once(": ").unwrap();
        first["metadata"]["annotations"][name] = json!(value.trim_matches(['\'', '.']));
        lab.apply(first);
        becomes(200, || blue.status());
        becomes([""; 0], || open(lab));
    });
}

#[test]
fn an_empty_status_names_the_flag_that_fills_it() {
    in_cluster(|lab| {
        let checked = run(["check", "-f", &path("5-empty-status")], "");
        assert_has(&checked.text, &["NoAddressToPublish", "--publish-status-address"]);

        let pod = apply_all(lab, "5-empty-status").remove(0);
        let arguments = pod["spec"]["containers"][0]["args"].as_array().unwrap().iter();
        let flags = Vec::from_iter(
            arguments.map(|it| it.as_str().unwrap().replace("$(POD_NAMESPACE)", "edge")),
        );
        let mut flags = Vec::from_iter(flags.iter().map(String::as_str));
        let ingress = lab.web(&[]);
        lab.flags(&flags);
        assert_eq!(lab.served(["/"]), ["web"]);
        assert_has(
            &lab.cluster().warning(&ingress, "NoAddressToPublish"),
            &["--publish-status-address"],
        );
        eventually("the page shows it", || open(lab).contains(&"NoAddressToPublish".into()));

        flags.retain(|flag| !flag.starts_with("--publish-service"));
        lab.flags(&[&flags[..], &[PUBLISH, "--election-ttl=2s"]].concat());
        lab.delete(&json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"namespace": "edge", "name": "leader"}}));
        lab.narthex();
        becomes(["192.0.2.1"], || lab.cluster().addresses(&ingress));
    });
}
