//! Reads snippets with the interpreter that all of nginx's dialects share.

use std::sync::Arc;

use narthex_model::{Reason, Written};

use crate::Options;
use crate::keys::Names;
use crate::nginx_lang::modsecurity::FirewallScope;
use crate::nginx_lang::snippets::block::Block;
use crate::nginx_lang::snippets::directives::{
    BlockReader, Declared, Instead, Place, StreamSnippet, Unhonoured,
};
use crate::nginx_lang::snippets::findings::ALL_CLOSED;
use crate::nginx_lang::snippets::names;
use crate::nginx_lang::snippets::size::Footprint;
use crate::nginx_lang::snippets::syntax::{self, Directive, SyntaxError};
use crate::nginx_routes::snippets::MAX_FINDINGS;
use crate::report::Finding;

/// The variables and zones that one object's snippets and values can use.
#[derive(Clone, Default)]
pub(super) struct Declarations {
    pub(super) names: Names,
    pub(super) zones: Declared,
}

/// A snippet whose syntax is right.
pub(super) struct Parsed {
    directives: Vec<Directive>,
    written: Written,
    pub(super) size: Footprint,
}

impl Parsed {
    pub(super) fn of(text: &str, written: Written) -> Result<Self, Finding> {
        let directives = syntax::parse(text).map_err(|SyntaxError { at, problem, fix }| {
            let reason = if written.object.is_none() {
                Reason::InvalidSetting
            } else {
                Reason::InvalidAnnotation
            };
            Finding::new(reason, problem, fix).at(at)
        })?;
        Ok(Self { size: Footprint::of(&directives, false), directives, written })
    }
}

impl Declarations {
    /// In nginx a variable is known everywhere, also above the snippet that sets it.
    pub(super) fn learn<'a>(&mut self, http: &'a str, others: impl IntoIterator<Item = &'a str>) {
        for directives in others.into_iter().chain([http]).flat_map(syntax::parse) {
            names::declare(&directives, &mut self.names);
        }
        names::define_maps(&syntax::parse(http).unwrap_or_default(), &mut self.names);
    }

    /// `refusal` is what follows from a directive that can be neither honoured nor skipped.
    pub(super) fn block(
        &mut self,
        parsed: Parsed,
        place: Place,
        refusal: &str,
        options: &Options,
    ) -> (Arc<Block>, Vec<Finding>) {
        let (block, faults) = self.read(&parsed, options, |reader| {
            if place == Place::Http {
                for (map, problem) in
                    names::define_maps(&parsed.directives, &mut reader.names.clone())
                {
                    reader.report(map, problem);
                }
            }
            reader.block(&parsed.directives, place)
        });
        let owner = parsed.written.object.as_ref().map(|object| &object.name);
        let finding = |fault: &Unhonoured| {
            let refusal =
                if fault.is_confined { "requests to its location get 503" } else { refusal };
            fault.finding(refusal, owner, options)
        };
        let refuses = faults.iter().any(|it| it.outcome == Instead::Refused && !it.is_confined);
        let block = Block { size: parsed.size, refuses: block.refuses || refuses, ..block };
        (Arc::new(block), faults.iter().take(MAX_FINDINGS).map(finding).collect())
    }

    /// `None` if what stands outside its servers cannot be honoured.
    pub(super) fn stream(
        &mut self,
        parsed: Result<Parsed, Finding>,
        outer: &StreamSnippet,
        options: &Options,
    ) -> (Option<StreamSnippet>, Vec<Finding>) {
        let parsed = match parsed {
            Ok(parsed) => parsed,
            Err(finding) => return (None, vec![finding.so(ALL_CLOSED).refusing(true)]),
        };
        let (snippet, faults) =
            self.read(&parsed, options, |it| it.stream(&parsed.directives, outer));
        let refuses = faults.iter().any(|it| it.outcome == Instead::Refused && !it.is_confined);
        let findings = faults.iter().take(MAX_FINDINGS).map(Unhonoured::finding_in_stream);
        (if refuses { None } else { Some(snippet) }, findings.collect())
    }

    /// The worst faults come first.
    fn read<T>(
        &mut self,
        parsed: &Parsed,
        options: &Options,
        work: impl FnOnce(&mut BlockReader) -> T,
    ) -> (T, Vec<Unhonoured>) {
        let owner = parsed.written.object.as_ref().map(|object| &object.name);
        let mut reader = BlockReader {
            options,
            names: &self.names,
            is_waived: &|name| options.exempts(name, owner),
            protocol: None,
            has_fastcgi: false,
            declared: &mut self.zones,
            firewall: &FirewallScope::default(),
            loaded_rules: Default::default(),
            faults: Vec::new(),
            depth: 0,
            location: None,
            written: parsed.written.clone(),
        };
        let result = work(&mut reader);
        reader.faults.sort_by_key(|fault| (fault.outcome, fault.is_confined, fault.at));
        (result, reader.faults)
    }
}
