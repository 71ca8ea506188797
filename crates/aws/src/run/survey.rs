//! Gathers what is known of each stack. The account is read whole only now and then, and between
//! those times a stack costs calls for its own resources alone.

use narthex_compile::spec::Protection;
use narthex_model::Reason;
use tokio::time::Instant;

use super::Provisioner;
use super::apply::Applied;
use crate::aws::Failure;
use crate::cluster::{Stack, secrets};
use crate::desired::{Desired, certificates};
use crate::diagnosis::PartialDiagnosis;
use crate::diff::{AwsChange, Change, Diff};
use crate::naming::Names;
use crate::resources::{
    Account, Balancer, Certificates, Id, Lookups, Resources, SecurityGroup, TargetGroup,
};

pub(crate) struct Survey<'a> {
    provisioner: &'a Provisioner,
    /// It has what was made and deleted here since it was read.
    account: Account,
    /// When that was. It is `None` if the account has to be read again.
    read_at: Option<Instant>,
    /// How that went, if it was in this round.
    reading: Option<Result<(), Failure>>,
    /// A step has failed, and may have taken effect all the same.
    is_in_doubt: bool,
    /// ACM's list is kept for one round, from when a stack first needs it.
    certificates: Option<Certificates>,
}

impl<'a> Survey<'a> {
    pub(crate) fn new(provisioner: &'a Provisioner) -> Self {
        Self {
            provisioner,
            account: Account::default(),
            read_at: None,
            reading: None,
            is_in_doubt: false,
            certificates: None,
        }
    }

    pub(super) fn start_round(&mut self) {
        let period = self.provisioner.options.sync_period;
        let is_in_doubt = std::mem::take(&mut self.is_in_doubt);
        self.read_at.take_if(|at| is_in_doubt || at.elapsed() >= period);
        self.reading = None;
        self.certificates = None;
    }

    pub(crate) fn account(&self) -> &Account {
        &self.account
    }

    /// Reads the whole account, unless this round has done so.
    pub(crate) async fn read_account(&mut self) -> Result<(), Failure> {
        if let Some(outcome) = &self.reading {
            return outcome.clone();
        }
        let outcome =
            self.provisioner.aws.account().await.map_err(|it| it.during("read what AWS has"));
        self.read_at = outcome.as_ref().ok().map(|_| Instant::now());
        let outcome = outcome.map(|account| self.account = account);
        self.reading.insert(outcome).clone()
    }

    /// Reads the whole account even if this round has done so.
    pub(super) async fn read_account_again(&mut self) -> Result<(), Failure> {
        self.reading.take_if(|outcome| outcome.is_ok());
        self.read_account().await
    }

    /// Whether this outcome rests on what others have, of which the copy may be old.
    pub(super) fn is_too_old_for(&self, desired: &Desired, diff: &Diff) -> bool {
        use AwsChange::*;
        let looks_around = diff.steps.iter().any(|step| match &step.change {
            Change::Aws(change) => matches!(
                change,
                CreateBalancer(_)
                    | CreateSecurityGroup(_)
                    | DeleteSecurityGroup(_)
                    | SetSecurityGroups(..)
                    | SetSubnets { .. }
            ),
            Change::Cluster(_) => false,
        });
        self.reading.is_none() && (looks_around || desired.diagnoses.iter().any(|it| it.refuses()))
    }

    /// `has_written` says that the stack has changed within this round.
    pub(crate) async fn stack(
        &mut self,
        stack: &Stack,
        has_written: bool,
    ) -> Result<(Resources, Lookups), Failure> {
        let Provisioner { options, aws, .. } = self.provisioner;
        let names = Names { cluster: &options.cluster_name, stack: &stack.id };
        let in_context = |failure: Failure| failure.during("read its resources");
        if self.read_at.is_none() {
            self.read_account().await?;
        } else if self.reading.is_none() || has_written {
            match aws.refresh(&mut self.account, names, stack).await {
                Err(failure) if failure.is_early() => self.read_account_again().await?,
                outcome => outcome.map_err(in_context)?,
            }
        }
        let found = async {
            aws.refresh_tags(&mut self.account, names, stack).await?;
            aws.resources(&self.account, names, stack).await
        };
        let found = found.await;
        self.is_in_doubt |= found.is_err();
        let mut found = found.map_err(in_context)?;

        let mut lookups = Lookups::default();
        if certificates::are_needed(stack, &found) {
            if self.certificates.is_none() {
                self.certificates =
                    Some(aws.certificates(options).await.map_err(|failure| failure.text));
            }
            lookups.certificates.clone_from(&self.certificates);
        }
        found.certificates =
            aws.own_certificates(names).await.map_err(|it| it.during("read its certificates"))?;
        if found.certificates.iter().any(|certificate| !certificate.proofs.is_empty()) {
            // Without the zones, the diagnosis names the records, for a person to add.
            lookups.zones = aws.zones().await.unwrap_or_default();
        }
        self.read_attachments(stack, &mut found, &mut lookups).await;
        self.look_up_names(stack, &mut lookups).await;
        Ok((found, lookups))
    }

