# What F5's NGINX Ingress Controller answered. It was built from its main branch of August 2026, and ran
# with -enable-snippets on nginx 1.22. The requests of a case are sent in the order of their text.
#
# A request reads `[TLS] [METHOD] TARGET [| Name: value]…`. A pod answers with the status in X-Status, or the
# auth server with that in X-Auth, and with each header in X-Send. After `<-` comes what a pod has got.

- about: A prefix is a string, the longest wins, and Exact is exact
  objects:
    - paths: [/foo Prefix web, /foo/bar ImplementationSpecific api, /only Exact api, /dir/ Prefix api, /none Prefix empty, /gone Prefix no-service]
  answers:
    /FOO: "404"
    /dir: "301 | location: http://shop.test/dir/"
    /dir?a=1: "301 | location: http://shop.test/dir/?a=1"
    /foo: 200 <- web GET /foo
    "/foo | Host: SHOP.test:8080": "200 <- web GET /foo | host: shop.test | x-forwarded-host: shop.test"
    "/foo | Host: other.test": "404"
    /foo/../dir/x: 200 <- api GET /foo/../dir/x
    /foo//a%20b?x=%2F: 200 <- web GET /foo//a%20b?x=%2F
    /foo/barn: 200 <- api GET /foo/barn
    /foobar: 200 <- web GET /foobar
    /gone: "502"
    /none: "502"
    /only: 200 <- api GET /only
    /only/: "404"
    /other: "404"
    TLS /foo: no response

- about: Forwarded headers are added to the client's
  objects:
    - paths: [/ Prefix web]
  answers:
    "/ | Under_score: 1": 200 <- web GET / | no under_score
    "/ | X-Forwarded-For: 192.0.2.1": "200 <- web GET / | x-forwarded-for: 192.0.2.1, 10.242.0.1"
    "/ | X-Forwarded-Proto: https | X-Real-IP: 192.0.2.1 | X-Forwarded-Host: a.test": 200 <- web GET /
    "/ | X-Scheme: a | X-Original-Forwarded-For: b": 200 <- web GET /
    "/ | X-Send: X-Accel-Expires: 1 | X-Send: X-Powered-By: pod": "200 | x-powered-by: pod <- web GET /"
    "/ | X-Status: 302 | X-Send: Location: http://a.test/b": "302 | location: http://a.test/b <- web GET /"
    "/ | X-Status: 500": 500 <- web GET /
    "POST / | Body: 1048576": 200 <- web POST /
    "POST / | Body: 1048577": "413"

- about: A host with TLS redirects with its port, and sends no HSTS
  objects:
    - {paths: [/ Prefix web], spec: {tls: [{hosts: [shop.test], secretName: tls}]}}
  answers:
    /.well-known/acme-challenge/x: "301 | location: https://shop.test:443/.well-known/acme-challenge/x"
    /a?b=c: "301 | location: https://shop.test:443/a?b=c"
    "POST /a | Body: 1": "301 | location: https://shop.test:443/a"
    TLS /a: 200 <- web GET /a
    "TLS /a | X-Send: Strict-Transport-Security: max-age=1": "200 | strict-transport-security: max-age=1 <- web GET /a"

- about: A TLS Secret that is missing refuses the handshake
  objects:
    - {paths: [/ Prefix web], spec: {tls: [{hosts: [shop.test], secretName: missing}]}}
  answers:
    /: "301 | location: https://shop.test:443/"
    TLS /: no response

- about: A wildcard in spec.tls does not stand for the rule's host
  objects:
    - {paths: [/ Prefix web], spec: {tls: [{hosts: ["*.test"], secretName: tls}]}}
  answers:
    /: 200 <- web GET /
    TLS /: no response

- about: Redirects and HSTS can be changed
  objects:
    - paths: [/ Prefix web]
      spec: {tls: [{hosts: [shop.test], secretName: tls}]}
      annotations: {ssl-redirect: "false", redirect-to-https: "true", http-redirect-code: "308", hsts: "true", hsts-max-age: "60", hsts-include-subdomains: "true"}
  answers:
    /: "200 <- web GET / | x-forwarded-proto: https"
    "/a?b | X-Forwarded-Proto: http": "308 | location: https://shop.test/a?b"
    TLS /: "200 | strict-transport-security: max-age=60; includeSubDomains; preload <- web GET /"
    "TLS / | X-Status: 404 | X-Send: Strict-Transport-Security: max-age=1": "404 | strict-transport-security: max-age=60; includeSubDomains; preload <- web GET /"

- about: HSTS behind a proxy
  settings: {hsts: "true", hsts-behind-proxy: "true"}
  objects:
    - paths: [/ Prefix web]
  answers:
    /: 200 <- web GET /
    "/ | X-Forwarded-Proto: https": "200 | strict-transport-security: max-age=2592000; preload <- web GET /"

- about: The older annotation turns the redirect off
  objects:
    - {paths: [/ Prefix web], spec: {tls: [{hosts: [shop.test], secretName: tls}]}, annotations: {ingress.kubernetes.io/ssl-redirect: "false"}}
  answers:
    /: 200 <- web GET /

