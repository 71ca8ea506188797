//! Lets clients resume their sessions, for as long as the settings say.

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use aws_lc_rs::{hmac, rand};
use narthex_model::TicketKey;
use rustls::server::{ProducesTickets, StoresServerSessions};

const SALT_SIZE: usize = 32;
/// Keeps these keys apart from any other use of the same secret.
const PURPOSE: &[u8] = b"narthex session ticket 1";
/// RFC 8446, section 4.6.1.
const MAX_TICKET_LIFETIME: Duration = Duration::from_secs(7 * 86_400);

/// A store or a maker of tickets that forgets what is too old. rustls has no such limit.
#[derive(Debug)]
pub(super) struct Expiring<T: ?Sized> {
    pub(super) inner: Arc<T>,
    pub(super) lifetime: Duration,
}

/// Makes tickets that every process with the same key can read.
#[derive(Debug)]
pub(super) struct SharedTickets(pub(super) TicketKey);

impl<T: ?Sized> Expiring<T> {
    fn dated(mut session: Vec<u8>) -> Vec<u8> {
        session.extend(now().to_be_bytes());
        session
    }

    fn unless_old(&self, mut session: Vec<u8>) -> Option<Vec<u8>> {
        let made = session.split_off(session.len().checked_sub(size_of::<u64>())?);
        let age = now().saturating_sub(u64::from_be_bytes(made.try_into().ok()?));
        if age <= self.lifetime.as_secs() { Some(session) } else { None }
    }
}

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}

impl<T: StoresServerSessions> StoresServerSessions for Expiring<T> {
    fn put(&self, key: Vec<u8>, value: Vec<u8>) -> bool {
        self.inner.put(key, Self::dated(value))
    }

    fn get(&self, key: &[u8]) -> Option<Vec<u8>> {
        self.unless_old(self.inner.get(key)?)
    }

    fn take(&self, key: &[u8]) -> Option<Vec<u8>> {
        self.unless_old(self.inner.take(key)?)
    }

    fn can_cache(&self) -> bool {
        true
    }
}

impl ProducesTickets for Expiring<dyn ProducesTickets> {
    fn enabled(&self) -> bool {
        true
    }

    fn lifetime(&self) -> u32 {
        self.inner.lifetime().min(self.lifetime.as_secs().try_into().unwrap_or(u32::MAX))
    }

    fn encrypt(&self, session: &[u8]) -> Option<Vec<u8>> {
        self.inner.encrypt(&Self::dated(session.to_vec()))
    }

    fn decrypt(&self, ticket: &[u8]) -> Option<Vec<u8>> {
        self.unless_old(self.inner.decrypt(ticket)?)
    }
}

impl SharedTickets {
    /// Each ticket has a key of its own. So one nonce does for all, however long the secret is kept.
    fn cipher(&self, salt: &[u8]) -> Option<(LessSafeKey, Nonce)> {
        let TicketKey(secret) = &self.0;
        let key = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret), &[PURPOSE, salt].concat());
        let key = LessSafeKey::new(UnboundKey::new(&AES_256_GCM, key.as_ref()).ok()?);
        Some((key, Nonce::assume_unique_for_key([0; NONCE_LEN])))
    }
}

impl ProducesTickets for SharedTickets {
    fn enabled(&self) -> bool {
        true
    }

    fn lifetime(&self) -> u32 {
        MAX_TICKET_LIFETIME.as_secs() as u32
    }

    fn encrypt(&self, session: &[u8]) -> Option<Vec<u8>> {
        let mut salt = [0; SALT_SIZE];
        rand::fill(&mut salt).ok()?;
        let (key, nonce) = self.cipher(&salt)?;
        let mut sealed = session.to_vec();
        key.seal_in_place_append_tag(nonce, Aad::empty(), &mut sealed).ok()?;
        Some([&salt[..], &sealed].concat())
    }

    fn decrypt(&self, ticket: &[u8]) -> Option<Vec<u8>> {
        let (salt, sealed) = ticket.split_at_checked(SALT_SIZE)?;
        let (key, nonce) = self.cipher(salt)?;
        Some(key.open_in_place(nonce, Aad::empty(), &mut sealed.to_vec()).ok()?.to_vec())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ticket_opens_only_whole_and_with_its_key() {
        let [one, same, other] = [1, 1, 2].map(|byte| SharedTickets(TicketKey([byte; 48].into())));
        let ticket = one.encrypt(b"session").unwrap();
        assert_eq!(same.decrypt(&ticket).unwrap(), b"session");
        assert_eq!(other.decrypt(&ticket), None);
        for at in 0..ticket.len() {
            let mut damaged = ticket.clone();
            damaged[at] ^= 1;
            assert_eq!((one.decrypt(&damaged), one.decrypt(&ticket[..at])), (None, None));
        }
    }
}