    /// Reads the protections and the capacity, as far as a member speaks of them.
    async fn read_attachments(&self, stack: &Stack, found: &mut Resources, lookups: &mut Lookups) {
        let Provisioner { options, aws, .. } = self.provisioner;
        let Some(balancer) = found.balancer.as_mut().filter(|it| !it.is_borrowed) else { return };
        if options.reserves_capacity()
            && stack.specs().any(|it| it.shared.capacity.value().is_some())
        {
            balancer.capacity = aws.capacity(&balancer.id).await.ok();
        }
        for protection in [Protection::Waf, Protection::WafClassic, Protection::Shield] {
            let is_asked = stack.specs().any(|spec| spec.protections.contains_key(&protection));
            if !is_asked || options.flag_against(protection).is_some() {
                continue;
            }
            match aws.attachment(protection, &balancer.id).await {
                Ok(attachment) => {
                    found.protections.insert(protection, attachment);
                }
                Err(failure) => {
                    let failure = failure.during("see whether it is in force");
                    lookups.unread.insert(protection, PartialDiagnosis::from(&failure));
                }
            }
        }
    }

    async fn look_up_names(&self, stack: &Stack, lookups: &mut Lookups) {
        let Provisioner { options, aws, replica, .. } = self.provisioner;
        let is_name = |text: &&String| !text.starts_with("arn:");
        for spec in stack.specs() {
            for name in spec.secrets() {
                if !lookups.secrets.contains_key(name) {
                    lookups
                        .secrets
                        .insert(name.clone(), secrets::read(&replica.client, options, name).await);
                }
            }
            let acl =
                spec.protections.get(&Protection::Waf).and_then(|it| it.value.value()?.as_ref());
            if let Some(name) = acl.filter(is_name)
                && options.flag_against(Protection::Waf).is_none()
                && !lookups.web_acls.contains_key(name)
            {
                lookups
                    .web_acls
                    .insert(name.clone(), named("web ACL", name, aws.web_acl(name).await));
            }
            let by_port =
                spec.mutual_tls.value().into_iter().flat_map(|all| all.values().flatten());
            for name in by_port.filter_map(|it| it.trust_store.as_ref()).filter(is_name) {
                if !lookups.trust_stores.contains_key(name) {
                    lookups.trust_stores.insert(
                        name.clone(),
                        named("trust store", name, aws.trust_store(name).await),
                    );
                }
            }
        }
    }

    /// Enters what was made, deleted and tagged. Of what was made, only the ID and the tags count:
    /// its stack reads the rest before it uses it.
    pub(super) fn note(&mut self, applied: &Applied) {
        self.is_in_doubt |= !applied.failed.is_empty();
        let Account { balancers, target_groups, security_groups, .. } = &mut self.account;
        let id = |placeholder: &Id| applied.created.id(placeholder);
        for step in &applied.done {
            let Change::Aws(change) = &step.change else { continue };
            match change {
                AwsChange::CreateBalancer(new) => {
                    balancers.push(Balancer { id: id(&new.id), ..new.clone() })
                }
                AwsChange::CreateTargetGroup(new) => {
                    target_groups.push(TargetGroup { id: id(&new.id), ..new.clone() })
                }
                AwsChange::CreateSecurityGroup(new) => {
                    security_groups.push(SecurityGroup { id: id(&new.id), ..new.clone() })
                }
                AwsChange::DeleteBalancer(gone) => balancers.retain(|it| it.id != *gone),
                AwsChange::DeleteTargetGroup(gone) => target_groups.retain(|it| it.id != *gone),
                AwsChange::DeleteSecurityGroup(gone) => security_groups.retain(|it| it.id != *gone),
                // The shared group is every stack's, and only the first needs to tag it.
                AwsChange::Tag(id, tags) => {
                    security_groups
                        .iter_mut()
                        .filter(|it| it.id == *id)
                        .for_each(|it| it.tags.extend(tags.clone()));
                }
                AwsChange::Untag(id, keys) => {
                    for group in security_groups.iter_mut().filter(|it| it.id == *id) {
                        group.tags.retain(|key, _| !keys.contains(key));
                    }
                }
                _ => {}
            }
        }
    }
}

fn named(
    kind: &str,
    name: &str,
    outcome: Result<Option<Id>, Failure>,
) -> Result<Id, PartialDiagnosis> {
    let found = outcome.map_err(|failure| {
        PartialDiagnosis::from(&failure.during(format!("look for the {kind} {name:?}")))
    })?;
    found.ok_or_else(|| {
        let problem = format!("there is no {kind} {name:?} in this region");
        PartialDiagnosis::new(Reason::AwsResourceNotFound, problem, "Name one that exists")
    })
}
