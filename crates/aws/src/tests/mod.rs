//! Tests of the pure steps, with values for the cluster and for AWS.

mod access;
mod addresses;
mod borrowed;
mod certificates;
mod flags;
mod frontend;
mod gates;
mod guards;
mod order;
mod policy;
mod protections;
mod stacks;
mod targets;

use k8s_openapi::api::core::v1::Service;
use k8s_openapi::api::networking::v1::Ingress;
use narthex_compile::{Object, Update};
use narthex_model::{Diagnosis, ObjectName, Reason, Subject};
use serde_json::{Value, json};

use crate::cluster::Objects;
use crate::desired::StackInput;
use crate::metadata::Metadata;
use crate::options::Options;
use crate::resources::{Account, Lookups, Resources, Subnet, Vpc, is_new};

type Annotation = (&'static str, &'static str);

const CERTIFICATE: Annotation = ("certificate-arn", "arn:aws:iam::1:server-certificate/a");
const MISTAKE: Annotation = ("healthcheck-interval-seconds", "often");

fn options(flags: &[&str]) -> Options {
    Options::read(["narthex-aws", "--cluster-name=shop"].iter().chain(flags)).unwrap()
}

fn vpc() -> Vpc {
    Vpc { id: "vpc-1".into(), ranges: vec!["10.0.0.0/16".parse().unwrap()] }
}

fn subnet(id: &str, zone: &str, tags: &[(&str, &str)]) -> Subnet {
    let tags = tags.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
    Subnet {
        id: id.into(),
        zone: zone.into(),
        free_addresses: 100,
        is_public: Some(false),
        tags,
        ..Subnet::default()
    }
}

/// One group, `site`, and the Service `web`.
struct Lab {
    options: Options,
    objects: Objects,
    account: Account,
    found: Resources,
    lookups: Lookups,
    /// The members whose changes AWS would not take.
    rejected: Vec<Diagnosis>,
}

struct Pass {
    steps: Vec<String>,
    /// Each with the name of its object.
    reasons: Vec<(String, Reason)>,
}

impl Lab {
    fn new() -> Self {
        Self::with_flags(&[])
    }

    fn with_flags(flags: &[&str]) -> Self {
        let usual = ["--default-target-type=ip", "--enable-backend-security-group=false"];
        let options = options(&[&usual, flags].concat());
        let subnets = vec![subnet("subnet-a", "a", &[]), subnet("subnet-b", "b", &[])];
        let mut objects = Objects::new(&options);
        let web = json!({"metadata": {"namespace": "shop", "name": "web"}, "spec": {"ports": [{"port": 80}]}});
        objects.parsed.apply(Update::Put(serde_json::from_value::<Service>(web).unwrap().into()));
        Self {
            options,
            objects,
            account: Account { vpc: vpc(), subnets, ..Account::default() },
            found: Resources::default(),
            lookups: Lookups::default(),
            rejected: Vec::new(),
        }
    }

    /// Each path leads to the Service or the action `web`. The later a name is in the alphabet, the
    /// newer its Ingress.
    fn ingress(&mut self, name: &str, paths: &[&str], annotations: &[(&str, &str)]) -> &mut Self {
        self.with_host(None, name, paths, annotations)
    }

    fn with_host(
        &mut self,
        host: Option<&str>,
        name: &str,
        paths: &[&str],
        annotations: &[(&str, &str)],
    ) -> &mut Self {
        let is_action = annotations.iter().any(|(key, _)| *key == "actions.web");
        let port =
            if is_action { json!({"name": "use-annotation"}) } else { json!({"number": 80}) };
        let backend = json!({"service": {"name": "web", "port": port}});
        let paths = Value::from_iter(
            paths.iter().map(|path| json!({"path": path, "pathType": "Exact", "backend": backend})),
        );
        let mut all = json!({"kubernetes.io/ingress.class": "alb", "alb.ingress.kubernetes.io/group.name": "site"});
        for (key, value) in annotations.iter() {
            let prefix = if key.contains('/') { "" } else { "alb.ingress.kubernetes.io/" };
            all[format!("{prefix}{key}")] = json!(value);
        }
        let created = format!("2{:03}-01-01T00:00:00Z", name.as_bytes()[0]);
        let metadata = json!({"namespace": "shop", "name": name, "annotations": all, "creationTimestamp": created});
        let ingress = json!({"metadata": metadata, "spec": {"rules": [{"host": host, "http": {"paths": paths}}]}});
        let ingress: Ingress = serde_json::from_value(ingress).unwrap();
        let meta = Metadata {
            finalizers: vec!["group.ingress.k8s.aws/site".into()],
            ..Metadata::default()
        };
        self.objects.meta.insert(Subject::ingress(Object::name_of(&ingress.metadata)), meta);
        self.objects.parsed.apply(Update::Put(ingress.into()));
        self
    }

    /// Afterwards, what was desired is found.
    fn pass(&mut self) -> Pass {
        let inventory = self.objects.inventory(&self.options);
        let input = StackInput {
            options: &self.options,
            account: &self.account,
            lookups: &self.lookups,
            stack: &inventory.stacks[0],
            found: &self.found,
        };
        let desired = input.desired(&self.rejected);
        let diff = input.diff(&desired);
        let later = diff.later.iter().map(|step| format!("later {step}"));
        let steps = diff.steps.iter().map(ToString::to_string).chain(later).collect();
        let diagnoses = inventory.diagnoses.iter().chain(&desired.diagnoses);
        let reasons =
            diagnoses.map(|it| (it.subject.name().unwrap().name().into(), it.reason)).collect();
        self.found = desired.resources;
        for listener in self.found.listeners.values_mut() {
            let first = listener.foreign_priorities.last().map_or(1, |last| last + 1);
            for (priority, rule) in (first..).zip(&mut listener.rules) {
                rule.priority = priority;
                if is_new(&rule.id) {
                    rule.id = format!("{:?}", rule.body);
                }
            }
        }
        Pass { steps, reasons }
    }

    /// Each member lets the load balancer with this name go.
    fn approve(&mut self, dns_name: &str) -> &mut Self {
        for meta in self.objects.meta.values_mut() {
            meta.approval = Some(dns_name.into());
        }
        self
    }

    /// The rules of the load balancer's own security group.
    fn admitted(&self) -> Vec<String> {
        let groups = self.found.security_group.iter();
        groups.flat_map(|group| group.permissions.keys()).map(ToString::to_string).collect()
    }
}

impl Pass {
    fn has(&self, start: &str) -> bool {
        self.steps.iter().any(|step| step.starts_with(start))
    }

    #[track_caller]
    fn assert_holds(&self, name: &str, reason: Reason) {
        assert_eq!(self.steps, [""; 0]);
        assert!(self.reasons.contains(&(name.into(), reason)), "{:?}", self.reasons);
    }

    #[track_caller]
    fn position(&self, part: &str) -> usize {
        self.steps
            .iter()
            .position(|step| step.contains(part))
            .unwrap_or_else(|| panic!("no {part} in {:#?}", self.steps))
    }
}
