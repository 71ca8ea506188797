//! The target of the fuzzer for HTTP/3's frames and fields.

use bytes::Bytes;
use http::Version;
use narthex_model::{HeadLimits, HeaderNames};

use super::control::check_settings;
use super::frame::{Decoder, Event};
use super::qpack;
use crate::protocol::fields::RequestBuilder;

const LIMITS: HeadLimits = HeadLimits { max_line: 256, max_size: 1024, names: HeaderNames::Any };

/// No stream may cause a panic, be read otherwise for being cut otherwise, or give a request that
/// an HTTP/1 pod could read as another.
pub fn http3(input: &[u8]) {
    let Some((&size, stream)) = input.split_first() else { return };
    let whole = read(stream, usize::MAX);
    assert_eq!(read(stream, usize::from(size).max(1)), whole);
    for frame in &whole.0 {
        let Event::Whole { payload, .. } = frame else { continue };
        let _ = check_settings(payload);
        let mut builder = RequestBuilder::new(LIMITS);
        if qpack::decode(payload, |name, value| builder.add(name, value)).is_ok()
            && let Ok(request) = builder.finish(Version::HTTP_3, true)
        {
            let fields = request.headers.iter().flat_map(|(name, value)| [name, value]);
            let mut texts = fields.chain([&request.target[..]]);
            assert!(texts.all(|text| memchr::memchr3(b'\0', b'\r', b'\n', text).is_none()));
        }
    }
}

fn read(stream: &[u8], size: usize) -> (Vec<Event>, Vec<u8>) {
    let mut decoder = Decoder::default();
    let mut frames = Vec::new();
    let mut data = Vec::new();
    for piece in stream.chunks(size) {
        decoder.feed(Bytes::copy_from_slice(piece));
        while let Some(event) = decoder.next(LIMITS.max_size) {
            match event {
                Event::Data(more) => data.extend(more),
                other => frames.push(other),
            }
        }
    }
    (frames, data)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn a_damaged_request_breaks_no_rule(at in 0..28_usize, byte: u8, size: u8) {
            let mut input = *b"\x00\x01\x13\x00\x00\xd4\xd7\xc1\x50\x04shop\x23x-a\x03one\x00\x04body";
            input[at] = byte;
            input[0] = size;
            super::http3(&input);
        }
    }
}
