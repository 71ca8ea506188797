//! The calls to ACM, and those to Route 53 that prove a host to it.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use aws_sdk_acm::primitives::Blob;
use aws_sdk_acm::types::{
    CertificateStatus, CertificateType, DomainStatus, Filters, KeyAlgorithm, Tag, ValidationMethod,
};
use aws_sdk_route53::types as dns;
use aws_smithy_types::error::metadata::ProvideErrorMetadata;
use narthex_compile::spec::Pairs;
use tokio::time::Instant;

use super::{Aws, CreatedIds, Failure, text};
use crate::naming::Names;
use crate::options::Options;
use crate::resources::{Bundle, Certificate, Id, Origin, OwnCertificate, Proof, Zone, is_new};

/// Unless it is asked for others, ACM lists only small RSA keys.
const KEY_TYPES: [&str; 7] = [
    "RSA_1024",
    "RSA_2048",
    "RSA_3072",
    "RSA_4096",
    "EC_prime256v1",
    "EC_secp384r1",
    "EC_secp521r1",
];
/// For this long ACM may deny that it has a certificate which it has just made.
const SETTLING_TIME: Duration = Duration::from_secs(60);
const PROOF_TTL: i64 = 60;

/// The tags of each certificate, and when it was made if that was here. They tell whose it is.
#[derive(Default)]
pub(super) struct CertificateTags(RefCell<BTreeMap<Id, (Pairs, Option<Instant>)>>);

impl Aws {
    pub(crate) async fn certificates(
        &self,
        options: &Options,
    ) -> Result<Vec<Certificate>, Failure> {
        let every_key = Some(KEY_TYPES.map(KeyAlgorithm::from).into());
        let every_key = Filters::builder().set_key_types(every_key).build();
        let pages = self.acm.list_certificates().includes(every_key).into_paginator();
        let mut all = Vec::new();
        let mut has_failed = false;
        for found in pages.items().send().try_collect().await? {
            let mut certificate = Certificate {
                id: text(found.certificate_arn()),
                names: found.subject_alternative_name_summaries().to_vec(),
                is_issued: found.status() == Some(&CertificateStatus::Issued),
                authority: None,
                tags: Some(Pairs::new()),
            };
            let needs_authority = found.r#type() == Some(&CertificateType::Private)
                && !options.allowed_certificate_authority_arns.is_empty();
            if needs_authority || found.has_additional_subject_alternative_names() == Some(true) {
                let request = self.acm.describe_certificate().certificate_arn(&certificate.id);
                if let Some(whole) = request.send().await?.certificate {
                    certificate.names = whole.subject_alternative_names.unwrap_or_default();
                    certificate.authority = whole.certificate_authority_arn;
                }
            }
            certificate.names.extend(found.domain_name.clone());
            if found.r#type() == Some(&CertificateType::Imported) || options.requests_certificates()
            {
                let known = self.certificate_tags.0.borrow().get(&certificate.id).cloned();
                certificate.tags = known.map(|(tags, _)| tags);
                // A role that makes no certificates may lack this right, and is not asked twice.
                if certificate.tags.is_none() && !has_failed {
                    certificate.tags = self.read_certificate_tags(&certificate.id).await.ok();
                    has_failed = certificate.tags.is_none();
                }
            }
            all.push(certificate);
        }
        Ok(all)
    }

    async fn read_certificate_tags(&self, id: &Id) -> Result<Pairs, Failure> {
        let answer = self.acm.list_tags_for_certificate().certificate_arn(id).send().await?;
        let tags =
            Pairs::from_iter(answer.tags().iter().map(|it| (it.key.clone(), text(it.value()))));
        self.certificate_tags.0.borrow_mut().entry(id.clone()).or_default().0.clone_from(&tags);
        Ok(tags)
    }

    /// Those of the stack's certificates that were listed or made since the start.
    pub(crate) async fn own_certificates(
        &self,
        names: Names<'_>,
    ) -> Result<Vec<OwnCertificate>, Failure> {
        let mut known = Vec::new();
        for (id, (tags, made)) in self.certificate_tags.0.borrow().iter() {
            if names.owns(tags) {
                known.push((id.clone(), made.is_some_and(|at| at.elapsed() < SETTLING_TIME)));
            }
        }
        let mut all = Vec::new();
        for (id, is_young) in known {
            let found = match self.acm.describe_certificate().certificate_arn(&id).send().await {
                Err(error) if error.code() == Some("ResourceNotFoundException") => None,
                answer => answer?.certificate,
            };
            let Some(found) = found else {
                if is_young {
                    return Err(Failure::early(format!("ACM does not show {id} yet")));
                }
                self.certificate_tags.0.borrow_mut().remove(&id);
                continue;
            };
            let hosts = found.domain_validation_options().iter();
            let awaited = hosts.filter(|it| it.validation_status() != Some(&DomainStatus::Success));
            let proofs = awaited.filter_map(|it| it.resource_record.clone());
            let proofs = proofs.map(|it| Proof { name: it.name, value: it.value, zone: None });
            all.push(OwnCertificate {
                status: text(found.status()),
                hosts: found.subject_alternative_names().iter().cloned().collect(),
                users: found.in_use_by().to_vec(),
                // A host and its wildcard have the same record.
                proofs: BTreeSet::from_iter(proofs).into_iter().collect(),
                tags: self.read_certificate_tags(&id).await?,
                id,
                origin: None,
                owner: None,
            });
        }
        all.retain(|certificate| names.owns(&certificate.tags));
        Ok(all)
    }

