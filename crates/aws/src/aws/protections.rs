//! Reads and sets WAF, WAF Classic and Shield Advanced on a load balancer.

use aws_sdk_wafv2::types::Scope;
use aws_smithy_types::error::metadata::ProvideErrorMetadata;
use narthex_compile::spec::Protection;

use super::{Aws, Failure};
use crate::resources::{Attachment, Id};

/// The names of Shield's protections that are ours. The first is given to new ones.
const SHIELD_NAMES: [&str; 2] =
    ["managed by aws-load-balancer-controller", "managed by aws-alb-ingress-controller"];

impl Aws {
    pub(crate) async fn attachment(
        &self,
        protection: Protection,
        balancer: &Id,
    ) -> Result<Attachment, Failure> {
        let value = match protection {
            Protection::Waf => {
                let answer =
                    self.waf.get_web_acl_for_resource().resource_arn(balancer).send().await?;
                answer.web_acl.map(|acl| acl.arn)
            }
            Protection::WafClassic => {
                let request = self.classic_waf.get_web_acl_for_resource().resource_arn(balancer);
                request.send().await?.web_acl_summary.map(|acl| acl.web_acl_id)
            }
            Protection::Shield => return self.shield_of(balancer).await,
        };
        Ok(Attachment { value, ..Attachment::default() })
    }

    async fn shield_of(&self, balancer: &Id) -> Result<Attachment, Failure> {
        let found = match self.shield.describe_protection().resource_arn(balancer).send().await {
            Err(error) if error.code() == Some("ResourceNotFoundException") => None,
            answer => answer?.protection,
        };
        let value = found.as_ref().map(|_| Protection::ON.into());
        let own = found.filter(|it| it.name().is_some_and(|name| SHIELD_NAMES.contains(&name)));
        Ok(Attachment { value, own_id: own.and_then(|it| it.id), owner: None })
    }

    /// The ARN of the regional web ACL that has this name.
    pub(crate) async fn web_acl(&self, name: &str) -> Result<Option<Id>, Failure> {
        let mut marker = None;
        loop {
            let request = self.waf.list_web_acls().scope(Scope::Regional).limit(100);
            let page = request.set_next_marker(marker).send().await?;
            if let Some(acl) = page.web_acls().iter().find(|acl| acl.name() == Some(name)) {
                return Ok(acl.arn.clone());
            } else if page.next_marker.is_none() || page.web_acls().is_empty() {
                return Ok(None);
            }
            marker = page.next_marker;
        }
    }

    /// A web ACL takes the place of the one before it, with no gap.
    pub(super) async fn attach(
        &self,
        protection: Protection,
        balancer: Id,
        acl: &Id,
    ) -> Result<(), Failure> {
        match protection {
            Protection::Waf => {
                self.waf.associate_web_acl().resource_arn(balancer).web_acl_arn(acl).send().await?;
            }
            Protection::WafClassic => {
                self.classic_waf
                    .associate_web_acl()
                    .resource_arn(balancer)
                    .web_acl_id(acl)
                    .send()
                    .await?;
            }
            Protection::Shield => {
                self.shield
                    .create_protection()
                    .resource_arn(balancer)
                    .name(SHIELD_NAMES[0])
                    .send()
                    .await?;
            }
        }
        Ok(())
    }

    /// `id` is the load balancer's, or for Shield the protection's.
    pub(super) async fn detach(&self, protection: Protection, id: &Id) -> Result<(), Failure> {
        match protection {
            Protection::Waf => {
                self.waf.disassociate_web_acl().resource_arn(id).send().await?;
            }
            Protection::WafClassic => {
                self.classic_waf.disassociate_web_acl().resource_arn(id).send().await?;
            }
            Protection::Shield => {
                self.shield.delete_protection().protection_id(id).send().await?;
            }
        }
        Ok(())
    }
}