- about: The default backend takes the rest of its hosts
  objects:
    - {paths: [/a Prefix web], spec: {defaultBackend: {service: {name: api, port: {number: 80}}}}}
  answers:
    /a: 200 <- web GET /a
    /b: 200 <- api GET /b
    "/b | Host: other.test": "404"

- about: A wildcard host stands for any number of labels
  objects:
    - spec: {rules: [{host: "*.shop.test", http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {name: http}}}}]}}]}
  answers:
    /: "404"
    "/ | Host: a.b.shop.test": 200 <- web GET /
    "/ | Host: a.shop.test": 200 <- web GET /

- about: The annotation rewrites swaps the prefix
  objects:
    - paths: [/tea/ Prefix web, /coffee Prefix api, /x Exact web]
      annotations: {rewrites: "serviceName=web rewrite=/;serviceName=api rewrite=/beans/"}
  answers:
    /coffee: 200 <- api GET /beans/
    /coffee/a: 200 <- api GET /beans//a
    /coffeepot: 200 <- api GET /beans/pot
    /tea: "301 | location: http://shop.test/tea/"
    /tea/: 200 <- web GET /
    /tea/a%2Fb%20c%3F: 200 <- web GET /a/b%20c%3F
    /tea/a/b?c=d: 200 <- web GET /a/b?c=d
    /x?y: 200 <- web GET /?y

- about: A redirect of a pod under a rewritten prefix
  objects:
    - paths: [/tea/ Prefix web]
      annotations: {rewrites: "serviceName=web rewrite=/"}
  answers:
    "/tea/a | X-Status: 302 | X-Send: Location: /login": "302 | location: /login <- web GET /a"

- about: rewrite-target replaces the whole path
  objects:
    - {paths: [/a Prefix web], annotations: {rewrite-target: /new}}
  answers:
    /a: 200 <- web GET /new
    /a/b?c=d: 200 <- web GET /new?c=d
    /ab: 200 <- web GET /new

- about: rewrite-target takes the groups of a pattern
  objects:
    - {paths: ["/menu/([a-z]+)/(.*) ImplementationSpecific web"], annotations: {path-regex: case_insensitive, rewrite-target: /$2/of/$1}}
  answers:
    /MENU/Tea/: 200 <- web GET //of/Tea
    /menu/1/a: "404"
    /menu/tea/cup?x=1: 200 <- web GET /cup/of/tea?x=1
    /x/menu/tea/a: "404"

- about: Patterns are tried in their order
  objects:
    - {paths: ["/a ImplementationSpecific web", "/a/[0-9]+$ ImplementationSpecific api", "/b$ Prefix api"], annotations: {path-regex: case_sensitive}}
  answers:
    /A/1: "404"
    /a/1: 200 <- web GET /a/1
    /b: 200 <- api GET /b
    /b/: "404"
    /x/a: "404"

- about: path-regex makes all paths exact
  objects:
    - {paths: [/a Prefix web], annotations: {path-regex: exact}}
  answers:
    /a: 200 <- web GET /a
    /a/: "404"
    /ab: "404"

- about: app-root
  objects:
    - {paths: [/ Prefix web], annotations: {app-root: /app}}
  answers:
    /: "302 | location: http://shop.test/app"
    "/ | Host: shop.test:8080": "302 | location: http://shop.test:8080/app"
    /?a=1: "302 | location: http://shop.test/app"
    /app: 200 <- web GET /app

- about: WebSockets reach only the Services that are listed
  objects:
    - {paths: [/a Prefix web, /b Prefix api], annotations: {websocket-services: api}}
  answers:
    "/a | Upgrade: websocket | Connection: Upgrade": 200 <- web GET /a | no upgrade
    /b: 200 <- api GET /b
    "/b | Upgrade: websocket | Connection: Upgrade": 200 <- api GET /b

- about: Headers are set, added, hidden and passed
  objects:
    - paths: [/ Prefix web]
      annotations: {proxy-set-headers: "X-A: one two,X-B", add-header: "X-Some:1,X-All:2:always", proxy-hide-headers: "X-Secret,X-Other", proxy-pass-headers: X-Accel-Expires}
  answers:
    /: "200 | x-all: 2 | x-some: 1 <- web GET / | x-a: one two"
    "/ | X-A: mine | X-B: b": "200 | x-all: 2 | x-some: 1 <- web GET / | x-a: one two"
    "/ | X-Send: X-Secret: 1 | X-Send: X-Accel-Expires: 2 | X-Send: X-Some: pod": "200 | x-accel-expires: 2 | x-all: 2 | x-some: 1 | x-some: pod <- web GET / | x-a: one two"
    "/ | X-Status: 404": "404 | x-all: 2 <- web GET / | x-a: one two"

