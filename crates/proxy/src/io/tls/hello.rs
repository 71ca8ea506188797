//! A client's hello, read only as far as its server name. Whether the rest is acceptable is for
//! whoever ends the TLS, which may be a pod.

use std::io;
use std::net::IpAddr;

use tokio::io::{AsyncRead, AsyncReadExt};

pub(super) const HANDSHAKE_RECORD: u8 = 22;
const CHANGE_CIPHER_SPEC_RECORD: u8 = 20;
const CLIENT_HELLO: u8 = 1;
pub(super) const SERVER_NAME: [u8; 2] = [0, 0];
pub(super) const MAX_RECORD: usize = 16 << 10;
pub(super) const MAX_HELLO: usize = 64 << 10;
const READ_SIZE: usize = 2 << 10;

/// How a client began.
#[derive(Default)]
pub(crate) struct Hello {
    /// All that it has sent, for whoever gets the connection undecrypted.
    pub(crate) bytes: Vec<u8>,
    /// What the records in `bytes[..end]` hold.
    pub(super) message: Vec<u8>,
    pub(super) end: usize,
    /// In lower case and without a last dot. `None` for an address, and for what is not text.
    name: Option<String>,
}

/// Returns as soon as the hello is whole, or cannot become one.
pub(crate) async fn read_hello(socket: &mut (impl AsyncRead + Unpin)) -> io::Result<Hello> {
    let mut hello = Hello::default();
    while hello.take_records() {
        hello.read_more(socket).await?;
    }
    hello.name = hello.raw_name().and_then(normalise);
    Ok(hello)
}

/// The hello that answers a HelloRetryRequest. A record without meaning may come before it.
pub(super) async fn read_second_hello(socket: &mut (impl AsyncRead + Unpin)) -> io::Result<Hello> {
    const FILLER_SIZE: usize = 6;
    let mut hello = Hello::default();
    while hello.bytes.len() < FILLER_SIZE {
        hello.read_more(socket).await?;
    }
    if hello.bytes.starts_with(&[CHANGE_CIPHER_SPEC_RECORD]) {
        hello.end = FILLER_SIZE;
    }
    while hello.take_records() {
        hello.read_more(socket).await?;
    }
    Ok(hello)
}

impl Hello {
    /// From the messages of a handshake, as QUIC carries them. `None` until the first is whole.
    pub(super) fn of_messages(messages: &[u8]) -> Option<Self> {
        let size = take_sized(&mut messages.get(1..)?, 3)?.len();
        let message = messages[..4 + size].to_vec();
        let record = |part: &[u8]| {
            [&[HANDSHAKE_RECORD, 3, 1][..], &(part.len() as u16).to_be_bytes(), part].concat()
        };
        let bytes = Vec::from_iter(message.chunks(MAX_RECORD).flat_map(record));
        let mut hello = Self { end: bytes.len(), bytes, message, name: None };
        hello.name = hello.raw_name().and_then(normalise);
        Some(hello)
    }

    pub(crate) fn is_tls(&self) -> bool {
        self.bytes.starts_with(&[HANDSHAKE_RECORD])
    }

    /// The name that chooses a certificate or a passthrough. One with a port or a star does not.
    pub(crate) fn exact_name(&self) -> Option<&str> {
        self.name.as_deref().filter(|name| !name.contains([':', '*']))
    }

    /// The name that chooses a host, from which nginx drops a port.
    pub(crate) fn host(&self) -> Option<&str> {
        let host = self.name.as_deref()?.split(':').next()?.trim_end_matches('.');
        if host.starts_with('[') || host.parse::<IpAddr>().is_ok() { None } else { Some(host) }
    }

    pub(super) fn raw_name(&self) -> Option<&[u8]> {
        const HOST_NAME: u8 = 0;
        let mut extension = extensions(&self.message).find(|it| it.kind == SERVER_NAME)?.data;
        let (&kind, mut entry) = take_sized(&mut extension, 2)?.split_first()?;
        if kind == HOST_NAME { take_sized(&mut entry, 2) } else { None }
    }

    async fn read_more(&mut self, socket: &mut (impl AsyncRead + Unpin)) -> io::Result<()> {
        if self.bytes.len() >= MAX_HELLO {
            return Err(io::ErrorKind::InvalidData.into());
        }
        self.bytes.reserve(READ_SIZE);
        match socket.read_buf(&mut self.bytes).await? {
            0 => Err(io::ErrorKind::UnexpectedEof.into()),
            _ => Ok(()),
        }
    }

    /// Adds the whole records that have arrived to the message. True if more are needed.
    fn take_records(&mut self) -> bool {
        loop {
            if let Some((&kind, mut body)) = self.message.split_first()
                && (kind != CLIENT_HELLO || take_sized(&mut body, 3).is_some())
            {
                return false;
            }
            let (size, rest) = match &self.bytes[self.end..] {
                [HANDSHAKE_RECORD, _, _, high, low, rest @ ..] => {
                    (usize::from(u16::from_be_bytes([*high, *low])), rest)
                }
                [] | [HANDSHAKE_RECORD, ..] => return true,
                _ => return false,
            };
            if size == 0 || size > MAX_RECORD {
                return false;
            }
            let Some(fragment) = rest.get(..size) else { return true };
            self.message.extend_from_slice(fragment);
            self.end = self.bytes.len() - rest.len() + size;
        }
    }
}

