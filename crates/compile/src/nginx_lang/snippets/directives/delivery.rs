//! Directives about how a response gets to its client.

use narthex_model::{Case, CookieFlags, CookieName, Part, Pattern, Template};

use super::Place::{self, *};
use super::{ANYWHERE, Call, Declaration, DirectiveError, DirectiveResult, LEVELS, MANY, parse};
use crate::nginx_lang::values::{Ciphers, Groups, OnOff, Size, TlsVersions};

const HANDSHAKES: &[Place] = &[Http, Server];

pub(super) const DECLARATIONS: &[Declaration] = &[
    Declaration("limit_rate", ANYWHERE, 1..=1, |call| {
        call.block.scope.rate = Some(size(call).map_err(DirectiveError::forgiven)?);
        Ok(())
    }),
    Declaration("limit_rate_after", ANYWHERE, 1..=1, |call| {
        call.block.scope.rate_after = Some(size(call).map_err(DirectiveError::forgiven)?);
        Ok(())
    }),
    Declaration("send_timeout", LEVELS, 1..=1, |call| {
        call.tune(|scope, time| scope.send_timeout = Some(time))
    }),
    Declaration("chunked_transfer_encoding", LEVELS, 1..=1, |call| {
        call.tune(|scope, OnOff(on)| scope.uses_chunks = Some(on))
    }),
    Declaration("proxy_ignore_client_abort", LEVELS, 1..=1, |call| {
        call.tune(|scope, OnOff(on)| scope.outlasts_client = Some(on))
    }),
    Declaration("charset", ANYWHERE, 1..=1, |call| {
        let name = call.argument(0);
        let charset = call.template(name).map_err(DirectiveError::forgiven)?;
        call.block.scope.charset = Some(if name == "off" { None } else { Some(charset) });
        Ok(())
    }),
    Declaration("charset_types", LEVELS, 1..=MANY, |call| {
        let types = call.media_types().map_err(DirectiveError::forgiven)?;
        call.block.scope.charset_types.get_or_insert_default().extend(types);
        Ok(())
    }),
    Declaration("proxy_cookie_flags", LEVELS, 1..=4, |call| {
        let flags = cookie_flags(call).map_err(DirectiveError::forgiven)?;
        call.block.scope.cookie_flags.push(flags);
        Ok(())
    }),
    Declaration("ssl_protocols", HANDSHAKES, 1..=MANY, |call| {
        for_host(call)?.tune(|scope, versions| scope.tls_versions = Some(versions))?;
        unless_gap(call.value::<TlsVersions>()?.gap())
    }),
    Declaration("ssl_ciphers", HANDSHAKES, 1..=1, |call| {
        for_host(call)?.tune(|scope, ciphers| scope.ciphers = Some(ciphers))?;
        unless_gap(call.value::<Ciphers>()?.gap().as_deref())
    }),
    Declaration("ssl_ecdh_curve", HANDSHAKES, 1..=1, |call| {
        for_host(call)?.tune(|scope, groups| scope.groups = Some(groups))?;
        unless_gap(call.value::<Groups>()?.gap())
    }),
    Declaration("ssl_prefer_server_ciphers", HANDSHAKES, 1..=1, |call| {
        for_host(call)?.tune(|scope, OnOff(on)| scope.prefers_own_ciphers = Some(on))
    }),
];

/// A size, or text with variables that give one.
fn size(call: &Call) -> DirectiveResult<Template> {
    let template = call.template(call.argument(0))?;
    let [Part::Text(text)] = template.parts() else { return Ok(template) };
    let Size(bytes) = parse(text)?;
    Ok(bytes.to_string().as_str().into())
}

fn cookie_flags(call: &Call) -> DirectiveResult<Option<CookieFlags>> {
    let (name, words) = match call.arguments() {
        [only] if only == "off" => return Ok(None),
        [name, words @ ..] if !words.is_empty() => (name, words),
        _ => return Err("it needs a cookie's name and a flag".into()),
    };
    if let Some(word) = words.iter().find(|word| !word.contains('$') && !CookieFlags::is_flag(word))
    {
        return Err(format!("{word:.80?} is no flag").into());
    }
    let cookies = match name.strip_prefix('~') {
        Some(source) => CookieName::Matches(Pattern::new(source, Case::Insensitive)?),
        None => CookieName::Is(call.template(name)?),
    };
    let flags = words.iter().map(|word| call.template(word)).collect::<DirectiveResult<_>>()?;
    Ok(Some(CookieFlags { cookies, flags }))
}

fn for_host<'c, 'a, 'r>(call: &'c mut Call<'a, 'r>) -> DirectiveResult<&'c mut Call<'a, 'r>> {
    if call.place == Server {
        Ok(call)
    } else {
        Err(DirectiveError::harmless("the ConfigMap has a key that sets this for all hosts"))
    }
}

fn unless_gap(gap: Option<&str>) -> DirectiveResult {
    gap.map_or(Ok(()), |gap| Err(DirectiveError::partial(gap)))
}
