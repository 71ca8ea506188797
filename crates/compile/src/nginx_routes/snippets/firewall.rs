//! The firewall that the ConfigMap's keys or one object's annotations ask for. They load what
//! ingress-nginx's template would, in its order.

use std::sync::Arc;

use narthex_model::{Consequence, Firewall, Position, Reason};
use narthex_waf::{Block, CORE_RULES, Fault, FaultKind, RECOMMENDED};

use super::source::SnippetReader;
use crate::nginx_lang::annotations::{Annotations, SnippetGate, snippets_are_off, waives};
use crate::nginx_lang::modsecurity::{FirewallScope, Rules, is_out_of_sight, unescaped};
use crate::nginx_lang::snippets::directives::Place;
use crate::nginx_lang::values::Snippet;
use crate::nginx_routes::config_map::Config;
use crate::report::{Acceptance, Finding};

const ENABLE: &str = "enable-modsecurity";
const SNIPPET: &str = "modsecurity-snippet";

pub(crate) struct OwnFirewall {
    pub(crate) scope: FirewallScope,
    /// With what it inherits from the ConfigMap, and before any snippet of nginx's has its say.
    pub(crate) built: Option<Arc<Firewall>>,
}

/// Rules, and the key that has loaded them.
type Loaded = (&'static str, Rules);

impl OwnFirewall {
    /// Whether it has rules of its own, and turns requests away.
    pub(crate) fn guards(&self) -> bool {
        self.scope.rules.iter().any(|rules| rules.block.may_tighten())
            && self.built.as_ref().is_some_and(|firewall| firewall.rules.may_block())
    }
}

impl SnippetReader<'_> {
    pub(super) fn firewall_of_config_map(&mut self, config: &Config) -> Option<Arc<OwnFirewall>> {
        if !config.enable_modsecurity {
            self.report_idle(SNIPPET, config.modsecurity_snippet.is_some());
            return None;
        }
        let mut loaded = vec![match &config.modsecurity_snippet {
            Some(snippet) => self.load_snippet(snippet),
            None => self.load_file(ENABLE, RECOMMENDED),
        }];
        if config.enable_owasp_modsecurity_crs {
            loaded.push(self.load_file("enable-owasp-modsecurity-crs", CORE_RULES));
        }
        Some(self.build(FirewallScope { is_on: Some(true), ..FirewallScope::default() }, &loaded))
    }

    pub(super) fn firewall_of_annotations(
        &mut self,
        annotations: &Annotations,
        config: &Config,
    ) -> Option<Arc<OwnFirewall>> {
        let is_inherited = config.enable_modsecurity;
        let mut scope = FirewallScope::default();
        match annotations.enable_modsecurity {
            Some(true) if !is_inherited => scope.is_on = Some(true),
            Some(false) if is_inherited => {
                return Some(self.build(FirewallScope { is_on: Some(false), ..scope }, &[]));
            }
            Some(false) => return None,
            None if !is_inherited => {
                self.report_idle(SNIPPET, annotations.modsecurity_snippet.is_some());
                self.report_idle("enable-owasp-core-rules", annotations.enable_owasp_core_rules);
                return None;
            }
            _ => {}
        }
        scope.transaction_id.clone_from(&annotations.modsecurity_transaction_id);
        let snippet = annotations.modsecurity_snippet.as_ref();
        let mut loaded = Vec::from_iter(snippet.and_then(|snippet| self.allowed_snippet(snippet)));
        if loaded.is_empty() && !is_inherited {
            loaded.push(self.load_file(ENABLE, RECOMMENDED));
        }
        if annotations.enable_owasp_core_rules
            && !(is_inherited && config.enable_owasp_modsecurity_crs)
        {
            loaded.push(self.load_file("enable-owasp-core-rules", CORE_RULES));
        }
        if scope.is_empty() && loaded.is_empty() { None } else { Some(self.build(scope, &loaded)) }
    }

    fn allowed_snippet(&mut self, snippet: &Snippet) -> Option<Loaded> {
        let gate = self.policy.snippet_gate(&snippet.0);
        if gate == SnippetGate::Rejects {
            return None;
        }
        let (key, rules) = self.load_snippet(snippet);
        if gate == SnippetGate::Open {
            return Some((key, rules));
        }
        let tightens = rules.block.may_tighten();
        let own = FirewallScope { rules: vec![rules], ..FirewallScope::default() };
        self.findings.push(
            if tightens && own.before(&self.firewall).may_block(&self.options.rule_library) {
                (
                    key,
                    snippets_are_off().so(self.refusal(Place::Location, false)),
                    Acceptance::Rejected,
                )
            } else {
                (key, snippets_are_off().so("it is skipped"), Acceptance::Served)
            },
        );
        None
    }

    fn load_snippet(&self, Snippet(text): &Snippet) -> Loaded {
        self.loaded(SNIPPET, self.options.rule_library.snippet(&unescaped(text)))
    }

    fn load_file(&self, key: &'static str, path: &str) -> Loaded {
        self.loaded(key, self.options.rule_library.file(path))
    }

    fn loaded(&self, key: &'static str, block: Arc<Block>) -> Loaded {
        let is_waived = waives(self.options, key, self.owner.as_ref().map(|owner| owner.name));
        (key, Rules::new(block, self.written(key).into(), is_waived, self.options))
    }

    /// The snippets that are read after this inherit it.
    fn build(&mut self, mut scope: FirewallScope, loaded: &[Loaded]) -> Arc<OwnFirewall> {
        scope.rules = loaded.iter().map(|(_, rules)| rules.clone()).collect();
        let whole = scope.before(&self.firewall);
        let built = whole.build(&self.options.rule_library);
        for (key, rules) in loaded {
            for fault in rules.block.faults() {
                self.report_fault(key, fault, built.is_err() && rules.obstacle.is_some());
            }
        }
        if let Err(Rules { by, obstacle: Some(fault), .. }) = built
            && scope.rules.iter().all(|rules| rules.obstacle.is_none())
        {
            let problem =
                format!("it has the firewall block, and {by} has a fault ({})", fault.problem);
            let finding = Finding::new(Reason::InvalidFirewallRule, problem, "Have that mended");
            let finding = finding.so(self.refusal(Place::Location, false)).refusing(true);
            let key = loaded.first().map_or(ENABLE, |(key, _)| key);
            self.findings.push((key, finding, Acceptance::Refusing));
        }
        let built = built.ok().flatten();
        self.firewall = whole;
        Arc::new(OwnFirewall { scope, built })
    }

    fn report_fault(&mut self, key: &'static str, fault: &Fault, refuses: bool) {
        let (reason, fix) = match fault.kind {
            FaultKind::Invalid => (Reason::InvalidFirewallRule, "Mend or remove it"),
            FaultKind::FileAbsent => {
                (Reason::FirewallRulesNotFound, "Mount the file in narthex's pods")
            }
            FaultKind::CoreRulesAbsent => (
                Reason::FirewallRulesNotFound,
                "Use narthex's image, which has the Core Rule Set, or name a copy with --modsecurity-root",
            ),
        };
        let mut finding = Finding::new(reason, &fault.problem, fix);
        if key == SNIPPET {
            finding = finding.at(Position { line: fault.line, column: 1 });
        }
        self.findings.push(if is_out_of_sight(fault, self.options) {
            (key, finding.so("its rules are not checked here"), Acceptance::Served)
        } else if refuses {
            let on =
                self.owner.as_ref().map(|owner| format!("@{}", owner.name)).unwrap_or_default();
            finding.fix +=
                &format!(". With --ignore-unsupported={key}{on}, only the other rules would hold");
            (
                key,
                finding.so(self.refusal(Place::Location, false)).refusing(true),
                Acceptance::Refusing,
            )
        } else {
            let finding =
                finding.so("only the other rules hold").with_consequence(Consequence::Differs);
            (key, finding, Acceptance::Served)
        });
    }

    fn report_idle(&mut self, key: &'static str, is_given: bool) {
        if is_given {
            let reason = if self.owner.is_some() {
                Reason::InvalidAnnotation
            } else {
                Reason::InvalidSetting
            };
            let fix = "Set enable-modsecurity: \"true\" beside it, or remove it";
            let finding =
                Finding::new(reason, "the firewall is not turned on, so this has no effect", fix);
            let is_in_doubt = self.owner.is_some() && self.options.assumes_settings;
            self.findings.push((key, finding.unless_configured(is_in_doubt), Acceptance::Served));
        }
    }
}
