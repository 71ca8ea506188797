//! Limits that all replicas count together.

use std::net::{TcpStream, UdpSocket};
use std::process::{Child, Command, Stdio};
use std::thread::{self, sleep};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::lab::*;

const NODES: [&str; 3] = [NODE, "10.240.0.2", "10.240.0.3"];
/// Changes reach the peers within a quarter of this.
const NEWS_TIME: Duration = Duration::from_secs(1);

/// No test sees the end of such a window.
fn limit(lab: &Lab, count: u32, more: &[(&str, &str)]) {
    let own = [("global-rate-limit", &*count.to_string()), ("global-rate-limit-window", "100000h")];
    lab.annotate(&[&own, more].concat());
    lab.narthex();
}

fn admitted(node: &str, requests: usize) -> usize {
    (0..requests).filter(|_| Request::new("/").address(node).status() == 200).count()
}

fn iptables(rule: &str) {
    output_of(Command::new("iptables").args(rule.split(' '))).unwrap();
}

#[test]
fn each_key_has_its_own_count_and_none_is_had_by_leaving_it_out() {
    from_files(|lab| {
        let more = [
            ("global-rate-limit-key", "$http_x_key"),
            ("global-rate-limit-ignored-cidrs", "10.243.0.0/16"),
        ];
        limit(lab, 2, &more);
        let thrice = |request: Request| [(); 3].map(|()| request.status());
        for request in
            [lab.get("/").header("X-Key", "a"), lab.get("/").header("X-Key", "b"), lab.get("/")]
        {
            assert_eq!(thrice(request), [200, 200, 429]);
        }
        assert_eq!(thrice(lab.get("/").from("10.243.0.1")), [200; 3]);
        lab.narthex().line_with("rate_limited");

        lab.settings(json!({"global-rate-limit-status-code": "503"}));
        assert_eq!(lab.get("/").status(), 503);
        lab.settings(json!({"enable-global-rate-limit": "false"}));
        assert_eq!(lab.get("/").status(), 200);
        lab.annotate(&[("global-rate-limit", "2"), ("global-rate-limit-window", "soon")]);
        assert_eq!(lab.get("/").status(), 503);
    });
}

#[test]
fn counts_outlast_the_replicas_that_have_made_them() {
    from_files(|lab| {
        lab.peers(&NODES[..2]);
        limit(lab, 30, &[]);
        let second = lab.replica(NODES[1]);
        assert_eq!([admitted(NODES[0], 5), admitted(NODES[1], 10)], [5, 10]);
        sleep(NEWS_TIME);
        drop(second);
        lab.peers(&[NODES[0], NODES[2]]);
        lab.narthex();
        let _third = lab.replica(NODES[2]);
        sleep(NEWS_TIME);
        assert_eq!(admitted(NODES[2], 40), 15);
        sleep(NEWS_TIME);
        assert_eq!(admitted(NODES[0], 40), 0);
    });
}

#[test]
fn a_replica_that_is_cut_off_goes_on_says_so_and_catches_up() {
    from_files(|lab| {
        lab.peers(&NODES[..2]);
        limit(lab, 30, &[]);
        let _second = lab.replica(NODES[1]);
        iptables("-A INPUT -p udp --dport 10247 -j DROP");
        assert_eq!([admitted(NODES[0], 10), admitted(NODES[1], 15)], [10, 15]);
        let words = "LimitsNotShared on the controller: --peer-service: this replica hears nothing from 10.240.0.2,";
        lab.narthex().line_with(words);
        iptables("-F INPUT");
        sleep(3 * NEWS_TIME);
        assert_eq!(admitted(NODES[0], 40), 5);
    });
}