- about: The headers that the ConfigMap adds yield to those of an Ingress
  settings: {add-header: "X-Outer:1:always"}
  objects:
    - paths: [/ Prefix web]
    - {name: own, spec: {rules: [{host: own.test, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: api, port: {number: 80}}}}]}}]}, annotations: {add-header: "X-Own:1"}}
  answers:
    /: "200 | x-outer: 1 <- web GET /"
    "/ | Host: own.test": "200 | x-own: 1 <- api GET /"

- about: Forwarded headers can be turned off
  settings: {disable-forwarded-headers: "true"}
  objects:
    - paths: [/ Prefix web]
  answers:
    /: 200 <- web GET / | no x-forwarded-for | no x-forwarded-host | no x-forwarded-port | no x-forwarded-proto
    "/ | X-Forwarded-For: 192.0.2.1": "200 <- web GET / | x-forwarded-for: 192.0.2.1 | no x-forwarded-host | no x-forwarded-port | no x-forwarded-proto"

- about: A trusted proxy names the client
  settings: {set-real-ip-from: 10.242.0.0/24, real-ip-header: X-Forwarded-For, real-ip-recursive: "true"}
  objects:
    - paths: [/ Prefix web]
  answers:
    "/ | From: 10.242.7.7 | X-Forwarded-For: 192.0.2.1": "200 <- web GET / | x-forwarded-for: 192.0.2.1, 10.242.7.7"
    "/ | X-Forwarded-For: 192.0.2.1, 10.242.0.9": "200 <- web GET / | x-forwarded-for: 192.0.2.1, 10.242.0.9, 192.0.2.1 | x-real-ip: 192.0.2.1"
    "/ | X-Forwarded-Proto: https": 200 <- web GET /

- about: The ConfigMap gives defaults, and an annotation wins
  settings: {client-max-body-size: 1k, proxy-hide-headers: X-A}
  objects:
    - {paths: [/ Prefix web], annotations: {client-max-body-size: 2k}}
  answers:
    "/ | X-Send: X-A: 1": 200 <- web GET /
    "POST / | Body: 2048": 200 <- web POST /
    "POST / | Body: 2049": "413"

- about: A pod's redirects are rewritten
  objects:
    - {paths: [/ Prefix web], annotations: {proxy-redirect-from: "http://inner/", proxy-redirect-to: /outer/}}
  answers:
    "/ | X-Status: 302 | X-Send: Location: http://else/a": "302 | location: http://else/a <- web GET /"
    "/ | X-Status: 302 | X-Send: Location: http://inner/a": "302 | location: http://shop.test/outer/a <- web GET /"

- about: A pod's redirects are rewritten by a pattern
  objects:
    - {paths: [/ Prefix web], annotations: {proxy-redirect-from: '~^http://inner/v(\d+)/(.*)', proxy-redirect-to: "http://shop.test/$2/$1"}}
  answers:
    /: 200 <- web GET /
    "/ | X-Status: 302 | X-Send: Location: http://inner/a": "302 | location: http://inner/a <- web GET /"
    "/ | X-Status: 302 | X-Send: Location: http://inner/v7/a?b": "302 | location: http://shop.test/a?b/7 <- web GET /"

- about: The default backend has no page for other statuses, nor for its own
  objects:
    - {paths: [/a Prefix web], annotations: {custom-http-errors: "404,502"}, spec: {defaultBackend: {service: {name: auth, port: {number: 80}}}}}
  answers:
    "/a | X-Status: 500": 500 <- web GET /a
    "/b | X-Auth: 404": 404 <- auth GET /b

- about: A password guards the whole host
  objects:
    - {paths: [/a Prefix web], annotations: {basic-auth-secret: users, basic-auth-realm: Staff only}}
  answers:
    /a: "401 | www-authenticate: Basic realm=\"Staff only\""
    "/a | Authorization: Basic YW5uOnNlY3JldA==": 200 <- web GET /a
    "/a | Authorization: Basic YW5uOndyb25n": "401 | www-authenticate: Basic realm=\"Staff only\""
    /other: "401 | www-authenticate: Basic realm=\"Staff only\""

- about: Paths share one count of requests
  objects:
    - {paths: [/a Prefix web, /b Prefix api], annotations: {limit-req-rate: 1r/m, limit-req-burst: "1", limit-req-no-delay: "true"}}
  answers:
    /a1: 200 <- web GET /a1
    /a2: 200 <- web GET /a2
    /b3: "429"
    "/b4 | From: 10.242.7.7": 200 <- api GET /b4

- about: Snippets
  objects:
    - paths: [/ Prefix web]
      annotations:
        server-snippets: |
          location /hello { return 200 "hello $resource_name"; }
          if ($arg_stop) { return 403; }
          add_header X-Server 1;
        location-snippets: |
          proxy_set_header X-Where "$resource_type $resource_namespace $service";
          rewrite ^/old/(.*) /new/$1 break;
  answers:
    /?stop=1: "403"
    /a: "200 | x-server: 1 <- web GET /a | x-where: ingress shop web"
    /hello: "200 | content-type: application/octet-stream | x-server: 1 | body hello main"
    /old/a: "200 | x-server: 1 <- web GET /new/a | x-where: ingress shop web"

