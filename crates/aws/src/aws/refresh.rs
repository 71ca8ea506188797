//! Brings one stack's part of an account up to date, by calls that name its resources.

use super::account::security_group;
use super::{Aws, Failure, responses};
use crate::cluster::Stack;
use crate::naming::Names;
use crate::resources::{Account, Balancer, Id};

const MAX_PER_CALL: usize = 20;

impl Aws {
    /// It fails as early if one of them is gone. The whole account has to be read then.
    pub(crate) async fn refresh(
        &self,
        account: &mut Account,
        names: Names<'_>,
        stack: &Stack,
    ) -> Result<(), Failure> {
        let all = account.balancers.iter_mut();
        let mut own = Vec::from_iter(all.filter(|it| self.concerns(it, names, stack)));
        for batch in own.chunks_mut(MAX_PER_CALL) {
            let ids = Some(batch.iter().map(|it| it.id.clone()).collect());
            let answer =
                self.elb.describe_load_balancers().set_load_balancer_arns(ids).send().await?;
            for old in batch {
                let mut found = answer.load_balancers().iter().map(responses::balancer);
                let new = found.find(|it| it.id == old.id).ok_or_else(|| gone(&old.id))?;
                **old = Balancer { tags: old.tags.clone(), ..new };
            }
        }

        let mut own =
            Vec::from_iter(account.target_groups.iter_mut().filter(|it| names.owns(&it.tags)));
        for batch in own.chunks_mut(MAX_PER_CALL) {
            let ids = Some(batch.iter().map(|it| it.id.clone()).collect());
            let answer =
                self.elb.describe_target_groups().set_target_group_arns(ids).send().await?;
            for old in batch {
                let mut found = answer.target_groups().iter().map(responses::target_group);
                let mut new = found.find(|it| it.id == old.id).ok_or_else(|| gone(&old.id))?;
                new.tags.clone_from(&old.tags);
                **old = new;
            }
        }

        let shared = account.backend_group(names.cluster).map(|group| group.id.clone());
        let all = account.security_groups.iter_mut();
        let own = Vec::from_iter(
            all.filter(|it| names.owns(&it.tags) || shared.as_ref() == Some(&it.id)),
        );
        if !own.is_empty() {
            let ids = Some(own.iter().map(|it| it.id.clone()).collect());
            let answer = self.ec2.describe_security_groups().set_group_ids(ids).send().await?;
            for old in own {
                let mut found = answer.security_groups().iter().map(security_group);
                *old = found.find(|it| it.id == old.id).ok_or_else(|| gone(&old.id))?;
            }
        }
        Ok(())
    }

    /// Every write relies on the tags that show what is the stack's, so they are never old.
    pub(crate) async fn refresh_tags(
        &self,
        account: &mut Account,
        names: Names<'_>,
        stack: &Stack,
    ) -> Result<(), Failure> {
        let balancers = account.balancers.iter_mut().filter(|it| self.concerns(it, names, stack));
        let groups = account.target_groups.iter_mut().filter(|it| names.owns(&it.tags));
        let slots = balancers.map(|it| (&it.id, &mut it.tags));
        self.read_tags(slots.chain(groups.map(|it| (&it.id, &mut it.tags))).collect()).await
    }

    fn concerns(&self, balancer: &Balancer, names: Names, stack: &Stack) -> bool {
        names.owns(&balancer.tags)
            || names.may_borrow(&balancer.tags)
            || (balancer.vpc == self.vpc() && stack.asks_to_borrow(balancer))
    }
}

fn gone(id: &Id) -> Failure {
    Failure::early(format!("AWS said nothing of {id}"))
}