#[test]
fn what_is_overheard_cannot_be_played_again_or_altered() {
    from_files(|lab| {
        let listener = UdpSocket::bind((NODES[2], 10247)).unwrap();
        listener.set_read_timeout(Some(NEWS_TIME / 2)).unwrap();
        lab.peers(&NODES);
        limit(lab, 30, &[]);
        let _second = lab.replica(NODES[1]);
        assert_eq!(admitted(NODES[1], 10), 10);
        sleep(NEWS_TIME);
        let receive = || {
            let mut datagram = vec![0; 2000];
            let size = listener.recv(&mut datagram).ok()?;
            Some(datagram[..size].to_vec())
        };
        let overheard = Vec::from_iter(std::iter::from_fn(receive).take(20));
        assert!(overheard.len() > 2);
        for datagram in &overheard {
            for at in 0..datagram.len() {
                let mut altered = datagram.clone();
                altered[at] ^= 0x40;
                for forged in [datagram, &altered] {
                    listener.send_to(forged, (NODES[0], 10247)).unwrap();
                }
            }
        }
        sleep(NEWS_TIME);
        assert_eq!(admitted(NODES[0], 40), 20);
    });
}

#[test]
fn the_first_replica_makes_the_key_and_one_without_peers_says_so() {
    in_cluster(|lab| {
        limit(lab, 30, &[]);
        lab.narthex().line_with("narthex knows of no other replica");

        let secret = lab.object("v1", "Secret", "edge/peers", json!({}));
        let rule = json!({"apiGroups": [""], "resources": ["secrets"], "resourceNames": ["peers"], "verbs": ["get", "update"]});
        let version = "rbac.authorization.k8s.io/v1";
        lab.object(version, "Role", "edge/peers", json!({"rules": [rule]}));
        let binding = json!({
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "peers"},
            "subjects": [{"kind": "Group", "name": "system:authenticated"}],
        });
        lab.object(version, "RoleBinding", "edge/peers", binding);
        lab.service_of("peers", &[NODE, "192.0.2.1"]);
        lab.flags(&["--peer-service=shop/peers", "--peer-secret=edge/peers"]);
        lab.narthex();
        eventually("the Secret has a key", || {
            lab.cluster().read(&secret)["data"]["key"].is_string()
        });
        assert_eq!(admitted(NODE, 1), 1);
        lab.narthex().line_with("this replica hears nothing from 192.0.2.1, so");
    });
}

struct Valkey(Child);

impl Valkey {
    fn start() -> Self {
        let mut command = Command::new("valkey-server");
        command.args(["--bind", "127.0.0.1", "--save", "", "--requirepass", "p@ss word"]);
        let server = Self(command.stdout(Stdio::null()).spawn().unwrap());
        eventually("it listens", || TcpStream::connect("127.0.0.1:6379").is_ok());
        server
    }
}

impl Drop for Valkey {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

#[test]
fn a_store_makes_counts_exact_and_can_be_done_without() {
    with_tools(|lab| {
        let valkey = Valkey::start();
        lab.secret("valkey", json!({"password": "p@ss word\n"}));
        lab.flags(&["--redis-url=redis://127.0.0.1:6379", "--redis-secret=shop/valkey"]);
        limit(lab, 25, &[]);
        let second = lab.replica(NODES[1]);
        let at_once = |client: &str| {
            let send = |node| {
                (0..20)
                    .filter(|_| Request::new("/").from(client).address(node).status() == 200)
                    .count()
            };
            thread::scope(|scope| {
                let threads = [NODES[0], NODES[1]].map(|node| scope.spawn(move || send(node)));
                threads.map(|thread| thread.join().unwrap()).iter().sum::<usize>()
            })
        };
        // A busy machine can make the store miss its time, so each try has a client of its own.
        let mut clients = (1..).map(|last| format!("10.243.{}.{}", last / 250, last % 250 + 1));
        becomes(25, || at_once(&clients.next().unwrap()));

        kill_process(Pid::from_child(&valkey.0), Signal::STOP).unwrap();
        assert_eq!(at_once(&clients.next().unwrap()), 40, "each has its own count");
        second.line_with("LimitsNotShared on the controller: --redis-url");
        drop(valkey);
        assert_eq!(admitted(NODES[1], 30), 25);
        let _valkey = Valkey::start();
        becomes(25, || at_once(&clients.next().unwrap()));
        assert!(!second.log().contains("p@ss"));
    });
}