- about: The snippets of the ConfigMap, and an annotation in their place
  settings:
    http-snippets: map $arg_k $kind { a first; default other; }
    server-snippets: location = /ping { return 200 $kind; }
    location-snippets: add_header X-Kind $kind;
  objects:
    - paths: [/ Prefix web]
    - {name: own, spec: {rules: [{host: own.test, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: api, port: {number: 80}}}}]}}]}, annotations: {location-snippets: "add_header X-Own $kind;", server-snippets: "set $a 1;"}}
  answers:
    /: "200 | x-kind: other <- web GET /"
    "/ping | Host: own.test": "200 | x-own: other <- api GET /ping"
    /ping?k=a: "200 | content-type: application/octet-stream | body first"

- about: The older Ingress has the host, and paths are not merged
  objects:
    - {name: old, paths: [/a Prefix web]}
    - {name: new, paths: [/b Prefix api]}
  answers:
    /a: 200 <- web GET /a
    /b: "404"

- about: Minions add paths to a master, and the older keeps a path
  objects:
    - name: master
      annotations: {mergeable-ingress-type: master, client-max-body-size: 1k, location-snippets: "add_header X-From master;", proxy-set-headers: "X-A: master,X-B: master", path-regex: exact}
    - {name: one, paths: [/a Prefix web], annotations: {mergeable-ingress-type: minion, proxy-set-headers: "X-B: minion", app-root: /a}}
    - {name: two, paths: [/a Prefix api, /b/ Prefix api], annotations: {mergeable-ingress-type: minion, client-max-body-size: 2k, location-snippets: "add_header X-From $resource_name;", rewrites: "serviceName=api rewrite=/"}}
  answers:
    /a/x: "200 | x-from: master <- web GET /a/x | x-a: master | x-b: minion"
    /b/x: "200 | x-from: two <- api GET /x | x-a: master | x-b: master"
    /c: "404"
    "POST /a | Body: 1025": "413"
    "POST /b/ | Body: 1025": "200 | x-from: two <- api POST / | x-a: master | x-b: master"

- about: A minion without a master is not served
  objects:
    - {paths: [/a Prefix web], annotations: {mergeable-ingress-type: minion}}
  answers:
    /a: "404"

- about: A password of the master's guards its minions
  objects:
    - {name: master, annotations: {mergeable-ingress-type: master, basic-auth-secret: users, basic-auth-realm: All}}
    - {name: one, paths: [/a Prefix web], annotations: {mergeable-ingress-type: minion}}
    - {name: two, paths: [/b Prefix api], annotations: {mergeable-ingress-type: minion, basic-auth-secret: users, basic-auth-realm: Own}}
  answers:
    /a: "401 | www-authenticate: Basic realm=\"All\""
    "/a | Authorization: Basic YW5uOnNlY3JldA==": 200 <- web GET /a
    /b: "401 | www-authenticate: Basic realm=\"Own\""
    /c: "401 | www-authenticate: Basic realm=\"All\""

- about: A Policy lets some addresses in
  objects:
    - {kind: Policy, name: office, spec: {accessControl: {allow: [10.242.0.0/24]}}}
    - {paths: [/a Prefix web], annotations: {policies: office}}
  answers:
    /a: 200 <- web GET /a
    "/a | From: 10.242.7.7": "403"
    "/other | From: 10.242.7.7": "403"

- about: A minion's Policy replaces its master's
  objects:
    - {kind: Policy, name: office, spec: {accessControl: {allow: [10.242.0.0/24]}}}
    - {kind: Policy, name: edge/pest, spec: {accessControl: {deny: [10.242.0.1]}}}
    - {name: master, annotations: {mergeable-ingress-type: master, policies: office}}
    - {name: one, paths: [/a Prefix web], annotations: {mergeable-ingress-type: minion}}
    - {name: two, paths: [/b Prefix api], annotations: {mergeable-ingress-type: minion, policies: edge/pest}}
    - {name: three, paths: [/c Prefix api], annotations: {mergeable-ingress-type: minion, policies: missing}}
  answers:
    /a: 200 <- web GET /a
    "/a | From: 10.242.7.7": "403"
    /b: "403"
    "/b | From: 10.242.7.7": 200 <- api GET /b
    /c: "500"

- about: A Policy that is missing refuses
  objects:
    - {paths: [/ Prefix web], annotations: {policies: missing}}
  answers:
    /: "500"

