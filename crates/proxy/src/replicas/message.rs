//! The datagrams that replicas send each other.
//!
//! One has its sender's ID and a sequence number, and then a protobuf message under AES-256-GCM.
//! Each sender has a key of its own, made from the shared one, so that number does as the nonce.
//! Two releases talk during an upgrade, so a field can be added, and none changed.

use std::num::NonZeroUsize;
use std::time::Duration;

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use aws_lc_rs::hmac;
use bytes::Bytes;
use foldhash::fast::RandomState;
use lru::LruCache;
use prost::Message as _;

const PURPOSE: &[u8] = b"narthex peers 1";
/// A message that is older may be a replay from before the receiver knew its sender.
const MAX_AGE: Duration = Duration::from_secs(10);
const MAX_SENDERS: NonZeroUsize = NonZeroUsize::new(1024).unwrap();
/// So many fit into a datagram that no network has to split.
pub(super) const MAX_REPORTS: usize = 30;

#[derive(Clone, PartialEq, prost::Message)]
pub(super) struct Message {
    /// In milliseconds since 1970.
    #[prost(uint64, tag = "1")]
    pub(super) sent: u64,
    #[prost(message, repeated, tag = "2")]
    pub(super) reports: Vec<Report>,
    /// The receiver's address, as the sender has it. It is sent back as `answers`.
    #[prost(string, optional, tag = "3")]
    pub(super) calls: Option<String>,
    #[prost(string, optional, tag = "4")]
    pub(super) answers: Option<String>,
    /// The sender has missed reports, and asks for all that the receiver knows.
    #[prost(bool, tag = "5")]
    pub(super) wants_all: bool,
    #[prost(message, optional, tag = "6")]
    pub(super) notice: Option<Notice>,
}

/// One replica's count for one key and window.
#[derive(Clone, PartialEq, prost::Message)]
pub(super) struct Report {
    #[prost(fixed64, tag = "1")]
    pub(super) key: u64,
    #[prost(uint32, tag = "2")]
    pub(super) window: u32,
    #[prost(fixed64, tag = "3")]
    pub(super) replica: u64,
    #[prost(uint32, tag = "4")]
    pub(super) index: u32,
    #[prost(uint32, tag = "5")]
    pub(super) count: u32,
}

/// The sender means to make a fetch that is to be made once, or has made it.
#[derive(Clone, PartialEq, prost::Message)]
pub(super) struct Notice {
    #[prost(bytes, tag = "1")]
    pub(super) fetch: Vec<u8>,
    /// Of several that mean to, the one with the lowest does.
    #[prost(fixed64, tag = "2")]
    pub(super) lot: u64,
    #[prost(bytes = "bytes", optional, tag = "3")]
    pub(super) body: Option<Bytes>,
    #[prost(string, optional, tag = "4")]
    pub(super) problem: Option<String>,
    /// With a problem, the server's answer if it gave one.
    #[prost(uint32, optional, tag = "5")]
    pub(super) status: Option<u32>,
}

/// Seals one replica's messages, and opens those of others once each.
pub(super) struct Envelopes {
    own: u128,
    sequence: u64,
    last_sequences: LruCache<u128, u64, RandomState>,
}

impl Envelopes {
    /// There must be only one for an ID, or nonces would repeat.
    pub(super) fn new(own: u128) -> Self {
        let last_sequences = LruCache::with_hasher(MAX_SENDERS, RandomState::default());
        Self { own, sequence: 0, last_sequences }
    }

    pub(super) fn seal(&mut self, message: Message, key: &[u8], now: Duration) -> Option<Vec<u8>> {
        self.sequence += 1;
        let mut text = Message { sent: now.as_millis() as u64, ..message }.encode_to_vec();
        let (cipher, nonce) = cipher(key, self.own, self.sequence)?;
        cipher.seal_in_place_append_tag(nonce, Aad::empty(), &mut text).ok()?;
        Some([&self.own.to_be_bytes()[..], &self.sequence.to_be_bytes(), &text].concat())
    }

    /// The sender and the message. `None` for one that is forged, damaged, old or repeated.
    pub(super) fn open(
        &mut self,
        datagram: &mut [u8],
        key: &[u8],
        now: Duration,
    ) -> Option<(u128, Message)> {
        let (sender, rest) = datagram.split_first_chunk_mut()?;
        let (sequence, text) = rest.split_first_chunk_mut()?;
        let sender = u128::from_be_bytes(*sender);
        let sequence = u64::from_be_bytes(*sequence);
        let (cipher, nonce) = cipher(key, sender, sequence)?;
        let text = cipher.open_in_place(nonce, Aad::empty(), text).ok()?;
        let message = Message::decode(&*text).ok()?;
        let last = self.last_sequences.get_or_insert_mut(sender, || 0);
        if sequence <= *last || now.abs_diff(Duration::from_millis(message.sent)) > MAX_AGE {
            return None;
        }
        *last = sequence;
        Some((sender, message))
    }
}

fn cipher(shared: &[u8], sender: u128, sequence: u64) -> Option<(LessSafeKey, Nonce)> {
    let shared = hmac::Key::new(hmac::HMAC_SHA256, shared);
    let key = hmac::sign(&shared, &[PURPOSE, &sender.to_be_bytes()].concat());
    let nonce = *u128::from(sequence).to_le_bytes().first_chunk::<NONCE_LEN>()?;
    let key = UnboundKey::new(&AES_256_GCM, key.as_ref()).ok()?;
    Some((LessSafeKey::new(key), Nonce::assume_unique_for_key(nonce)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: &[u8] = b"sixteen bytes or more";
    const NOW: Duration = Duration::from_secs(1_800_000_000);

    fn full() -> Message {
        let most = u32::MAX;
        let report = Report { key: 1, window: most, replica: 1, index: most, count: most };
        Message { reports: vec![report; MAX_REPORTS], ..Message::default() }
    }

    #[test]
    fn a_message_opens_once_whole_fresh_and_with_the_key() {
        let datagram = Envelopes::new(1).seal(full(), KEY, NOW).unwrap();
        assert!(datagram.len() <= 1232, "the least that IPv6 carries");
        let mut receiver = Envelopes::new(2);
        let mut open = |datagram: &[u8], key, now| receiver.open(&mut datagram.to_vec(), key, now);
        for at in 0..datagram.len() {
            let mut damaged = datagram.clone();
            damaged[at] ^= 1;
            assert_eq!((open(&damaged, KEY, NOW), open(&datagram[..at], KEY, NOW)), (None, None));
        }
        assert_eq!(open(&datagram, b"another key altogether", NOW), None);
        assert_eq!(open(&datagram, KEY, NOW + 2 * MAX_AGE), None);
        assert_eq!(open(&datagram, KEY, NOW).unwrap().1.reports, full().reports);
        assert_eq!(open(&datagram, KEY, NOW), None);
    }
}
