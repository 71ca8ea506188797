use http::StatusCode;

/// nginx's pages to the byte, as monitors and clients have come to match on them. Many
/// statuses have none.
pub(crate) fn page(status: StatusCode, footer: &str) -> String {
    let phrase = match status.as_u16() {
        401 => "Authorization Required",
        405 => "Not Allowed",
        408 => "Request Time-out",
        413 => "Request Entity Too Large",
        414 => "Request-URI Too Large",
        503 => "Service Temporarily Unavailable",
        504 => "Gateway Time-out",
        416 => "Requested Range Not Satisfiable",
        301..=303 | 307 | 308 | 400..=406 | 409..=415 | 421 | 429 | 500..=505 | 507 => {
            status.canonical_reason().unwrap_or_default()
        }
        _ => return String::new(),
    };
    let title = format!("{} {phrase}", status.as_u16());
    format!(
        "<html>\r\n<head><title>{title}</title></head>\r\n<body>\r\n\
         <center><h1>{title}</h1></center>\r\n{footer}</body>\r\n</html>\r\n"
    )
}