- about: A Policy for CORS
  objects:
    - {kind: Policy, name: cors, spec: {cors: {allowOrigin: ["https://a.test", "https://*.b.test"], allowMethods: [GET, PUT], allowHeaders: [X-A], exposeHeaders: [X-B], allowCredentials: true, maxAge: 60}}}
    - {paths: [/ Prefix web], annotations: {policies: cors}}
  answers:
    /: "200 | access-control-allow-credentials: true | access-control-allow-headers: X-A | access-control-allow-methods: GET, PUT | access-control-expose-headers: X-B | access-control-max-age: 60 | vary: Origin <- web GET /"
    "/ | Origin: https://a.test": "200 | access-control-allow-credentials: true | access-control-allow-headers: X-A | access-control-allow-methods: GET, PUT | access-control-allow-origin: https://a.test | access-control-expose-headers: X-B | access-control-max-age: 60 | vary: Origin <- web GET /"
    "/ | Origin: https://a.test.evil": "200 | access-control-allow-credentials: true | access-control-allow-headers: X-A | access-control-allow-methods: GET, PUT | access-control-expose-headers: X-B | access-control-max-age: 60 | vary: Origin <- web GET /"
    "/ | Origin: https://x.b.test | X-Status: 404": "404 | access-control-allow-credentials: true | access-control-allow-headers: X-A | access-control-allow-methods: GET, PUT | access-control-allow-origin: https://x.b.test | access-control-expose-headers: X-B | access-control-max-age: 60 | vary: Origin <- web GET /"
    "/ | Origin: https://x.y.b.test": "200 | access-control-allow-credentials: true | access-control-allow-headers: X-A | access-control-allow-methods: GET, PUT | access-control-expose-headers: X-B | access-control-max-age: 60 | vary: Origin <- web GET /"
    "OPTIONS / | Origin: https://a.test": "204 | access-control-allow-credentials: true | access-control-allow-headers: X-A | access-control-allow-methods: GET, PUT | access-control-allow-origin: https://a.test | access-control-expose-headers: X-B | access-control-max-age: 60 | content-type: text/plain | vary: Origin"

- about: A Policy for CORS from anywhere
  objects:
    - {kind: Policy, name: cors, spec: {cors: {allowOrigin: ["*"]}}}
    - {kind: VirtualServer, spec: {host: shop.test, policies: [{name: cors}], upstreams: [{name: web, service: web, port: 80}], routes: [{path: /, action: {pass: web}}, {path: /fixed, action: {return: {body: hi}}}]}}
  answers:
    "/ | Origin: https://a.test": "200 | access-control-allow-credentials: false | access-control-allow-origin: * | access-control-max-age: 86400 <- web GET /"
    /fixed: "200 | content-type: text/plain | body hi"
    OPTIONS /: "204 | access-control-allow-credentials: false | access-control-allow-origin: * | access-control-max-age: 86400 | content-type: text/plain"

- about: A Policy asks an auth server
  objects:
    - {kind: Policy, name: auth, spec: {externalAuth: {authServiceName: auth, authURI: /check, authServicePorts: [80]}}}
    - {paths: [/ Prefix web], annotations: {policies: auth}}
  answers:
    "/ | X-Auth: 302": "500 <- auth GET /check | x-scheme: http"
    "/ | X-Auth: 401": "401 <- auth GET /check | x-scheme: http"
    "/ | X-Auth: 403": "403 <- auth GET /check | x-scheme: http"
    /a?b=c: "200 <- web GET /a?b=c <- auth GET /check | x-scheme: http"
    "POST / | Body: 10": "200 <- web POST / <- auth GET /check | x-scheme: http"

- about: An auth server signs users in
  objects:
    - {kind: Policy, name: auth, spec: {externalAuth: {authServiceName: auth, authURI: /oauth2/auth, authSigninURI: /oauth2/start, authServicePorts: [80]}}}
    - {kind: VirtualServer, spec: {host: shop.test, policies: [{name: auth}], upstreams: [{name: web, service: web, port: 80}], routes: [{path: /, action: {pass: web}}]}}
  answers:
    /a: "200 <- web GET /a <- auth GET /oauth2/auth | x-scheme: http"
    "/a?b | X-Auth: 401": "401 <- auth GET /oauth2/auth | x-scheme: http <- auth GET /oauth2/start | x-auth-request-redirect: /a?b | x-scheme: http"
    "/oauth2/callback?x | X-Auth: 403": "403 <- auth GET /oauth2/callback?x | x-auth-request-redirect: /oauth2/callback?x | x-scheme: http"

- about: The paths of a VirtualServer are locations
  objects:
    - kind: VirtualServer
      spec:
        host: shop.test
        upstreams: [{name: web, service: web, port: 80, client-max-body-size: 1k}, {name: api, service: api, port: 80}, {name: far, service: edge/far, port: 80}, {name: none, service: empty, port: 80}]
        routes:
          - {path: /a, action: {pass: web}}
          - {path: "=/a/exact", action: {pass: api}}
          - {path: '~ \.png$', action: {pass: api}}
          - {path: '~* \.gif$', action: {pass: far}}
          - {path: "^~/static", action: {pass: web}}
          - {path: /dir/, action: {pass: web}}
          - {path: /none, action: {pass: none}}
  answers:
    "/a | Upgrade: websocket | Connection: Upgrade": 200 <- web GET /a
    /a/b.PNG: 200 <- web GET /a/b.PNG
    /a/b.png: 200 <- api GET /a/b.png
    /a/exact: 200 <- api GET /a/exact
    /ab: 200 <- web GET /ab
    /b.GIF: 200 <- edge/far GET /b.GIF
    /dir: "301 | location: http://shop.test/dir/"
    /none: "502"
    /other: "404"
    /static/a.png: 200 <- web GET /static/a.png
    "POST /a | Body: 1025": "413"
    TLS /a: no response

