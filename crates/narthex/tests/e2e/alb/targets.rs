//! Health checks, and the choice of a target.

use std::sync::Mutex;
use std::sync::mpsc::channel;
use std::thread::{self, sleep};
use std::time::Duration;

use tokio::net::TcpListener;

use super::*;

const ATTRIBUTES: &str = "target-group-attributes";

fn forbid(pod: &Pod) {
    pod.on_request(|call| call.reply(403, &[], ""));
}

/// The second of the five stories, with both target types.
#[test]
fn a_sick_pod_is_taken_out_or_behind_a_node_port_is_named() {
    in_cluster(|lab| {
        lab.cluster().allow_alb();
        lab.flags(&["--lb-address-pool=10.241.0.0/24"]);
        let [good, sick] = lab.service("by-pod");
        let [hidden_good, hidden_sick] = lab.service("by-node");
        let ports = json!([{"name": "http", "port": 80, "targetPort": 8080, "nodePort": 30080}]);
        lab.object(
            "v1",
            "Service",
            "by-node",
            json!({"spec": {"type": "NodePort", "ports": ports}}),
        );
        let node = lab.node("one", 30080, &[&hidden_good, &hidden_sick]);
        let by_pod = lab.alb(&["/ Prefix by-pod"], &[FAST_CHECKS, ("group.name", "")]).apply();
        let by_node = lab
            .alb(&["/ Prefix by-node"], &[FAST_CHECKS, ("group.name", ""), ("target-type", "")])
            .apply();
        let [to_pods, to_nodes] =
            [&by_pod, &by_node].map(|ingress| Request::new("/").address(&lab.address_of(ingress)));
        becomes(ips([&good, &sick]), || to_pods.pods());
        assert_eq!(to_nodes.send().served(), "by-node");

        forbid(&sick);
        forbid(&hidden_sick);
        becomes(ips([&good]), || to_pods.pods());
        let wanted = format!("{}:8080 fails its health check: GET / got 403 and not 200", sick.ip);
        assert!(lab.cluster().warning(&by_pod, "TargetUnhealthy").contains(&wanted));
        let warning = lab.cluster().warning(&by_node, "UnhealthyPodBehindNodePort");
        assert!(
            warning.contains(&hidden_sick.ip) && !warning.contains(&hidden_good.ip),
            "{warning}"
        );

        forbid(&good);
        forbid(&hidden_good);
        becomes(ips([&good, &sick]), || to_pods.pods());
        assert!(
            lab.cluster()
                .warning(&by_node, "TargetUnhealthy")
                .contains(&format!("one at {node}:30080"))
        );
    });
}

#[test]
fn a_new_target_is_checked_at_once_and_once_for_the_whole_process() {
    alone(|lab| {
        lab.settings(json!({"worker-processes": "4"}));
        let [slow, sick] = lab.service("web");
        slow.on_request(|call| {
            sleep(Duration::from_secs(if call.head.is_check() { 2 } else { 0 }));
            call.echo()
        });
        sick.answer_checks(500);
        annotate(lab, &[("healthcheck-interval-seconds", "300")]);
        assert_eq!(get(lab, "/").send().pod(), slow.ip, "a request waits for the first verdict");
        assert_eq!(get(lab, "/").pods(), ips([&slow]));
        let [check] = &sick.checks()[..] else { panic!("{:?}", sick.checks()) };
        let host = format!("{}:8080", sick.ip);
        assert_eq!(
            [check.header("Host"), check.header("User-Agent")],
            [Some(&*host), Some("ELB-HealthChecker/2.0")]
        );
    });
}

#[test]
fn a_check_has_a_port_a_protocol_a_path_codes_and_a_timeout() {
    alone(|lab| {
        let pods: [_; 3] = lab.service("web");
        let [passing, failing, silent] =
            pods.each_ref().map(|pod| Pod::start_at("admin", &pod.ip, 9443));
        [&passing, &failing, &silent]
            .iter()
            .for_each(|it| it.use_tls(Certificate::new("any").server_config("http/1.1")));
        passing.answer_checks(302);
        silent.on_request(|call| {
            sleep(Duration::from_secs(4));
            call.reply(302, &[], "")
        });
        let check = [
            ("healthcheck-port", "9443"),
            ("healthcheck-protocol", "HTTPS"),
            ("healthcheck-path", "/ready?deep"),
        ];
        annotate(
            lab,
            &[
                &check[..],
                &[
                    FAST_CHECKS,
                    ("success-codes", "204,301-303"),
                    ("healthcheck-timeout-seconds", "2"),
                ],
            ]
            .concat(),
        );
        lab.narthex().line_with("no answer within 2s");
        assert_eq!(get(lab, "/").pods(), ips([&pods[0]]));
        assert_eq!(failing.checks()[0].target(), "/ready?deep");
    });
}

