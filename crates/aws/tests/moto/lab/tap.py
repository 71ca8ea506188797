"""Stands between narthex-aws and a server, so that a test sees each call and can interfere with it."""

import threading
from contextlib import closing, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs


@dataclass(frozen=True)
class Call:
    # Such as CreateRule, or PUT /api/v1/namespaces/default/services/web.
    action: str
    body: str

    @property
    def is_write(self):
        is_upkeep = "/events" in self.action or "/leases" in self.action
        return not (self.action.startswith(("Describe", "Get", "List", "GET")) or is_upkeep)


class Tap(ThreadingHTTPServer):
    """The observer's before() may answer in the server's place. Its after() may change or drop the answer."""

    def __init__(self, connect, observer, headers):
        super().__init__(("127.0.0.1", 0), Handler)
        self.connect, self.observer, self.headers = connect, observer, headers
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.socket.close()


class Handler(BaseHTTPRequestHandler):
    def relay(self):
        body, observer = self.rfile.read(int(self.headers.get("Content-Length", 0))), self.server.observer
        action = parse_qs(body.decode()).get("Action", [""])[0] or self.headers.get("X-Amz-Target", "").split(".")[-1]
        call = Call(action or f"{self.command} {self.path.split('?')[0]}", body.decode())
        with suppress(OSError), closing(self.server.connect()) as server:
            if "watch=true" in self.path:
                return self.stream(self.send_on(server, body))
            with observer.one_at_a_time:
                answer = observer.before(call)
                if not answer:
                    real = self.send_on(server, body)
                    answer = observer.after(call, (real.status, real.read()))
            if answer:
                self.send_response(answer[0])
                self.send_header("Content-Length", len(answer[1]))
                self.end_headers()
                self.wfile.write(answer[1])

    def send_on(self, server, body):
        server.request(self.command, self.path, body, {**self.headers, **self.server.headers})
        return server.getresponse()

    def stream(self, answer):
        self.send_response(answer.status)
        self.end_headers()
        with suppress(Exception):
            for line in answer:
                self.wfile.write(line)

    def log_message(self, *_):
        pass

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay


def error(status, code, message):
    """As Elastic Load Balancing gives one."""
    return (
        status,
        f"<ErrorResponse><Error><Code>{code}</Code><Message>{message}</Message></Error></ErrorResponse>".encode(),
    )
