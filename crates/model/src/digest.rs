use md5::{Digest, Md5};

/// MD5 is used only where a protocol or an issued cookie asks for it.
pub(crate) fn md5_hex(text: impl AsRef<[u8]>) -> String {
    hex::encode(Md5::digest(text))
}
