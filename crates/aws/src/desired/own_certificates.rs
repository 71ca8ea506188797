//! The certificates that are imported from Secrets, or requested from ACM.

use aws_lc_rs::digest::{SHA256, digest};
use narthex_compile::spec::{Hidden, LoadBalancerSpec, Pairs};
use narthex_model::{Diagnosis, ObjectName, Reason};
use x509_parser::public_key::PublicKey;

use super::Draft;
use super::settle::field;
use crate::diagnosis::PartialDiagnosis;
use crate::naming::{self, FINGERPRINT_TAG};
use crate::resources::{Bundle, Id, Origin, OwnCertificate, Resources, Secret, is_new, new_id};

/// ACM will never issue a certificate in one of these states, but may well issue another.
const LAPSED: [&str; 3] = ["EXPIRED", "REVOKED", "VALIDATION_TIMED_OUT"];

impl Draft<'_> {
    /// A member that is held still has its certificate renewed, or it would expire. One that waits
    /// for its certificate is held too, and still has it requested.
    pub(super) fn own_certificates(&self, desired: &Resources) -> Vec<OwnCertificate> {
        let mut all = Vec::<OwnCertificate>::new();
        for spec in self.members.iter().filter(|it| !it.is_opaque).map(|member| member.spec) {
            if self.rejected.iter().any(|it| it.subject == spec.subject) {
                continue;
            }
            let imported = spec.imported_secrets.iter().flat_map(|name| self.imported(spec, name));
            let imported = imported.filter(|it| desired.has_certificate(&it.id));
            let requested = self.requested(spec).ok().flatten().filter(|_| !spec.is_broken());
            for certificate in imported.chain(requested) {
                if all.iter().all(|other| other.id != certificate.id) {
                    all.push(certificate);
                }
            }
        }
        for old in &self.found.certificates {
            let is_needed =
                self.has_held() || desired.has_certificate(&old.id) || self.is_used_elsewhere(old);
            if is_needed && all.iter().all(|new| new.id != old.id) {
                all.push(old.clone());
            }
        }
        all
    }

    /// ACM still names a load balancer for a while after that has gone.
    fn is_used_elsewhere(&self, certificate: &OwnCertificate) -> bool {
        certificate.users.iter().any(|user| {
            let balancer = self.account.balancers.iter().find(|it| it.id == *user);
            balancer
                .map_or(!user.contains(":elasticloadbalancing:"), |it| !self.names.owns(&it.tags))
        })
    }

    /// The ARNs, or the placeholders, of those that are made for this member.
    pub(super) fn made_for(&self, spec: &LoadBalancerSpec) -> Result<Vec<Id>, PartialDiagnosis> {
        let imported = spec.imported_secrets.iter().map(|name| Ok(self.imported(spec, name)?.id));
        let mut all = imported.collect::<Result<Vec<_>, PartialDiagnosis>>()?;
        match self.requested(spec)? {
            Some(own)
                if own.is_issued() || (self.lookups.expects_issue && own.status != "FAILED") =>
            {
                all.push(own.id)
            }
            Some(own) => return Err(not_issued(&own)),
            None => {}
        }
        Ok(all)
    }

    /// Without the feature gate, the AWS Load Balancer Controller too looks for what exists.
    pub(super) fn idle_requests(&self) -> Vec<Diagnosis> {
        let problem =
            "the feature gate EnableCertificateManagement is off, so no certificate is requested";
        let problem = PartialDiagnosis::new(
            Reason::UnsupportedAnnotation,
            problem,
            "Turn it on, or remove this",
        );
        let specs = self.members.iter().map(|member| member.spec);
        let idle =
            specs.filter(|spec| spec.requests_certificate && !self.options.requests_certificates());
        idle.map(|spec| problem.about(&spec.subject, field(&spec.subject, "create-acm-cert")))
            .collect()
    }

    fn imported(
        &self,
        spec: &LoadBalancerSpec,
        name: &ObjectName,
    ) -> Result<OwnCertificate, PartialDiagnosis> {
        let (bundle, key_type) = bundle(self.secret(name)?).map_err(|problem| {
            let fix = "Put a certificate under tls.crt and its key under tls.key, as PEM";
            PartialDiagnosis::new(
                Reason::CertificateUnusable,
                format!("Secret {name} {problem}"),
                fix,
            )
        })?;
        let fingerprint =
            hex::encode(digest(&SHA256, [&*bundle.leaf, &bundle.chain].concat().as_bytes()));
        // ACM renews a certificate only with a key of the same type.
        let key = format!("imported/{name}/{key_type}");
        // Several members may name the Secret, so it gets none of their tags.
        let mut certificate = self.continued(spec, &key, &Pairs::new(), Origin::Import(bundle))?;
        certificate.tags.insert(FINGERPRINT_TAG.into(), fingerprint);
        Ok(certificate)
    }

    fn requested(
        &self,
        spec: &LoadBalancerSpec,
    ) -> Result<Option<OwnCertificate>, PartialDiagnosis> {
        let is_borrowed = self.found.balancer.as_ref().is_some_and(|it| it.is_borrowed);
        let asks =
            spec.requests_certificate && spec.has_tls() && self.options.requests_certificates();
        let Some(name) = spec.subject.name().filter(|_| asks && !is_borrowed) else {
            return Ok(None);
        };
        let Some(host) = spec.hosts.first() else {
            let problem = "a certificate is to be requested, and it has no host";
            return Err(PartialDiagnosis::new(
                Reason::InvalidAnnotation,
                problem,
                "Give its rules hosts",
            ));
        };
        let authority = spec.authority.clone().or(self.options.default_pca_arn.clone());
        let key = naming::requested_certificate(name, host, authority.is_some());
        let origin = Origin::Request { hosts: spec.hosts.iter().cloned().collect(), authority };
        let mut certificate = self.continued(spec, &key, &spec.tags, origin)?;
        for proof in &mut certificate.proofs {
            let zones = self
                .lookups
                .zones
                .iter()
                .filter(|it| proof.name.ends_with(&format!(".{}", it.name)));
            proof.zone = zones.max_by_key(|zone| zone.name.len()).map(|zone| zone.id.clone());
        }
        Ok(Some(certificate))
    }

    /// The certificate that was made for this `key` before, or else a new one.
    fn continued(
        &self,
        spec: &LoadBalancerSpec,
        key: &str,
        tags: &Pairs,
        origin: Origin,
    ) -> Result<OwnCertificate, PartialDiagnosis> {
        let fits = |old: &&OwnCertificate| match &origin {
            Origin::Import(_) => true,
            Origin::Request { .. } => {
                old.hosts == spec.hosts && !LAPSED.contains(&old.status.as_str())
            }
        };
        let same =
            self.found.certificates.iter().filter(|old| self.names.resource(&old.tags) == key);
        let old = same
            .filter(fits)
            .max_by_key(|old| (old.is_issued(), self.found.has_certificate(&old.id)));
        if old.is_none() {
            self.check_that_all_are_known()?;
        }
        let new = || OwnCertificate {
            id: new_id(format!("certificate {key}")),
            ..OwnCertificate::default()
        };
        Ok(OwnCertificate {
            tags: self.tags(key, tags, old.map(|old| &old.tags)),
            origin: Some(origin),
            owner: Some(spec.subject.clone()),
            ..old.cloned().unwrap_or_else(new)
        })
    }

    /// Otherwise each pass would make one more.
    fn check_that_all_are_known(&self) -> Result<(), PartialDiagnosis> {
        let why = match &self.lookups.certificates {
            Some(Err(why)) => why,
            Some(Ok(all)) if all.iter().any(|it| it.tags.is_none()) => "their tags cannot be read",
            _ => return Ok(()),
        };
        let problem = format!("its certificate cannot be looked for among ACM's ({why})");
        let fix = "Look at narthex-aws's rights and its network";
        Err(PartialDiagnosis::new(Reason::ProvisioningFailed, problem, fix))
    }
}

