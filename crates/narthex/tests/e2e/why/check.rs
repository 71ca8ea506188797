//! `narthex check` on files.

use std::fs;

use super::*;

const INGRESS: &str = "\
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: site
  annotations:
    nginx.ingress.kubernetes.io/rewrite-taget: /
spec:
  ingressClassName: nginx
  rules:
  - host: a.test
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
";

const CONTROLLER: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata: {name: old, namespace: edge}
spec:
  template:
    spec:
      containers:
      - name: controller
        image: example.test/ingress-nginx/controller:v1.15.1
        args: [/nginx-ingress-controller, --configmap=$(POD_NAMESPACE)/settings]
        lifecycle:
          preStop:
            exec:
              command: [/bin/sh, -c, sleep 30]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, namespace: edge}
data: {allow-snippet-annotations: 'false'}
---
";

fn with(name: &str, annotation: &str) -> String {
    INGRESS
        .replace("rewrite-taget: /", annotation)
        .replace("site", name)
        .replace("a.test", &format!("{name}.test"))
        + "---\n"
}

fn check(input: impl AsRef<[u8]>) -> Ran {
    run(["check", "-f", "-"], input)
}

fn check_json(input: impl AsRef<[u8]>) -> Ran {
    run(["check", "-f", "-", "-o", "json"], input)
}

#[test]
fn a_finding_is_shown_as_a_compiler_would() {
    let Ran { status, text } = check(INGRESS);
    assert_has(
        &text,
        &[
            "warning[UnknownAnnotation]",
            "<stdin>:6:",
            "6 |     nginx.ingress.kubernetes.io/rewrite-taget: /",
            "^^^",
            "rewrite-target",
        ],
    );
    assert_eq!((status, text.contains('\x1b')), (1, false));
}

#[test]
fn objects_that_the_files_merely_lack_are_no_findings() {
    let checked =
        check(with("site", "auth-secret: users\n    nginx.ingress.kubernetes.io/auth-type: basic"));
    assert_has(&checked.text, &["1 will behave the same", "default/users"]);
    assert_has(&check(with("site", "ssl-redirect: 'true'")).text, &["default/web"]);
    assert_eq!(checked.status, 0);
}

#[test]
fn the_answer_sorts_ingresses_by_what_a_move_would_do_to_them() {
    let input = [
        with("plain", "proxy-buffers-number: '8'"),
        with("cached", "configuration-snippet: 'fastcgi_cache pages; slice 1m;'"),
        with("scripted", "configuration-snippet: 'access_by_lua_block { ngx.exit(403) }'"),
        with("foreign", "a: b").replace("nginx", "traefik"),
    ]
    .concat();
    let report = check_json(&input).json();
    assert_eq!(report["summary"], json!({"same": 1, "differs": 1, "refuses": 1, "unserved": 1}));
    let verdicts =
        report["objects"].as_array().unwrap().iter().map(|it| json!([it["name"], it["verdict"]]));
    assert_eq!(
        Value::from_iter(verdicts),
        json!([
            ["cached", "differs"],
            ["foreign", "unserved"],
            ["plain", "same"],
            ["scripted", "refuses"]
        ])
    );
    assert_has(
        &check(&input).text,
        &["1 will differ\n    Ingress default/cached", "no effect", "proxy-buffers-number"],
    );
}

#[test]
fn what_an_absent_config_map_may_hold_is_no_refusal() {
    const HEADERS: &str =
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: own}, data: {X-A: b}}\n---\n";
    let settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: ingress-nginx-controller}, \
        data: {allow-snippet-annotations: 'true', annotations-risk-level: Critical}}";
    for annotation in [
        "auth-secret: other/users\n    nginx.ingress.kubernetes.io/auth-type: basic",
        "auth-tls-secret: other/authorities",
        "custom-headers: default/own",
        "auth-url: http://$tenant_auth/check",
        "configuration-snippet: 'if ($is_bot) { return 403; }'",
        "configuration-snippet: 'limit_req zone=login burst=5 nodelay;'",
    ] {
        let input = with("site", annotation) + HEADERS;
        let alone = check(&input);
        assert_has(&alone.text, &["1 will behave the same", "unless the controller's ConfigMap"]);
        assert_eq!(alone.status, 0, "{}", alone.text);
        assert_has(&check(input + settings).text, &["1 will refuse traffic"]);
    }
}

