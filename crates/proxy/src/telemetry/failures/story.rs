//! One failure, in the words that the log and the status page show.

use std::fmt;
use std::net::IpAddr;
use std::time::SystemTime;

use narthex_model::{Attempt, Exchange, FailureReason, ObjectRef, Template, Variable};
use tracing::Level;

const MAX_NAME: usize = 255;
const MAX_PATH: usize = 512;
const MAX_DETAIL: usize = 1024;
const MAX_ATTEMPTS: usize = 8;

/// Every text in it is cut to a limit and has no control character. None holds a query or a header,
/// but for the request's ID. What is unknown is empty.
#[derive(Debug)]
pub struct FailureStory {
    /// Its place among this process's failures, from 1.
    pub number: u64,
    pub time: SystemTime,
    /// `None` if the pod itself answered with an error.
    pub reason: Option<FailureReason>,
    /// `None` for a connection.
    pub status: Option<u16>,
    pub client: IpAddr,
    pub request_id: String,
    pub method: String,
    pub host: String,
    pub path: String,
    /// The Ingress or route. It is the canary's if one took the request.
    pub object: Option<ObjectRef>,
    pub service: String,
    /// The last that was tried.
    pub pod: String,
    /// The setting that has asked for the refusal.
    pub by: String,
    pub detail: String,
    /// Each pod that failed it, and how.
    pub attempts: Vec<String>,
}

impl FailureStory {
    pub(super) fn of_connection(
        reason: FailureReason,
        client: IpAddr,
        host: Option<&str>,
        detail: &dyn fmt::Display,
    ) -> Self {
        Self {
            reason: Some(reason),
            host: inert(host.unwrap_or_default(), MAX_NAME),
            detail: inert(detail.to_string(), MAX_DETAIL),
            ..Self::empty(client)
        }
    }

    pub(super) fn of_stream(exchange: &Exchange) -> Self {
        let record = &exchange.record;
        let failure = record.failure.as_deref();
        let origin = exchange.canary.or(exchange.origin);
        let server_name = exchange.connection.tls.as_ref().and_then(|tls| tls.server_name.as_ref());
        Self {
            reason: failure.map(|failure| failure.reason),
            host: inert(server_name.map_or("", String::as_str), MAX_NAME),
            object: origin.and_then(|origin| origin.object.clone()),
            service: origin.map(|origin| origin.service.clone()).unwrap_or_default(),
            pod: record.attempts.last().map(pod).unwrap_or_default(),
            by: failure.and_then(|it| it.by.as_ref()).map(ToString::to_string).unwrap_or_default(),
            detail: inert(failure.and_then(|it| it.detail.as_deref()).unwrap_or(""), MAX_DETAIL),
            attempts: record.attempts.iter().filter_map(outcome).take(MAX_ATTEMPTS).collect(),
            ..Self::empty(exchange.client())
        }
    }

    pub(super) fn of_request(exchange: &Exchange, stderr: &[u8]) -> Self {
        let (method, target) = match &exchange.record.malformed_line {
            Some(line) => {
                let mut words = line.split(|&byte| byte == b' ');
                let method = words.next().unwrap_or_default();
                // Any other line may be the middle of a body, or a URL with a password.
                match words.next() {
                    Some(target) if target.starts_with(b"/") => (method, target),
                    _ => Default::default(),
                }
            }
            None => (exchange.request.method.as_str().as_bytes(), &exchange.request.target[..]),
        };
        let path = target.split(|byte| b"?#".contains(byte)).next().unwrap_or_default();
        let mut story = Self {
            status: exchange.response.as_ref().map(|head| head.status.as_u16()),
            request_id: inert(Template::from(Variable::RequestId).render(exchange), MAX_NAME),
            method: inert(method, MAX_NAME),
            path: inert(without_session(path), MAX_PATH),
            ..Self::of_stream(exchange)
        };
        if !exchange.host_name().is_empty() {
            story.host = inert(exchange.host_name(), MAX_NAME);
        }
        if !stderr.is_empty() {
            let joint = if story.detail.is_empty() { "" } else { "; " };
            story.detail += &format!("{joint}{}", inert(stderr.trim_ascii(), MAX_DETAIL));
        }
        story
    }

    fn empty(client: IpAddr) -> Self {
        Self {
            number: 0,
            time: SystemTime::now(),
            reason: None,
            status: None,
            client,
            request_id: String::new(),
            method: String::new(),
            host: String::new(),
            path: String::new(),
            object: None,
            service: String::new(),
            pod: String::new(),
            by: String::new(),
            detail: String::new(),
            attempts: Vec::new(),
        }
    }

    /// The message is narthex's own. All that others wrote is in fields, which the log quotes.
    pub(super) fn log(&self, message: &str) {
        let (ingress, route) = match &self.object {
            Some(object) if object.is_route() => (String::new(), object.to_string()),
            Some(object) => (object.name.to_string(), String::new()),
            None => Default::default(),
        };
        let attempts = self.attempts.join("; ");
        macro_rules! line {
            ($level:expr) => {
                tracing::event!(
                    $level,
                    reason = self.reason.map(FailureReason::name),
                    status = self.status,
                    method = known(&self.method),
                    host = known(&self.host),
                    path = known(&self.path),
                    client = self.client.to_string(),
                    ingress = known(&ingress),
                    route = known(&route),
                    service = known(&self.service),
                    pod = known(&self.pod),
                    request_id = known(&self.request_id),
                    by = known(&self.by),
                    detail = known(&self.detail),
                    attempts = known(&attempts),
                    "{message}"
                )
            };
        }
        if self.is_about_client() { line!(Level::INFO) } else { line!(Level::WARN) }
    }

    /// Any port on the internet has such failures all day.
    fn is_about_client(&self) -> bool {
        use FailureReason::{ConnectionLimited, RateLimited, TooManyConnections};
        match self.reason {
            Some(RateLimited | ConnectionLimited) => true,
            Some(TooManyConnections) | None => false,
            Some(_) if !self.attempts.is_empty() => false,
            Some(_) => self.status.is_none_or(|status| status < 500) && self.pod.is_empty(),
        }
    }
}

fn known(text: &str) -> Option<&str> {
    if text.is_empty() { None } else { Some(text) }
}

fn pod(attempt: &Attempt) -> String {
    match attempt.fault.as_ref().and_then(|fault| fault.pod.as_ref()) {
        Some(name) => format!("{} ({name})", attempt.endpoint),
        None => attempt.endpoint.to_string(),
    }
}

/// `None` for an attempt that went well.
fn outcome(attempt: &Attempt) -> Option<String> {
    let what = match &attempt.fault.as_ref()?.problem {
        Some(problem) => inert(problem, MAX_NAME),
        None => format!("it answered {}", attempt.status?.as_u16()),
    };
    Some(format!("{}: {what}", pod(attempt)))
}

/// Java's servers put a session into the path, as in `/cart;jsessionid=1`.
fn without_session(path: &[u8]) -> &[u8] {
    path.split(|&byte| byte == b';').next().unwrap_or_default()
}

/// Text that can neither begin a line nor steer a terminal.
fn inert(bytes: impl AsRef<[u8]>, max_bytes: usize) -> String {
    let bytes = bytes.as_ref();
    let mut text = String::new();
    for letter in String::from_utf8_lossy(&bytes[..bytes.len().min(max_bytes)]).chars() {
        text.push(if letter.is_control() { ' ' } else { letter });
    }
    if bytes.len() > max_bytes {
        text.push('…');
    }
    text
}