fn not_issued(certificate: &OwnCertificate) -> PartialDiagnosis {
    let id = if is_new(&certificate.id) { "its certificate" } else { &certificate.id };
    let fix = match certificate.proofs.iter().find(|proof| proof.zone.is_none()) {
        _ if certificate.status == "FAILED" => {
            "See why in ACM, and delete it there to have another requested".into()
        }
        Some(proof) => format!(
            "narthex-aws finds no public zone for it in Route 53, so add the CNAME record {} with the value {}",
            proof.name, proof.value
        ),
        None => "Wait. That mostly takes a few minutes".into(),
    };
    PartialDiagnosis::new(Reason::AwsResourceNotFound, format!("ACM has not issued {id}"), fix)
}

/// Also gives the type of its key, such as `RSA-2048`.
fn bundle(secret: &Secret) -> Result<(Bundle, String), &'static str> {
    let blocks = |key: &str, label: &str| {
        let all = secret.data.get(key).and_then(|text| pem::parse_many(text).ok());
        Vec::from_iter(all.into_iter().flatten().filter(|block| block.tag().ends_with(label)))
    };
    let config = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
    let text =
        |all: &[pem::Pem]| String::from_iter(all.iter().map(|it| pem::encode_config(it, config)));
    let certificates = blocks("tls.crt", "CERTIFICATE");
    let keys = blocks("tls.key", "PRIVATE KEY");
    let (leaf, chain) = certificates.split_first().ok_or("has no certificate")?;
    let key = keys.get(..1).ok_or("has no private key")?;
    let (_, parsed) =
        x509_parser::parse_x509_certificate(leaf.contents()).map_err(|_| "has no certificate")?;
    let key_type = match parsed.public_key().parsed() {
        Ok(PublicKey::RSA(key)) => format!("RSA-{}", key.key_size()),
        Ok(PublicKey::EC(point)) => format!("EC-{}", point.key_size()),
        _ => return Err("has a key that is neither RSA nor ECDSA, which ACM does not take"),
    };
    let key = Hidden { text: text(key), version: secret.version.clone() };
    Ok((Bundle { leaf: text(&certificates[..1]), chain: text(chain), key }, key_type))
}
