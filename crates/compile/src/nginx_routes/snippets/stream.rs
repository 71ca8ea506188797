//! Reads a `stream-snippet`. What is wrong with one closes its ports, and no route.

use std::sync::Arc;

use narthex_model::Reason;

use super::source::{MAX_FINDINGS, SnippetReader};
use crate::nginx_lang::annotations::{SnippetGate, snippets_are_off};
use crate::nginx_lang::snippets::directives::{BlockReader, Declared, StreamSnippet};
use crate::nginx_lang::snippets::findings::ALL_CLOSED;
use crate::nginx_lang::snippets::syntax::{self, SyntaxError};
use crate::nginx_lang::values::Snippet;
use crate::report::{Acceptance, Finding};

pub(crate) const STREAM_SNIPPET: &str = "stream-snippet";

impl SnippetReader<'_> {
    /// `outer` is the ConfigMap's, around an Ingress's.
    pub(super) fn stream(
        &mut self,
        snippet: &Option<Snippet>,
        outer: Option<&StreamSnippet>,
    ) -> Option<Arc<StreamSnippet>> {
        let Snippet(text) = snippet.as_ref()?;
        let owner = self.owner.as_ref().map(|owner| owner.name);
        match if owner.is_some() { self.policy.snippet_gate(text) } else { SnippetGate::Open } {
            SnippetGate::Open => {}
            SnippetGate::Drops => {
                self.note_of_stream(snippets_are_off().so("it is skipped"));
                return None;
            }
            SnippetGate::Rejects => return None,
        }
        let directives = syntax::parse(text).map_err(|SyntaxError { at, problem, fix }| {
            let reason =
                if owner.is_some() { Reason::InvalidAnnotation } else { Reason::InvalidSetting };
            self.note_of_stream(
                Finding::new(reason, problem, fix).at(at).so(ALL_CLOSED).refusing(true),
            );
        });
        let directives = directives.ok()?;
        let options = self.options;
        let mut reader = BlockReader {
            options,
            firewall: &self.firewall,
            loaded_rules: Default::default(),
            names: self.names,
            is_waived: &|name| options.exempts(name, owner),
            protocol: None,
            has_fastcgi: false,
            declared: &mut Declared::default(),
            faults: Vec::new(),
            depth: 0,
            location: None,
            written: self.written(STREAM_SNIPPET),
        };
        let snippet = reader.stream(&directives, outer.unwrap_or(&StreamSnippet::default()));
        let mut faults = reader.faults;
        faults.sort_by_key(|fault| (fault.outcome, fault.at));
        for fault in faults.iter().take(MAX_FINDINGS) {
            self.note_of_stream(fault.finding_in_stream());
        }
        Some(Arc::new(snippet))
    }

    fn note_of_stream(&mut self, finding: Finding) {
        self.findings.push((STREAM_SNIPPET, finding, Acceptance::Served));
    }
}
