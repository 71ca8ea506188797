//! Headless Chromium, driven through WebDriver.

use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Request, eventually};

const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";

pub(crate) struct Browser {
    driver: Child,
    session: String,
    _home: TempDir,
}

impl Browser {
    pub(crate) fn start() -> Self {
        Self::with_flags(&["--disable-quic"])
    }

    pub(crate) fn with_flags(more: &[&str]) -> Self {
        let home = TempDir::new().unwrap();
        let mut command = Command::new("chromedriver");
        command
            .arg("--port=9515")
            .env("HOME", home.path())
            .env("TMPDIR", home.path())
            .stdout(Stdio::null());
        let driver = command.spawn().expect("the tests need Chromium and chromedriver");
        eventually("chromedriver is up", || request("/status").try_send().is_ok());
        // A test is the root of its namespace, and as root Chromium has no sandbox.
        let flags = [
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
        ];
        let flags = [&flags, more].concat();
        let options =
            json!({"capabilities": {"alwaysMatch": {"goog:chromeOptions": {"args": flags}}}});
        let session = call("/session", &options)["sessionId"].as_str().unwrap().into();
        Self { driver, session, _home: home }
    }

    pub(crate) fn open(&self, url: &str) {
        self.command("url", json!({"url": url}));
    }

    /// As on a screen of so many pixels. A window cannot be made as narrow as a phone.
    pub(crate) fn set_width(&self, width: u32) {
        let screen =
            json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false});
        self.command(
            "goog/cdp/execute",
            json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": screen}),
        );
    }

    /// The rendered text of each element that the selector finds.
    pub(crate) fn texts(&self, selector: &str) -> Vec<String> {
        let script =
            format!("[...document.querySelectorAll({selector:?})].map(it => it.innerText)");
        serde_json::from_value(self.evaluate(&script)).unwrap()
    }

    pub(crate) fn evaluate(&self, expression: &str) -> Value {
        self.command("execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    /// Types into a field, and presses Enter.
    pub(crate) fn submit(&self, selector: &str, text: &str) {
        self.navigate(selector, "value", json!({"text": format!("{text}\u{e007}")}));
    }

    pub(crate) fn follow(&self, selector: &str) {
        self.navigate(selector, "click", json!({}));
    }

    fn navigate(&self, selector: &str, action: &str, arguments: Value) {
        let element = self.command("element", json!({"using": "css selector", "value": selector}));
        let before = self.evaluate("location.href");
        self.command(
            &format!("element/{}/{action}", element[ELEMENT].as_str().unwrap()),
            arguments,
        );
        eventually("the next page has loaded", || {
            self.evaluate("location.href") != before
                && self.evaluate("document.readyState") == "complete"
        });
    }

    fn command(&self, path: &str, body: Value) -> Value {
        call(&format!("/session/{}/{path}", self.session), &body)
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _closed = request(&format!("/session/{}", self.session)).method("DELETE").try_send();
        self.driver.kill().unwrap();
        self.driver.wait().unwrap();
    }
}

fn request(path: &str) -> Request {
    Request::new(path).address("127.0.0.1").port(9515).host("localhost")
}

fn call(path: &str, body: &Value) -> Value {
    let response = request(path).body(body.to_string()).method("POST").send();
    assert_eq!(response.status, 200, "{}", response.text());
    serde_json::from_slice::<Value>(&response.body).unwrap()["value"].take()
}
