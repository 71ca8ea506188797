//! Reads a cluster once. It only lists, and gives up where a controller would keep trying.

use std::path::Path;

use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::apps::v1::{DaemonSet, Deployment};
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::api::networking::v1::IngressClass;
use kube::api::ListParams;
use kube::{Api, Client};
use narthex_compile::{Compiled, Compiler, Kind, Object, Options, Update};
use narthex_model::ObjectName;
use serde::Serialize;
use serde_json::Value;

use crate::client::{self, Flags};
use crate::error::Error;
use crate::fetch::Fetcher;
use crate::lean::MetadataOnly;
use crate::rbac::{self, Right};
use crate::replica::call;
use crate::scope::{self, Scope, gateway_scopes, scopes};
use crate::watch::Watched;

const PAGE_SIZE: u32 = 500;
const MAX_FAILED_FETCHES: usize = 3;

pub struct Reader(Client);

/// What one set of flags makes of a cluster.
pub struct Reading {
    pub compiler: Compiler,
    pub compiled: Option<Compiled>,
    /// Its Ingresses, Services, objects of Gateway API and fetched ConfigMaps.
    pub objects: Vec<Object>,
    /// The kinds that could not be listed, and were done without.
    pub forbidden: Vec<Kind>,
}

/// What a reading takes to have been done to the cluster.
#[derive(Default)]
pub struct Changes {
    /// Each replaces the object of its kind and name.
    pub applied: Vec<Object>,
    /// These IngressClasses are gone, unless they are among the applied.
    pub deleted_classes: Vec<ObjectName>,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot read the cluster's {plural}: {why}")]
pub struct ReadError {
    plural: String,
    why: String,
    pub(crate) is_forbidden: bool,
    is_absent: bool,
}

impl Reader {
    pub fn new(kubeconfig: Option<&Path>, context: Option<&str>) -> Result<Self, Error> {
        client::new(&Flags { kubeconfig, context, ..Flags::default() }).map(Self)
    }

    /// What `trim` keeps of the Deployments, DaemonSets and Pods that may be listed, in one namespace or in all.
    pub async fn workloads<T>(
        &self,
        namespace: Option<&str>,
        trim: impl Fn(Value) -> Option<T>,
    ) -> Result<Vec<T>, ReadError> {
        let mut all = self.workloads_of::<Deployment, T>(namespace, &trim).await?;
        all.extend(self.workloads_of::<DaemonSet, T>(namespace, &trim).await?);
        all.extend(self.workloads_of::<Pod, T>(namespace, &trim).await?);
        Ok(all)
    }

    /// The IngressClasses with these labels. Empty if they may not be listed.
    pub async fn class_names(&self, selector: String) -> Result<Vec<ObjectName>, ReadError> {
        let name = |class: IngressClass| Some(Object::name_of(&class.metadata));
        let params = ListParams::default().labels(&selector);
        match list(Api::all(self.0.clone()), "ingressclasses", params, name).await {
            Err(error) if error.is_forbidden => Ok(Vec::new()),
            outcome => outcome,
        }
    }

    /// What a controller with these flags would lack. Empty if the caller may not ask.
    pub async fn missing_rights(
        &self,
        account: &ObjectName,
        cluster: &crate::options::Options,
        routing: &Options,
    ) -> Vec<Right> {
        let needed =
            rbac::of_reads(routing).chain(rbac::of_writes(cluster, routing, account.namespace()));
        rbac::missing(&self.0, Some(account), needed.collect()).await
    }

    pub async fn compile(&self, options: Options, changes: &Changes) -> Result<Reading, ReadError> {
        let mut compiler = Compiler::new(options.clone());
        let mut objects = Vec::new();
        let mut forbidden = Vec::new();
        compiler.apply(Update::Time(std::time::SystemTime::now()));
        let mut unread = scopes(&options);
        while let Some(scope) = unread.pop_first() {
            let kind = scope.kind;
            match self.objects(&scope).await {
                Ok(mut listed) => {
                    objects.extend(changes.apply_to(&mut listed, &scope));
                    if listed
                        .iter()
                        .any(|it| it.is_gateway_class_of(&options.gateway_controller_name))
                    {
                        unread.extend(gateway_scopes(&options));
                    }
                    if matches!(kind, Kind::Ingress | Kind::Service)
                        || kind.of_custom_resource().is_some()
                    {
                        objects.extend(listed.iter().cloned());
                    }
                    compiler.apply(Update::List(kind, scope.namespace, listed));
                }
                // Whoever has no rights to Gateway API is not using it.
                Err(error) if error.is_forbidden && kind == Kind::GatewayClass => {}
                // The role `view` has no right to Secrets.
                Err(error) if error.is_forbidden && (scope.is_optional || kind == Kind::Secret) => {
                    forbidden.push(kind);
                    compiler.apply(Update::Forbidden(kind));
                }
                Err(error) if error.is_absent && scope.is_optional => {}
                Err(error) => return Err(error),
            }
        }
        let mut fetcher = Fetcher::new(self.0.clone(), options.watch_namespace);
        let mut compiled = compiler.compile();
        let mut failures = 0;
        while !compiler.is_complete() {
            fetcher.ask(&compiler.wanted());
            let answers = fetcher.next().await.unwrap_or_default();
            failures += usize::from(answers.is_empty());
            if failures > MAX_FAILED_FETCHES {
                let plural = "Secrets and ConfigMaps".into();
                let why = "fetching them keeps failing".into();
                return Err(ReadError { plural, why, is_forbidden: false, is_absent: false });
            }
            for answer in answers {
                if let Update::Fetched(_, Some(object)) = &answer
                    && object.kind() == Kind::ConfigMap
                {
                    objects.push(object.clone());
                }
                compiler.apply(answer);
            }
            compiled = compiler.compile().or(compiled);
        }
        Ok(Reading { compiler, compiled, objects, forbidden })
    }

