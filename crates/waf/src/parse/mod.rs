//! From text in ModSecurity's language to a [`Block`].

mod actions;
mod operators;
mod settings;
mod targets;
mod words;

use std::collections::HashSet;
use std::num::NonZero;
use std::sync::Arc;

use self::words::Directive;
use crate::block::{Block, Fault, FaultKind, Item};
use crate::pattern::{MAX_AUTOMATON, Pattern};
use crate::rule::{Disruptive, Link, Phase, Rule, Rules, Targets};

const MAX_FAULTS: usize = 10;
/// The memory that a snippet may take, and a file.
const MAX_SNIPPET_SIZE: usize = 16 << 20;
const MAX_FILE_SIZE: usize = 256 << 20;
/// Each rule can come to hold a pointer for each update.
const MAX_SNIPPET_UPDATES: usize = 1000;
const DIRECTIVE_SIZE: usize = 1 << 10;
const BYTES_PER_CHARACTER: usize = 16;

/// Gives the files that rules name. `from` is the file that names one, unless a snippet does.
pub(crate) trait Loader {
    fn include(&self, name: &str, from: Option<&str>) -> Result<Vec<Arc<Block>>, Error>;
    fn data(&self, name: &str, from: Option<&str>) -> Result<Vec<u8>, Error>;
}

pub(crate) struct Error {
    pub(crate) problem: String,
    pub(crate) kind: FaultKind,
}

struct Parser<'a> {
    loader: &'a dyn Loader,
    file: Option<Arc<str>>,
    block: Block,
    chain: Chain,
    ids: HashSet<u64>,
    updates: usize,
}

/// What the next `SecRule` belongs to.
#[derive(Default)]
enum Chain {
    #[default]
    None,
    Open(Box<Rule>),
    /// A link of it has a fault. The rest alone would match more than was meant.
    Broken,
}

/// `file` is the path of the text, unless it is a snippet.
pub(crate) fn parse(text: &str, file: Option<&str>, loader: &dyn Loader) -> Block {
    let block = Block { source: file.unwrap_or(text).into(), ..Block::default() };
    let mut parser = Parser {
        loader,
        file: file.map(Into::into),
        block,
        chain: Chain::None,
        ids: HashSet::new(),
        updates: 0,
    };
    for directive in words::directives(text) {
        if let Err(error) = parser.directive(&directive) {
            parser.reject(&directive, error);
        }
    }
    if let Chain::Open(rule) = std::mem::take(&mut parser.chain) {
        parser
            .fault(rule.line, format!("rule {} has chain, and no SecRule follows", rule.id).into());
    }
    parser.block
}

