//! Elastic Load Balancing cannot list by tag, so every resource's tags have to be asked for.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use narthex_compile::spec::Pairs;
use tokio::time::Instant;

use super::{Aws, Failure, text};
use crate::resources::Id;

const MAX_PER_CALL: usize = 20;
const LIFETIME: Duration = Duration::from_secs(20 * 60);

#[derive(Default)]
pub(super) struct TagCache(RefCell<BTreeMap<Id, (Pairs, Instant)>>);

/// Each ARN, and where its tags go.
pub(super) type TagSlots<'a> = Vec<(&'a Id, &'a mut Pairs)>;

impl Aws {
    /// Cached tags are good enough to tell whose a resource is. No write relies on them.
    pub(super) async fn recall_tags(&self, mut slots: TagSlots<'_>) -> Result<(), Failure> {
        self.tags.0.borrow_mut().retain(|_, (_, read)| read.elapsed() < LIFETIME);
        slots.retain_mut(|(id, tags)| {
            let cache = self.tags.0.borrow();
            let Some((known, _)) = cache.get(*id) else { return true };
            tags.clone_from(known);
            false
        });
        self.read_tags(slots).await
    }

    pub(super) async fn read_tags(&self, mut slots: TagSlots<'_>) -> Result<(), Failure> {
        for batch in slots.chunks_mut(MAX_PER_CALL) {
            let ids = batch.iter().map(|(id, _)| (*id).clone()).collect();
            let answer = self.elb.describe_tags().set_resource_arns(Some(ids)).send().await?;
            for (id, tags) in batch {
                let own = answer.tag_descriptions().iter().find(|it| it.resource_arn() == Some(id));
                let own = own.ok_or_else(|| {
                    Failure::other(format!("AWS said nothing of the tags of {id}"))
                })?;
                **tags =
                    own.tags().iter().map(|tag| (text(tag.key()), text(tag.value()))).collect();
                // One that has just been made may not show its tags yet.
                let mut cache = self.tags.0.borrow_mut();
                if tags.is_empty() {
                    cache.remove(*id);
                } else {
                    cache.insert((*id).clone(), (tags.clone(), Instant::now()));
                }
            }
        }
        Ok(())
    }
}