fn normalise(name: &[u8]) -> Option<String> {
    let name = str::from_utf8(name).ok()?.trim_end_matches('.');
    let is_text = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_graphic());
    if is_text && name.parse::<IpAddr>().is_err() { Some(name.to_ascii_lowercase()) } else { None }
}

pub(super) struct Extension<'a> {
    /// Where it begins in the message.
    pub(super) offset: usize,
    pub(super) kind: [u8; 2],
    data: &'a [u8],
}

/// Those of a ClientHello message, as far as it is well formed.
pub(super) fn extensions(message: &[u8]) -> impl Iterator<Item = Extension<'_>> {
    let (mut offset, mut block) = extension_block(message).unwrap_or_default();
    std::iter::from_fn(move || {
        let kind = block.split_off(..2)?.try_into().ok()?;
        let extension = Extension { offset, kind, data: take_sized(&mut block, 2)? };
        offset += 4 + extension.data.len();
        Some(extension)
    })
}

/// With its offset in the message.
fn extension_block(message: &[u8]) -> Option<(usize, &[u8])> {
    const HEADER: usize = 4;
    const VERSION_AND_RANDOM: usize = 34;
    let body = take_sized(&mut message.strip_prefix(&[CLIENT_HELLO])?, 3)?;
    let mut rest = body.get(VERSION_AND_RANDOM..)?;
    let _session = take_sized(&mut rest, 1)?;
    let _ciphers = take_sized(&mut rest, 2)?;
    let _compression = take_sized(&mut rest, 1)?;
    let offset = HEADER + body.len() - rest.len() + 2;
    Some((offset, take_sized(&mut rest, 2)?))
}

/// Takes a length of `width` bytes off the input, and then that many bytes.
pub(super) fn take_sized<'a>(input: &mut &'a [u8], width: usize) -> Option<&'a [u8]> {
    let size =
        input.split_off(..width)?.iter().fold(0, |size, &byte| size << 8 | usize::from(byte));
    input.split_off(..size)
}

#[cfg(test)]
pub(super) mod tests {
    use proptest::prelude::*;

    use super::*;

    fn sized(width: usize, data: &[u8]) -> Vec<u8> {
        [&data.len().to_be_bytes()[size_of::<usize>() - width..], data].concat()
    }

    /// Of TLS 1.0, with another extension before the name.
    pub(in crate::io::tls) fn message(name: &str) -> Vec<u8> {
        let names = sized(2, &[&[0], &sized(2, name.as_bytes())[..]].concat());
        let extensions = [&[0, 23, 0, 0, 0, 0], &sized(2, &names)[..]].concat();
        let body = [&[3, 1][..], &[0; 33], &[0, 2, 0, 0x2f, 1, 0], &sized(2, &extensions)].concat();
        [&[CLIENT_HELLO], &sized(3, &body)[..]].concat()
    }

    fn records(message: &[u8], size: usize) -> Vec<u8> {
        message.chunks(size).flat_map(|piece| [vec![22, 3, 1], sized(2, piece)].concat()).collect()
    }

    fn read(mut input: impl AsyncRead + Unpin) -> io::Result<Hello> {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        runtime.block_on(read_hello(&mut input))
    }

    #[test]
    fn a_name_chooses_a_host_and_perhaps_a_certificate() {
        for (sent, host, exact) in [
            ("Shop.Test.", Some("shop.test"), Some("shop.test")),
            ("shop.test:443", Some("shop.test"), None),
            ("*.shop.test", Some("*.shop.test"), None),
            ("10.0.0.1", None, None),
            ("10.0.0.1:443", None, None),
            ("[::1]:443", None, None),
            ("a\r\nb", None, None),
        ] {
            let hello = read(&records(&message(sent), MAX_RECORD)[..]).unwrap();
            assert_eq!((hello.host(), hello.exact_name()), (host, exact), "{sent}");
        }
    }

    #[test]
    fn a_hello_that_never_ends_is_cut_off() {
        let endless =
            records(&[&[CLIENT_HELLO, 255, 255, 255][..], &[0; 4 * MAX_HELLO]].concat(), 999);
        assert_eq!(read(&endless[..]).err().unwrap().kind(), io::ErrorKind::InvalidData);
    }

    proptest! {
        #[test]
        fn the_name_is_found_however_the_hello_is_cut(size in 1..90_usize, cut in 0..70_usize) {
            let bytes = records(&message("shop.test"), size);
            let hello = read(bytes[..cut].chain(&bytes[cut..])).unwrap();
            prop_assert_eq!(hello.exact_name(), Some("shop.test"));
            prop_assert_eq!(hello.bytes, bytes);
        }

        #[test]
        fn a_damaged_hello_causes_no_panic(at in 0..70_usize, byte: u8) {
            let mut bytes = records(&message("shop.test"), 40);
            bytes[at] = byte;
            drop(read(&bytes[..]));
        }
    }
}