#[test]
fn thresholds_count_checks_in_a_row() {
    alone(|lab| {
        let [steady, shaky] = lab.service("web");
        annotate(
            lab,
            &[FAST_CHECKS, ("unhealthy-threshold-count", "3"), ("healthy-threshold-count", "4")],
        );
        let checks_until = |status, wanted| {
            let before = shaky.checks().len();
            shaky.answer_checks(status);
            becomes(wanted, || get(lab, "/").pods());
            shaky.checks().len() - before
        };
        becomes(ips([&steady, &shaky]), || get(lab, "/").pods());
        assert_eq!(
            [checks_until(500, ips([&steady])), checks_until(200, ips([&steady, &shaky]))],
            [3, 4]
        );
    });
}

#[test]
fn too_few_healthy_targets_bring_all_back() {
    alone(|lab| {
        let [good, sick] = lab.service("web");
        sick.answer_checks(500);
        annotate(lab, &[]);
        assert_eq!(get(lab, "/").pods(), ips([&good]));
        annotate(
            lab,
            &[(
                ATTRIBUTES,
                "target_group_health.unhealthy_state_routing.minimum_healthy_targets.percentage=51",
            )],
        );
        becomes(ips([&good, &sick]), || get(lab, "/").pods());
    });
}

#[test]
fn a_services_annotations_win_over_the_ingresss() {
    alone(|lab| {
        lab.service::<1>("web")[0].use_tls(Certificate::new("any").server_config("http/1.1"));
        annotate(lab, &[("backend-protocol", "HTTP")]);
        assert_eq!(served(lab, ["/"]), ["502"]);
        let metadata =
            json!({"annotations": {"alb.ingress.kubernetes.io/backend-protocol": "HTTPS"}});
        lab.object(
            "v1",
            "Service",
            "web",
            json!({"metadata": metadata, "spec": {"ports": [{"name": "http", "port": 80}]}}),
        );
        assert_eq!(served(lab, ["/"]), ["web"]);
    });
}

/// Answers every call with this status, in trailers.
fn grpc_pod(status: &'static str) -> String {
    let ip = Pod::next_ip();
    let (listening, is_listening) = channel();
    let own = ip.clone();
    thread::spawn(move || {
        block_on(async {
            let listener = TcpListener::bind((&*own, 8080)).await.unwrap();
            listening.send(()).unwrap();
            while let Ok((socket, _)) = listener.accept().await {
                let head = http::Response::builder().header("x-pod", &own).body(()).unwrap();
                tokio::spawn(async move {
                    let mut connection = h2::server::handshake(socket).await.unwrap();
                    while let Some(Ok((_request, mut respond))) = connection.accept().await {
                        let trailers = [("grpc-status".parse().unwrap(), status.parse().unwrap())];
                        let mut body = respond.send_response(head.clone(), false).unwrap();
                        body.send_trailers(trailers.into_iter().collect()).unwrap();
                    }
                });
            }
        });
    });
    is_listening.recv().map(|()| ip).unwrap()
}

#[test]
fn grpc_targets_are_checked_by_their_status_and_take_only_http2() {
    alone(|lab| {
        let good = grpc_pod("12");
        let sick = grpc_pod("14");
        lab.service_of("web", &[&good, &sick]);
        annotate_tls(lab, &[FAST_CHECKS, ("backend-protocol-version", "GRPC")]);
        assert_eq!(get(lab, "/").https().method("POST").status(), 464);
        lab.narthex().line_with("POST /AWS.ALB/healthcheck got gRPC status 14 and not 12");
        for _ in 0..6 {
            assert!(
                curl(&at_balancer("-i -X POST https://shop.test/"))
                    .contains(&format!("x-pod: {good}\r\n"))
            );
        }
        annotate_tls(lab, &[("backend-protocol-version", "HTTP2")]);
        lab.narthex();
        assert!(curl(&at_balancer("-i https://shop.test/")).contains("x-pod: "));
    });
}

#[test]
fn a_cookie_keeps_a_client_on_its_target_across_restarts_until_that_goes() {
    alone(|lab| {
        let pods: [_; 3] = lab.service("web");
        annotate(lab, &[(ATTRIBUTES, "stickiness.enabled=true")]);
        becomes(3, || get(lab, "/").pods().len());
        let first = get(lab, "/").send();
        assert!(first.head.all("Set-Cookie")[1].ends_with("; Path=/; SameSite=None; Secure"));
        let with = |cookie: &str| get(lab, "/").header("Cookie", cookie);
        let cookie = first.cookie("AWSALB").unwrap();
        lab.flags(&[POOL]);
        becomes(3, || get(lab, "/").pods().len());
        assert_eq!(with(cookie).pods(), [first.pod()].into());
        assert_eq!(
            with(&format!("{}.1", cookie.split('.').next().unwrap())).pods().len(),
            3,
            "it has expired"
        );

        lab.endpoints(
            "web",
            &Vec::from_iter(pods.iter().map(|pod| &*pod.ip).filter(|ip| *ip != first.pod())),
        );
        let moved = with(cookie).send();
        assert_eq!(with(moved.cookie("AWSALB").unwrap()).pods(), [moved.pod()].into());
    });
}

