//! Writes Gateway API objects that serve what ingress-nginx's Ingresses serve.
//!
//! It goes by the nginx dialect's own view of each host, and takes a host whole. What routes
//! cannot do for a whole host stays in an Ingress without paths. A host with a guard that neither
//! can apply is not converted, so no conversion opens what was shut.

mod api;
mod assemble;
mod canary;
mod host;
mod kept;
mod keys;
mod matches;
mod names;
mod references;
mod rules;
mod settings;
mod sources;
mod standard;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use narthex_model::{BackendId, ObjectName, ObjectRef};

use self::assemble::Assembly;
use self::host::HostPlan;
pub use self::references::Absent;
use self::sources::Sources;
use crate::compiler::Compiler;
use crate::shared::Context;

#[derive(Default)]
pub struct Conversion {
    /// The objects to apply.
    pub yaml: String,
    pub objects: Vec<ObjectRef>,
    /// The Ingresses that those replace, each with whether it has needed RouteSettings.
    pub converted: BTreeMap<ObjectName, bool>,
    /// The Ingresses that have to stay, each with why.
    pub left_out: BTreeMap<ObjectName, String>,
    /// The Ingresses among `objects`, each with what it is there for.
    pub kept: BTreeMap<ObjectName, Vec<String>>,
    /// The annotations that no object has taken over, each with its Ingresses.
    pub dropped: BTreeMap<String, Vec<ObjectName>>,
    /// The number of the Service port that each backend of an Ingress stands for.
    pub ports: BTreeMap<BackendId, u16>,
}

impl Compiler {
    /// Converts the current Ingresses, for Gateways of a class that shares their address.
    pub fn convert(&self, class: &str) -> Result<Conversion, serde_saphyr::ser::Error> {
        self.with_context(|context| convert(class, context))
    }

    /// The Secrets and ConfigMaps that the current Ingresses name, and that are not there.
    pub fn absent(&self) -> Absent {
        self.with_context(|context| Absent::of(&Sources::read(context)))
    }
}

fn convert(class: &str, context: &Context) -> Result<Conversion, serde_saphyr::ser::Error> {
    let sources = &Sources::read(context);
    let mut plans = BTreeMap::new();
    let mut obstacles = VecDeque::new();
    for name in sources.host_names() {
        match HostPlan::of(name, sources) {
            Ok(plan) => plans.extend(plan.map(|plan| (name, plan))),
            Err(why) => obstacles.push_back((name, why)),
        }
    }
    let left_out = leave_out(obstacles, &mut plans, sources);
    shield(&mut plans, &left_out, sources);

    let mut assembly = Assembly::new(class, sources);
    for plan in plans.values() {
        assembly.add(plan);
    }

    let mut conversion = Conversion { left_out, ports: sources.ports(), ..assembly.finish()? };
    for source in sources.all().filter(|it| !conversion.left_out.contains_key(it.name())) {
        conversion.converted.entry(source.name().clone()).or_default();
        for key in keys::dropped(source, context.options) {
            conversion.dropped.entry(key.into()).or_default().push(source.name().clone());
        }
    }
    Ok(conversion)
}

/// The Ingresses of a host that cannot be converted stay, and with them all their other hosts.
fn leave_out<'a>(
    mut obstacles: VecDeque<(&'a str, String)>,
    plans: &mut BTreeMap<&'a str, HostPlan>,
    sources: &Sources,
) -> BTreeMap<ObjectName, String> {
    let mut left_out = BTreeMap::new();
    while let Some((host, why)) = obstacles.pop_front() {
        for source in sources.of_host(host) {
            if left_out.contains_key(source.name()) {
                continue;
            }
            left_out.insert(source.name().clone(), why.clone());
            for other in source.claims.host_names() {
                if let Some((other, _)) = plans.remove_entry(&*other) {
                    let why = format!("it shares a host with {}, which stays", source.name());
                    obstacles.push_back((other, why));
                }
            }
        }
    }
    left_out
}

/// A request for a name that no Ingress has goes to a wider one, and meets its guards and paths.
fn shield(
    plans: &mut BTreeMap<&str, HostPlan>,
    left_out: &BTreeMap<ObjectName, String>,
    sources: &Sources,
) {
    // The empty name and the wildcards sort first, so the fate of a wider host is known in time.
    let mut remaining = BTreeSet::new();
    for name in sources.host_names() {
        let Some(plan) = plans.get_mut(name) else {
            if sources.of_host(name).any(|source| left_out.contains_key(source.name())) {
                remaining.insert(name);
            }
            continue;
        };
        let wildcard = name.split_once('.').map(|(_, parent)| format!("*.{parent}"));
        if wildcard.iter().map(String::as_str).chain([""]).any(|wider| remaining.contains(wider)) {
            plan.shield();
        }
        if plan.kept.is_needed() {
            remaining.insert(name);
        }
    }
}
