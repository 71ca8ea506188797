//! Debian's nginx, with each snippet where ingress-nginx puts it among its own directives.

use std::collections::BTreeMap;
use std::fs;
use std::net::TcpStream;
use std::process::{Child, Command};

use tempfile::TempDir;

use super::Case;
use crate::lab::eventually;

pub(super) const ADDRESS: &str = "10.240.0.2";

const MODULES: [&str; 3] =
    ["ndk_http_module", "ngx_http_set_misc_module", "ngx_http_headers_more_filter_module"];

const FOR_PODS: [(&str, &str); 11] = [
    ("Host", "$http_host"),
    ("X-Request-ID", "$http_x_request_id"),
    ("X-Real-IP", "$remote_addr"),
    ("X-Forwarded-For", "$remote_addr"),
    ("X-Forwarded-Host", "$http_host"),
    ("X-Forwarded-Port", "80"),
    ("X-Forwarded-Proto", "$scheme"),
    ("X-Forwarded-Scheme", "$scheme"),
    ("X-Scheme", "$scheme"),
    ("X-Original-Forwarded-For", "$http_x_forwarded_for"),
    ("Connection", "''"),
];

const FOR_AUTH_SERVERS: [(&str, &str); 9] = [
    ("Content-Length", "''"),
    ("X-Request-ID", "$http_x_request_id"),
    ("X-Original-URL", "$scheme://$http_host$request_uri"),
    ("X-Original-Method", "$request_method"),
    ("X-Sent-From", "nginx-ingress-controller"),
    ("X-Real-IP", "$remote_addr"),
    ("X-Forwarded-For", "$remote_addr"),
    ("X-Auth-Request-Redirect", "$request_uri"),
    ("Connection", "''"),
];

pub(super) struct Nginx(Child, #[expect(dead_code, reason = "it is removed on drop")] TempDir);

impl Nginx {
    /// `web` is an address with its port, and `auth` one without.
    pub(super) fn start<'a>(
        settings: &BTreeMap<String, String>,
        hosts: impl Iterator<Item = (String, &'a Case)>,
        web: &str,
        auth: &str,
    ) -> Self {
        let found = Command::new("sh")
            .args(["-c", "realpath $(command -v debian-nginx)"])
            .output()
            .unwrap();
        let program = String::from_utf8(found.stdout).unwrap();
        let root = program
            .trim()
            .strip_suffix("/usr/sbin/nginx")
            .expect("these tests need Debian's nginx");
        let modules = MODULES
            .map(|name| format!("load_module {root}/usr/lib/nginx/modules/{name}.so;"))
            .concat();
        let folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path temp;"))
            .concat();
        let setting = |key| settings.get(key).map_or("", String::as_str);
        let servers: String =
            hosts.map(|(host, case)| server(&host, case, &setting, auth)).collect();
        let config = format!(
            "{modules} daemon off; master_process off; user root; pid pid; events {{ worker_connections 4096; }}
            http {{
                {folders} access_log off; root none; include {root}/etc/nginx/mime.types; default_type text/html;
                server_tokens off; port_in_redirect off; uninitialized_variable_warn off;
                resolver 10.240.0.53 ipv6=off; upstream upstream_balancer {{ server {web}; }}
                {}
                {servers}
            }}",
            setting("http-snippet")
        );
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("nginx.conf"), &config).unwrap();
        let mut command = Command::new(program.trim());
        let mut child = command
            .arg("-p")
            .arg(folder.path())
            .args(["-c", "nginx.conf", "-e", "log"])
            .spawn()
            .unwrap();
        eventually("nginx listens", || {
            assert_eq!(
                child.try_wait().unwrap(),
                None,
                "{:?}",
                fs::read_to_string(folder.path().join("log"))
            );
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

fn server<'a>(host: &str, case: &Case, setting: &dyn Fn(&'a str) -> &'a str, auth: &str) -> String {
    let set = |headers: &[(&str, &str)]| {
        String::from_iter(
            headers.iter().map(|(name, value)| format!("proxy_set_header {name} {value};")),
        )
    };
    let annotation = |key| case.annotations.get(key);
    let mut before = String::new();
    let mut others = String::new();
    if let Some(range) = annotation("allowlist-source-range") {
        before += &format!("allow {range}; deny all;");
    }
    if let Some(snippet) = &case.auth {
        before += "auth_request /_external-auth; auth_request_set $auth_cookie $upstream_http_set_cookie; add_header Set-Cookie $auth_cookie;";
        others += &format!(
            "location = /_external-auth {{
                internal; proxy_intercept_errors off; proxy_pass_request_body off; proxy_http_version 1.1;
                {} proxy_set_header Host {auth};
                {snippet}
                proxy_pass http://{auth}:8080/check;
            }}",
            set(&FOR_AUTH_SERVERS),
        );
    }
    let location = |matcher: String, path: &str| {
        let redirect = annotation("permanent-redirect").map(|url| format!("return 301 {url};"));
        let rewrite = annotation("rewrite-target")
            .map(|target| format!("rewrite \"(?i){path}\" {target} break;"));
        format!(
            "location {matcher} {{
                {before} {} client_max_body_size 1m; proxy_http_version 1.1; proxy_redirect off;
                {}
                {}
                {} proxy_pass http://upstream_balancer;
            }}",
            set(&FOR_PODS),
            case.configuration,
            setting("location-snippet"),
            String::from_iter(redirect.into_iter().chain(rewrite))
        )
    };
    let uses_patterns = annotation("use-regex").or(annotation("rewrite-target")).is_some();
    let locations = case.paths.iter().map(String::as_str).chain(["/"]).map(|path| match path {
        _ if uses_patterns => location(format!("~* \"^{path}\""), path),
        _ if path.ends_with('/') => location(path.into(), path),
        _ => location(format!("= {path}"), path) + &location(format!("{path}/"), path),
    });
    let locations = String::from_iter(locations);
    format!(
        "server {{ listen {ADDRESS}:80; server_name {host};\n{}\n{others} {locations}\n{}\n}}",
        case.server,
        setting("server-snippet")
    )
}
