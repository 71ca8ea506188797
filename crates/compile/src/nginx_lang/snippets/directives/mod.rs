//! From directives to a [`Block`]. Each module declares some, with where they may stand.

mod access;
mod cache;
mod delivery;
mod firewall;
mod headers;
mod limits;
mod locations;
mod passes;
mod script;
mod servers;
mod settings;
mod split_cookie;
mod stream;
mod summary;
mod unsupported;

use std::cell::RefCell;
use std::ops::RangeInclusive;
use std::sync::{Arc, LazyLock};

use narthex_model::{
    CacheZone, Part, Position, Provenance, ServerGroups, Template, Variable, Written,
};

pub(crate) use self::cache::IGNORABLE_HEADERS;
use self::limits::Zone;
pub(crate) use self::settings::for_each_forward;
pub(crate) use self::stream::{StreamPort, StreamServer, StreamSnippet};
pub(crate) use self::summary::{Effect, Summary};
use super::block::{Block, Scope, Statement};
use super::script::into_runs;
use super::syntax::Directive;
use crate::Options;
use crate::keys::{Names, Value};
use crate::nginx_lang::modsecurity::FirewallScope;
use crate::nginx_lang::values::BackendProtocol;
use crate::nginx_lang::variables;

use Place::*;

const ANYWHERE: &[Place] = &[Http, Server, Location, LocationIf, Auth, AuthIf];
const LEVELS: &[Place] = &[Http, Server, Location, Auth];
const MANY: usize = usize::MAX;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Place {
    Http,
    Server,
    ServerIf,
    Location,
    LocationIf,
    LimitExcept,
    /// The location in which the auth server is asked.
    Auth,
    AuthIf,
}

/// A directive that is honoured: its name, where it may stand, how many arguments it takes, and
/// what reads them.
struct Declaration(
    &'static str,
    &'static [Place],
    RangeInclusive<usize>,
    fn(&mut Call) -> DirectiveResult,
);

/// One directive, as it is read into its block.
struct Call<'a, 'r> {
    reader: &'a mut BlockReader<'r>,
    name: &'static str,
    directive: &'a Directive,
    place: Place,
    block: &'a mut Block,
}

pub(crate) struct BlockReader<'a> {
    pub(crate) options: &'a Options,
    pub(crate) names: &'a Names,
    /// Whether the operator lets a directive be skipped.
    pub(crate) is_waived: &'a dyn Fn(&str) -> bool,
    /// What the pods speak, if the snippet reaches only those of one Ingress.
    pub(crate) protocol: Option<BackendProtocol>,
    /// Some of the pods that it reaches are known to speak FastCGI.
    pub(crate) has_fastcgi: bool,
    pub(crate) declared: &'a mut Declared,
    /// What the keys beside the snippet say of the firewall, and the rules that it has loaded itself.
    pub(crate) firewall: &'a FirewallScope,
    pub(crate) loaded_rules: RefCell<Vec<Arc<narthex_waf::Block>>>,
    pub(crate) faults: Vec<Unhonoured>,
    /// How many of the snippet's own locations are open.
    pub(crate) depth: usize,
    /// The path of the innermost of those, if that is fixed.
    pub(crate) location: Option<String>,
    /// Where the snippet stands.
    pub(crate) written: Written,
}

/// What `http-snippet` declares for all the others.
#[derive(Clone)]
pub(crate) struct Declared {
    limits: Vec<Zone>,
    pub(crate) caches: Vec<CacheZone>,
    groups: ServerGroups,
}

impl Default for Declared {
    fn default() -> Self {
        static BUILT_IN: LazyLock<Declared> = LazyLock::new(|| Declared {
            limits: Vec::new(),
            caches: vec![cache::built_in_zone()],
            groups: ServerGroups::default(),
        });
        BUILT_IN.clone()
    }
}

/// A directive that is not honoured.
pub(crate) struct Unhonoured {
    pub(crate) at: Position,
    pub(crate) name: String,
    pub(crate) why: String,
    pub(crate) outcome: Instead,
    /// It stands in a `location` of the snippet's own, and covers only that.
    pub(crate) is_confined: bool,
    /// It names a variable or a zone that `http-snippet` would have to declare.
    pub(crate) lacks_declaration: bool,
}