- about: A VirtualServer redirects to HTTPS only if it says so
  objects:
    - {kind: VirtualServer, spec: {host: shop.test, tls: {secret: tls}, upstreams: [{name: web, service: web, port: 80}], routes: [{path: /, action: {pass: web}}]}}
    - {kind: VirtualServer, name: two, spec: {host: two.test, tls: {secret: tls, redirect: {enable: true}}, routes: [{path: /, action: {return: {body: hi}}}]}}
    - {kind: VirtualServer, name: three, spec: {host: three.test, tls: {redirect: {enable: true, code: 307, basedOn: x-forwarded-proto}}, upstreams: [{name: web, service: web, port: 80}], routes: [{path: /, action: {pass: web}}]}}
  answers:
    /: 200 <- web GET /
    "/ | Host: three.test": 200 <- web GET / | no x-forwarded-proto
    "/ | Host: three.test | X-Forwarded-Proto: http": "307 | location: https://three.test/"
    "/ | Host: three.test | X-Forwarded-Proto: https": "200 <- web GET / | x-forwarded-proto: https"
    "/a?b | Host: two.test": "301 | location: https://two.test/a?b"
    TLS /: 200 <- web GET /
    "TLS / | Host: two.test": "200 | content-type: text/plain | body hi"

- about: Fixed answers and redirects
  objects:
    - kind: VirtualServer
      spec:
        host: shop.test
        routes:
          - {path: /plain, action: {return: {body: 'Hello\n${request_uri}'}}}
          - {path: /json, action: {return: {code: 418, type: application/json, body: '{\"a\": \"${arg_a}\"}', headers: [{name: X-A, value: b}]}}}
          - {path: /moved, action: {redirect: {url: "${scheme}://new.test${request_uri}"}}}
          - {path: /found, action: {redirect: {url: "https://new.test/", code: 302}}}
  answers:
    /json?a=1: "418 | content-type: application/json | x-a: b | body {\"a\": \"1\"}"
    /moved/a?b: "301 | location: http://new.test/moved/a?b"
    /plain?a: "200 | content-type: text/plain | body Hello\n/plain?a"
    "POST /found | Body: 1": "302 | location: https://new.test/"
    "POST /plain | Body: 1": "200 | content-type: text/plain | body Hello\n/plain"

- about: Matches are tried in their order
  objects:
    - kind: VirtualServer
      spec:
        host: shop.test
        upstreams: [{name: web, service: web, port: 80}, {name: api, service: api, port: 80}]
        routes:
          - path: /
            matches:
              - {conditions: [{header: X-Version, value: v2}, {cookie: user, value: "!bob"}], action: {pass: api}}
              - {conditions: [{argument: a, value: "~^x[0-9]"}], action: {return: {body: argument}}}
              - {conditions: [{variable: $request_method, value: DELETE}], action: {return: {code: 405, body: "no"}}}
              - {conditions: [{header: X-Any, value: "!"}], splits: [{weight: 0, action: {pass: web}}, {weight: 100, action: {pass: api}}]}
            action: {pass: web}
  answers:
    /: 200 <- web GET /
    "/ | X-Any: 1": 200 <- api GET /
    "/ | X-Version: v2 | Cookie: user=bob": 200 <- web GET /
    /?a=X1: 200 <- web GET /?a=X1
    /?a=x1: "200 | content-type: text/plain | body argument"
    "/a%2Fb//c?d | X-Version: V2": 200 <- api GET /a%2Fb//c?d
    DELETE /: "405 | content-type: text/plain | body no"

- about: rewritePath
  objects:
    - kind: VirtualServer
      spec:
        host: shop.test
        upstreams: [{name: web, service: web, port: 80}, {name: api, service: api, port: 80}]
        routes:
          - {path: /tea/, action: {proxy: {upstream: web, rewritePath: /}}}
          - {path: /coffee, action: {proxy: {upstream: web, rewritePath: /beans}}}
          - {path: "~ /menu/?(.*)", action: {proxy: {upstream: web, rewritePath: /$1}}}
          - path: /match/
            matches: [{conditions: [{header: X-A, value: "1"}], action: {proxy: {upstream: api, rewritePath: /one/}}}]
            action: {proxy: {upstream: web, rewritePath: /}}
  answers:
    /coffee/a: 200 <- web GET /beans/a
    /coffeepot: 200 <- web GET /beanspot
    /match: "404"
    /match/a: 200 <- web GET /a
    "/match/a?b | X-A: 1": 200 <- api GET /one/a?b
    /menu/a/b?c: 200 <- web GET /a/b?c
    /tea: "301 | location: http://shop.test/tea/"
    /tea/a?b=c: 200 <- web GET /a?b=c
    /x/menu/a: 200 <- web GET /x/menu/a

