//! Runs a test again as the first process of new user, network, mount and process namespaces.
//!
//! There it may use ports 80 and 443 and addresses that the API server accepts for pods, without
//! root. Nothing leads out, and whatever it starts ends with it.

use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;
use std::{env, thread};

const INSIDE: &str = "NARTHEX_TEST_IS_ISOLATED";
/// The variable that names the folder of Gateway API's CRDs.
pub(super) const CRDS: &str = "GATEWAY_API_CRDS";
/// The same for the OWASP Core Rule Set and its tests.
pub(super) const CORE_RULES: &str = "CORE_RULES";
const TIME_LIMIT: Duration = Duration::from_secs(180);
const SET_UP: &str = r#"
    ip link set lo up
    ip address add 10.240.0.1/12 dev lo
    ip address add fd00::1/128 dev lo nodad
    mount --bind "$0" /etc/resolv.conf
    exec "$@"
"#;

struct Tools {
    /// Where `etcd`, `kube-apiserver` and the other programs are.
    path: String,
    crds: String,
    core_rules: String,
}

/// They are installed if need be, which cannot be done from inside.
static TOOLS: LazyLock<Tools> = LazyLock::new(|| Tools {
    path: test_tools(&[]),
    crds: test_tools(&["gateway-api"]),
    core_rules: test_tools(&["core-rules"]),
});

fn test_tools(arguments: &[&str]) -> String {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/test-tools");
    let output = Command::new(script).args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

pub(super) fn isolated(needs_tools: bool, test: impl FnOnce()) {
    if env::var_os(INSIDE).is_some() {
        thread::spawn(|| {
            thread::sleep(TIME_LIMIT);
            eprintln!("the test ran for more than {TIME_LIMIT:?}");
            std::process::exit(1);
        });
        return test();
    }
    let needs_tools = needs_tools || super::http3::is_forced();
    let path = if needs_tools { TOOLS.path.clone() } else { env::var("PATH").unwrap() };
    let mut command = Command::new("unshare");
    if needs_tools {
        command.env(CRDS, &TOOLS.crds).env(CORE_RULES, &TOOLS.core_rules);
    }
    for proxy in ["http_proxy", "https_proxy", "all_proxy"] {
        command.env_remove(proxy).env_remove(proxy.to_uppercase());
    }
    let output = command
        .args(["--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"])
        .args([
            "sh",
            "-ec",
            SET_UP,
            concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/lab/resolv.conf"),
        ])
        .arg(env::current_exe().unwrap())
        .args(["--exact", thread::current().name().unwrap(), "--nocapture"])
        .env(INSIDE, "1")
        .env("PATH", format!("{path}:/usr/sbin:/sbin"))
        .output()
        .expect("the tests need unshare, from util-linux");
    let out = String::from_utf8_lossy(&output.stdout);
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && out.contains(" 1 passed"), "{out}{errors}");
    print!("{out}");
}