/// Why a directive is not honoured.
pub(crate) struct DirectiveError {
    why: String,
    outcome: Instead,
}

/// What becomes of such a directive, from worst to best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Instead {
    Refused,
    /// Leaving it out cannot change who gets in or where a request goes.
    Skipped,
    Partial,
    /// narthex does by itself what it is there for.
    Needless,
}

type DirectiveResult<T = ()> = Result<T, DirectiveError>;

fn declarations() -> impl Iterator<Item = &'static Declaration> {
    [
        script::DECLARATIONS,
        locations::DECLARATIONS,
        access::DECLARATIONS,
        firewall::DECLARATIONS,
        limits::DECLARATIONS,
        headers::DECLARATIONS,
        settings::DECLARATIONS,
        passes::DECLARATIONS,
        cache::DECLARATIONS,
        delivery::DECLARATIONS,
    ]
    .into_iter()
    .flatten()
}

/// Markdown lists of the directives, for the reference.
pub(crate) fn reference() -> String {
    let mut names: Vec<_> = declarations().map(|entry| entry.0).collect();
    names.sort_unstable();
    format!(
        "## Honoured ({})\n\n`{}`\n{}",
        names.len(),
        names.join("`, `"),
        unsupported::reference()
    )
}

impl BlockReader<'_> {
    pub(crate) fn block(&mut self, directives: &[Directive], place: Place) -> Block {
        let mut block = Block::default();
        for directive in directives {
            if let Err(problem) = self.directive(directive, place, &mut block) {
                block.refuses |= self.report(directive, problem);
            }
        }
        block.script = into_runs(block.script);
        block
    }

    /// Returns whether what the directive covers has to refuse traffic.
    pub(crate) fn report(
        &mut self,
        directive: &Directive,
        DirectiveError { why, outcome }: DirectiveError,
    ) -> bool {
        let Directive { at, name, .. } = directive;
        let outcome = if (self.is_waived)(name) { outcome.max(Instead::Skipped) } else { outcome };
        self.faults.push(Unhonoured {
            at: *at,
            name: name.clone(),
            why,
            outcome,
            is_confined: self.depth > 0,
            lacks_declaration: self.lacks_declaration(directive),
        });
        outcome == Instead::Refused
    }

    fn lacks_declaration(&self, Directive { name, arguments, .. }: &Directive) -> bool {
        let lacks_zone = match name.as_str() {
            "limit_req" | "limit_conn" => self.declared.limits.is_empty(),
            "proxy_cache" => self.declared.caches.len() == Declared::default().caches.len(),
            _ => false,
        };
        let mut words = arguments.iter();
        let lacks_variable = words.any(|word| variables::has_unknown(word, self.names));
        declarations().any(|entry| entry.0 == name) && (lacks_zone || lacks_variable)
    }

    fn directive(
        &mut self,
        directive: &Directive,
        place: Place,
        block: &mut Block,
    ) -> DirectiveResult {
        let Some(Declaration(name, places, arity, read)) =
            declarations().find(|entry| entry.0 == directive.name)
        else {
            return unsupported::judge(directive, self, declarations().map(|entry| entry.0));
        };
        let takes_block =
            matches!(*name, "if" | "location" | "limit_except" | "map" | "geo" | "upstream");
        if !places.contains(&place) {
            Err(format!("it cannot stand {}", place.describe()).into())
        } else if !arity.contains(&directive.arguments.len()) {
            Err(format!("it has {} arguments (is a semicolon missing?)", directive.arguments.len())
                .into())
        } else if let Some(guard) = unsupported::swallowed_guard(directive) {
            Err(format!("a semicolon seems to be missing before {guard}").into())
        } else if takes_block != directive.block.is_some() {
            Err(if takes_block { "it needs a block" } else { "it takes no block" }.into())
        } else if unsupported::is_idle(name, self.protocol) {
            Ok(())
        } else {
            read(&mut Call { reader: self, name, directive, place, block })
        }
    }
}

