//! What `check` and `explain` work from: files or a cluster, compiled as each ingress-nginx among
//! them is set up.

mod documents;
mod f5;
mod files;
mod installation;
pub(crate) mod offline;
mod upgrade;

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Context;
use narthex_compile::{Compiled, Compiler, Kind, Object, Options, StaticBackend, manifests};
use narthex_controller::{Changes, Reader, Reading};
use narthex_model::{FieldPath, ObjectName, ObjectRef};

pub(crate) use self::documents::{Documents, FilePlace};
use self::f5::F5Flags;
pub(crate) use self::files::Listing;
pub(crate) use self::installation::Installation;
pub(crate) use self::upgrade::{Replaced, Upgrade};
use crate::flags::static_backend;
use crate::rule_files::with_rule_files;

/// What ingress-nginx's chart and its static manifests have called the ConfigMap.
const USUAL_CONFIG_MAPS: [&str; 2] = ["ingress-nginx-controller", "nginx-configuration"];
/// Whoever wrote a snippet had them allowed.
const ASSUMED_CONFIG_MAP: &str = "
apiVersion: v1
kind: ConfigMap
metadata: {name: assumed}
data: {allow-snippet-annotations: 'true', annotations-risk-level: Critical}
";

#[derive(clap::Args)]
#[command(mut_arg("watch_namespace", |flag| flag.short('n').alias("namespace")))]
pub(crate) struct InputArguments {
    /// Manifest files, folders that hold them, or - for standard input. Without any, the cluster is read
    #[arg(short, long = "filename", value_name = "PATH", num_args = 1.., conflicts_with_all = ["kubeconfig", "context"])]
    files: Vec<PathBuf>,
    /// How to reach the cluster, instead of $KUBECONFIG or ~/.kube/config
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The context of the kubeconfig, instead of its current one
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// Take this address for a Service port's pod. Repeat it for more ports or more pods
    #[arg(long, value_name = "NAMESPACE/SERVICE:PORT=HOST:PORT", value_parser = static_backend)]
    backend: Vec<StaticBackend>,
    #[command(flatten)]
    routing: Options,
    /// The flags of `routing` that were given. They win over an installation's.
    #[arg(skip)]
    pub(crate) overrides: Vec<String>,
}

pub(crate) struct Input {
    /// It is `None` for a cluster.
    pub(crate) documents: Option<Documents>,
    pub(crate) installations: Vec<Installation>,
    /// There is one for each installation, and one if there is none.
    pub(crate) compilations: Vec<CompiledInput>,
    /// The kinds that the cluster would not list.
    pub(crate) unlisted: BTreeSet<Kind>,
    /// Each object that names a parent which the files lack, with the field and that parent.
    pub(crate) assumed_parents: Vec<(ObjectRef, FieldPath, ObjectRef)>,
    /// With it, the one installation is yet to run.
    pub(crate) upgrade: Option<Upgrade>,
}

pub(crate) struct CompiledInput {
    pub(crate) options: Options,
    pub(crate) compiler: Compiler,
    pub(crate) compiled: Compiled,
    pub(crate) objects: Vec<Object>,
}

/// What to make of a Service, or a listener's Secret, that the files name and do not hold.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum AbsentServices {
    Report,
    Assume,
}

impl InputArguments {
    /// `-f` takes every word up to the next flag, and so also a URL that follows the files.
    pub(crate) fn take_url(&mut self) -> Option<String> {
        let has_scheme = |word: &PathBuf| word.to_string_lossy().contains("://");
        let is_no_file = |word: &PathBuf| word.as_os_str() != "-" && !word.exists();
        // The first word is a file in any case.
        let rest = self.files.get(1..)?;
        let at = rest.iter().rposition(has_scheme).or_else(|| rest.iter().rposition(is_no_file))?;
        Some(self.files.remove(at + 1).to_string_lossy().into_owned())
    }

    pub(crate) async fn input(self, absent: AbsentServices) -> anyhow::Result<Input> {
        if self.files.is_empty() { self.of_cluster().await } else { self.of_files(absent) }
    }

