//! A small Ingress cannot take much memory, and a large one of the usual kind is served.

use rand::prelude::*;

use super::*;

const PATHS: &str = "configuration-snippet";

fn paths(count: usize, path: impl Fn(usize) -> String) -> Vec<String> {
    (0..count).map(|n| format!("{} ImplementationSpecific web", path(n))).collect()
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|n| line(n) + "\n").collect()
}

fn apply(lab: &Lab, host: &str, paths: &[String], annotations: &[(&str, &str)]) {
    let paths = Vec::from_iter(paths.iter().map(String::as_str));
    lab.ingress(&paths).host(host).name(host).annotations(annotations).apply();
}

#[test]
fn what_would_take_too_much_is_refused_before_it_is_built() {
    withstands(with_snippets(), |lab, _| {
        let plain = paths(200, |n| format!("/p{n}"));
        let counted = paths(300, |n| format!("/p{n}/[^/]{{0,8000}}"));
        let patterns = lines(300, |n| format!("rewrite \"^/{n}/[^/]{{1,8000}}\" /new;"));
        let blocks = lines(1000, |n| format!("if ($arg_a = {n}) {{ add_header A {n}; }}"));
        let locations = lines(3000, |n| format!("location ^~ /a{n} {{}} location ~ ^/b{n} {{}}"));
        let target = "/$1".repeat(40_000);
        let cases = [
            (&counted, ("use-regex", "true")),
            (&plain, (PATHS, &*patterns)),
            (&plain, (PATHS, &*blocks)),
            (&plain, ("server-snippet", &*locations)),
            (&plain, ("rewrite-target", &*target)),
        ];
        for (at, (paths, annotation)) in cases.into_iter().enumerate() {
            let host = format!("case-{at}");
            apply(lab, &host, paths, &[annotation]);
            assert_eq!(lab.get("/p7/a").host(&host).status(), 503, "{host}");
            let line = lab.narthex().line_with(&format!("IngressTooLarge on Ingress shop/{host}"));
            assert!(line.contains("an Ingress may take 64"), "{line}");
        }

        // Its paths become patterns only through its neighbour.
        apply(lab, "turned", &[&counted[..], &paths(1, |_| "/plain".into())].concat(), &[]);
        lab.ingress(&["/ Prefix other"])
            .host("turned")
            .annotations(&[("use-regex", "true")])
            .apply();
        let served =
            ["/p7/a", "/plain", "/a"].map(|path| lab.get(path).host("turned").send().served());
        assert_eq!(served, ["503", "web", "other"]);
    });
}

#[test]
fn a_long_snippet_is_there_once_for_all_its_paths() {
    withstands(with_snippets(), |lab, _| {
        let rewrites =
            lines(1000, |n| format!("rewrite ^/p7/old/{n}/(.*)$ /new/{n}/$1 permanent;"));
        let headers = lines(30, |n| format!("add_header X-{n} {};", "a".repeat(100)));
        let ranges = lines(5000, |n| format!("192.0.{}.{},", n / 250, n % 250));
        let annotations = [(PATHS, &*(rewrites + &headers)), ("denylist-source-range", &ranges)];
        apply(lab, "large", &paths(1000, |n| format!("/p{n}")), &annotations);
        let get = |target| lab.get(target).host("large").send();
        assert_eq!(get("/p7/old/999/a").redirect(), "301 http://large/new/999/a");
        assert_eq!(get("/p999").served(), "web");
    });
}

#[test]
fn many_patterns_are_served_and_those_that_ingresses_have_in_common_are_there_once() {
    withstands(json!({}), |lab, _| {
        let paths = paths(1000, |n| format!("/service-{n}(/|$)(.*)"));
        for host in ["a", "b", "c"] {
            apply(lab, host, &paths, &[("rewrite-target", "/$2")]);
        }
        assert_eq!(lab.get("/service-0/cart").host("c").send().seen().target(), "/cart");
    });
}

#[test]
fn clients_cannot_fill_the_caches_of_patterns() {
    withstands(json!({}), |lab, _| {
        // Each has a million states that a request can lead it to.
        let paths = paths(60, |n| format!("/[ab]*a[ab]{{20}}/{n}"));
        apply(lab, "costly", &paths, &[("use-regex", "true")]);
        let mut random = StdRng::seed_from_u64(1);
        for _ in 0..3 {
            let letters = (0..4000).map(|_| if random.random() { 'a' } else { 'b' });
            let target = format!("/{}", String::from_iter(letters));
            assert_eq!(lab.get(&target).host("costly").status(), 404);
        }
    });
}