impl Parser<'_> {
    fn directive(&mut self, directive: &Directive) -> Result<(), Error> {
        let Directive { line, name, arguments, is_unclosed } = directive;
        if *is_unclosed {
            return Err("a quote is not closed".into());
        }
        let length = arguments.iter().map(String::len).sum::<usize>();
        self.spend(DIRECTIVE_SIZE + length * BYTES_PER_CHARACTER)?;
        let arguments = Vec::from_iter(arguments.iter().map(String::as_str));
        let item = match (name.to_ascii_lowercase().as_str(), &arguments[..]) {
            ("secrule", [targets, operator]) => return self.rule(*line, targets, operator, ""),
            ("secrule", [targets, operator, actions]) => {
                return self.rule(*line, targets, operator, actions);
            }
            ("secrule", _) => {
                return Err(
                    "it takes variables, an operator in quotes, and actions in quotes".into()
                );
            }
            ("secaction", [actions]) => {
                let actions = self.actions(actions)?;
                return self
                    .link(*line, Link { targets: Targets::default(), operator: None, actions });
            }
            ("include", [path]) => return self.include(*line, path.trim_end_matches(';')),
            ("secmarker", [name]) => Item::Marker((*name).into()),
            ("secdefaultaction", [actions]) => self.defaults(actions)?,
            ("secruleremovebyid", [_, ..]) => Item::Remove(actions::ids(&arguments.join(" "))?),
            ("secruleremovebytag", [tag]) => Item::Remove(Rules::Tag((*tag).into())),
            ("secruleremovebymsg", [text]) => Item::Remove(Rules::Message((*text).into())),
            ("secruleupdatetargetbyid", [ids, targets]) => {
                Item::UpdateTargets(actions::ids(ids)?, self.targets(targets)?.into())
            }
            ("secruleupdatetargetbytag", [tag, targets]) => {
                Item::UpdateTargets(Rules::Tag((*tag).into()), self.targets(targets)?.into())
            }
            ("secruleupdatetargetbymsg", [text, targets]) => {
                Item::UpdateTargets(Rules::Message((*text).into()), self.targets(targets)?.into())
            }
            ("secruleupdateactionbyid", [id, actions]) => {
                let id = number::<NonZero<u64>>(id)?.get();
                Item::UpdateActions(Rules::Ids(vec![id..=id]), Box::new(self.actions(actions)?))
            }
            (name, arguments) => return self.setting(name, arguments),
        };
        if matches!(item, Item::UpdateTargets(..) | Item::UpdateActions(..)) {
            self.updates += 1;
            if self.updates > MAX_SNIPPET_UPDATES && self.file.is_none() {
                return Err(format!("a snippet may have {MAX_SNIPPET_UPDATES} updates").into());
            }
        }
        self.block.has_rules |= match &item {
            Item::UpdateTargets(_, targets) => !targets.included.is_empty(),
            Item::UpdateActions(..) => true,
            _ => false,
        };
        self.block.items.push(item);
        Ok(())
    }

    fn rule(
        &mut self,
        line: u32,
        targets: &str,
        operator: &str,
        actions: &str,
    ) -> Result<(), Error> {
        let link = Link {
            targets: self.targets(targets)?,
            operator: Some(self.operator(operator)?),
            actions: self.actions(actions)?,
        };
        self.link(line, link)
    }

    fn link(&mut self, line: u32, link: Link) -> Result<(), Error> {
        let chains = link.actions.chains;
        let rule = match std::mem::take(&mut self.chain) {
            Chain::Broken => {
                self.chain = if chains { Chain::Broken } else { Chain::None };
                return Ok(());
            }
            Chain::Open(mut rule) => {
                if !matches!(link.actions.disruptive, None | Some(Disruptive::Pass)) {
                    return Err("only the first rule of a chain can deny, redirect or allow".into());
                }
                let first = &mut rule.first.actions;
                first.skip = first.skip.take().or_else(|| link.actions.skip.clone());
                first.message = first.message.take().or_else(|| link.actions.message.clone());
                first.data = first.data.take().or_else(|| link.actions.data.clone());
                rule.chained.push(link);
                rule
            }
            Chain::None => Box::new(Rule {
                // libmodsecurity asks no id of a SecAction.
                id: match (link.actions.id, &link.operator) {
                    (Some(id), _) if self.ids.insert(id) => id,
                    (Some(id), _) => return Err(format!("an earlier rule has the id {id}").into()),
                    (None, None) => 0,
                    (None, Some(_)) => return Err("it has no id".into()),
                },
                phase: link.actions.phase.unwrap_or(Phase::RequestHeaders),
                first: link,
                chained: Vec::new(),
                file: self.file.clone(),
                line,
            }),
        };
        if chains {
            self.chain = Chain::Open(rule);
        } else {
            self.block.has_rules = true;
            self.block.items.push(Item::Rule(rule.into()));
        }
        Ok(())
    }

    fn defaults(&mut self, text: &str) -> Result<Item, Error> {
        let actions = self.actions(text)?;
        if matches!(actions.disruptive, None | Some(Disruptive::Block)) {
            return Err("it must say pass, deny, drop, redirect or allow".into());
        }
        if !actions.controls.is_empty() {
            return Err("only a rule can have a ctl".into());
        }
        Ok(Item::Defaults(actions.phase.unwrap_or(Phase::RequestHeaders), Box::new(actions)))
    }

    fn include(&mut self, line: u32, name: &str) -> Result<(), Error> {
        let included = self.loader.include(name, self.file.as_deref()).inspect_err(|error| {
            // No file of the Core Rule Set says whether the engine is on.
            self.block.loads_unknown |= error.kind != FaultKind::CoreRulesAbsent;
        })?;
        for file in included {
            for Fault { line: inner, problem, kind } in &file.faults {
                let problem = format!("line {inner} of {}: {problem}", file.source);
                self.fault(line, Error { problem, kind: *kind });
            }
            let block = &mut self.block;
            block.settings = file.settings.or(&block.settings);
            block.has_rules |= file.has_rules;
            block.states_engine |= file.states_engine;
            block.may_turn_on |= file.may_turn_on;
            block.loads_unknown |= file.loads_unknown;
            block.items.push(Item::Include(file));
        }
        Ok(())
    }

    /// Notes a directive that is left out, and all that it might have done.
    fn reject(&mut self, directive: &Directive, Error { problem, kind }: Error) {
        let name = directive.name.to_ascii_lowercase();
        let arguments = directive.arguments.join(" ").to_ascii_lowercase();
        let is_unread = self.is_full() && name == "include";
        self.block.loads_unknown |= is_unread || name == "secremoterules";
        self.block.may_turn_on |= name == "secruleengine"
            || arguments.contains("secruleengine")
            || arguments.contains("ruleengine=on");
        if name == "secrule" || name == "secaction" {
            let last = directive.arguments.last().map_or("", String::as_str);
            let chains = actions::split(last).any(|(name, _)| name.eq_ignore_ascii_case("chain"));
            self.chain = if chains { Chain::Broken } else { Chain::None };
        }
        let problem = format!("{:.40} cannot be honoured, as {problem}", directive.name);
        self.fault(directive.line, Error { problem, kind });
    }

    fn fault(&mut self, line: u32, Error { problem, kind }: Error) {
        let faults = &mut self.block.faults;
        // A file may be absent only where the rules are checked, and must not hide a real fault.
        let alike = faults.iter().filter(|fault| fault.kind == kind).count();
        if alike < MAX_FAULTS {
            faults.push(Fault { line, problem, kind });
        }
    }

    fn max_size(&self) -> usize {
        if self.file.is_some() { MAX_FILE_SIZE } else { MAX_SNIPPET_SIZE }
    }

    fn is_full(&self) -> bool {
        self.block.size > self.max_size()
    }

    fn spend(&mut self, bytes: usize) -> Result<(), Error> {
        if !self.is_full() {
            self.block.size += bytes;
        }
        if self.is_full() {
            return Err(format!("the rules take more than {} MiB", self.max_size() >> 20).into());
        }
        Ok(())
    }

    fn pattern(&mut self, source: &str, ignores_case: bool) -> Result<Pattern, Error> {
        let pattern = Pattern::new(source, ignores_case);
        // One that fails has taken its time too.
        self.spend(pattern.as_ref().map_or(MAX_AUTOMATON / 4, |pattern| pattern.size))?;
        pattern.map_err(|why| format!("the pattern {source:.40?} cannot be used ({why})").into())
    }
}

impl<T: Into<String>> From<T> for Error {
    fn from(problem: T) -> Self {
        Self { problem: problem.into(), kind: FaultKind::Invalid }
    }
}

/// The choice that a word names, in any letter case.
fn one_of<T: Copy>(word: &str, choices: &[(&str, T)]) -> Result<T, Error> {
    match choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(word)) {
        Some((_, choice)) => Ok(*choice),
        None => {
            let names = Vec::from_iter(choices.iter().map(|(name, _)| *name));
            Err(format!("{word:.40?} is none of {}", names.join(", ")).into())
        }
    }
}

fn number<T: std::str::FromStr>(word: &str) -> Result<T, Error> {
    word.trim().parse().map_err(|_| format!("{word:.40?} is no number, or too large").into())
}