    async fn workloads_of<K, T>(
        &self,
        namespace: Option<&str>,
        trim: impl Fn(Value) -> Option<T>,
    ) -> Result<Vec<T>, ReadError>
    where
        K: Watched<DynamicType = (), Scope = NamespaceResourceScope> + Serialize,
    {
        let api = match namespace {
            Some(namespace) => Api::namespaced(self.0.clone(), namespace),
            None => Api::all(self.0.clone()),
        };
        let trim = |object: K| trim(serde_json::to_value(object).ok()?);
        match list(api, &K::plural(&()), ListParams::default(), trim).await {
            Err(error) if error.is_forbidden => Ok(Vec::new()),
            outcome => outcome,
        }
    }

    async fn objects(&self, scope: &Scope) -> Result<Vec<Object>, ReadError> {
        let kind = scope.kind;
        let info = kind.info();
        let params =
            ListParams { label_selector: scope.label_selector.clone(), ..ListParams::default() };
        if kind == Kind::Pod {
            // Pods matter only while a rollout waits for a gate.
            Ok(Vec::new())
        } else if info.is_fetched_on_demand {
            let trim = |object: MetadataOnly| Some(Object::unfetched(kind, &object.metadata));
            list_newest(scope.apis(&self.0), info.plural, params, trim).await
        } else {
            let trim = |object| scope::decode(kind, object).map(Object::from);
            list_newest(scope.apis(&self.0), info.plural, params, trim).await
        }
    }
}

impl Changes {
    /// Changes what a scope lists, and gives the objects that it has put in.
    fn apply_to(&self, listed: &mut Vec<Object>, scope: &Scope) -> Vec<Object> {
        let is_covered = |object: &&Object| {
            object.kind() == scope.kind
                && scope.namespace.as_ref().is_none_or(|only| only == object.name.namespace())
        };
        let applied = Vec::from_iter(self.applied.iter().filter(is_covered).cloned());
        if scope.kind == Kind::IngressClass {
            listed.retain(|class| !self.deleted_classes.contains(&class.name));
        }
        listed.retain(|old| applied.iter().all(|new| new.name != old.name));
        listed.extend(applied.iter().cloned());
        applied
    }
}

/// Lists a kind in the first of its versions that the cluster has.
async fn list_newest<K: Watched, T>(
    apis: Vec<Api<K>>,
    plural: &str,
    params: ListParams,
    trim: impl Fn(K) -> Option<T>,
) -> Result<Vec<T>, ReadError> {
    let mut outcome = Ok(Vec::new());
    for api in apis {
        outcome = list(api, plural, params.clone(), &trim).await;
        if !outcome.as_ref().is_err_and(|error| error.is_absent) {
            break;
        }
    }
    outcome
}

pub(crate) async fn list<K: Watched, T>(
    api: Api<K>,
    plural: &str,
    params: ListParams,
    trim: impl Fn(K) -> Option<T>,
) -> Result<Vec<T>, ReadError> {
    let mut page = params.limit(PAGE_SIZE);
    let mut all = Vec::new();
    loop {
        let list = call(api.list(&page)).await.map_err(|error| ReadError {
            plural: plural.into(),
            why: error.to_string(),
            is_forbidden: error.has_code(403),
            is_absent: error.has_code(404),
        })?;
        all.extend(list.items.into_iter().filter_map(&trim));
        page.continue_token = list.metadata.continue_.filter(|token| !token.is_empty());
        if page.continue_token.is_none() {
            return Ok(all);
        }
    }
}
