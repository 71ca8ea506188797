use md5::{Digest, Md5};

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Only where a protocol or an issued cookie asks for it.
pub(crate) fn md5_hex(text: impl AsRef<[u8]>) -> String {
    hex(&Md5::digest(text))
}