#[test]
fn an_alb_whose_certificate_is_in_acm_differs_until_a_secret_stands_for_it() {
    let alb = |annotation: &str| {
        with("site", annotation).replace("nginx.ingress", "alb.ingress").replace("nginx", "alb")
    };
    let by_arn = alb("certificate-arn: arn:aws:acm:1");
    for input in [&by_arn, &alb(r#"listen-ports: '[{"HTTPS": 443}]'"#)] {
        assert_eq!(check_json(input).json()["objects"][0]["verdict"], "differs", "{input}");
    }
    let mapped = run(["check", "-ojson", "-f-", "--certificate-arn=arn:aws:acm:1=a/b"], &by_arn);
    assert_eq!(mapped.json()["objects"][0]["verdict"], "same");
}

#[test]
fn oauth2_proxys_lua_for_split_cookies_can_be_deleted_and_no_other() {
    let snippet = |more: &str| {
        let lines = [
            "configuration-snippet: |",
            "auth_request_set $second $upstream_cookie__oauth2_proxy_1;",
            "access_by_lua_block {",
            r#"  if ngx.var.second ~= "" then"#,
            r#"    ngx.header["Set-Cookie"] = "_oauth2_proxy_1=" .. ngx.var.second .. ngx.var.auth_cookie:match("(; .*)")"#,
            "  end",
            more,
            "}",
        ];
        check(with("site", &lines.join("\n      "))).text
    };
    assert_has(&snippet(""), &["1 will behave the same", "can be deleted"]);
    let guarded = snippet("if not ngx.var.http_x_staff then ngx.exit(403) end");
    assert_has(&guarded, &["1 will refuse traffic"]);
    assert!(!guarded.contains("can be deleted"));
}

#[test]
fn the_json_keeps_its_fields() {
    let mut report = check_json(with("site", "rewrite-taget: /")).json();
    report["findings"].as_array_mut().unwrap().truncate(1);
    for wording in ["problem", "fix"] {
        assert!(report["findings"][0][wording].take().is_string());
    }
    let finding = json!({
        "severity": "warning", "reason": "UnknownAnnotation", "refuses": false, "problem": null, "fix": null, "replacement": null,
        "object": {"kind": "Ingress", "namespace": "default", "name": "site"},
        "field": "metadata.annotations[nginx.ingress.kubernetes.io/rewrite-taget]",
        "location": {"file": "<stdin>", "line": 6, "column": 5},
    });
    let wanted = json!({
        "summary": {"same": 1, "differs": 0, "refuses": 0, "unserved": 0},
        "wouldStart": true, "controllers": [], "assumesSettings": true, "findings": [finding], "withoutEffect": [], "probed": null, "log": null,
        "objects": [{"kind": "Ingress", "namespace": "default", "name": "site", "verdict": "same", "writtenFor": "ingress-nginx", "findings": [0]}],
    });
    assert_eq!(report, wanted);
}

#[test]
fn the_way_a_file_is_saved_makes_no_difference() {
    let essence = |bytes: &[u8]| {
        let mut report = check_json(bytes).json();
        let findings = report["findings"].as_array_mut().unwrap();
        findings.iter_mut().for_each(|finding| drop(finding["location"].take()));
        // They come in the order of their lines.
        findings.sort_by_key(Value::to_string);
        [report["findings"].take(), report["summary"].take()]
    };
    let object = serde_saphyr::from_str::<Value>(INGRESS).unwrap();
    let crlf = format!("\u{feff}{}", INGRESS.replace('\n', "\r\n"));
    let utf16 = Vec::from_iter(crlf.encode_utf16().flat_map(u16::to_le_bytes));
    let clean = essence(INGRESS.as_bytes());
    for variant in [
        crlf.clone(),
        format!("---\n# Source: chart\n---\n{INGRESS}...\n---\n"),
        INGRESS.replace("name: site", "name: &name site # ours\n  labels: {app: *name}"),
        object.to_string(),
        json!({"apiVersion": "v1", "kind": "List", "items": [object]}).to_string(),
    ] {
        assert_eq!(essence(variant.as_bytes()), clean, "{variant}");
    }
    assert_eq!([check(crlf).text, check(utf16).text], [check(INGRESS).text, check(INGRESS).text]);
}

#[test]
fn unusable_input_is_told_by_its_cause_and_other_files_are_still_checked() {
    let levels =
        (1..12).map(|n| format!("l{n}: &l{n} [{}]\n", vec![format!("*l{}", n - 1); 9].join(",")));
    let folder = tempfile::TempDir::new().unwrap();
    fs::write(folder.path().join("good.yaml"), INGRESS).unwrap();
    fs::write(folder.path().join("values.yaml"), "replicas: 2").unwrap();
    for (text, line, cause) in [
        (with("bad", "a: b").replace("  rules:", "\trules:"), 9, "tab"),
        (with("bad", "ssl-redirect: true"), 6, "in quotes"),
        (format!("{INGRESS}kind: Service\n"), 14, "stands twice"),
        (
            with("bad", "a: b").replace("name: bad", "name: {{ .Release.Name }}"),
            4,
            "not been rendered",
        ),
        (format!("{{{{- if .Values.on }}}}\n{INGRESS}{{{{- end }}}}\n"), 1, "not been rendered"),
        ("[".repeat(100_000), 1, "64 levels"),
        (format!("l0: &l0 x\n{}", String::from_iter(levels)), 0, "aliases"),
        ("#".repeat(65 << 20), 1, "64 MiB"),
    ] {
        fs::write(folder.path().join("bad.yaml"), text).unwrap();
        let checked = run(["check", "-ojson", "-f", folder.path().to_str().unwrap()], "");
        assert_eq!(
            (checked.status, checked.reasons()),
            (2, vec!["InvalidManifest".into(), "UnknownAnnotation".into()])
        );
        let finding = &checked.json()["findings"][0];
        assert_has(&finding.to_string(), &[cause, "bad.yaml"]);
        assert!(line == 0 || finding["location"]["line"] == line, "{finding}");
    }
}

#[test]
fn input_that_is_empty_or_absent_does_not_pass_for_clean() {
    assert_eq!(
        [
            check("").status,
            run(["check", "-f", "/absent.yaml"], "").status,
            run(["check"], "").status
        ],
        [2; 3]
    );
}

#[test]
fn a_secret_is_never_quoted() {
    let checked = check(
        "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData:\n  password: hunter2: x\n",
    );
    assert_eq!((checked.status, checked.text.contains("hunter2")), (2, false));
}

#[test]
fn the_old_controller_gives_its_settings_and_its_hazards() {
    let input = format!("{CONTROLLER}{}", with("site", "configuration-snippet: 'return 204;'"));
    let checked = check_json(&input);
    assert_eq!(checked.reasons(), ["SwapHazard", "InvalidAnnotation"]);
    assert_eq!(checked.json()["findings"][0]["location"]["line"], 14);
    assert_has(
        &check(&input).text,
        &["Deployment edge/old", "/bin/sh", "/wait-shutdown", "allow-snippet-annotations"],
    );
}

#[test]
fn a_probe_from_files_takes_its_pods_from_a_flag() {
    from_files(|_| {
        let pod = Pod::start("web");
        let input = with("site", "backend-protocol: HTTPS")
            + "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}";
        let backend = format!("--backend=default/web:80={}:8080", pod.ip);
        assert_eq!(run(["check", "-f-", "-ojson", &backend], &input).status, 0);
        assert_eq!(pod.connections(), 0);
        assert_eq!(
            run(["check", "-f-", "-ojson", "--probe", &backend], &input).reasons(),
            ["BackendProtocolMismatch"]
        );
    });
}

#[test]
fn a_hook_can_choose_what_stops_it() {
    let statuses = |input: String| {
        ["warning", "error", "refusal"]
            .map(|level| run(["check", "-f-", "--fail-on", level], &input).status)
    };
    assert_eq!(statuses(INGRESS.into()), [1, 0, 0]);
    assert_eq!(statuses(CONTROLLER.into()), [1, 1, 0]);
    assert_eq!(statuses(with("site", "auth-url: nonsense")), [1, 1, 1]);
}

#[test]
fn tls_that_narthex_lacks_is_a_difference() {
    const SECRET: &str = "\n    nginx.ingress.kubernetes.io/proxy-ssl-secret: default/ca";
    const HTTPS: &str = "\n    nginx.ingress.kubernetes.io/backend-protocol: HTTPS";
    let verdict = |input: String| check_json(input).json()["objects"][0]["verdict"].clone();
    for (setting, expected) in [
        ("ssl-ciphers: 'ECDHE+AESGCM:ECDHE+CHACHA20'", "same"),
        ("ssl-ciphers: 'ECDHE+AESGCM:ECDHE-RSA-AES128-SHA'", "differs"),
        ("ssl-ciphers: 'ECDHE+AESGCM:DHE+AESGCM'", "differs"),
        ("ssl-ciphers: AES256-GCM-SHA384", "differs"),
        ("ssl-ciphers: HIGH, ssl-protocols: TLSv1.3", "same"),
        ("ssl-protocols: TLSv1.1 TLSv1.2", "differs"),
        ("ssl-protocols: TLSv1", "differs"),
        ("ssl-ecdh-curve: 'X25519:secp521r1'", "same"),
        ("ssl-ecdh-curve: 'X25519:X448'", "differs"),
        ("ssl-dh-param: edge/dh", "differs"),
    ] {
        let controller = CONTROLLER.replace("allow-snippet-annotations: 'false'", setting);
        assert_eq!(
            verdict(controller + &with("site", "ssl-redirect: 'true'")),
            expected,
            "{setting}"
        );
    }
    for (annotation, more, expected) in [
        ("ssl-ciphers: ECDHE+AESGCM", "", "same"),
        ("ssl-ciphers: 'HIGH:!aNULL'", "", "differs"),
        ("ssl-ciphers: AES128-SHA", "", "differs"),
        ("proxy-ssl-ciphers: DEFAULT", SECRET, "same"),
        ("proxy-ssl-ciphers: AES128-SHA", SECRET, "differs"),
        ("proxy-ssl-ciphers: AES128-SHA", "", "same"),
        ("proxy-ssl-protocols: TLSv1.1 TLSv1.2", SECRET, "differs"),
        ("configuration-snippet: 'proxy_ssl_protocols TLSv1 TLSv1.2;'", HTTPS, "differs"),
        ("configuration-snippet: 'proxy_ssl_protocols TLSv1 TLSv1.2;'", "", "same"),
    ] {
        assert_eq!(verdict(with("site", &format!("{annotation}{more}"))), expected, "{annotation}");
    }
}

#[test]
fn authorities_without_their_root_are_a_finding() {
    let pki = Pki::new();
    let team = pki.issue("team", "ca", "basicConstraints=CA:TRUE").pem;
    let reasons = |authorities: String| {
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "ca"}, "stringData": {"ca.crt": authorities}});
        check_json(with("site", "auth-tls-secret: default/ca") + &secret.to_string()).reasons()
    };
    assert_eq!(reasons(team.clone()), ["CertificateUnusable"]);
    assert_eq!(reasons(team + &pki.certificate("ca").pem), [""; 0]);
}