    fn of_files(self, absent: AbsentServices) -> anyhow::Result<Input> {
        let documents = Documents::read(&self.files)?;
        let installations = Installation::distinct(documents.others().filter_map(Installation::of));
        let mut objects = documents.objects();
        if absent == AbsentServices::Assume {
            objects.extend(Object::implied_services(&objects));
        }
        let mut completed = objects.clone();
        if absent == AbsentServices::Assume {
            Object::imply_certificates(&mut completed);
        }
        let assumed_parents = Object::imply_gateways(&mut completed, false);
        let compile = |options: Options| {
            let mut options = Options {
                is_partial: true,
                assume_class: true,
                watch_namespace_selector: None,
                ..options
            };
            let mut all = completed.clone();
            let found = config_map(&objects, options.configmap.as_ref());
            options.assumes_settings = found.is_none();
            if options.assumes_settings {
                all.extend(manifests::parse(ASSUMED_CONFIG_MAP.as_bytes())?);
            }
            options.configmap = found.or(all.last().map(|assumed| assumed.name.clone()));
            let mut compiler = Compiler::new(options.clone());
            let compiled = offline::compile(&mut compiler, all).context("nothing was compiled")?;
            anyhow::Ok(CompiledInput { options, compiler, compiled, objects: objects.clone() })
        };
        let f5 = documents.others().find_map(|(_, workload)| F5Flags::of(workload));
        let compilations = self
            .setups(&installations, f5.as_ref(), &objects)?
            .into_iter()
            .map(compile)
            .collect::<Result<_, _>>()?;
        Ok(Input {
            documents: Some(documents),
            installations,
            compilations,
            unlisted: BTreeSet::new(),
            assumed_parents,
            upgrade: None,
        })
    }

    async fn of_cluster(self) -> anyhow::Result<Input> {
        let reader = Reader::new(self.kubeconfig.as_deref(), self.context.as_deref());
        let reader = reader.context("give files with -f, or a cluster with --kubeconfig")?;
        let controller = |object| match (Installation::of((None, &object)), F5Flags::of(&object)) {
            (None, None) => None,
            either => Some(either),
        };
        let (found, of_f5): (Vec<_>, Vec<_>) =
            reader.workloads(None, controller).await?.into_iter().unzip();
        let mut installations = Installation::distinct(found.into_iter().flatten());
        for installation in &mut installations {
            installation.ask_for_rights(&reader).await;
        }
        let mut compilations = Vec::new();
        let mut unlisted = BTreeSet::new();
        for options in self.setups(&installations, of_f5.iter().flatten().next(), &[])? {
            let reading = reader.compile(options.clone(), &Changes::default()).await?;
            unlisted.extend(&reading.forbidden);
            compilations.push(CompiledInput::of_reading(options, reading)?);
        }
        Ok(Input {
            documents: None,
            installations,
            compilations,
            unlisted,
            assumed_parents: Vec::new(),
            upgrade: None,
        })
    }

    fn setups(
        &self,
        installations: &[Installation],
        f5: Option<&F5Flags>,
        objects: &[Object],
    ) -> anyhow::Result<Vec<Options>> {
        let mut setups = installations
            .iter()
            .map(|it| it.options(&self.overrides))
            .collect::<Result<Vec<_>, _>>()?;
        if installations.is_empty() {
            setups.push(self.routing.clone());
        }
        if let Some(first) = setups.first_mut()
            && !self.overrides.iter().any(|flag| flag == "--serve-f5=false")
        {
            f5::include(first, f5, objects);
        }
        let takes_alb = !self.overrides.iter().any(|flag| flag == "--serve-alb=false");
        let dry = |(index, options)| Options {
            is_dry_run: true,
            serve_alb: takes_alb && index == 0,
            static_backends: self.backend.clone(),
            ..with_rule_files(options)
        };
        Ok(setups.into_iter().enumerate().map(dry).collect())
    }
}

impl CompiledInput {
    fn of_reading(options: Options, reading: Reading) -> anyhow::Result<Self> {
        Ok(Self {
            options,
            compiler: reading.compiler,
            compiled: reading.compiled.context("nothing was compiled")?,
            objects: reading.objects,
        })
    }
}

fn config_map(objects: &[Object], named: Option<&ObjectName>) -> Option<ObjectName> {
    let mut names =
        objects.iter().filter(|object| object.kind() == Kind::ConfigMap).map(|object| &object.name);
    let is_meant = |name: &&ObjectName| {
        named.map_or(USUAL_CONFIG_MAPS.contains(&name.name()), |named| named == *name)
    };
    names.find(is_meant).cloned()
}
