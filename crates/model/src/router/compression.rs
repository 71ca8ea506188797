//! Decides whether a response is compressed.

use http::Version;

use crate::{Codec, Exchange, Headers};

impl Exchange<'_> {
    /// Chooses how to compress the response, and changes its head to say so. If `prepare` gives
    /// nothing for that codec, the response goes out as it is.
    pub fn negotiate_compression<T>(
        &mut self,
        prepare: impl FnOnce(Codec) -> Option<T>,
    ) -> Option<T> {
        let own = self.route.and_then(|route| route.compression.as_deref());
        let choices = own.unwrap_or(&self.settings.compression);
        if choices.is_empty() {
            return None;
        }
        let response = self.response.as_ref()?;
        response.headers.get("content-type")?;
        if !matches!(response.status.as_u16(), 200 | 403 | 404)
            || !response.has_body(&self.request.method)
            || response.headers.get("content-encoding").is_some()
        {
            return None;
        }
        let mut fitting = choices.iter().filter(|choice| {
            response.length.is_none_or(|length| length >= choice.min_length)
                && response.headers.has_media_type(&choice.types)
        });
        fitting.clone().next()?;
        let chosen = fitting.find(|choice| {
            self.request.version != Version::HTTP_10
                && accepts(&self.request.headers, choice.codec.name())
                && !choice.unless.as_ref().is_some_and(|unless| unless.holds(self).unwrap_or(true))
        });
        let codec = chosen.map(|choice| choice.codec);

        let response = self.response.as_mut()?;
        let headers = &mut response.headers;
        if !headers.has_token("vary", "accept-encoding") {
            headers.append("Vary", "Accept-Encoding");
        }
        let codec = codec?;
        let prepared = prepare(codec)?;
        headers.append("Content-Encoding", codec.name());
        headers.remove("accept-ranges");
        headers.weaken_tag();
        response.length = None;
        Some(prepared)
    }
}

fn accepts(headers: &Headers, coding: &str) -> bool {
    headers.list("accept-encoding").any(|item| {
        let mut parts = item.split(|&byte| byte == b';').map(<[u8]>::trim_ascii);
        let is_zero = |weight: &[u8]| {
            weight.iter().all(|byte| matches!(byte, b'q' | b'Q' | b'=' | b'0' | b'.'))
        };
        parts.next().is_some_and(|name| name.eq_ignore_ascii_case(coding.as_bytes()))
            && !parts.any(is_zero)
    })
}
