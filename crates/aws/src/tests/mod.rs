//! Tests of the pure steps, with values for the cluster and for AWS.

mod access;
mod gates;
mod guards;
mod order;
mod policy;
mod stacks;

use k8s_openapi::api::core::v1::Service;
use k8s_openapi::api::networking::v1::Ingress;
use narthex_compile::{Object, Update};
use narthex_model::{Diagnosis, ObjectName, Reason, Subject};
use serde_json::{Value, json};

use crate::cluster::Objects;
use crate::desired::StackInput;
use crate::metadata::Metadata;
use crate::options::Options;
use crate::resources::{Account, Resources, Subnet, Vpc, is_new};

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
        let options =
            options(&["--default-target-type=ip", "--enable-backend-security-group=false"]);
        let subnets = vec![subnet("subnet-a", "a", &[]), subnet("subnet-b", "b", &[])];
        let mut objects = Objects::new(&options);
        let web = json!({"metadata": {"namespace": "shop", "name": "web"}, "spec": {"ports": [{"port": 80}]}});
        objects.parsed.apply(Update::Put(serde_json::from_value::<Service>(web).unwrap().into()));
        Self {
            options,
            objects,
            account: Account { vpc: vpc(), subnets, ..Account::default() },
            found: Resources::default(),
            rejected: Vec::new(),
        }
    }

    /// Each path leads to the Service or the action `web`. The later a name is in the alphabet, the
    /// newer its Ingress.
    fn ingress(&mut self, name: &str, paths: &[&str], annotations: &[(&str, &str)]) -> &mut Self {
        let is_action = annotations.iter().any(|(key, _)| *key == "actions.web");
        let port =
            if is_action { json!({"name": "use-annotation"}) } else { json!({"number": 80}) };
        let backend = json!({"service": {"name": "web", "port": port}});
        let paths = Value::from_iter(
            paths.iter().map(|path| json!({"path": path, "pathType": "Exact", "backend": backend})),
        );
        let mut all = json!({"kubernetes.io/ingress.class": "alb", "alb.ingress.kubernetes.io/group.name": "site"});
        for (key, value) in annotations.iter() {
            all[format!("alb.ingress.kubernetes.io/{key}")] = json!(value);
        }
        let created = format!("2{:03}-01-01T00:00:00Z", name.as_bytes()[0]);
        let metadata = json!({"namespace": "shop", "name": name, "annotations": all, "creationTimestamp": created});
        let ingress =
            json!({"metadata": metadata, "spec": {"rules": [{"http": {"paths": paths}}]}});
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
            certificates: None,
            stack: &inventory.stacks[0],
            found: &self.found,
        };
        let desired = input.desired(&self.rejected);
        let steps = input.diff(&desired).steps.iter().map(ToString::to_string).collect();
        let diagnoses = inventory.diagnoses.iter().chain(&desired.diagnoses);
        let reasons =
            diagnoses.map(|it| (it.subject.name().unwrap().name().into(), it.reason)).collect();
        self.found = desired.resources;
        for listener in self.found.listeners.values_mut() {
            for (priority, rule) in (1..).zip(&mut listener.rules) {
                rule.priority = priority;
                if is_new(&rule.id) {
                    rule.id = format!("{:?}", rule.body);
                }
            }
        }
        Pass { steps, reasons }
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
    fn position(&self, part: &str) -> usize {
        self.steps
            .iter()
            .position(|step| step.contains(part))
            .unwrap_or_else(|| panic!("no {part} in {:#?}", self.steps))
    }
}
