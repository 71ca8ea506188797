//! Handshakes whose server name is no DNS name, such as `shop.example:443` from a proxy that copies
//! its `Host` there. nginx serves them. rustls 0.23 refuses them, and has no setting for it.
//!
//! So rustls is shown the hello with another number on that extension, and skips it as unknown. The
//! number is swapped back before the hello is hashed, so both sides still sign and compare exactly
//! what was on the wire. No other handshake comes through here.
//!
//! `ServerConfig::invalid_sni_policy` of rustls 0.24 makes this file needless.

use std::io;
use std::sync::{Arc, LazyLock};

use rustls::crypto::hash::{Context, Hash, HashAlgorithm, Output};
use rustls::crypto::{CipherSuiteCommon, CryptoProvider, aws_lc_rs};
use rustls::pki_types::ServerName;
use rustls::server::Accepted;
use rustls::{
    HandshakeKind, ServerConfig, SupportedCipherSuite, Tls12CipherSuite, Tls13CipherSuite,
};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

use super::clients::refuse;
use super::hello::{
    HANDSHAKE_RECORD, Hello, MAX_RECORD, SERVER_NAME, extensions, read_second_hello, take_sized,
};

/// From the extension numbers that are reserved for private use.
const HIDDEN_NAME: [u8; 2] = [0xff, 0x6e];

static SUITES: LazyLock<Vec<SupportedCipherSuite>> =
    LazyLock::new(|| aws_lc_rs::ALL_CIPHER_SUITES.iter().map(swapping).collect());

pub(super) fn is_odd(hello: &Hello) -> bool {
    hello.raw_name().is_some_and(|name| ServerName::try_from(name).is_err())
}

/// The bytes that rustls gets in place of the client's.
pub(super) fn hide(hello: &Hello) -> Vec<u8> {
    let mut records = Vec::new();
    for fragment in swap(&hello.message).chunks(MAX_RECORD) {
        records.extend([HANDSHAKE_RECORD, 3, 3]);
        records.extend((fragment.len() as u16).to_be_bytes());
        records.extend(fragment);
    }
    records.extend(&hello.bytes[hello.end..]);
    records
}

/// Exchanges the two numbers in each hello among these handshake messages. It is its own inverse,
/// so no two transcripts become one.
pub(super) fn swap(messages: &[u8]) -> Vec<u8> {
    let mut swapped = messages.to_vec();
    let mut rest = messages;
    while !rest.is_empty() {
        let start = messages.len() - rest.len();
        for extension in extensions(rest) {
            let other = match extension.kind {
                SERVER_NAME => HIDDEN_NAME,
                HIDDEN_NAME => SERVER_NAME,
                _ => continue,
            };
            swapped[start + extension.offset..][..2].copy_from_slice(&other);
        }
        rest = &rest[1..];
        if take_sized(&mut rest, 3).is_none() {
            break;
        }
    }
    swapped
}

/// Gives each of the provider's suites a hash that swaps the numbers back.
pub(super) fn adapt(provider: &mut CryptoProvider) {
    let twin = |suite: &SupportedCipherSuite| SUITES.iter().find(|it| it.suite() == suite.suite());
    provider.cipher_suites = provider.cipher_suites.iter().filter_map(twin).copied().collect();
}

pub(super) async fn accept(
    accepted: Accepted,
    mut socket: TcpStream,
    config: Arc<ServerConfig>,
) -> io::Result<TlsStream<TcpStream>> {
    let mut connection =
        accepted.into_connection(config.clone()).map_err(|refusal| refuse(refusal, &socket))?;
    if connection.handshake_kind() == Some(HandshakeKind::FullWithHelloRetryRequest) {
        let mut request = Vec::new();
        while connection.wants_write() {
            connection.write_tls(&mut request)?;
        }
        socket.write_all(&request).await?;
        let second = hide(&read_second_hello(&mut socket).await?);
        let mut unread = &second[..];
        while !unread.is_empty() && connection.read_tls(&mut unread)? > 0 {
            connection.process_new_packets().map_err(io::Error::other)?;
        }
    }
    TlsAcceptor::from(config).accept_with(socket, |fresh| *fresh = connection).await
}

/// rustls wants suites that last for ever. These are made once.
fn swapping(suite: &SupportedCipherSuite) -> SupportedCipherSuite {
    let common = |common: &CipherSuiteCommon| CipherSuiteCommon {
        hash_provider: Box::leak(Box::new(SwappingHash(common.hash_provider))),
        ..*common
    };
    match *suite {
        SupportedCipherSuite::Tls12(suite) => {
            let twin = Tls12CipherSuite { common: common(&suite.common), ..*suite };
            SupportedCipherSuite::Tls12(Box::leak(Box::new(twin)))
        }
        SupportedCipherSuite::Tls13(suite) => {
            let twin = Tls13CipherSuite { common: common(&suite.common), ..*suite };
            SupportedCipherSuite::Tls13(Box::leak(Box::new(twin)))
        }
    }
}

struct SwappingHash(&'static dyn Hash);

/// rustls adds whole messages to a transcript. Were that to change, these handshakes would fail.
struct Transcript(Box<dyn Context>);

impl Hash for SwappingHash {
    fn start(&self) -> Box<dyn Context> {
        Box::new(Transcript(self.0.start()))
    }

    fn hash(&self, data: &[u8]) -> Output {
        self.0.hash(data)
    }

    fn output_len(&self) -> usize {
        self.0.output_len()
    }

    fn algorithm(&self) -> HashAlgorithm {
        self.0.algorithm()
    }
}

impl Context for Transcript {
    fn fork_finish(&self) -> Output {
        self.0.fork_finish()
    }

    fn fork(&self) -> Box<dyn Context> {
        Box::new(Self(self.0.fork()))
    }

    fn finish(self: Box<Self>) -> Output {
        self.0.finish()
    }

    fn update(&mut self, messages: &[u8]) {
        self.0.update(&swap(messages));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::io::tls::hello::tests::message;

    proptest! {
        #[test]
        fn swapping_twice_changes_nothing(at in 0..130_usize, byte: u8) {
            let mut messages = [message("*"), message("shop.test:443")].concat();
            prop_assert_ne!(&swap(&messages), &messages);
            messages[at] = byte;
            prop_assert_eq!(swap(&swap(&messages)), messages);
        }
    }
}
