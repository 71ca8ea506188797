//! Reads the controller's ConfigMap, and reports all that is not used.

mod table;

use std::collections::BTreeMap;
use std::rc::Rc;

use narthex_model::field;

pub(crate) use self::table::{Config, TABLE};
use crate::keys::{Counterpart, Names, Notes, Reader, Record, Source, Support};
use crate::nginx_lang::annotations::{
    Annotations, NO_NGINX_PROCESS, NginxWording, Policy, counterparts, is_off, trimmed,
};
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

impl Values {
    pub(crate) fn says_anything(&self) -> bool {
        [&self.config.given, &self.annotations.given, &self.global_auth.given]
            .iter()
            .any(|it| !it.is_empty())
    }
}

pub(crate) fn read_config_map(data: &ConfigMap, report: &mut Report) -> Values {
    let entries = data.iter().map(|(key, text)| (key.clone(), trimmed(key, text).to_owned()));
    let source = Rc::new(Source::map(entries.collect(), field!(data), ""));
    let notes = Notes::default();
    let reader =
        Reader::new(vec![source.clone()], &notes, UNUSABLE).worded(&NginxWording::ConfigMap);
    let in_nginx_language = source.entries().filter(|(key, _)| *key != "modsecurity-snippet");
    let names = declared_names(&Names::new(), in_nginx_language);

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
            (Support::Unsupported(NO_NGINX_PROCESS), _) if !is_off(text) => {
                Some(skipped(text, NO_NGINX_PROCESS))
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
        config_map: &TABLE,
    };
    Values { config, annotations, global_auth, is_unusable: reader.refuses(), names, policy }
}
