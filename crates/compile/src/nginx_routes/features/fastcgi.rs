//! The parameters that FastCGI pods get.

use std::sync::Arc;

use narthex_model::{Reason, SetHeader, Variable};

use super::RouteBuilder;
use crate::nginx_lang::variables;
use crate::nginx_routes::headers;
use crate::report::Finding;

const KEY: &str = "fastcgi-params-configmap";

impl RouteBuilder<'_, '_> {
    /// The parameters of nginx's `fastcgi_params`, and then the Ingress's own.
    pub(crate) fn fastcgi_parameters(&mut self) -> Arc<[SetHeader]> {
        use Variable::*;
        let script = PathOrIndex(self.annotations.fastcgi_index.as_str().into());
        let standard = [
            SetHeader::new("QUERY_STRING", Query),
            SetHeader::new("REQUEST_METHOD", Method),
            SetHeader::new("CONTENT_TYPE", Header("content-type".into())),
            SetHeader::new("SCRIPT_NAME", script.clone()),
            SetHeader::new("REQUEST_URI", Target),
            SetHeader::new("DOCUMENT_URI", Path),
            SetHeader::new("DOCUMENT_ROOT", variables::DOCUMENT_ROOT),
            SetHeader::new("SERVER_PROTOCOL", Version),
            SetHeader::new("REQUEST_SCHEME", Scheme),
            SetHeader::new("HTTPS", TlsFlag),
            SetHeader::new("GATEWAY_INTERFACE", "CGI/1.1"),
            SetHeader::new("SERVER_SOFTWARE", "nginx"),
            SetHeader::new("REMOTE_ADDR", ClientAddress),
            SetHeader::new("REMOTE_PORT", PeerPort),
            SetHeader::new("SERVER_ADDR", LocalAddress),
            SetHeader::new("SERVER_PORT", LocalPort),
            SetHeader::new("SERVER_NAME", HostName),
            SetHeader::new("REDIRECT_STATUS", "200"),
        ];
        let data = self
            .annotations
            .fastcgi_params_configmap
            .as_ref()
            .and_then(|reference| self.config_map(KEY, reference));
        let mut own = Vec::new();
        for (name, value) in data.into_iter().flatten() {
            match variables::parse(value, self.names) {
                Ok(template) => {
                    let with_index = |part: &narthex_model::Part| match part {
                        narthex_model::Part::Variable(PathOrIndex(_)) => script.clone().into(),
                        other => other.clone(),
                    };
                    own.push(SetHeader {
                        name: name.as_str().into(),
                        value: template.parts().iter().map(with_index).collect(),
                    });
                }
                Err(why) => {
                    let finding = Finding::new(
                        Reason::InvalidAnnotation,
                        format!("in {name}, {why}"),
                        "Mend that entry of the ConfigMap",
                    );
                    self.refuse(KEY, finding);
                }
            }
        }
        headers::overridden(&standard.into(), own)
    }
}
