use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA1_OUTPUT_LEN, digest};
use base64::prelude::{BASE64_STANDARD, Engine};
use tokio::sync::Semaphore;

/// So that guessing at passwords cannot take every core from the traffic.
static HASHERS: Semaphore = Semaphore::const_new(2);
/// The cost of SHA-crypt grows with the square of a password's length.
const MAX_PASSWORD: usize = 256;

/// Takes the hashes of htpasswd files. Slow ones are computed off the worker's thread.
pub(crate) async fn check_password(hash: String, password: Vec<u8>) -> bool {
    let same = |a: &[u8], b: &[u8]| verify_slices_are_equal(a, b).is_ok();
    if let Some(plain) = hash.strip_prefix("{PLAIN}") {
        return same(plain.as_bytes(), &password);
    }
    if let Some(encoded) = hash.strip_prefix("{SHA}").or(hash.strip_prefix("{SSHA}")) {
        let decoded = BASE64_STANDARD.decode(encoded).unwrap_or_default();
        let Some((wanted, salt)) = decoded.split_at_checked(SHA1_OUTPUT_LEN) else { return false };
        return same(
            wanted,
            digest(&SHA1_FOR_LEGACY_USE_ONLY, &[&password, salt].concat()).as_ref(),
        );
    }
    if password.len() > MAX_PASSWORD || !hash.is_ascii() {
        return false;
    }
    let turn = HASHERS.acquire().await;
    let check = move || {
        let _turn = turn;
        crypt3_rs::unix::verify(password, &hash)
    };
    tokio::task::spawn_blocking(check).await.unwrap_or(false)
}
