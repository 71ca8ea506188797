//! `narthex demo` and `narthex serve`.

use std::fs;
use std::net::TcpListener;
use std::process::Command;

use rustix::process::Signal;

use crate::lab::*;

const INGRESS: &str = "\
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: site
spec:
  rules:
  - http:
      paths:
      - path: /a
        pathType: Prefix
        backend: {service: {name: web, port: {number: 80}}}
";

/// What narthex says as it gives up.
fn failure(arguments: &str) -> String {
    let mut narthex = Narthex::start(arguments.split_whitespace(), "narthex-0");
    assert_eq!(narthex.wait().code(), Some(1));
    narthex.log()
}

#[test]
fn the_demos_curl_lines_work_even_if_its_usual_port_is_taken() {
    from_files(|_| {
        let _taken = TcpListener::bind("127.0.0.1:8080").unwrap();
        let mut narthex = Narthex::start(["demo"], "");
        narthex.line_with("See all of it");
        narthex.line_with("TargetUnhealthy");
        let log = narthex.log();
        let run = |line: &str| {
            String::from_utf8(Command::new("sh").args(["-c", line]).output().unwrap().stdout)
                .unwrap()
        };
        let answers: Vec<_> =
            log.lines().filter(|line| line.starts_with("  curl")).map(run).collect();
        let wanted = [
            "Pod web-",
            "Pod cart-1 got GET /cart/7",
            "GET /items",
            "Pod cart-1 got GET /cart/8",
            "x-scheme: https",
            "502",
            "Pod blue-1 got GET /blue",
            "503",
            "404",
            "Pod mixed-1",
        ];
        assert_eq!(answers.len(), wanted.len());
        for (answer, wanted) in answers.iter().zip(wanted) {
            assert!(answer.contains(wanted), "{answer}");
        }
        for reason in [
            "BackendProtocolMismatch",
            "BackendPathNotFound",
            "ServiceNotFound",
            "IngressClassNotFound",
        ] {
            narthex.line_with(reason);
        }
        narthex.signal(Signal::INT);
        assert!(narthex.wait().success());
    });
}

#[test]
fn serve_follows_edits_and_keeps_the_last_good_routes() {
    from_files(|lab| {
        let file = lab.file("site.yaml");
        let pod = Pod::start("web");
        fs::write(&file, INGRESS).unwrap();
        let backend = format!("--backend=default/web:80={}:8080", pod.ip);
        let narthex = Narthex::start(["serve", "-f", file.to_str().unwrap(), &backend], "");
        narthex.line_with("serving 1 Ingress on 127.0.0.1:8080");
        let status = |target| Request::new(target).address("127.0.0.1").port(8080).status();
        assert_eq!([status("/a"), status("/b")], [200, 404]);

        for (broken, message) in [
            (
                INGRESS.replace("number: 80", "number: eighty"),
                "site.yaml:11: Ingress site: spec.rules[0].http.paths[0].backend",
            ),
            (INGRESS.replace("      - path", "\t- path"), "site.yaml:9:"),
        ] {
            fs::write(&file, broken).unwrap();
            assert!(narthex.line_with(message).contains("last good routes"));
            assert_eq!(status("/a"), 200);
        }
        fs::remove_file(&file).unwrap();
        narthex.line_with("No such file");
        assert_eq!(status("/a"), 200);
        fs::write(&file, INGRESS.replace("/a", "/b")).unwrap();
        becomes([404, 200], || [status("/a"), status("/b")]);
    });
}

#[test]
fn what_cannot_start_says_why() {
    from_files(|lab| {
        let file = lab.file("site.yaml");
        let serve = format!("serve -f {}", file.display());
        assert!(failure(&serve).contains("site.yaml"));
        fs::write(&file, INGRESS.replace("pathType", "pathtype")).unwrap();
        assert!(failure(&serve).contains("site.yaml:10: Ingress site: there is no field"));

        fs::write(&file, INGRESS).unwrap();
        let first = Narthex::start(serve.split(' '), "");
        first.line_with("serving");
        assert!(failure(&serve).contains("cannot listen on 127.0.0.1:8080"));
        assert!(failure("").contains("narthex demo"));
        assert!(failure("--kubeconfig=/absent").contains("/absent"));
    });
}
