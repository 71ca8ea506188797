//! Debian's nginx with libmodsecurity, which blocks by the Core Rule Set at its defaults.

use std::fs;
use std::net::TcpStream;
use std::process::{Child, Command};

use tempfile::TempDir;

use crate::lab::{Pod, core_rules, eventually};

pub(super) const ADDRESS: &str = "10.240.0.2";

pub(super) struct Nginx(Child, #[expect(dead_code, reason = "it is removed on drop")] TempDir);

impl Nginx {
    pub(super) fn start(pod: &Pod) -> Self {
        let folder = TempDir::new().unwrap();
        let here = folder.path().display();
        let rules = core_rules();
        let folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
        let folders = folders.map(|kind| format!("{kind}_temp_path temp;")).concat();
        let config = format!(
            "daemon off; master_process off; user root; pid pid; events {{}}
            http {{
                {folders} access_log off; client_body_timeout 1s; client_header_timeout 1s;
                upstream web {{ server {}:8080; keepalive 4; }}
                server {{
                    listen {ADDRESS}:80; modsecurity on; modsecurity_rules_file {rules}/libmodsecurity/all.conf;
                    location / {{ proxy_pass http://web; proxy_http_version 1.1; proxy_set_header Connection ''; }}
                }}
            }}",
            pod.ip
        );
        fs::write(folder.path().join("nginx.conf"), config).unwrap();
        let mut child = Command::new("modsecurity-nginx")
            .args(["-p", &here.to_string(), "-c", "nginx.conf", "-e", "log"])
            .spawn()
            .expect("this test needs Debian's nginx and libmodsecurity");
        eventually("nginx listens", || {
            assert!(child.try_wait().unwrap().is_none());
            TcpStream::connect((ADDRESS, 80)).is_ok()
        });
        Self(child, folder)
    }
}

impl Drop for Nginx {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}
