# As cases.yaml, for passes, the cache, and how a response is delivered. other.test is the second pod.
# Under /static the first pod's responses are not private, and it adds each header that X-Send gives it.

- settings:
    http-snippet: |
      upstream pair { server other.test:8080; server 10.244.0.250:8080 down; keepalive 4; }
      upstream spare { server other.test:9; server other.test:8080 backup; }
      proxy_cache_path cache levels=1:2 keys_zone=pages:1m max_size=10m inactive=1h use_temp_path=off;
      map $upstream_http_content_type $is_page { default 0; ~html 1; }
  cases:

    # The URI that a pass sends
    - configuration: |
        if ($request_uri ~ "^/q(/.*)") { proxy_pass http://upstream_balancer$1; break; }
      requests: ['/q/api/%2F/jobs?page=2', '/q', '/q/', '/other']
    - server: |
        location /a { proxy_pass http://other.test:8080; }
      requests: ['/a', '/a/', '/a/b%2Fc?x=%2F', '/a//b/../c', '/a/x%20y', '/a/%7B{', '/a?x=1', '/ab', 'POST /a/p | Body: 5']
    - server: |
        location /a/ { proxy_pass http://other.test:8080/; }
      requests: ['/a', '/a/', '/a/b%2Fc?x=%2F', '/a//b/../c', '/a/x%20y', '/a/%7B{', '/a?x=1', '/ab', 'POST /a/p | Body: 5']
    - server: |
        location /a { proxy_pass http://other.test:8080/new/; }
      requests: ['/a', '/a/', '/a/b%2Fc?x=%2F', '/a//b/../c', '/a/x%20y', '/a/%7B{', '/a?x=1', '/ab', 'POST /a/p | Body: 5']
    - server: |
        location = /a { proxy_pass http://other.test:8080/check?y=2; }
      requests: ['/a', '/a?x=1']
    - server: |
        location /a { proxy_pass http://other.test:8080$request_uri; }
      requests: ['/a', '/a/', '/a/b%2Fc?x=%2F', '/a//b/../c', '/a/x%20y', '/a/%7B{', '/a?x=1', '/ab', 'POST /a/p | Body: 5']
    - server: |
        location /a { set $to http://other.test:8080; proxy_pass $to; }
      requests: ['/a/b?x=1']
    - server: |
        location /a/ { set $to other.test:8080; proxy_pass http://$to/fixed; }
      requests: ['/a/b?x=1']
    - server: |
        location ~ ^/a/(.*) { proxy_pass http://other.test:8080/$1$is_args$args; }
      requests: ['/a/b?x=1', '/a/']
    - server: |
        location /a/ { rewrite ^/a/old/(.*) /new/$1 break; proxy_pass http://other.test:8080/base/; }
      requests: ['/a/old/x%20y?x=1', '/a/other']
    - server: |
        location /b { rewrite ^/b(.*) /a$1 last; }
        location /a { proxy_pass http://other.test:8080/z; }
      requests: ['/b/x%20y']
    - server: |
        location /a/ { proxy_pass http://other.test:8080; }
        location = /a { return 200 own; }
      requests: ['/a', '/a/x']
    - server: |
        location /a { proxy_pass $arg_to; }
      requests: ['/a?to=ftp://x', '/a?to=', '/a?to=http://absent.test']

    # Where a pass stands, and what it inherits
    - configuration: |
        if ($arg_go) { proxy_pass http://other.test:8080; }
        if ($arg_late) { add_header X-Late 1; }
      requests: ['/', '/?go=1', '/?go=1&late=1']
    - configuration: |
        limit_except GET { proxy_pass http://other.test:8080; }
      requests: ['/', 'POST /']
    - configuration: |
        deny 10.242.7.7;
        proxy_set_header X-Own 1;
        location ~ /push$ { proxy_request_buffering off; proxy_pass http://upstream_balancer; }
      requests: ['/x.git/push | X-Forwarded-For: 1.2.3.4', '/x.git/push | From: 10.242.7.7']
    - configuration: |
        location /a { proxy_set_header X-Own 1; proxy_pass http://other.test:8080; }
      requests: ['/a/x']
    - server: |
        location /a { proxy_pass http://other.test:8080; location /a/b { } }
      requests: ['/a/b', '/a/c']
    - server: |
        proxy_set_header X-Outer $proxy_host;
        location /a { proxy_pass http://other.test:8080; }
        location /b { proxy_http_version 1.1; proxy_set_header Host $host; proxy_pass http://other.test:8080; }
      requests: ['/a | X-Forwarded-For: 1.2.3.4', '/b']
    - configuration: |
        proxy_intercept_errors on;
        error_page 404 = @other;
      server: |
        location @other { proxy_pass http://other.test:8080; }
      requests: ['/ | X-Status: 404', '/']
    - server: |
        location /a { proxy_pass http://pair; }
        location /b { proxy_pass http://spare; }
      requests: ['/a', '/b', 'POST /b | Body: 3']
    - server: |
        location /a { set $group pair; proxy_pass http://$group/x; }
      requests: ['/a']
    - server: |
        set $proxy_upstream_name shop-web-80;
        location /a/ { proxy_pass http://upstream_balancer/new/; }
        location /b { proxy_pass http://upstream_balancer; }
        location /c { proxy_redirect http://pod/ /c/; proxy_pass http://upstream_balancer; }
      requests:
        - '/a/ | X-Status: 302 | X-Send: Location: http://upstream_balancer/new/in'
        - '/b | X-Status: 302 | X-Send: Location: http://upstream_balancer/in'
        - '/c | X-Status: 302 | X-Send: Location: http://pod/in'

    # Mirrors and auth_request
    - configuration: |
        mirror /_copy;
      server: |
        location = /_copy { internal; proxy_pass http://other.test:8080$request_uri; }
      requests: ['/a?x=1 | Copies: 2', 'POST /a | Body: 5 | Copies: 2', '/_copy']
    - configuration: |
        mirror /_one; mirror /_two; mirror_request_body off;
      server: |
        location /_one { internal; proxy_pass http://other.test:8080; }
        location /_two { internal; proxy_set_header X-Was $request_uri; proxy_pass http://other.test:8080/second; }
      requests: ['/a?x=1 | Copies: 3']
    - configuration: |
        auth_request /_auth;
        auth_request_set $user $upstream_http_x_user;
        proxy_set_header X-User $user;
      server: |
        location = /_auth {
          internal; proxy_pass http://other.test:8080/check; proxy_pass_request_body off;
          proxy_set_header Content-Length ""; proxy_set_header X-Original-URI $request_uri; proxy_set_header X-Method $request_method;
        }
      requests: ['/a?x=1', 'POST /a | Body: 5', '/a | X-Auth: 401', '/a | X-Auth: 403', '/a | X-Auth: 302', '/_auth']
    - server: |
        auth_request /_auth;
        auth_request_set $user $upstream_http_x_user;
        add_header X-Was $user;
        error_page 401 = @login;
        location @login { return 302 /open; }
        location /open { auth_request off; proxy_pass http://other.test:8080; }
        location = /_auth {
          internal; proxy_pass http://other.test:8080/check; proxy_pass_request_body off;
          proxy_set_header Content-Length ""; proxy_set_header X-Original-URI $request_uri; proxy_set_header X-Method $request_method;
        }
      paths: ['/p']
      requests: ['/', '/ | X-Auth: 401', '/open', '/p/x']
    - configuration: |
        auth_request /_auth;
      server: |
        location = /_auth { if ($http_x_key) { return 204; } return 403; }
      requests: ['/ | X-Key: 1', '/']
    - server: |
        location /a { auth_request /_auth; auth_request_set $user $upstream_http_x_user; proxy_pass http://other.test:8080/$user; }
        location = /_auth {
          internal; proxy_pass http://other.test:8080/check; proxy_pass_request_body off;
          proxy_set_header Content-Length ""; proxy_set_header X-Original-URI $request_uri; proxy_set_header X-Method $request_method;
        }
      requests: ['/a']
    - server: |
        auth_request off;
      auth: ''
      requests: ['/ | X-Auth: 401']
    - configuration: |
        satisfy any; allow 10.242.7.7; deny all; auth_request /_auth;
      server: |
        location = /_auth {
          internal; proxy_pass http://other.test:8080/check; proxy_pass_request_body off;
          proxy_set_header Content-Length ""; proxy_set_header X-Original-URI $request_uri; proxy_set_header X-Method $request_method;
        }
      requests: ['/ | X-Auth: 403', '/ | X-Auth: 403 | From: 10.242.7.7']

    # Cookies, charsets and framing
    - configuration: |
        proxy_cookie_flags ~ secure samesite=none;
      requests: ['/ | X-Send: Set-Cookie: Two=2;secure;  samesite=LAX ; HttpOnly | X-Send: Set-Cookie: bare']
    - configuration: |
        proxy_cookie_flags two nosecure nohttponly samesite=lax;
        proxy_cookie_flags ~^S httponly;
        proxy_cookie_flags sid secure;
      requests: ['/ | X-Send: Set-Cookie: Two=2;secure;  samesite=LAX ; HttpOnly | X-Send: Set-Cookie: bare']
    - server: |
        proxy_cookie_flags sid $arg_f;
      requests: ['/?f=secure', '/?f=nonsense', '/']
    - configuration: |
        proxy_cookie_flags off;
      server: |
        proxy_cookie_flags ~ nosamesite secure;
      requests: ['/ | X-Send: Set-Cookie: Two=2;secure;  samesite=LAX ; HttpOnly | X-Send: Set-Cookie: bare']
    - server: |
        charset utf-8;
        location /own { return 200 text; }
        location /gone { return 404; }
      requests:
        - '/ | X-Type: text/plain'
        - '/ | X-Type: text/css'
        - '/ | X-Type: text/html; charset=koi8-r'
        - '/ | X-Type: text/plain; x=1'
        - '/ | X-Type: text/html | X-Status: 302'
        - '/ | X-Type: text/html | X-Status: 500'
        - '/own'
        - '/gone'
    - configuration: |
        charset utf-8; charset_types text/css;
      requests:
        - '/ | X-Type: text/plain'
        - '/ | X-Type: text/css'
        - '/ | X-Type: text/html; charset=koi8-r'
        - '/ | X-Type: text/plain; x=1'
        - '/ | X-Type: text/html | X-Status: 302'
        - '/ | X-Type: text/html | X-Status: 500'
    - configuration: |
        charset off;
      server: |
        charset utf-8;
      requests: ['/ | X-Type: text/plain']
    - configuration: |
        proxy_ignore_headers X-Accel-Redirect;
      requests: ['/ | X-Send: X-Accel-Redirect: /b']

    # What the cache stores
    - configuration: |
        proxy_buffering on; proxy_cache pages; proxy_cache_key $host$request_uri;
        add_header X-Cache $upstream_cache_status always;
        proxy_cache_valid 200 1h;
      requests:
        - '/static/a'
        - '/static/a'
        - '/static/a?x=1'
        - '/static/a?x=1'
        - 'HEAD /static/b'
        - 'HEAD /static/b'
        - '/static/b'
        - '/static/b'
        - 'POST /static/a'
        - 'POST /static/a'
        - '/private'
        - '/private'
        - '/static/c | X-Status: 404'
        - '/static/c | X-Status: 404'
    - configuration: |
        proxy_buffering on; proxy_cache pages; proxy_cache_key $host$request_uri;
        add_header X-Cache $upstream_cache_status always;
      requests:
        - '/static/0 | X-Send: Cache-Control: max-age=60'
        - '/static/0 | X-Send: Cache-Control: max-age=60'
        - '/static/1 | X-Send: Cache-Control: max-age=0'
        - '/static/1 | X-Send: Cache-Control: max-age=0'
        - '/static/2 | X-Send: Cache-Control: s-maxage=60, max-age=0'
        - '/static/2 | X-Send: Cache-Control: s-maxage=60, max-age=0'
        - '/static/3 | X-Send: Cache-Control: public'
        - '/static/3 | X-Send: Cache-Control: public'
        - '/static/4 | X-Send: Cache-Control: max-age=soon'
        - '/static/4 | X-Send: Cache-Control: max-age=soon'
        - '/static/5 | X-Send: Expires: Fri, 01 Jan 2100 00:00:00 GMT'
        - '/static/5 | X-Send: Expires: Fri, 01 Jan 2100 00:00:00 GMT'
        - '/static/6 | X-Send: Expires: 0'
        - '/static/6 | X-Send: Expires: 0'
        - '/static/7 | X-Send: Cache-Control: max-age=60 | X-Send: Expires: 0'
        - '/static/7 | X-Send: Cache-Control: max-age=60 | X-Send: Expires: 0'
        - '/static/8 | X-Send: X-Accel-Expires: 60 | X-Send: Cache-Control: no-cache'
        - '/static/8 | X-Send: X-Accel-Expires: 60 | X-Send: Cache-Control: no-cache'
        - '/static/9 | X-Send: X-Accel-Expires: 0 | X-Send: Cache-Control: max-age=60'
        - '/static/9 | X-Send: X-Accel-Expires: 0 | X-Send: Cache-Control: max-age=60'
    - configuration: |
        proxy_buffering on; proxy_cache pages; proxy_cache_key $host$request_uri;
        add_header X-Cache $upstream_cache_status always;
        proxy_cache_valid 200 1h;
      requests:
        - '/static/0 | X-Send: Cache-Control: no-store'
        - '/static/0 | X-Send: Cache-Control: no-store'
        - '/static/1 | X-Send: Cache-Control: No-Cache'
        - '/static/1 | X-Send: Cache-Control: No-Cache'
        - '/static/2 | X-Send: Cache-Control: max-age=60, private'
        - '/static/2 | X-Send: Cache-Control: max-age=60, private'
        - '/static/3 | X-Send: Set-Cookie: a=1'
        - '/static/3 | X-Send: Set-Cookie: a=1'
        - '/static/4 | X-Send: Vary: *'
        - '/static/4 | X-Send: Vary: *'
        - '/static/5 | X-Send: X-Accel-Buffering: no'
        - '/static/5 | X-Send: X-Accel-Buffering: no'
    - configuration: |
        proxy_buffering on; proxy_cache pages; proxy_cache_key $host$request_uri;
        add_header X-Cache $upstream_cache_status always;
        proxy_cache_valid 200 1h; proxy_hide_header Set-Cookie;
        proxy_ignore_headers Cache-Control Set-Cookie Expires X-Accel-Expires Vary;
      requests:
        - '/private'
        - '/private'
        - '/static/0 | X-Send: Expires: 0'
        - '/static/0 | X-Send: Expires: 0'
        - '/static/1 | X-Send: X-Accel-Expires: 0'
        - '/static/1 | X-Send: X-Accel-Expires: 0'
        - '/static/2 | X-Send: Vary: *'
        - '/static/2 | X-Send: Vary: *'
    - configuration: |
        proxy_buffering on; proxy_cache pages; proxy_cache_key $host$request_uri;
        add_header X-Cache $upstream_cache_status always;
        proxy_cache_valid 1h; proxy_cache_valid 404 0;
      requests:
        - '/static/200 | X-Status: 200'
        - '/static/200 | X-Status: 200'
        - '/static/410 | X-Status: 410'
        - '/static/410 | X-Status: 410'
        - '/static/301 | X-Status: 301'
        - '/static/301 | X-Status: 301'
        - '/static/404 | X-Status: 404'
        - '/static/404 | X-Status: 404'
        - '/static/500 | X-Status: 500'
        - '/static/500 | X-Status: 500'
    - configuration: |
        proxy_buffering on; proxy_cache pages; proxy_cache_key $host$request_uri;
        add_header X-Cache $upstream_cache_status always;
        proxy_cache_valid any 1h;
      requests:
        - '/static/410 | X-Status: 410'
        - '/static/410 | X-Status: 410'
        - '/static/404 | X-Status: 404'
        - '/static/404 | X-Status: 404'
        - '/static/500 | X-Status: 500'
        - '/static/500 | X-Status: 500'
    - configuration: |
        proxy_buffering on; proxy_cache pages; proxy_cache_key $host$request_uri;
        add_header X-Cache $upstream_cache_status always;
        proxy_cache_valid 200 1h;
      requests:
        - '/static/v | Accept-Language: de, en | X-Send: Vary: Accept-Language, X-Who'
        - '/static/v | Accept-Language: de,en | X-Send: Vary: Accept-Language, X-Who'
        - '/static/v | Accept-Language: fr | X-Send: Vary: Accept-Language, X-Who'
        - '/static/v | X-Send: Vary: Accept-Language, X-Who'
        - '/static/v | X-Who: ann | X-Send: Vary: Accept-Language, X-Who'
        - '/static/v | Accept-Language: fr | X-Send: Vary: Accept-Language, X-Who'
        - '/static/v | X-Who: ann | X-Send: Vary: Accept-Language, X-Who'
        - '/static/v | X-Send: Vary: Accept-Language, X-Who'
    - configuration: |
        proxy_buffering on; proxy_cache pages; proxy_cache_key $host$request_uri;
        add_header X-Cache $upstream_cache_status always;
        proxy_cache_valid 200 1h; proxy_cache_bypass $http_x_fresh; proxy_no_cache $http_x_secret;
      requests:
        - '/static/a | X-Fresh: 1'
        - '/static/a'
        - '/static/a | X-Fresh: 0'
        - '/static/b | X-Secret: 1'
        - '/static/b'
        - '/static/b | X-Secret: 1'
    - configuration: |
        proxy_buffering on; proxy_cache pages; proxy_cache_key $host$request_uri;
        add_header X-Cache $upstream_cache_status always;
        proxy_cache_valid 200 1h; proxy_no_cache $is_page;
      requests: ['/static/a', '/static/a', '/static/b | X-Type: text/css', '/static/b | X-Type: text/css']
    - configuration: |
        proxy_buffering on; proxy_cache pages; proxy_cache_key $host$request_uri;
        add_header X-Cache $upstream_cache_status always;
        proxy_cache_valid 200 1h; proxy_cache_methods GET HEAD POST;
      requests: ['POST /static/a', 'POST /static/a']
    - configuration: |
        proxy_buffering on; proxy_cache pages; proxy_cache_key $host$request_uri;
        add_header X-Cache $upstream_cache_status always;
        proxy_cache_valid 200 1h; proxy_cache_min_uses 2;
      requests: ['/static/a', '/static/a', '/static/a']
    - configuration: |
        proxy_buffering off;
      server: |
        proxy_cache pages; proxy_cache_key $host$uri; proxy_cache_valid 1h;
        add_header X-Cache $upstream_cache_status;
      requests: ['/static/a', '/static/a']
    - server: |
        proxy_cache pages; proxy_cache_valid 1h; add_header X-Cache $upstream_cache_status;
        location /static { set $proxy_upstream_name shop-web-80; proxy_pass http://upstream_balancer; }
      requests: ['/static/k?x=1', '/static/k?x=2', '/static/k?x=1']

    # Conditions and ranges
    - configuration: |
        proxy_buffering on; proxy_cache pages; proxy_cache_key $host$request_uri;
        add_header X-Cache $upstream_cache_status always;
        proxy_cache_valid 200 1h;
      requests:
        - '/static/a | If-None-Match: "v1"'
        - '/static/a | If-None-Match: "v0", W/"v1"'
        - '/static/a | If-None-Match: "v0"'
        - '/static/a | If-Modified-Since: Mon, 01 Jan 2024 00:00:00 GMT'
        - '/static/a | If-Modified-Since: Tue, 02 Jan 2024 00:00:00 GMT'
        - '/static/a | If-Match: "v1"'
        - '/static/a | If-Match: "v0"'
        - '/static/a | If-Unmodified-Since: Sun, 31 Dec 2023 00:00:00 GMT'
    - configuration: |
        proxy_buffering on; proxy_cache pages; proxy_cache_key $host$request_uri;
        add_header X-Cache $upstream_cache_status always;
        proxy_cache_valid 200 1h;
      requests:
        - '/static/a | X-Send: Accept-Ranges: bytes | Range: bytes=2-5'
        - '/static/a | X-Send: Accept-Ranges: bytes | X-Whole: 1'
        - '/static/a | X-Send: Accept-Ranges: bytes | Range: bytes=50-'
        - '/static/a | X-Send: Accept-Ranges: bytes | Range: bytes=-3'
        - '/static/a | X-Send: Accept-Ranges: bytes | Range: bytes=0-999'
        - '/static/a | X-Send: Accept-Ranges: bytes | Range: lines=1-2'
        - '/static/a | X-Send: Accept-Ranges: bytes | Range: bytes=2-5 | If-Range: "v1"'
        - '/static/a | X-Send: Accept-Ranges: bytes | Range: bytes=2-5 | If-Range: "v0"'
        - '/static/a | X-Send: Accept-Ranges: bytes | Range: bytes=2-5 | If-Range: Mon, 01 Jan 2024 00:00:00 GMT'
    - configuration: |
        proxy_buffering on; proxy_cache pages; proxy_cache_key $host$request_uri;
        add_header X-Cache $upstream_cache_status always;
        proxy_cache_valid 200 1h; proxy_cache_max_range_offset 4;
      requests: ['/static/a | Range: bytes=9-20', '/static/a | Range: bytes=9-20']

    # Expired responses. One that has expired in 1970 is stored all the same
    - configuration: |
        proxy_buffering on; proxy_cache pages; proxy_cache_key $host$request_uri;
        add_header X-Cache $upstream_cache_status always;
        proxy_cache_valid 200 1h;
      requests:
        - '/static/a | X-Send: X-Accel-Expires: @1'
        - '/static/a | X-Send: X-Accel-Expires: @1'
        - '/static/a | X-Status: 500'
        - '/static/a'
        - '/static/a'
    - configuration: |
        proxy_buffering on; proxy_cache pages; proxy_cache_key $host$request_uri;
        add_header X-Cache $upstream_cache_status always;
        proxy_cache_valid 200 1h; proxy_cache_use_stale error http_503;
      requests: ['/static/a | X-Send: X-Accel-Expires: @1', '/static/a | X-Status: 503', '/static/a | X-Status: 404']
    - configuration: |
        proxy_buffering on; proxy_cache pages; proxy_cache_key $host$request_uri;
        add_header X-Cache $upstream_cache_status always;
        proxy_cache_valid 200 1h; proxy_cache_revalidate on;
      requests:
        - '/static/a | X-Send: X-Accel-Expires: @1'
        - '/static/a | X-Send: X-Accel-Expires: @1'
        - '/static/a | X-Current: 1 | X-Send: Cache-Control: max-age=60'
        - '/static/a'
    - configuration: |
        proxy_buffering on; proxy_cache pages; proxy_cache_key $host$request_uri;
        add_header X-Cache $upstream_cache_status always;
        proxy_cache_valid 200 1h; proxy_cache_use_stale updating; proxy_cache_background_update on;
      requests: ['/static/a | X-Send: X-Accel-Expires: @1', '/static/a | Copies: 1']
