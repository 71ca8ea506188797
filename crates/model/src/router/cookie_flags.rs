//! Sets and clears `Secure`, `HttpOnly` and `SameSite` on a pod's cookies.

use crate::{CookieFlags, CookieName, Exchange};

/// Each flag, its attribute, and what that becomes. Of two flags for one attribute the first wins.
const FLAGS: [(&str, &str, Option<&str>); 8] = [
    ("secure", "secure", Some("Secure")),
    ("nosecure", "secure", None),
    ("httponly", "httponly", Some("HttpOnly")),
    ("nohttponly", "httponly", None),
    ("samesite=strict", "samesite", Some("SameSite=Strict")),
    ("samesite=lax", "samesite", Some("SameSite=Lax")),
    ("samesite=none", "samesite", Some("SameSite=None")),
    ("nosamesite", "samesite", None),
];

impl CookieFlags {
    pub fn is_flag(word: &str) -> bool {
        FLAGS.iter().any(|(flag, ..)| word.eq_ignore_ascii_case(flag))
    }

    fn is_for(&self, name: &[u8], exchange: &Exchange) -> bool {
        match &self.cookies {
            CookieName::Is(own) => own.value(exchange).eq_ignore_ascii_case(name),
            CookieName::Matches(pattern) => pattern.is_match(name).unwrap_or(false),
        }
    }
}

impl Exchange<'_> {
    pub(super) fn flag_cookies(&mut self, all: &[CookieFlags]) {
        let Some(head) = &self.response else { return };
        if head.headers.get("set-cookie").is_none() {
            return;
        }
        // Variables may read the response, so it stays in place meanwhile.
        let mut headers = head.headers.clone();
        headers.replace_values("set-cookie", |cookie| {
            let pair = cookie.split(|&byte| byte == b';').next()?;
            let name = pair[..memchr::memchr(b'=', pair)?].trim_ascii();
            let own = all.iter().find(|flags| flags.is_for(name, self))?;
            flagged(cookie, &Vec::from_iter(own.flags.iter().map(|flag| flag.render(self))))
        });
        if let Some(head) = &mut self.response {
            head.headers = headers;
        }
    }
}

/// `None` if no flag is valid.
fn flagged(cookie: &[u8], flags: &[Vec<u8>]) -> Option<Vec<u8>> {
    let is_given = |flag: &str| flags.iter().any(|it| it.eq_ignore_ascii_case(flag.as_bytes()));
    let mut changes = Vec::from_iter(FLAGS.iter().filter(|(flag, ..)| is_given(flag)));
    changes.dedup_by_key(|(_, attribute, _)| *attribute);
    if changes.is_empty() {
        return None;
    }
    let mut parts = cookie.split(|&byte| byte == b';').map(<[u8]>::trim_ascii);
    let pair = parts.next()?;
    let mut attributes = Vec::from_iter(parts);
    for (_, name, new) in changes {
        let is_it = |attribute: &[u8]| {
            let own = attribute.split(|&byte| byte == b'=').next().unwrap_or_default();
            own.trim_ascii().eq_ignore_ascii_case(name.as_bytes())
        };
        let Some(new) = new.map(str::as_bytes) else {
            attributes.retain(|attribute| !is_it(attribute));
            continue;
        };
        if !attributes.iter().any(|attribute| is_it(attribute)) {
            attributes.push(new);
        }
        for old in attributes.iter_mut().filter(|old| is_it(old)) {
            if !old.eq_ignore_ascii_case(new) {
                *old = new;
            }
        }
    }
    attributes.insert(0, pair);
    Some(attributes.join(&b"; "[..]))
}