impl<'a> Call<'a, '_> {
    fn arguments(&self) -> &'a [String] {
        &self.directive.arguments
    }

    fn by(&self) -> Provenance {
        let directive = Some((self.name, self.directive.at.line));
        Written { directive, ..self.reader.written.clone() }.into()
    }

    /// Adds what the directive does to its block's script.
    fn run(&mut self, statements: impl IntoIterator<Item = Statement>) -> DirectiveResult {
        self.block.script.push(Statement::By(self.by(), statements.into_iter().collect()));
        Ok(())
    }

    /// The argument at `index`, which is empty if there is none.
    fn argument(&self, index: usize) -> &'a str {
        self.arguments().get(index).map_or("", String::as_str)
    }

    /// The only argument, as a table's value.
    fn value<T: Value>(&self) -> DirectiveResult<T> {
        parse(&self.arguments().join(" "))
    }

    /// The same, for a setting that can be left out if it is not valid.
    fn tune<T: Value>(&mut self, set: fn(&mut Scope, T)) -> DirectiveResult {
        let value = self.value().map_err(DirectiveError::forgiven)?;
        set(&mut self.block.scope, value);
        Ok(())
    }

    /// The value of the argument `name=value`.
    fn parameter(&self, name: &str) -> Option<&'a str> {
        self.arguments().iter().find_map(|word| word.strip_prefix(name)?.strip_prefix('='))
    }

    fn template(&self, text: &str) -> DirectiveResult<Template> {
        let template = variables::parse(text, self.reader.names)?;
        if !matches!(self.place, Auth | AuthIf) {
            return Ok(template);
        }
        // In nginx that request has a URI of its own.
        Ok(replacing(&template, |variable| match variable {
            Variable::Path => Some(Variable::Constant("/_external-auth".into())),
            Variable::Query | Variable::QueryMark | Variable::Argument(_) => Some(Variable::Unset),
            _ => None,
        }))
    }

    fn media_types(&self) -> DirectiveResult<Vec<String>> {
        match self.arguments().iter().find(|name| *name != "*" && !name.contains('/')) {
            Some(other) => Err(format!("{other:.80?} is no media type").into()),
            None => Ok(self.arguments().to_vec()),
        }
    }

    fn inner_block(&mut self, place: Place) -> Block {
        self.reader.block(self.directive.block.as_deref().unwrap_or_default(), place)
    }
}

pub(crate) fn parse<T: Value>(text: &str) -> DirectiveResult<T> {
    T::parse(text)
        .map_err(|why| why.unwrap_or_else(|| format!("{text:.80?} is not {}", T::form())).into())
}

fn replacing(template: &Template, replace: impl Fn(&Variable) -> Option<Variable>) -> Template {
    let part = |part: &Part| match part {
        Part::Variable(variable) => replace(variable).map_or_else(|| part.clone(), Part::from),
        Part::Text(_) => part.clone(),
    };
    template.parts().iter().map(part).collect()
}

impl Place {
    fn describe(self) -> &'static str {
        match self {
            Http => "in http-snippet",
            Server => "on a server's level",
            Location => "in a location",
            ServerIf | LocationIf | AuthIf => "in this if",
            LimitExcept => "in limit_except",
            Auth => "in an auth snippet",
        }
    }
}

impl DirectiveError {
    pub(crate) fn harmless(why: impl Into<String>) -> Self {
        Self { why: why.into(), outcome: Instead::Skipped }
    }

    fn needless(why: &str) -> Self {
        Self { why: why.into(), outcome: Instead::Needless }
    }

    fn partial(why: &str) -> Self {
        Self { why: why.into(), outcome: Instead::Partial }
    }

    fn forgiven(self) -> Self {
        Self { outcome: Instead::Skipped, ..self }
    }
}

impl<T: ToString> From<T> for DirectiveError {
    fn from(why: T) -> Self {
        Self { why: why.to_string(), outcome: Instead::Refused }
    }
}
