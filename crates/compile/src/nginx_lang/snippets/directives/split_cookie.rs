//! The Lua that oauth2-proxy's manual once had people paste.
//!
//! nginx passed on only the first `Set-Cookie` of an auth server, and a large session has several.

use std::sync::LazyLock;

use narthex_model::{Case, Pattern};

/// One `if` for each further part, with all white space taken out.
const PARTS: &str = concat!(
    r#"^\{(?:ifngx\.var\.\w+~=""then"#,
    r#"ngx\.header\["Set-Cookie"\]="[\w.-]+_\d="\.\.ngx\.var\.\w+"#,
    r#"\.\.ngx\.var\.auth_cookie:match\("\(;\.\*\)"\)end)+\}$"#,
);

/// Whether the directive does that and nothing else. Any other Lua may be a guard.
pub(super) fn is_passed_on_by(name: &str, arguments: &[String]) -> bool {
    static PATTERN: LazyLock<Option<Pattern>> =
        LazyLock::new(|| Pattern::new(PARTS, Case::Sensitive).ok());
    let ("access_by_lua_block", [code], Some(pattern)) = (name, arguments, &*PATTERN) else {
        return false;
    };
    let bare = String::from_iter(code.split_whitespace()).replace('\'', "\"");
    pattern.is_match(bare.as_bytes()).unwrap_or(false)
}
