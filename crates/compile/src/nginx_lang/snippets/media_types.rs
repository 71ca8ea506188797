use std::sync::{Arc, LazyLock};

use narthex_model::{Lookup, Template, Variable};

/// The media types that nginx gives to the extensions in common use.
const TYPES: &[(&str, &str)] = &[
    ("application/atom+xml", "atom"),
    ("application/java-archive", "jar war ear"),
    ("application/javascript", "js"),
    ("application/json", "json"),
    ("application/msword", "doc"),
    ("application/octet-stream", "bin exe dll deb dmg iso img msi"),
    ("application/pdf", "pdf"),
    ("application/rss+xml", "rss"),
    ("application/vnd.apple.mpegurl", "m3u8"),
    ("application/vnd.ms-fontobject", "eot"),
    ("application/wasm", "wasm"),
    ("application/x-x509-ca-cert", "der pem crt"),
    ("application/xhtml+xml", "xhtml"),
    ("application/zip", "zip"),
    ("audio/mpeg", "mp3"),
    ("audio/ogg", "ogg"),
    ("font/woff", "woff"),
    ("font/woff2", "woff2"),
    ("image/avif", "avif"),
    ("image/gif", "gif"),
    ("image/jpeg", "jpeg jpg"),
    ("image/png", "png"),
    ("image/svg+xml", "svg svgz"),
    ("image/tiff", "tif tiff"),
    ("image/webp", "webp"),
    ("image/x-icon", "ico"),
    ("text/css", "css"),
    ("text/html", "html htm shtml"),
    ("text/plain", "txt"),
    ("text/xml", "xml"),
    ("video/mp2t", "ts"),
    ("video/mp4", "mp4"),
    ("video/mpeg", "mpeg mpg"),
    ("video/webm", "webm"),
];

static BY_EXTENSION: LazyLock<Arc<Lookup>> = LazyLock::new(|| {
    let entries = TYPES.iter().flat_map(|&(name, extensions)| {
        extensions.split(' ').map(move |extension| (extension.into(), name.into()))
    });
    Arc::new(Lookup {
        key: Variable::Extension.into(),
        exact: entries.collect(),
        ..Lookup::default()
    })
});

/// The type of a text that a snippet returns. The path's extension wins over `default_type`.
pub(super) fn media_type(default: &str) -> Template {
    Variable::FirstOf(
        [Variable::Lookup(BY_EXTENSION.clone()), Variable::Constant(default.into())].into(),
    )
    .into()
}
