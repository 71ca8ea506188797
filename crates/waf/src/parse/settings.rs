//! The directives that hold a setting.

use std::sync::Arc;

use super::{Error, Parser, number, one_of};
use crate::settings::{AuditEngine, AuditParts, Engine, LimitAction, MAX_JSON_DEPTH, MAX_LIMIT};

pub(super) const ENGINES: &[(&str, Engine)] =
    &[("On", Engine::On), ("DetectionOnly", Engine::DetectionOnly), ("Off", Engine::Off)];
pub(super) const AUDIT_ENGINES: &[(&str, AuditEngine)] = &[
    ("On", AuditEngine::On),
    ("RelevantOnly", AuditEngine::RelevantOnly),
    ("Off", AuditEngine::Off),
];
pub(super) const SWITCH: &[(&str, bool)] =
    &[("On", true), ("Off", false), ("true", true), ("false", false)];
const LIMIT_ACTIONS: &[(&str, LimitAction)] =
    &[("Reject", LimitAction::Reject), ("ProcessPartial", LimitAction::ProcessPartial)];

/// These name files that are never written, or tune what has no counterpart here.
const WITHOUT_EFFECT: [&str; 24] = [
    "secauditlog",
    "secauditlog2",
    "secauditlogdirmode",
    "secauditlogfilemode",
    "secauditlogformat",
    "secauditlogstoragedir",
    "secauditlogtype",
    "seccollectiontimeout",
    "seccookieformat",
    "secdatadir",
    "secdebuglog",
    "secgeolookupdb",
    "secpcrematchlimit",
    "secpcrematchlimitrecursion",
    "secremoterulesfailaction",
    "secrequestbodyinmemorylimit",
    "secstatusengine",
    "sectmpdir",
    "sectmpsaveuploadedfiles",
    "secuploaddir",
    "secuploadfilemode",
    "secuploadkeepfiles",
    "secwebappid",
    "secxmlexternalentity",
];

impl Parser<'_> {
    /// `name` is in lower case.
    pub(super) fn setting(&mut self, name: &str, arguments: &[&str]) -> Result<(), Error> {
        let settings = &mut self.block.settings;
        match (name, arguments) {
            ("secremoterules", _) => return Err("narthex fetches no rules".into()),
            ("secrulescript", _) => return Err("narthex runs no Lua".into()),
            ("secresponsebodymimetypesclear", []) => settings.response_types.clear(),
            ("secresponsebodymimetype", [_, ..]) => {
                let types = arguments.iter().flat_map(|list| list.split_whitespace());
                settings.response_types.extend(types.map(str::to_ascii_lowercase));
            }
            ("secunicodemapfile", [_, "20127"]) => settings.fits_best = true,
            ("secunicodemapfile", _) => return Err("narthex has only code page 20127".into()),
            (_, [value]) => return self.single_setting(name, value.trim_end_matches(';')),
            _ if name.starts_with("sec") || name == "include" => {
                return Err("it is unknown, or has the wrong number of arguments".into());
            }
            _ => return Err("it is no directive (does the line above lack its backslash?)".into()),
        }
        Ok(())
    }

    fn single_setting(&mut self, name: &str, value: &str) -> Result<(), Error> {
        let settings = &mut self.block.settings;
        match name {
            "secruleengine" => {
                settings.engine = Some(one_of(value, ENGINES)?);
                self.block.states_engine = true;
            }
            "secrequestbodyaccess" => settings.reads_request_body = Some(one_of(value, SWITCH)?),
            "secrequestbodylimit" => settings.request_limit = Some(limit(value)?),
            "secrequestbodynofileslimit" => settings.no_files_limit = Some(limit(value)?),
            "secrequestbodylimitaction" => {
                settings.request_limit_action = Some(one_of(value, LIMIT_ACTIONS)?);
            }
            "secrequestbodyjsondepthlimit" => {
                settings.json_depth = Some(number::<usize>(value)?.min(MAX_JSON_DEPTH));
            }
            "secargumentslimit" => settings.arguments_limit = Some(number(value)?),
            "secargumentseparator" => match value.as_bytes() {
                [separator] => settings.argument_separator = Some(*separator),
                _ => return Err("it takes one character".into()),
            },
            "secuploadfilelimit" => settings.upload_file_limit = Some(limit(value)?),
            "secresponsebodyaccess" => settings.reads_response_body = Some(one_of(value, SWITCH)?),
            "secresponsebodylimit" => settings.response_limit = Some(limit(value)?),
            "secresponsebodylimitaction" => {
                settings.response_limit_action = Some(one_of(value, LIMIT_ACTIONS)?);
            }
            "secdebugloglevel" => settings.debug_level = Some(number(value)?),
            "seccomponentsignature" => settings.components.push(value.to_owned()),
            "secauditengine" => settings.audit.engine = Some(one_of(value, AUDIT_ENGINES)?),
            "secauditlogparts" => settings.audit.parts = Some(audit_parts(value)?),
            "secauditlogrelevantstatus" => {
                let pattern = self.pattern(value, false)?;
                self.block.settings.audit.relevant_status = Some(Arc::new(pattern));
            }
            _ if WITHOUT_EFFECT.contains(&name) => {}
            _ => return Err("it is unknown, or has the wrong number of arguments".into()),
        }
        Ok(())
    }
}

/// As in libmodsecurity, zero is no limit.
fn limit(value: &str) -> Result<usize, Error> {
    Ok(match number::<usize>(value)? {
        0 => MAX_LIMIT,
        bytes => bytes.min(MAX_LIMIT),
    })
}

pub(super) fn audit_parts(letters: &str) -> Result<AuditParts, Error> {
    AuditParts::parse(letters).ok_or_else(|| "the parts are the letters A to K, and Z".into())
}
