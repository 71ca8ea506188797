# Each case is one host, and each request must have the same outcome in nginx and in narthex.

- cases:

    # Syntax
    - configuration: |
        return 200 "a\"b\n\t\\ \. 'c'";
      requests: ['/']
    - configuration: |
        return 200 'a\'b "c" # not a comment'; # a comment
      requests: ['/']
    - configuration: |
        return 200 ${arg_a}b${scheme}#c\;d;
      requests: ['/?a=1']
    - configuration: |
        set $Mixed Case;return
          200
          "$mixed|$MIXED";
      requests: ['/']
    - configuration: |
        if ($request_method = "POST"){return 201;}
      requests: ['/', 'POST /']
    - configuration: |
        if ( $uri ~ "^/a{2,3}$" ) { return 202; }
      requests: ['/aa', '/aaaa']

    # return
    - configuration: |
        return 200;
      requests: ['/', 'HEAD /', 'POST / | Body: 5']
    - configuration: |
        return 200 ok;
      requests: ['/', '/a.json', '/a.TXT', '/.css', '/a.b/c']
    - configuration: |
        default_type application/json;
        return 503 '{"down":true}';
      requests: ['/', '/a.png']
    - configuration: |
        if ($arg_s = 400) { return 400; }
        if ($arg_s = 402) { return 402; }
        if ($arg_s = 410) { return 410; }
        if ($arg_s = 416) { return 416; }
        if ($arg_s = 418) { return 418; }
        if ($arg_s = 429) { return 429; }
        if ($arg_s = 451) { return 451; }
        if ($arg_s = 507) { return 507; }
      requests: ['/?s=400', '/?s=402', '/?s=410', '/?s=416', '/?s=418', '/?s=429', '/?s=451', '/?s=507']
    - configuration: |
        if ($arg_s = 301) { return 301 /to; }
        if ($arg_s = 303) { return 303 /to; }
        if ($arg_s = 307) { return 307 /to; }
        if ($arg_s = 308) { return 308 /to; }
        if ($arg_s = 304) { return 304; }
        return 204;
      requests: ['/?s=301', '/?s=303', '/?s=307', '/?s=308', '/?s=304', '/?s=204']
    - configuration: |
        return https://new.test$request_uri;
      requests: ['/a?b=1']
    - configuration: |
        return 301 $scheme://www.$host$request_uri;
      requests: ['/a?b=1']
    - configuration: |
        return 302 $arg_to;
      requests: ['/?to=/in', '/?to=https://out.test/', '/?to=beside']
    - configuration: |
        absolute_redirect off;
        return 302 /to;
      requests: ['/']
    - configuration: |
        if ($arg_close) { return 444; }
      requests: ['/', '/?close=1']
    - configuration: |
        deny all;
        return 200 "before access";
      requests: ['/ | From: 10.242.7.7']
    - configuration: |
        return 200 "before auth";
      auth: ''
      requests: ['/ | X-Auth: 401']
    - configuration: |
        if ($arg_a) { return 410; }
      annotations: {permanent-redirect: 'https://new.test/'}
      requests: ['/', '/?a=1']

    # rewrite
    - configuration: |
        rewrite ^/old/(.*)$ /new/$1 permanent;
      requests: ['/old/a?x=1', '/old/a%20b', '/other']
    - configuration: |
        rewrite ^/a$ https://new.test/?from=a redirect;
      requests: ['/a?x=1', '/a']
    - configuration: |
        rewrite ^/a$ https://new.test/? redirect;
      requests: ['/a?x=1']
    - configuration: |
        rewrite ^ https://new.test$request_uri? permanent;
      requests: ['/a?x=1']
    - configuration: |
        rewrite ^/(.*) $scheme://new.test/$1;
      requests: ['/a?x=1']
    - configuration: |
        rewrite ^/v1/(.*)$ /v2/$1 break;
      requests: ['/v1/a?x=1', '/v1/a%2Fb%3Fc', '/v1/%C3%A9']
    - configuration: |
        rewrite ^/q/(.*)$ /search?q=$1 break;
      requests: ['/q/a/b&c', '/q/a%26b', '/q/a+b;c?x=1']
    - configuration: |
        rewrite ^/a$ /b? break;
      requests: ['/a?x=1']
    - configuration: |
        rewrite ^/a$ /b?y=2? break;
      requests: ['/a?x=1']
    - configuration: |
        rewrite ^/a$ /b;
        rewrite ^/b$ /c;
        add_header X-Uri $uri;
      requests: ['/a']
    - server: |
        location = /b { return 200 "b from $request_uri"; }
      configuration: |
        rewrite ^/a$ /b last;
        return 403;
      requests: ['/a']
    - server: |
        location = /b { return 403; }
      configuration: |
        rewrite ^/a$ /b;
        break;
      requests: ['/a']
    - configuration: |
        rewrite ^ /again last;
      requests: ['/']
    - configuration: |
        rewrite ^/x(.*)$ /$1 last;
      requests: ['/xxxxxxxxxx', '/xxxxxxxxxxx']
    - server: |
        rewrite ^/a/(.*) /p/$1 last;
        return 403;
      configuration: |
        add_header X-Uri $uri;
      paths: ['/p']
      requests: ['/a/b']
    - configuration: |
        rewrite ^/u/(?<user>\w+)/(?P<id>\d+)$ /users break;
        proxy_set_header X-User $user-$id;
      requests: ['/u/ann/7']
    - configuration: |
        rewrite ^/a$ /b last;
      requests: ['POST /a | Body: 10']
    - configuration: |
        rewrite ^(/app)$ $1/ redirect;
        rewrite ^/app/keep$ /kept break;
      paths: ['/app(/|$)(.*)']
      annotations: {rewrite-target: '/$2'}
      requests: ['/app', '/app/x', '/app/keep']
    - configuration: |
        rewrite ^/app/old$ /app/new;
      paths: ['/app/(.*)']
      annotations: {rewrite-target: '/$1'}
      requests: ['/app/old']
    - configuration: |
        set $args y=$arg_x;
      requests: ['/?x=1']
    - configuration: |
        rewrite ^/empty(.*) $1 break;
      requests: ['/empty']

    # if and set
    - configuration: |
        if ($arg_a) { return 403; }
      requests: ['/', '/?a=0', '/?a=00', '/?a=']
    - configuration: |
        if ($arg_a = $arg_b) { return 202; }
        if ($arg_a != "") { return 403; }
      requests: ['/?a=1&b=1', '/?a=1&b=2', '/']
    - configuration: |
        if ($http_user_agent ~ bot) { return 410; }
        if ($http_user_agent ~* "(bot|spider)") { return 403; }
      requests: ['/ | User-Agent: GoodBOT', '/ | User-Agent: bot', '/']
    - configuration: |
        if ($request_method !~ ^(GET|HEAD)$) { return 405; }
        if ($uri !~* ^/a?$) { return 404; }
      requests: ['/', 'PUT /', '/A']
    - configuration: |
        if ($uri ~ ^/(\w)/(\w)) { set $one $1; }
        if ($uri ~ c$) { set $two x; }
        return 200 "$one|$two|$2";
      requests: ['/a/b', '/a/c']
    - configuration: |
        if ($uri ~ ^/(\w)/) { }
        if ($uri ~ b) { }
        return 200 "[$1]";
      requests: ['/a/b']
    - configuration: |
        set $t "";
        if ($cookie_admin = yes) { set $t A; }
        if ($arg_k) { set $t "${t}B"; }
        if ($t = AB) { return 403; }
        proxy_set_header X-T $t;
      requests: ['/ | Cookie: a=1; Admin=yes', '/?k=1', '/?k=1 | Cookie: admin=yes']
    - configuration: |
        set_escape_uri $back "$scheme://$host$request_uri";
        set $p $uri;
        set_escape_uri $p;
        return 302 https://in.test/?rd=$back&p=$p;
      requests: ['/a%20b?c=d&e=/']
    - configuration: |
        if ($request_filename ~* \.php$) { return 403; }
      requests: ['/x/1.php', '/x/1.js']
    - configuration: |
        if ($uri ~ ^/(?!public)) { return 403; }
      requests: ['/private', '/public']
    - server: |
        set $from server;
      configuration: |
        return 200 $from;
      requests: ['/']
    - configuration: |
        proxy_set_header X-Id $1;
      paths: ['/p/(\d+)']
      annotations: {use-regex: 'true'}
      requests: ['/p/7/x']
    - configuration: |
        rewrite ^/x(/.*) $1;
        if ($uri ~ ^/(.*)) { set $group $1; }
        return 200 $group;
      requests: ['/a%20b', '/x/a%20b']

    # Response headers
    - configuration: |
        add_header X-Ok 1;
        add_header X-All 2 always;
      requests: ['/', '/ | X-Status: 404', '/ | X-Status: 304', '/ | X-Status: 500']
    - server: |
        add_header X-Server 1;
        location /own { add_header X-Own 1; return 200; }
        location /bare { return 200; }
      requests: ['/', '/own', '/bare']
    - server: |
        add_header X-Server 1;
      configuration: |
        add_header X-Path 1;
      requests: ['/']
    - server: |
        add_header X-Server 1;
      auth: ''
      requests: ['/']
    - configuration: |
        add_header X-Outer 1;
        if ($arg_a) { add_header X-A 1; }
        if ($arg_b) { set $b 1; }
      requests: ['/', '/?a=1', '/?b=1', '/?a=1&b=1']
    - configuration: |
        add_header Cache-Control no-store;
        add_header X-Empty $arg_none;
        add_header ETag "";
        add_header Last-Modified "";
      requests: ['/']
    - configuration: |
        if ($request_method = OPTIONS) {
          add_header Access-Control-Allow-Origin $http_origin;
          add_header Content-Type 'text/plain; charset=utf-8';
          add_header Content-Length 0;
          return 204;
        }
      requests: ['OPTIONS / | Origin: https://a.test']
    - configuration: |
        add_header X-Was "$upstream_http_x_powered_by $upstream_cookie_sid $upstream_status $status $sent_http_etag";
        proxy_hide_header X-Powered-By;
      requests: ['/']
    - configuration: |
        more_set_headers "X-Powered-By: us" "X-Host:$host" "X-Debug-Id:" "Cache-Control: no-store";
      requests: ['/', '/ | X-Status: 500']
    - configuration: |
        more_set_headers -s '404 500' -t 'text/html text/css' 'X-Both: 1';
        more_clear_headers -s 200 ETag;
      requests: ['/', '/ | X-Status: 404', '/ | X-Status: 404 | X-Type: text/plain']
    - configuration: |
        more_clear_headers 'X-Powered-*' 'x-debug*' Set-Cookie;
        add_header X-Powered-Too late;
      requests: ['/']
    - server: |
        more_set_headers "X-A: server" "X-B: server";
      configuration: |
        more_set_headers "X-B: path";
        if ($arg_a) { more_set_headers "X-C: if"; }
      requests: ['/', '/?a=1']
    - configuration: |
        more_set_headers "Content-Type: application/json";
        return 200 "{}";
      requests: ['/']
    - server: |
        more_set_headers "X-A: 1";
        add_header X-B 1 always;
        return 403;
      requests: ['/']
    - configuration: |
        expires 1h;
      requests: ['/', '/ | X-Status: 500']
    - configuration: |
        expires 2d;
        if ($arg_e = max) { expires max; }
        if ($arg_e = epoch) { expires epoch; }
        if ($arg_e = past) { expires -1h; }
        if ($arg_e = zero) { expires 0; }
        if ($arg_e = off) { expires off; }
      requests: ['/?e=max', '/?e=epoch', '/?e=past', '/?e=zero', '/?e=off']
    - configuration: |
        expires modified 1d;
        add_header Cache-Control public;
      requests: ['/']
    - server: |
        proxy_hide_header ETag;
      configuration: |
        proxy_hide_header X-Debug-Id;
      requests: ['/']
    - server: |
        proxy_hide_header ETag;
        proxy_hide_header X-Debug-Id;
      configuration: |
        proxy_pass_header ETag;
        proxy_pass_header X-Accel-Expires;
      requests: ['/ | X-Send: X-Accel-Expires: 5']

    # Request headers
    - configuration: |
        proxy_set_header X-User $arg_u;
        proxy_set_header X-Drop "";
      requests: ['/?u=ann | X-Drop: 1 | X-User: forged', '/ | X-User: forged']
    - configuration: |
        proxy_set_header X-Forwarded-Proto https;
        proxy_set_header X-Real-IP "";
      requests: ['/']
    - configuration: |
        proxy_set_header X-Chain $proxy_add_x_forwarded_for;
      requests: ['/ | X-Forwarded-For: 192.0.2.1']
    - server: |
        proxy_set_header X-Hidden 1;
      requests: ['/']
    - configuration: |
        more_set_input_headers "X-A: 2" "X-B: $http_x_a";
        more_clear_input_headers "X-Secret-*";
      requests: ['/ | X-A: 1 | X-Secret-1: 1 | X-Secret-2: 2']
    - configuration: |
        more_set_input_headers -r "X-A: 2";
        more_set_input_headers -t text/plain "X-B: 1";
      requests: ['/', '/ | X-A: 1 | Content-Type: text/plain']
    - configuration: |
        more_set_input_headers "X-A: 2";
        set $seen $http_x_a;
        proxy_set_header X-Seen $seen;
      requests: ['/ | X-A: 1']
    - configuration: |
        if ($arg_a) { more_set_input_headers "X-A: 1"; }
      requests: ['/', '/?a=1']
    - configuration: |
        proxy_method POST;
      requests: ['/']
    - configuration: |
        grpc_set_header X-Only-Grpc 1;
      requests: ['/']

    # Locations
    - server: |
        location /a { return 200 a; }
        location /a/b { return 200 ab; }
        location = /a/ { return 200 exact; }
      requests: ['/a', '/a/', '/ab', '/a/b/c', '/b']
    - server: |
        location /a { return 200 a; }
        location ^~ /b { return 200 b; }
        location /b/c { return 200 bc; }
        location ~ \.js$ { return 200 js; }
      requests: ['/a/x.js', '/a/x', '/b/x.js', '/b/c/x.js', '/x.JS']
    - server: |
        location ~* \.env$ { deny all; }
      requests: ['/a.ENV', '/%2eenv', '/x/../.env', '/env']
    - server: |
        location ~ ^/(one|two) { return 200 "first $1"; }
        location ~ ^/two { return 200 second; }
      requests: ['/one', '/two']
    - server: |
        location /p { return 200 snippet; }
      paths: ['/p']
      requests: ['/p', '/p/', '/p/x', '/pq']
    - server: |
        location ~ ^/p$ { return 200 pattern; }
      configuration: |
        add_header X-Path 1;
      paths: ['/p/']
      requests: ['/p', '/p/x']
    - server: |
        location /p { return 200 snippet; }
      paths: ['/p/']
      requests: ['/p']
    - server: |
        location /metrics { return 403; }
        location ^~ /health { return 204; }
        location ~ \.php$ { return 404; }
        location = /exact { return 202; }
      annotations: {use-regex: 'true'}
      requests: ['/metrics', '/health', '/x.php', '/exact']
    - server: |
        location =/exact { return 200 glued; }
        location ~*^/CI { return 200 glued; }
      requests: ['/exact', '/ci']
    - server: |
        location /a {
          add_header X-A 1;
          location ~ \.js$ { return 200 inner; }
          location /a/b { return 200 ab; }
          return 200 a;
        }
        location ~ \.(js|css)$ { return 200 outer; }
      requests: ['/a/x.js', '/a/x.css', '/a/b/x.css', '/a/b/x']
    - configuration: |
        add_header X-Path 1 always;
        location /admin { allow 10.242.0.1; deny all; }
        location ~ \.bak$ { return 410; }
      requests: ['/admin', '/admin | From: 10.242.7.7', '/x.bak', '/other']
    - server: |
        location /nothing { add_header X-A 1 always; }
      requests: ['/nothing', 'POST /nothing/']
    - server: |
        location /secret { internal; return 200 in; }
      configuration: |
        rewrite ^/door$ /secret last;
      requests: ['/secret', '/door', '/ | X-Send: X-Accel-Redirect: /secret']

    # Access
    - configuration: |
        deny 10.242.7.7;
        allow 10.242.0.0/16;
        allow ::1;
        deny all;
      requests: ['/', '/ | From: 10.242.7.7', '/ | From: 10.242.7.8']
    - server: |
        deny all;
        location /open { return 200; }
      requests: ['/', '/open']
    - server: |
        deny all;
      configuration: |
        deny 10.242.7.7;
      requests: ['/', '/ | From: 10.242.7.7']
    - server: |
        deny all;
      annotations: {allowlist-source-range: '10.242.0.0/24'}
      requests: ['/']
    - configuration: |
        deny 10.242.0.1;
        allow all;
      annotations: {allowlist-source-range: '10.242.0.0/24'}
      requests: ['/', '/ | From: 10.242.7.7']
    - configuration: |
        limit_except GET POST { allow 10.242.7.7; deny all; }
      requests: ['/', 'HEAD /', 'POST /', 'DELETE /', 'DELETE / | From: 10.242.7.7']
    - server: |
        location /a { limit_except GET { deny all; } return 200 a; }
      requests: ['/a', 'POST /a']
    - configuration: |
        satisfy any;
        allow 10.242.0.1;
        deny all;
      auth: ''
      requests: ['/ | X-Auth: 401', '/ | X-Auth: 401 | From: 10.242.7.7', '/ | From: 10.242.7.7']
    - server: |
        location /.well-known { auth_basic off; access_log off; return 200 open; }
      requests: ['/.well-known/x']
    - server: |
        set_real_ip_from 10.242.0.0/24;
        real_ip_header X-Client;
      requests: ['/ | X-Client: 192.0.2.9', '/ | X-Client: 192.0.2.9 | From: 10.242.7.7', '/ | X-Client: 192.0.2.9, 10.242.0.5']
    - configuration: |
        set_real_ip_from 10.242.0.0/24;
        real_ip_header X-Forwarded-For;
        real_ip_recursive on;
        allow 192.0.2.0/24;
        deny all;
      requests: ['/ | X-Forwarded-For: 192.0.2.9, 10.242.0.5', '/']

    # Auth servers
    - auth: |
        proxy_set_header X-Forwarded-Method $request_method;
        proxy_set_header X-Args "[$args]";
      requests: ['PUT /a?b=1 | Body: 3']
    - configuration: |
        auth_request_set $user $upstream_http_x_user;
        auth_request_set $token $upstream_cookie_token;
        auth_request_set $code $upstream_status;
        proxy_set_header X-User "$user $token";
        add_header X-Code $code always;
      auth: ''
      requests: ['/', '/ | X-User: forged', '/ | X-Auth: 403']
    - auth: |
        if ($request_method = OPTIONS) { return 200; }
        if ($request_uri = /no) { return 403; }
      requests: ['OPTIONS / | X-Auth: 401', '/ | X-Auth: 401', '/no']
    - configuration: |
        proxy_set_header X-Shared $shared;
      auth: |
        set $shared from-auth;
        proxy_method POST;
      requests: ['/']
    - configuration: |
        proxy_set_header X-Never "[$never]";
      auth: |
        auth_request_set $never $upstream_http_x_user;
      requests: ['/']
    - server: |
        location @refused { default_type application/json; return 429 $who; }
      configuration: |
        auth_request_set $who $upstream_http_x_user;
        error_page 403 = @refused;
        error_page 401 https://in.test/?rd=$request_uri;
      auth: ''
      requests: ['/ | X-Auth: 403', '/ | X-Auth: 401']

    # Error pages
    - server: |
        location = /page { return 200 "$request_method page"; }
      configuration: |
        deny all;
        error_page 403 /page;
      requests: ['/', 'POST / | Body: 3']
    - server: |
        location = /page { return 202 $args; }
      configuration: |
        deny all;
        error_page 403 = /page?from=$arg_k;
      requests: ['/?k=1']
    - server: |
        location @named { return 404 $request_method; }
      configuration: |
        deny all;
        error_page 403 =200 @named;
      requests: ['POST /']
    - configuration: |
        proxy_intercept_errors on;
        error_page 404 =301 https://new.test/;
        add_header X-A 1;
      requests: ['/ | X-Status: 404', '/ | X-Status: 500']
    - configuration: |
        error_page 404 https://new.test/;
      requests: ['/ | X-Status: 404']
    - server: |
        error_page 503 /p/sorry;
        location /down { return 503; }
        location /text { return 503 text; }
      paths: ['/p']
      requests: ['/down', '/text']
    - server: |
        error_page 403 /sorry;
        if ($uri = /) { return 403; }
      requests: ['/']
    - server: |
        error_page 403 /again;
        location /again { return 404; }
        error_page 404 /;
      configuration: |
        deny all;
      requests: ['/']
    - server: |
        error_page 404 @missing;
      configuration: |
        return 404;
      requests: ['/']
    - server: |
        location @beta { rewrite ^ /p$uri last; }
      configuration: |
        error_page 418 = @beta;
        if ($request_uri ~ beta) { set $go $uri; }
        if ($go = /a) { return 418; }
      paths: ['/p']
      requests: ['POST /a?beta=1 | Body: 4']

    # Bodies
    - configuration: |
        sub_filter '</head>' '<base href="//$host/"></head>';
        sub_filter OLD new;
      requests: ['/', 'HEAD /', '/ | X-Type: application/json']
    - configuration: |
        sub_filter 'href="/' 'href="/app/';
        sub_filter_once off;
        sub_filter_types text/css;
        sub_filter_last_modified on;
      requests: ['/ | X-Type: text/css', '/ | X-Status: 404']
    - configuration: |
        sub_filter nginx us;
        sub_filter_types *;
        return 403;
      requests: ['/']
    - server: |
        client_max_body_size 10;
        location /small { return 200; }
      requests: ['POST /small | Body: 11', 'POST /small | Body: 10', 'POST / | Body: 11']

    # Heads
    - server: |
        underscores_in_headers on;
      requests: ['/ | X_Under: 1']
    - configuration: |
        proxy_buffers 8 16k;
      requests: ['/ | X_Under: 1']

