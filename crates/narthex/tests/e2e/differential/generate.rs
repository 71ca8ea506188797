//! Makes snippets that nginx loads, from so few names that their directives keep meeting.

use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};

use super::{Case, Group};

const HOSTS: usize = 100;
const REQUESTS: usize = 12;

const TARGETS: &[&str] = &[
    "/",
    "/a",
    "/a/",
    "/a/b",
    "/a/b/c.txt",
    "/A/x.JS",
    "/b",
    "/b/a%20b",
    "/c/x.js",
    "/p",
    "/p/q",
    "/ab",
    "/a//b/../c",
];
const QUERIES: &[&str] = &["", "", "?x=1", "?x=0&y=a%20b", "?y=b"];
const HEADERS: &[&str] = &[
    "X-Who: ann",
    "X-Who: Bob",
    "Cookie: c=1",
    "From: 10.242.7.7",
    "X-Status: 404",
    "X-Status: 500",
    "X-Type: text/plain",
];
const VALUES: &[&str] = &[
    "k",
    "$uri",
    "$1",
    "${v}-$2",
    "$arg_x",
    "$http_x_who",
    "$args",
    "$request_uri",
    "$kind",
    "$w",
    "$cookie_c",
    "$request_method",
    "''",
];
const PATTERNS: &[&str] =
    &["^/a", "^/a/(.*)$", r"^/(\w+)/(.+)", r"\.js$", "^/b$", "^/(?<w>[pc])", "^", "/x"];
const NEW_URIS: &[&str] = &["/b", "/a/$1", "/c/$2?z=$1", "/p/?", "/a/b?v=$v", "/c$uri"];
const ERRORS: &[&str] = &["403", "404", "418", "500", "403 404 500"];
const PREFIXES: &[&str] = &["/a", "/a/b", "/a/b/", "/b", "/c/"];

#[derive(Clone, Copy, PartialEq)]
enum Level {
    Http,
    Server,
    Location,
    If,
}

struct Generator(StdRng);

pub(super) fn group(seed: u64) -> Group {
    let mut generator = Generator(StdRng::seed_from_u64(seed));
    let map = "map $http_x_who $kind { default none; ann first; ~*^b(?<rest>.*) b-$rest; }";
    let settings = [
        (
            "http-snippet",
            format!(
                "{map} {}",
                generator.inherited(Level::Http, &["add_header", "more_set_headers"])
            ),
        ),
        ("server-snippet", "if ($arg_never) { set $v ''; set $w ''; }".into()),
    ];
    Group {
        settings: settings.map(|(key, text)| (key.into(), text)).into(),
        cases: (0..HOSTS).map(|_| generator.case()).collect(),
    }
}

impl Generator {
    fn case(&mut self) -> Case {
        let paths = self.some(&["/p"], 1);
        let nested = if paths.is_empty() { self.locations("/", 1) } else { String::new() };
        let named = format!("location @n {{ {} }}", self.location_body());
        let annotations =
            self.some(&[("use-regex", "true"), ("allowlist-source-range", "10.242.0.0/24")], 1);
        let uses_patterns = annotations.iter().any(|(key, _)| *key == "use-regex");
        Case {
            configuration: self.block(Level::Location) + if uses_patterns { "" } else { &nested },
            server: self.block(Level::Server) + &self.locations("/", 0) + &named,
            auth: None,
            paths: paths.into_iter().map(Into::into).collect(),
            annotations: annotations
                .into_iter()
                .map(|(key, value)| (key.into(), value.into()))
                .collect(),
            requests: (0..REQUESTS).map(|_| self.request()).collect(),
        }
    }

    fn request(&mut self) -> String {
        let start = format!(
            "{} {}{}",
            self.one(&["GET", "GET", "HEAD", "POST"]),
            self.one(TARGETS),
            self.one(QUERIES)
        );
        let header = self.some(HEADERS, 1).into_iter().map(|header| format!(" | {header}"));
        start + &String::from_iter(header)
    }

    /// Those that may stand in a location for `parent`.
    fn locations(&mut self, parent: &str, depth: usize) -> String {
        let mut text = String::new();
        let inner: Vec<_> = PREFIXES
            .iter()
            .copied()
            .filter(|prefix| prefix.starts_with(parent) && *prefix != parent)
            .collect();
        for prefix in self.some(&inner, 3 - depth) {
            let modifier = self.one(&["", "", "^~", "="]);
            let nested = if modifier != "=" && depth < 2 {
                self.locations(prefix, depth + 1)
            } else {
                String::new()
            };
            text +=
                &format!("location {modifier} {prefix} {{ {} {nested} }}\n", self.location_body());
        }
        for pattern in self.some(&PATTERNS[..6], 2 - depth.min(1)) {
            text += &format!(
                "location {} {pattern} {{ {} }}\n",
                self.one(&["~", "~*"]),
                self.location_body()
            );
        }
        text
    }

