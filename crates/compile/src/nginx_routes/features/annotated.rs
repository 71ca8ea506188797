//! What snippets need to know of the annotations beside them.

use narthex_model::ResponseStep;

/// What an Ingress's annotations mean to the directives beside them.
#[derive(Clone, Default)]
pub(crate) struct Annotated {
    pub(crate) cors: Vec<ResponseStep>,
    pub(crate) custom_headers: Vec<ResponseStep>,
    pub(crate) auth_cookies: Vec<ResponseStep>,
    pub(crate) has_addresses: bool,
    pub(crate) has_error_pages: bool,
    pub(crate) any_guard_suffices: Option<bool>,
    pub(crate) redirects_are_relative: bool,
    pub(crate) redirects_name_port: bool,
}
