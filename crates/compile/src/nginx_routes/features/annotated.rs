//! What snippets need to know of the annotations beside them.

use std::sync::Arc;

use narthex_model::ResponseStep;

use crate::nginx_routes::snippets::OwnFirewall;

/// What an Ingress's annotations mean to the directives beside them.
#[derive(Clone, Default)]
pub(crate) struct Annotated {
    pub(crate) cors: Vec<ResponseStep>,
    pub(crate) custom_headers: Vec<ResponseStep>,
    pub(crate) auth_cookies: Vec<ResponseStep>,
    pub(crate) firewall: Option<Arc<OwnFirewall>>,
    pub(crate) has_addresses: bool,
    pub(crate) has_error_pages: bool,
    pub(crate) any_guard_suffices: Option<bool>,
    pub(crate) redirects_are_relative: bool,
    pub(crate) redirects_name_port: bool,
}