    fn location_body(&mut self) -> String {
        let mark = self.0.random::<u16>();
        let end = if self.0.random_bool(0.8) {
            format!("return 200 '{mark} $uri $1';")
        } else {
            String::new()
        };
        format!(
            "{} more_set_headers 'X-In: {mark}'; {} {end}",
            self.rarely("internal;"),
            self.block(Level::Location)
        )
    }

    fn block(&mut self, level: Level) -> String {
        let mut text = self.inherited(level, &[]);
        for _ in 0..self.0.random_range(0..if level == Level::Server { 2 } else { 4 }) {
            text += &match self.0.random_range(0..3) {
                0 if level == Level::Server => {
                    format!("if ({}) {{ {} }}\n", self.condition(), self.statement())
                }
                0 => format!(
                    "if ({}) {{ {} {} }}\n",
                    self.condition(),
                    self.inherited(Level::If, &[]),
                    self.statement()
                ),
                _ => self.statement(),
            };
        }
        text
    }

    fn condition(&mut self) -> String {
        match self.0.random_range(0..3) {
            0 => self.one(&["$arg_x", "$v", "$http_x_who"]).into(),
            1 => format!(
                "{} {} {}",
                self.one(&["$request_method", "$kind", "$v", "$arg_x"]),
                self.one(&["=", "!="]),
                self.one(&["GET", "none", "''", "$w"])
            ),
            _ => format!(
                "{} {} '{}'",
                self.one(&["$uri", "$request_uri"]),
                self.one(&["~", "~*", "!~", "!~*"]),
                self.one(PATTERNS)
            ),
        }
    }

    fn statement(&mut self) -> String {
        match self.0.random_range(0..12) {
            0..4 => format!("set {} {};\n", self.one(&["$v", "$w"]), self.one(VALUES)),
            4..8 => format!(
                "rewrite {} {} {};\n",
                self.one(&PATTERNS[..6]),
                self.one(NEW_URIS),
                self.one(&["", "last", "break", "break", "permanent"])
            ),
            8 => self
                .one(&["break;", "set $args n=$arg_x;", "set_escape_uri $v $request_uri;"])
                .into(),
            9 => self
                .one(&[
                    "return 403;",
                    "return 404 gone;",
                    "return 418;",
                    "return 204;",
                    "return 302 /to$is_args$args;",
                    "return 444;",
                ])
                .into(),
            _ => String::new(),
        }
    }

    /// Directives that inner levels inherit. With `only`, just those that begin with one of them.
    fn inherited(&mut self, level: Level, only: &[&str]) -> String {
        let anywhere = [
            format!("add_header X-A {} {};", self.one(VALUES), self.one(&["", "always"])),
            format!("add_header Cache-Control {};", self.one(VALUES)),
            format!(
                "more_set_headers {} 'X-B: [{}]';",
                self.one(&["", "-s '200 403'", "-t text/html"]),
                self.one(&VALUES[..12])
            ),
            format!("more_clear_headers {};", self.one(&["X-B", "'X-Debug-*'", "X-A"])),
            format!("more_set_input_headers 'X-In: [{}]';", self.one(&VALUES[..12])),
            format!("expires {};", self.one(&["1h", "off", "epoch", "-1m"])),
            format!(
                "error_page {} {} {};",
                self.one(ERRORS),
                self.one(&["", "=", "=200"]),
                self.one(&["@n", "/b", "/p/e?x=1", "https://e.test/$arg_x"])
            ),
        ];
        let outside_ifs = [
            format!(
                "{} 10.242.0.0/24; {}",
                self.one(&["allow", "deny"]),
                self.one(&["", "deny all;"])
            ),
            format!("proxy_set_header X-C {};", self.one(VALUES)),
            format!("proxy_hide_header {};", self.one(&["X-Powered-By", "ETag"])),
            format!("default_type {};", self.one(&["text/plain", "application/json"])),
            format!("sub_filter {} [$arg_x];", self.one(&["old", "href=", "/a"])),
            "proxy_intercept_errors on;".into(),
            "absolute_redirect off;".into(),
            if level == Level::Location {
                format!("limit_except GET {{ {} }}", self.one(&["deny all;", "allow all;"]))
            } else {
                String::new()
            },
        ];
        let mut choices = Vec::from_iter(anywhere.iter().map(String::as_str));
        if level != Level::If {
            choices.extend(outside_ifs.iter().map(String::as_str));
        }
        choices
            .retain(|choice| only.is_empty() || only.iter().any(|start| choice.starts_with(start)));
        self.some(&choices, 3).join("\n") + "\n"
    }

    fn one<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices.choose(&mut self.0).unwrap()
    }

    /// Up to `most` different ones.
    fn some<T: Copy>(&mut self, choices: &[T], most: usize) -> Vec<T> {
        let mut chosen = choices.to_vec();
        chosen.shuffle(&mut self.0);
        chosen.truncate(self.0.random_range(0..=most));
        chosen
    }

    fn rarely<'a>(&mut self, text: &'a str) -> &'a str {
        if self.0.random_bool(0.1) { text } else { "" }
    }
}
