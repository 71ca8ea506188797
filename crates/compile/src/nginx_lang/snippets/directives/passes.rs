//! Directives that send a request, or a copy of it, elsewhere than to its path's backend.

use std::sync::Arc;

use narthex_model::{LocalCall, Part, Pass, Step, Template};

use super::Place::{self, *};
use super::{Call, Declaration, DirectiveResult, LEVELS, servers};
use crate::nginx_lang::snippets::block::{OwnPass, Statement};
use crate::nginx_lang::values::OnOff;

/// ingress-nginx's name for the backend that `$proxy_upstream_name` names.
const BALANCER: &str = "upstream_balancer";
const HANDLERS: &[Place] = &[Location, LocationIf, LimitExcept];

pub(super) const DECLARATIONS: &[Declaration] = &[
    Declaration("proxy_pass", HANDLERS, 1..=1, |call| pass(call, false)),
    Declaration("grpc_pass", &[Location, LocationIf], 1..=1, |call| pass(call, true)),
    Declaration("upstream", &[Http], 1..=1, |call| {
        let group = servers::group(call.directive, call.reader)?;
        let name = call.argument(0).to_ascii_lowercase();
        Arc::make_mut(&mut call.reader.declared.groups).insert(name, Arc::new(group));
        Ok(())
    }),
    Declaration("proxy_pass_request_body", LEVELS, 1..=1, |call| {
        let OnOff(on) = call.value()?;
        call.block.scope.passes_body = Some(on);
        Ok(())
    }),
    Declaration("mirror", LEVELS, 1..=1, |call| {
        let target = if call.argument(0) == "off" { None } else { Some(local_call(call)?) };
        call.block.scope.mirrors.push(target);
        Ok(())
    }),
    Declaration("mirror_request_body", LEVELS, 1..=1, |call| {
        let OnOff(on) = call.value()?;
        call.block.scope.mirrors_body = Some(on);
        Ok(())
    }),
];

/// A request for the path that is the directive's argument.
pub(super) fn local_call(call: &Call) -> DirectiveResult<LocalCall> {
    let path = call.argument(0);
    if !path.starts_with('/') || path.contains('$') {
        return Err(format!("{path:.80?} is not a path of this host, without variables").into());
    }
    Ok(LocalCall { path: path.into(), namespace: namespace(call), by: call.by() })
}

/// `set $proxy_upstream_name`.
pub(super) fn name_backend(call: &mut Call) -> DirectiveResult {
    let name = call.template(call.argument(1))?;
    let namespace = namespace(call);
    if let (Some(own), [Part::Text(name)]) = (&namespace, name.parts())
        && !name.starts_with(&format!("{own}-"))
    {
        let why = format!("it can name only a backend of its own namespace, as {own}-SERVICE-PORT");
        return Err(why.into());
    }
    call.block.scope.backend_naming = Some(Arc::new(without_url(call)));
    call.run([Statement::Do(Step::NameBackend { name, namespace })])
}

fn pass(call: &mut Call, is_grpc: bool) -> DirectiveResult {
    let text = call.argument(0);
    let url = call.template(text)?;
    let mut pass = without_url(call);
    let mut relocation = None;
    if let [Part::Text(start), variables @ ..] = url.parts() {
        let parsed = Pass::parse_url(start.as_bytes(), is_grpc);
        if let Some((url, _)) = &parsed
            && url.host != BALANCER
            && let Some(why) = call.reader.options.off_limits().forbids_host(&url.host)
        {
            return Err(format!("it leads to {:.80}, but {why}", url.host).into());
        }
        match parsed {
            _ if !variables.is_empty() => {}
            None if is_grpc => return Err("it is not a host and a port".into()),
            None => return Err("it is not a URL that begins with http:// or https://".into()),
            Some((_, false)) => relocation = Some((url.then("/"), Template::from("/"))),
            Some((_, true)) => {
                let prefix = call.reader.location.as_deref().filter(|_| call.place == Location);
                let prefix = prefix.ok_or(
                    "a URL without variables can have a path only right inside a location with a fixed path",
                )?;
                pass.replaced_prefix = Some(prefix.into());
                relocation = Some((url.clone(), prefix.into()));
            }
        }
    }
    pass.url = Some(url);
    call.block.scope.pass = Some(OwnPass { pass: Arc::new(pass), is_grpc, relocation });
    Ok(())
}

fn without_url(call: &Call) -> Pass {
    Pass {
        url: None,
        replaced_prefix: None,
        own_host: BALANCER,
        groups: call.reader.declared.groups.clone(),
        namespace: namespace(call),
        by: call.by(),
    }
}

fn namespace(call: &Call) -> Option<Arc<str>> {
    call.reader.written.object.as_ref().map(|object| object.name.namespace().into())
}