- about: A route changes headers
  objects:
    - kind: VirtualServer
      spec:
        host: shop.test
        upstreams: [{name: web, service: web, port: 80}]
        routes:
          - path: /
            action:
              proxy:
                upstream: web
                requestHeaders: {set: [{name: Host, value: inner.test}, {name: X-Who, value: "${remote_addr} ${http_x_a}"}, {name: X-Drop}]}
                responseHeaders: {hide: [X-Secret], pass: [X-Accel-Expires], add: [{name: X-Some, value: "1"}, {name: X-All, value: "${scheme}", always: true}]}
          - {path: /bare, action: {proxy: {upstream: web, requestHeaders: {pass: false}}}}
  answers:
    "/ | X-A: a | X-Drop: 1": "200 | x-all: http | x-some: 1 <- web GET / | host: inner.test | x-who: 10.242.0.1 a | no x-drop"
    "/ | X-Status: 404 | X-Send: X-Secret: 1 | X-Send: X-Accel-Expires: 2": "404 | x-accel-expires: 2 | x-all: http <- web GET / | host: inner.test | x-who: 10.242.0.1"
    "/bare | X-A: a": 200 <- web GET /bare | no x-a | no x-request-id

- about: The error pages of a route
  objects:
    - kind: VirtualServer
      spec:
        host: shop.test
        upstreams: [{name: web, service: web, port: 80}, {name: none, service: empty, port: 80}]
        routes:
          - path: /
            action: {pass: web}
            errorPages:
              - {codes: [404], return: {body: "Not here: ${upstream_status}"}}
              - {codes: [500, 503], return: {code: 200, type: text/plain, body: Later, headers: [{name: X-Was, value: "${upstream_status}"}]}}
              - {codes: [410], redirect: {url: "https://new.test/", code: 302}}
          - {path: /none, action: {pass: none}, errorPages: [{codes: [502], return: {code: 503, body: Empty}}]}
  answers:
    "/ | X-Status: 403": 403 <- web GET /
    "/ | X-Status: 404": "404 | content-type: text/html | body Not here: 404 <- web GET /"
    "/ | X-Status: 410": "302 | location: https://new.test/ <- web GET /"
    "/ | X-Status: 503": "200 | content-type: text/plain | x-was: 503 | body Later <- web GET /"
    /none: "503 | content-type: text/html | body Empty"

- about: A VirtualServer hands paths on, with their policies and pages
  objects:
    - {kind: Policy, name: office, spec: {accessControl: {allow: [10.242.0.0/24]}}}
    - {kind: Policy, name: edge/anyone, spec: {accessControl: {allow: [0.0.0.0/0]}}}
    - kind: VirtualServerRoute
      name: edge/far
      spec:
        host: shop.test
        upstreams: [{name: far, service: far, port: 80}]
        subroutes: [{path: /far/a, action: {pass: far}}, {path: /far/b, policies: [{name: anyone}], action: {pass: far}}]
    - {kind: VirtualServerRoute, name: picked, labels: {team: a}, spec: {host: shop.test, subroutes: [{path: /team/a, action: {return: {body: a}}}]}}
    - {kind: VirtualServerRoute, name: stray, spec: {host: shop.test, subroutes: [{path: /stray, action: {return: {body: stray}}}]}}
    - kind: VirtualServer
      spec:
        host: shop.test
        routes:
          - {path: /far, route: edge/far, policies: [{name: office}], errorPages: [{codes: [404], return: {body: Lost}}]}
          - {path: /team, routeSelector: {matchLabels: {team: a}}}
          - {path: /missing, route: missing}
  answers:
    /far/a: 200 <- edge/far GET /far/a
    "/far/a | From: 10.242.7.7": "403"
    "/far/a | X-Status: 404": "404 | content-type: text/html | body Lost <- edge/far GET /far/a"
    "/far/b | From: 10.242.7.7": 200 <- edge/far GET /far/b
    /far/c: "404"
    /missing: "404"
    /stray: "404"
    /team/a: "200 | content-type: text/plain | body a"

- about: Several patterns lead to one VirtualServerRoute, whose own come after the others
  objects:
    - kind: VirtualServerRoute
      name: both
      spec:
        host: shop.test
        upstreams: [{name: api, service: api, port: 80}]
        subroutes: [{path: "~/v2", action: {pass: api}}, {path: "~/v1", action: {pass: api}}]
    - kind: VirtualServer
      spec:
        host: shop.test
        upstreams: [{name: web, service: web, port: 80}]
        routes: [{path: "~/v1", route: both}, {path: "~ /v2", route: both}, {path: "~/own", action: {pass: web}}]
  answers:
    /v1: 200 <- api GET /v1
    /v1/own: 200 <- web GET /v1/own
    /v2: 200 <- api GET /v2

