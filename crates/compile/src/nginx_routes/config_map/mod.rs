//! Reads the controller's ConfigMap, and reports all that is not used.

mod table;

use std::collections::BTreeMap;
use std::rc::Rc;

use narthex_model::field;

pub(crate) use self::table::{Config, TABLE};
use crate::Options;
use crate::keys::{Counterpart, Names, Notes, Reader, Record, Source, Support};
use crate::nginx_lang::annotations::{
    Annotations, NOT_HTTP, NginxWording, Policy, counterparts, is_off, trimmed, waives,
};
use crate::nginx_lang::modsecurity::{self, Engine};
use crate::nginx_lang::snippets::{declared_names, skipped};
use crate::objects::ConfigMap;
use crate::report::Report;

pub(crate) const UNUSABLE: &str =
    "a starting narthex stays unready, and a running one keeps its last settings";

/// The values of the ConfigMap.
pub(crate) struct Values {
    pub(crate) config: Config,
    /// What holds where an Ingress has no annotation.
    pub(crate) annotations: Annotations,
    /// The `auth-` annotations of the global auth server.
    pub(crate) global_auth: Annotations,
    /// With these settings, every route would have to refuse.
    pub(crate) is_unusable: bool,
    pub(crate) names: Names,
    pub(crate) policy: Policy,
}

pub(crate) fn read_config_map(data: &ConfigMap, options: &Options, report: &mut Report) -> Values {
    let entries = data.iter().map(|(key, text)| (key.clone(), trimmed(key, text).to_owned()));
    let source = Rc::new(Source::map(entries.collect(), field!(data), ""));
    let notes = Notes::default();
    let reader =
        Reader::new(vec![source.clone()], &notes, UNUSABLE).worded(&NginxWording::ConfigMap);
    let names = declared_names(&Names::new(), source.entries());
    let has_modsecurity = reader.text("enable-modsecurity").is_some_and(|on| !is_off(on));
    let modsecurity_engine = match reader.text("modsecurity-snippet") {
        Some(rules) if has_modsecurity => modsecurity::engine(rules, Engine::Unset),
        _ => Engine::Unset,
    };

    let mut config = Config::defaults();
    let mut annotations = Annotations::defaults();
    let mut global_auth =
        Annotations { auth_cache_duration: Default::default(), ..Annotations::defaults() };
    let counterparts = BTreeMap::from_iter(counterparts());
    for (key, text) in source.entries() {
        let finding = match (TABLE.support(key), counterparts.get(key)) {
            (Support::Honoured(entry), _) => reader.store(key, entry, &mut config, &names).err(),
            (Support::Unknown, Some(entry)) => {
                let is_global = entry.counterpart == Some(Counterpart::Global);
                let record = if is_global { &mut global_auth } else { &mut annotations };
                reader.store(key, entry, record, &names).err()
            }
            (Support::Unsupported(NOT_HTTP), _) if !is_off(text) => Some(skipped(text, NOT_HTTP)),
            (Support::Unsupported(why), _)
                if key == "modsecurity-snippet"
                    && modsecurity_engine == Engine::Blocking
                    && !waives(options, key, None) =>
            {
                reader.unused(key, Support::Unenforceable(why), &TABLE, |key| Some(key.to_owned()))
            }
            (support, _) => reader.unused(key, support, &TABLE, |_| None),
        };
        if let Some(finding) = finding {
            reader.warn(key, finding);
        }
    }
    report.extend(notes.take());

    let policy = Policy {
        risk_level: config.annotations_risk_level,
        allows_snippets: config.allow_snippet_annotations,
        blocked_words: config.annotation_value_word_blocklist.0.clone(),
        has_modsecurity,
        modsecurity_engine,
        config_map: &TABLE,
    };
    Values { config, annotations, global_auth, is_unusable: reader.refuses(), names, policy }
}