    pub(crate) async fn zones(&self) -> Result<Vec<Zone>, Failure> {
        let pages = self.route53.list_hosted_zones().into_paginator();
        let all = pages.items().send().try_collect().await?;
        let public = all.into_iter().filter(|it| !it.config().is_some_and(|it| it.private_zone));
        Ok(public.map(|it| Zone { id: it.id, name: it.name }).collect())
    }

    /// Makes the certificate, or gives an imported one new content under its old ARN.
    pub(super) async fn put_certificate(
        &self,
        certificate: &OwnCertificate,
        origin: &Origin,
        created: &mut CreatedIds,
    ) -> Result<(), Failure> {
        let id = match origin {
            Origin::Import(Bundle { leaf, chain, key }) => {
                let chain = Some(chain.as_str()).filter(|it| !it.is_empty()).map(Blob::new);
                let request = self.acm.import_certificate().certificate(Blob::new(leaf.as_str()));
                let request =
                    request.private_key(Blob::new(key.text.as_str())).set_certificate_chain(chain);
                if !is_new(&certificate.id) {
                    request.certificate_arn(&certificate.id).send().await?;
                    return Ok(());
                }
                request.set_tags(tags(&certificate.tags)?).send().await?.certificate_arn
            }
            Origin::Request { hosts, authority } => {
                let method = if authority.is_some() { None } else { Some(ValidationMethod::Dns) };
                let request = self
                    .acm
                    .request_certificate()
                    .set_domain_name(hosts.first().cloned())
                    .set_subject_alternative_names(Some(hosts.clone()))
                    .set_certificate_authority_arn(authority.clone())
                    .set_validation_method(method)
                    // With it, the SDK's retries make no second certificate.
                    .idempotency_token(hex::encode(rand::random::<[u8; 16]>()))
                    .set_tags(tags(&certificate.tags)?);
                request.send().await?.certificate_arn
            }
        };
        created.note(&certificate.id, id.as_deref())?;
        let entry = (certificate.tags.clone(), Some(Instant::now()));
        self.certificate_tags.0.borrow_mut().insert(created.id(&certificate.id), entry);
        Ok(())
    }

    pub(super) async fn delete_certificate(&self, id: &Id) -> Result<(), Failure> {
        self.acm.delete_certificate().certificate_arn(id).send().await?;
        self.certificate_tags.0.borrow_mut().remove(id);
        Ok(())
    }

    pub(super) async fn tag_certificate(&self, id: &Id, pairs: &Pairs) -> Result<(), Failure> {
        self.acm
            .add_tags_to_certificate()
            .certificate_arn(id)
            .set_tags(tags(pairs)?)
            .send()
            .await?;
        Ok(())
    }

    pub(super) async fn untag_certificate(&self, id: &Id, keys: &[String]) -> Result<(), Failure> {
        let tags = keys.iter().map(|key| Tag::builder().key(key).build());
        let tags = Some(tags.collect::<Result<_, _>>()?);
        self.acm.remove_tags_from_certificate().certificate_arn(id).set_tags(tags).send().await?;
        Ok(())
    }

    pub(super) async fn prove(&self, zone: &Id, proof: &Proof) -> Result<(), Failure> {
        let record = dns::ResourceRecordSet::builder()
            .name(&proof.name)
            .r#type(dns::RrType::Cname)
            .ttl(PROOF_TTL)
            .resource_records(dns::ResourceRecord::builder().value(&proof.value).build()?);
        let change = dns::Change::builder().action(dns::ChangeAction::Upsert);
        let change = change.resource_record_set(record.build()?).build()?;
        let batch = dns::ChangeBatch::builder().changes(change).build()?;
        self.route53
            .change_resource_record_sets()
            .hosted_zone_id(zone)
            .change_batch(batch)
            .send()
            .await?;
        Ok(())
    }
}

fn tags(pairs: &Pairs) -> Result<Option<Vec<Tag>>, Failure> {
    let all = pairs.iter().map(|(key, value)| Tag::builder().key(key).value(value).build());
    Ok(Some(all.collect::<Result<_, _>>()?))
}
