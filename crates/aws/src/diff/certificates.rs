//! The steps that make a stack's own certificates, and that renew them.

use super::AwsChange::*;
use super::Steps;
use crate::naming::FINGERPRINT_TAG;
use crate::resources::OwnCertificate;

impl Steps {
    pub(super) fn certificates(&mut self, new: &[OwnCertificate], old: &[OwnCertificate]) {
        for certificate in new {
            let Some(origin) = &certificate.origin else { continue };
            let old = old.iter().find(|old| old.id == certificate.id);
            let fingerprint = certificate.tags.get(FINGERPRINT_TAG);
            self.owner.clone_from(&certificate.owner);
            if old.is_none_or(|old| old.tags.get(FINGERPRINT_TAG) != fingerprint) {
                self.aws(PutCertificate(certificate.clone(), origin.clone()));
            }
            // The fingerprint follows the content, so a renewal that fails is made again.
            if let Some(old) = old {
                self.tags(&certificate.id, &certificate.tags, &old.tags);
            }
            for proof in &certificate.proofs {
                if let Some(zone) = &proof.zone {
                    self.aws(Prove(zone.clone(), proof.clone()));
                }
            }
        }
    }
}