#[test]
fn stickiness_can_follow_the_applications_cookie() {
    alone(|lab| {
        for pod in lab.service::<2>("web") {
            pod.on_request(|call| {
                call.reply(
                    200,
                    if call.head.target() == "/login" { &["Set-Cookie: sid=1"] } else { &[] },
                    "",
                )
            });
        }
        annotate(
            lab,
            &[(
                ATTRIBUTES,
                "stickiness.enabled=true,stickiness.type=app_cookie,stickiness.app_cookie.cookie_name=sid",
            )],
        );
        becomes(2, || get(lab, "/").pods().len());
        assert_eq!(get(lab, "/").send().cookie("AWSALBAPP"), None);
        let login = get(lab, "/login").send();
        let pods = |more| {
            get(lab, "/")
                .header("Cookie", &format!("{}{more}", login.cookie("AWSALBAPP").unwrap()))
                .pods()
                .len()
        };
        assert_eq!(["; sid=1", ""].map(pods), [1, 2]);
    });
}

/// The pod that holds `/hold` answers when the sender is dropped.
fn holding(pod: &Pod) -> impl Sized + use<> {
    let (release, released) = channel::<()>();
    let released = Mutex::new(released);
    pod.on_request(move |call| {
        if call.head.target() == "/hold" {
            released.lock().unwrap().recv().unwrap_err();
        }
        call.echo()
    });
    release
}

fn holder(pods: &[Pod]) -> &Pod {
    let find =
        || pods.iter().find(|pod| pod.requests().iter().any(|head| head.target() == "/hold"));
    eventually("a pod has the request", || find().is_some());
    find().unwrap()
}

#[test]
fn the_target_with_the_fewest_requests_of_all_workers_is_chosen() {
    alone(|lab| {
        lab.settings(json!({"worker-processes": "4"}));
        let pods: [_; 2] = lab.service("web");
        let _holds = pods.each_ref().map(holding);
        annotate(lab, &[(ATTRIBUTES, "load_balancing.algorithm.type=least_outstanding_requests")]);
        becomes(2, || get(lab, "/").pods().len());
        let _held = get(lab, "/hold").begin();
        let busy = holder(&pods);
        let chosen = (0..20).map(|_| {
            // A request counts until just after its response.
            sleep(Duration::from_millis(30));
            get(lab, "/").send().pod()
        });
        assert!(chosen.filter(|ip| *ip == busy.ip).count() <= 2);
        annotate(lab, &[(ATTRIBUTES, "load_balancing.algorithm.type=weighted_random")]);
        assert_eq!(get(lab, "/").pods().len(), 2);
    });
}

#[test]
fn a_target_that_joins_starts_slowly() {
    alone(|lab| {
        let [a, b] = lab.service("web");
        let new = Pod::start("web");
        annotate(lab, &[(ATTRIBUTES, "slow_start.duration_seconds=900")]);
        becomes(ips([&a, &b]), || get(lab, "/").pods());
        lab.endpoints("web", &[&a.ip, &b.ip, &new.ip]);
        eventually("it is checked", || !new.checks().is_empty());
        let share = || (0..90).filter(|_| get(lab, "/").send().pod() == new.ip).count();
        assert!(share() < 10);
        annotate(lab, &[]);
        assert!(share() > 20);
    });
}

#[test]
fn a_removed_target_finishes_its_requests_within_the_delay() {
    alone(|lab| {
        let [(long_hold, mut long), (_brief_hold, mut brief)] = [300, 1].map(|delay| {
            let service = format!("web-{delay}");
            let host = format!("{service}.test");
            let [pod] = lab.service(&service);
            let hold = holding(&pod);
            let attribute = format!("deregistration_delay.timeout_seconds={delay}");
            lab.alb(&[&format!("/ Prefix {service}")], &[(ATTRIBUTES, &attribute)])
                .host(&host)
                .apply();
            let held = get(lab, "/hold").host(&host).begin();
            holder(&[pod]);
            lab.endpoints(&service, &[]);
            assert_eq!(get(lab, "/").host(&host).status(), 503);
            (hold, held)
        });
        // The target with the long delay was removed first, and its request outlasts the other's.
        assert_eq!(brief.response().status, 502);
        drop(long_hold);
        assert_eq!(long.response().status, 200);
    });
}
