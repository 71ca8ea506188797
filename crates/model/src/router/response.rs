//! Runs the steps of a response.

use std::num::NonZeroU16;

use crate::message::host::split_port;
use crate::{Exchange, Forward, Headers, Response, ResponseStep, SetHeader};

impl Exchange<'_> {
    /// Makes `head` the response, and takes it through the steps of the backend that it came from,
    /// of the whole proxy, and of the route.
    pub fn respond(&mut self, mut head: Response, from: Option<&Forward>) {
        self.pod_header_size = from.map_or(0, |_| head.headers.size());
        if !self.carried.is_empty() {
            head.headers.retain(|name| {
                !name.eq_ignore_ascii_case(b"content-type")
                    || self.carried.get("content-type").is_none()
            });
            self.carried.iter().for_each(|(name, value)| head.headers.append(name, value));
        }
        // What follows a 101 is no HTTP, which any other status would hide.
        if let Some(status) = self.rerouting.forced_status
            && head.status != http::StatusCode::SWITCHING_PROTOCOLS
        {
            head.status = status;
            head.reason = None;
        }
        // A refusal that an error route has turned into a page or a redirect is a way of routing.
        if self.rerouting.caught.is_some_and(|caught| caught.is_client_error())
            && head.status.as_u16() < 400
        {
            self.record.failure = None;
        }
        self.response = Some(head);
        self.run(from.map_or(&[], |forward| &forward.response));
        if let Some(head) = &mut self.response {
            std::mem::take(&mut self.cookies).add_to(&mut head.headers);
        }
        self.run(&self.settings.response);
        self.run(self.route.map_or(&[], |route| &route.response));
    }

    /// Tells a client whose own connection this is that it may use HTTP/3 (RFC 7838).
    pub fn offer_http3(&self, headers: &mut Headers) {
        // A proxy in front would pass the offer on to clients that it takes no QUIC from.
        let is_relayed = self.client != self.connection.peer.ip()
            || self.forwarded("x-forwarded-proto").is_some();
        let Some(authority) = self.request.headers.get("host").filter(|_| !is_relayed) else {
            return;
        };
        let dialled = || str::from_utf8(split_port(authority).1).ok()?.parse().ok();
        let port = self.settings.http3_port.or_else(dialled).map_or(443, NonZeroU16::get);
        // An offer of the pod's own is of a port that is not the proxy's.
        headers.remove("alt-svc");
        headers.append_with("Alt-Svc", |out| {
            out.extend_from_slice(b"h3=\":");
            out.extend_from_slice(itoa::Buffer::new().format(port).as_bytes());
            out.extend_from_slice(b"\"; ma=86400");
        });
    }

    fn run(&mut self, steps: &[ResponseStep]) {
        for step in steps {
            match step {
                ResponseStep::When(condition, steps) => {
                    if condition.holds(self).unwrap_or(false) {
                        self.run(steps);
                    }
                }
                ResponseStep::Set(SetHeader { name, value }) => {
                    let value = value.value(self);
                    self.edit(|headers| headers.set_or_remove(name, &value));
                }
                ResponseStep::Add(SetHeader { name, value }) => {
                    let value = value.value(self);
                    self.edit(|headers| {
                        headers.append_with(name, |out| out.extend_from_slice(&value))
                    });
                }
                ResponseStep::RemoveFamily(start) => {
                    self.edit(|headers| headers.remove_family(start))
                }
                ResponseStep::Expire(expiry) => {
                    let now = self.world.now();
                    self.edit(|headers| {
                        if let Some((expires, control)) = expiry.values(headers, now) {
                            headers.set("Expires", expires);
                            headers.set("Cache-Control", control);
                        }
                    });
                }
                ResponseStep::Remove(name) => self.edit(|headers| headers.remove(name)),
                ResponseStep::CopyFromAuth(name) => {
                    if let (Some(auth), Some(head)) = (&self.auth_response, &mut self.response) {
                        auth.headers
                            .get_all(name)
                            .for_each(|value| head.headers.append(&**name, value));
                    }
                }
                ResponseStep::Relocate { from, to } => {
                    let from = from.render(self);
                    let to = to.render(self);
                    self.edit(|headers| relocate(headers, &from, &to));
                }
                ResponseStep::CookieDomain { from, to } => self.edit_cookies("domain", |domain| {
                    let (dot, name) = domain.split_at(usize::from(domain.starts_with(b".")));
                    if !name.eq_ignore_ascii_case(from.trim_start_matches('.').as_bytes()) {
                        return None;
                    }
                    Some([dot, to.trim_start_matches('.').as_bytes()].concat())
                }),
                ResponseStep::CookiePath { from, to } => {
                    self.edit_cookies("path", |path| {
                        replace_start(path, from.as_bytes(), to.as_bytes())
                    });
                }
                ResponseStep::FlagCookies(all) => self.flag_cookies(all),
                ResponseStep::NameCharset { charset, types } => {
                    let charset = charset.value(self);
                    self.edit(|headers| name_charset(headers, &charset, types));
                }
            }
        }
    }

    fn edit(&mut self, change: impl FnOnce(&mut Headers)) {
        if let Some(head) = &mut self.response {
            change(&mut head.headers);
        }
    }

    fn edit_cookies(&mut self, attribute: &str, change: impl Fn(&[u8]) -> Option<Vec<u8>>) {
        let edit_attribute = |part: &[u8]| {
            let at = memchr::memchr(b'=', part)?;
            if !part[..at].trim_ascii().eq_ignore_ascii_case(attribute.as_bytes()) {
                return None;
            }
            Some([&part[..=at], &change(part[at + 1..].trim_ascii())?].concat())
        };
        self.edit(|headers| {
            headers.replace_values("set-cookie", |cookie| {
                let mut parts = cookie.split(|&byte| byte == b';');
                // The first part is the cookie itself, whatever its name.
                let mut edited = parts.next()?.to_vec();
                for part in parts {
                    edited.push(b';');
                    edited.extend_from_slice(edit_attribute(part).as_deref().unwrap_or(part));
                }
                Some(edited)
            });
        });
    }
}

fn name_charset(headers: &mut Headers, charset: &[u8], types: &[String]) {
    if charset.is_empty() || !headers.has_media_type(types) {
        return;
    }
    headers.replace_values("content-type", |value| {
        if value.contains(&b';') { None } else { Some([value, b"; charset=", charset].concat()) }
    });
}

fn relocate(headers: &mut Headers, from: &[u8], to: &[u8]) {
    headers.replace_values("location", |url| replace_start(url, from, to));
    headers.replace_values("refresh", |value| {
        let (delay, url) =
            value.split_at(value.windows(4).position(|key| key.eq_ignore_ascii_case(b"url="))? + 4);
        Some([delay, &replace_start(url, from, to)?].concat())
    });
}

fn replace_start(text: &[u8], from: &[u8], to: &[u8]) -> Option<Vec<u8>> {
    text.strip_prefix(from).map(|rest| [to, rest].concat())
}
