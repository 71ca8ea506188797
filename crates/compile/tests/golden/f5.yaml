# flags: --serve-f5 --global-configuration=default/ports --enable-snippets
# certificate: tls shop.test
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {ports: [{port: 80}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: web, labels: {kubernetes.io/service-name: web}}
addressType: IPv4
ports: [{port: 80}]
endpoints: [{addresses: [10.0.0.1]}]
---
apiVersion: k8s.nginx.org/v1
kind: VirtualServer
metadata: {name: shop}
spec:
  host: shop.test
  tls: {secret: tls, redirect: {enable: true, code: 308}}
  gunzip: true
  policies: [{name: limit}]
  upstreams:
    - name: web
      service: web
      port: 80
      lb-method: hash $request_uri consistent
      read-timeout: 5s
      next-upstream-tries: 2
      max-conns: 10
      slow-start: 10s
      healthCheck: {enable: true, path: /ready, interval: 2s, passes: 2, port: 81, statusMatch: "! 500-599"}
    - {name: typo, service: wep, port: 80, sessionCookie: {enable: true, name: pod, expires: max}}
  routes:
    - path: "~* ^/a/(.*)"
      policies: [{name: cors}, {name: cache}]
      matches: [{conditions: [{cookie: beta, value: "~^1"}], action: {redirect: {url: "https://beta.test/", code: 302}}}]
      splits: [{weight: 90, action: {proxy: {upstream: web, rewritePath: /$1}}}, {weight: 10, action: {pass: typo}}]
      errorPages: [{codes: [502], return: {code: 200, body: Later}}]
    - {path: /b, route: part, policies: [{name: auth}]}
    - {path: /c, route: absent}
    - {path: /d, policies: [{name: firewall}], action: {pass: web}}
---
apiVersion: k8s.nginx.org/v1
kind: VirtualServerRoute
metadata: {name: part}
spec:
  host: shop.test
  subroutes: [{path: /b/1, action: {return: {body: one}}}, {path: /outside, action: {return: {body: two}}}]
---
apiVersion: k8s.nginx.org/v1
kind: Policy
metadata: {name: limit}
spec: {rateLimit: {rate: 10r/s, key: "${binary_remote_addr}", burst: 5, delay: 2, rejectCode: 429}}
---
apiVersion: k8s.nginx.org/v1
kind: Policy
metadata: {name: cors}
spec: {cors: {allowOrigin: ["https://*.shop.test"], maxAge: 60}}
---
apiVersion: k8s.nginx.org/v1
kind: Policy
metadata: {name: cache}
spec: {cache: {allowedCodes: [200], time: 1m, maxSize: 1m, cacheMinUses: 2}}
---
apiVersion: k8s.nginx.org/v1
kind: Policy
metadata: {name: auth}
spec: {externalAuth: {authServiceName: web, authServicePorts: [80], authSigninURI: /oauth2/start}}
---
apiVersion: k8s.nginx.org/v1
kind: Policy
metadata: {name: firewall}
spec: {waf: {enable: true}}
---
apiVersion: k8s.nginx.org/v1
kind: GlobalConfiguration
metadata: {name: ports}
spec: {listeners: [{name: db, port: 5432, protocol: TCP}]}
---
apiVersion: k8s.nginx.org/v1
kind: TransportServer
metadata: {name: db}
spec:
  listener: {name: db, protocol: TCP}
  upstreams: [{name: db, service: web, port: 80, maxFails: 2, healthCheck: {enable: true, timeout: 1s}}]
  upstreamParameters: {nextUpstream: true, nextUpstreamTries: 2}
  action: {pass: db}
---
apiVersion: k8s.nginx.org/v1
kind: TransportServer
metadata: {name: misspelt}
spec: {listener: {name: bd, protocol: TCP}, upstreams: [{name: db, service: web, port: 80}], action: {pass: db}}
