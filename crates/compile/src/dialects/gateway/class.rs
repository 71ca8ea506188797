//! Which Gateways are narthex's, and whether they share its address.

use narthex_model::{Diagnosis, ObjectKind, ObjectName, Reason, field};

use super::fault::{Fault, condition};
use crate::objects::gateway::{ClassSpec, Reference};
use crate::objects::{Kind, Need};
use crate::report::Finding;
use crate::shared::{Context, Referrer};
use crate::status::{Condition, Status, StatusContent};

const SHARE_ADDRESS: &str = "share-address";

/// The specification wants them in this order.
const FEATURES: &[&str] = &[
    "BackendTLSPolicy",
    "BackendTLSPolicySANValidation",
    "GRPCRoute",
    "GRPCRouteNamedRouteRule",
    "Gateway",
    "GatewayAddressEmpty",
    "GatewayBackendClientCertificate",
    "GatewayFrontendClientCertificateValidation",
    "GatewayFrontendClientCertificateValidationInsecureFallback",
    "GatewayHTTPListenerIsolation",
    "GatewayHTTPSListenerDetectMisdirectedRequests",
    "GatewayInfrastructure",
    "GatewayPort8080",
    "GatewayStaticAddresses",
    "HTTPRoute",
    "HTTPRoute303RedirectStatusCode",
    "HTTPRoute307RedirectStatusCode",
    "HTTPRoute308RedirectStatusCode",
    "HTTPRouteBackendProtocolH2C",
    "HTTPRouteBackendProtocolWebSocket",
    "HTTPRouteBackendRequestHeaderModification",
    "HTTPRouteBackendTimeout",
    "HTTPRouteCORS",
    "HTTPRouteDestinationPortMatching",
    "HTTPRouteHostRewrite",
    "HTTPRouteMethodMatching",
    "HTTPRouteNamedRouteRule",
    "HTTPRouteParentRefPort",
    "HTTPRoutePathRedirect",
    "HTTPRoutePathRewrite",
    "HTTPRoutePortRedirect",
    "HTTPRouteQueryParamMatching",
    "HTTPRouteRequestMirror",
    "HTTPRouteRequestMultipleMirrors",
    "HTTPRouteRequestPercentageMirror",
    "HTTPRouteRequestTimeout",
    "HTTPRouteResponseHeaderModification",
    "HTTPRouteRetry",
    "HTTPRouteRetryBackendTimeout",
    "HTTPRouteRetryConnectionError",
    "HTTPRouteSchemeRedirect",
    "ListenerSet",
    "ReferenceGrant",
    "TCPRoute",
    "TLSRoute",
    "TLSRouteModeMixed",
    "TLSRouteModeTerminate",
    "UDPRoute",
];

pub(super) enum Class {
    Absent,
    /// Another controller's.
    Foreign,
    Invalid(Fault),
    Accepted {
        shares_address: bool,
    },
}

pub(super) fn read(name: &str, context: &Context) -> Class {
    let Context { options, store, reads } = context;
    match store.gateway_classes.get(&ObjectName::new("", name), reads) {
        Some(class) if class.spec.controller_name != options.gateway_controller_name => {
            Class::Foreign
        }
        Some(class) => match shares_address(&class.spec, context) {
            Ok(shares_address) => Class::Accepted { shares_address },
            Err(fault)
                if options.is_partial && fault.finding.reason == Reason::ConfigMapNotFound =>
            {
                Class::Accepted { shares_address: true }
            }
            Err(fault) => Class::Invalid(fault),
        },
        // Files seldom hold the classes that the chart installs.
        None if (options.is_partial || options.assume_class) && name.contains("narthex") => {
            Class::Accepted { shares_address: name.contains("shared") }
        }
        None => Class::Absent,
    }
}

pub(super) fn status(
    name: &ObjectName,
    context: &Context,
    diagnoses: &mut Vec<Diagnosis>,
) -> Option<Status> {
    let generation = context.store.gateway_classes.get_existing(name, context.reads)?.generation;
    let fault = match read(name.name(), context) {
        Class::Absent | Class::Foreign => return None,
        Class::Invalid(fault) => Some(fault.so_refuses("its Gateways are not served")),
        Class::Accepted { .. } => None,
    };
    let object = ObjectKind::GATEWAY_CLASS.named(name.clone());
    diagnoses.extend(fault.iter().map(|fault| fault.about(&object)));
    let conditions = vec![condition(Condition::ACCEPTED, fault.as_ref())];
    Some(Status { generation, content: StatusContent::Class { conditions, features: FEATURES } })
}

fn shares_address(class: &ClassSpec, context: &Context) -> Result<bool, Fault> {
    demand_rights(context)?;
    let Some(reference) = &class.parameters_ref else { return Ok(false) };
    parameters(reference, context)
        .map_err(|finding| Fault::new("InvalidParameters", field!(spec.parametersRef), finding))
}

/// Without the other kinds narthex only serves less. Without this one it would send in plain text
/// what a policy wants encrypted.
fn demand_rights(Context { store, reads, .. }: &Context) -> Result<(), Fault> {
    if !store.is_forbidden(Kind::BackendTLSPolicy, reads) {
        return Ok(());
    }
    let lacking = Kind::ALL
        .into_iter()
        .filter(|&kind| kind.info().need == Need::ForGateways && store.is_forbidden(kind, reads));
    let plurals = Vec::from_iter(lacking.map(|kind| kind.info().plural)).join(", ");
    let problem = format!("narthex may not list {plurals}");
    let fix = "Give its role list and watch on them, as the chart does with gatewayApi.enabled";
    let finding = Finding::new(Reason::InvalidGateway, problem, fix);
    Err(Fault::new("Unsupported", field!(spec.controllerName), finding))
}

fn parameters(reference: &Reference, context: &Context) -> Result<bool, Finding> {
    let invalid = |problem: String, fix: &str| Finding::new(Reason::InvalidGateway, problem, fix);
    let is_config_map = reference.is(ObjectKind::CONFIG_MAP, ObjectKind::CONFIG_MAP);
    let (true, Some(namespace)) = (is_config_map, &reference.namespace) else {
        let fix = "Give it group: \"\", kind: ConfigMap, a namespace and a name";
        return Err(invalid("it names no ConfigMap in a namespace".into(), fix));
    };
    let name = ObjectName::new(namespace, &reference.name);
    let data = context.config_map(Referrer::Operator, &name)?;
    // A misspelt key would give each Gateway a load balancer that nobody wanted.
    if let Some(key) = data.keys().find(|key| *key != SHARE_ADDRESS) {
        let problem = format!("ConfigMap {name} has the key {key:?}");
        return Err(invalid(problem, "Remove it. The only key is share-address"));
    }
    let text = data.get(SHARE_ADDRESS).map_or("false", |text| text.trim());
    text.to_ascii_lowercase().parse().map_err(|_| {
        let problem = format!("share-address in ConfigMap {name} is {text:.80?}");
        invalid(problem, "Write \"true\" or \"false\"")
    })
}