- settings:
    http-snippet: |
      map $tier $limit { default 1; gold 100; }
      map $http_x_plan $tier { default basic; "" none; Pro gold; ~^ent(?<size>\d+) "big-$size"; ~*^(TRIAL) try-$1; \default odd; }
      map $http_x_site $site { hostnames; default other; a.test exact; *.a.test below; *.b.a.test deeper; .c.test both; www.* www; }
      map $uri $first { default $uri; }
      map $uri $latest { volatile; default $uri; }
      map $sent_http_content_type $lifetime { default off; ~^text/html epoch; text/css 1h; }
      geo $office { default no; 10.242.0.0/16 near; 10.242.0.9 yes; }
      geo $http_x_ip $far { 2001:db8::/32 six; }
      limit_req_zone $arg_k zone=slow:1m rate=1r/m;
      add_header X-Http 1;
      more_set_headers "X-Last: http" "X-Http: 0";
      proxy_hide_header X-Powered-By;
      deny 10.242.7.7;
    server-snippet: |
      more_set_headers "X-Last: server" "X-Server: 1";
      location = /everywhere { return 200 $host; }
      location ~ \.old$ { return 410; }
      if ($arg_stop) { return 403; }
    location-snippet: |
      proxy_set_header X-Tier $tier;
      more_set_headers "X-Last: location";
  cases:
    - requests: ['/', '/everywhere', '/a.old', '/?stop=1', '/ | From: 10.242.7.7']
    - configuration: |
        add_header X-Limit $limit;
      requests: ['/ | X-Plan: PRO', '/ | X-Plan: ent50', '/ | X-Plan: trial', '/ | X-Plan: default', '/ | X-Plan: x']
    - configuration: |
        return 200 $site;
      requests: ['/ | X-Site: a.test', '/ | X-Site: x.y.a.test', '/ | X-Site: x.b.a.test', '/ | X-Site: c.test', '/ | X-Site: x.c.test', '/ | X-Site: www.d.test', '/ | X-Site: ba.test']
    - configuration: |
        set $early "$first $latest";
        rewrite ^/a$ /b break;
        proxy_set_header X-Seen "$early $first $latest";
      requests: ['/a']
    - configuration: |
        expires $lifetime;
      requests: ['/', '/ | X-Type: text/css', '/ | X-Type: image/png']
    - configuration: |
        more_set_headers "X-Last: own" "X-Server: own";
        proxy_hide_header ETag;
        allow all;
      requests: ['/', '/ | From: 10.242.7.7']
    - server: |
        location ~ ^/a { return 202; }
        if ($arg_stop) { break; }
      requests: ['/a.old', '/?stop=1']
    - configuration: |
        return 200 "$office $far";
      requests: ['/', '/ | From: 10.242.0.9 | X-Ip: 2001:db8::1', '/ | From: 10.243.0.1 | X-Ip: junk']
    - configuration: |
        limit_req zone=slow burst=1 nodelay;
        limit_req_status 429;
      requests: ['/?k=a', '/?k=a', '/?k=a', '/?k=b', '/', '/']
    - annotations: {use-regex: 'true'}
      requests: ['/a.old', '/everywhere']