- about: A route's Policy replaces the host's of its kind
  objects:
    - {kind: Policy, name: office, spec: {accessControl: {allow: [10.242.0.0/24]}}}
    - {kind: Policy, name: pest, spec: {accessControl: {deny: [10.242.0.1]}}}
    - {kind: Policy, name: password, spec: {basicAuth: {secret: users, realm: Staff}}}
    - {kind: Policy, name: lost, spec: {basicAuth: {secret: missing, realm: Staff}}}
    - kind: VirtualServer
      spec:
        host: shop.test
        policies: [{name: office}]
        upstreams: [{name: web, service: web, port: 80}]
        routes:
          - {path: /a, action: {pass: web}}
          - {path: /b, policies: [{name: pest}], action: {pass: web}}
          - {path: /c, policies: [{name: password}], action: {pass: web}}
          - {path: /d, policies: [{name: lost}], action: {pass: web}}
          - {path: /e, policies: [{name: missing}], action: {pass: web}}
          - {path: /f, policies: [{name: pest}, {name: office}], action: {pass: web}}
          - {path: /g, policies: [{name: password}], action: {return: {body: hidden}}}
  answers:
    /a: 200 <- web GET /a
    "/a | From: 10.242.7.7": "403"
    /b: "403"
    "/b | From: 10.242.7.7": 200 <- web GET /b
    /c: "401 | www-authenticate: Basic realm=\"Staff\""
    "/c | Authorization: Basic YW5uOnNlY3JldA==": 200 <- web GET /c
    "/c | From: 10.242.7.7": "403"
    /d: "500"
    /e: "500"
    /f: 200 <- web GET /f
    /g: "401 | www-authenticate: Basic realm=\"Staff\""

- about: API keys
  objects:
    - {kind: Policy, name: keys, spec: {apiKey: {clientSecret: keys, suppliedIn: {header: [X-Key], query: [key]}}}}
    - {kind: VirtualServer, spec: {host: shop.test, policies: [{name: keys}], upstreams: [{name: web, service: web, port: 80}], routes: [{path: /, action: {pass: web}}]}}
  answers:
    /: "401"
    "/ | X-Key: key-of-ann": 200 <- web GET /
    "/ | X-Key: wrong": "403"
    /?key=key-of-bob: 200 <- web GET /?key=key-of-bob
    "/?key=key-of-bob | X-Key: key-of-ann": "403"

- about: Limits by the method, with a default
  objects:
    - {kind: Policy, name: writes, spec: {rateLimit: {rate: 1r/m, key: "${binary_remote_addr}", zoneSize: 1m, rejectCode: 429, condition: {variables: [{name: $request_method, match: "~^(POST|PUT)$"}]}}}}
    - {kind: Policy, name: reads, spec: {rateLimit: {rate: 1r/m, burst: 1, noDelay: true, key: "${binary_remote_addr}", zoneSize: 1m, rejectCode: 429, condition: {default: true, variables: [{name: $request_method, match: GET}]}}}}
    - {kind: VirtualServer, spec: {host: shop.test, policies: [{name: writes}, {name: reads}], upstreams: [{name: web, service: web, port: 80}], routes: [{path: /, action: {pass: web}}]}}
  answers:
    /1: 200 <- web GET /1
    DELETE /2: 200 <- web DELETE /2
    GET /3: "429"
    POST /4: 200 <- web POST /4
    PUT /5: "429"

- about: Policies for HSTS and for a cache
  objects:
    - {kind: Policy, name: hsts, spec: {hsts: {maxAge: 60, includeSubDomains: true}}}
    - {kind: Policy, name: cache, spec: {cache: {cacheZoneName: pages, cacheZoneSize: 1m, allowedCodes: [200], time: 1m}}}
    - {kind: VirtualServer, spec: {host: shop.test, tls: {secret: tls}, policies: [{name: hsts}], upstreams: [{name: web, service: web, port: 80}], routes: [{path: /, action: {pass: web}}, {path: /kept, policies: [{name: cache}], action: {pass: web}}]}}
  answers:
    /: 200 <- web GET /
    /kept: 200 <- web GET /kept
    "/kept | X-Again: 1": "200"
    "/kept/2 | X-Status: 404": 404 <- web GET /kept/2
    "/kept/2 | X-Status: 410": 410 <- web GET /kept/2
    TLS /: "200 | strict-transport-security: max-age=60; includeSubDomains <- web GET /"

- about: The snippets of a VirtualServer
  objects:
    - kind: VirtualServer
      spec:
        host: shop.test
        http-snippets: map $arg_k $sort { a first; default other; }
        server-snippets: location = /ping { return 200 "$sort $resource_type"; }
        upstreams: [{name: web, service: web, port: 80}]
        routes: [{path: /, location-snippets: "add_header X-Sort $sort; proxy_set_header X-Name $resource_name;", action: {pass: web}}]
  answers:
    /: "200 | x-sort: other <- web GET / | x-name: main"
    /ping?k=a: "200 | content-type: application/octet-stream | body first virtualserver"

- about: An older VirtualServer keeps its host from an Ingress
  objects:
    - {kind: VirtualServer, spec: {host: shop.test, routes: [{path: /a, action: {return: {body: a}}}]}}
    - {paths: [/b Prefix api]}
  answers:
    /a: "200 | content-type: text/plain | body a"
    /b: "404"
