//! Programs that users have, as clients and as makers of certificates.

use std::fs;
use std::process::Command;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tempfile::TempDir;

use super::{Certificate, HOST, NODE, http3};

/// The output, then a line with the version of HTTP.
#[track_caller]
pub(crate) fn curl(arguments: &str) -> String {
    try_curl(&format!("-w \\n%{{http_version}} {arguments}")).unwrap()
}

pub(crate) fn try_curl(arguments: &str) -> Result<String, String> {
    let resolve = [80, 443].map(|port| format!("--resolve {HOST}:{port}:{NODE}")).join(" ");
    if http3::is_forced() && arguments.contains("https://") && !arguments.contains("--tls-max") {
        return run(Command::new("http3-curl")
            .args(format!("-sSk --http3-only {resolve} {arguments}").split(' ')));
    }
    run(Command::new("curl").args(format!("-sSk {resolve} {arguments}").split(' ')))
}

pub(crate) fn run(command: &mut Command) -> Result<String, String> {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

/// Certificates as the `openssl` recipes in common use make them.
pub(crate) struct Pki(TempDir);

impl Pki {
    /// It begins with the authority `ca`.
    pub(crate) fn new() -> Self {
        let pki = Self(TempDir::new().unwrap());
        pki.self_signed("ca");
        pki
    }

    /// Makes a self-signed certificate, which OpenSSL marks as an authority.
    pub(crate) fn self_signed(&self, name: &str) -> Certificate {
        self.request(name, &format!("-x509 -out {name}.crt"));
        self.certificate(name)
    }

    /// Without extensions, OpenSSL before 3.2 makes an X.509 v1 certificate.
    pub(crate) fn issue(&self, name: &str, issuer: &str, extensions: &str) -> Certificate {
        self.request(name, &format!("-out {name}.csr"));
        fs::write(self.0.path().join("extensions"), extensions).unwrap();
        let extend = if extensions.is_empty() { "" } else { "-extfile extensions" };
        self.openssl(&format!(
            "x509 -req -in {name}.csr -CA {issuer}.crt -CAkey {issuer}.key -out {name}.crt {extend}"
        ));
        if issuer != "ca" {
            let chain = self.certificate(name).pem + &self.certificate(issuer).pem;
            fs::write(self.0.path().join(format!("{name}.crt")), chain).unwrap();
        }
        self.certificate(name)
    }

    pub(crate) fn certificate(&self, name: &str) -> Certificate {
        let read = |end| fs::read_to_string(self.0.path().join(format!("{name}.{end}"))).unwrap();
        let pem = read("crt");
        let der = CertificateDer::from_pem_slice(pem.as_bytes()).unwrap();
        Certificate { der, pem, key_pem: read("key") }
    }

    /// What OpenSSL's responder says to a request about this certificate of the authority's.
    pub(crate) fn ocsp_response(
        &self,
        request: &[u8],
        name: &str,
        is_revoked: bool,
        signer: &str,
    ) -> Vec<u8> {
        let file = |name| self.0.path().join(name);
        let serial = run(Command::new("openssl")
            .args(["x509", "-noout", "-serial", "-in"])
            .arg(file(format!("{name}.crt"))));
        let serial = serial.unwrap().trim().replace("serial=", "");
        let (state, since) = if is_revoked { ("R", "200101000000Z") } else { ("V", "") };
        let line = format!("{state}\t491231235959Z\t{since}\t{serial}\tunknown\t/CN={name}\n");
        fs::write(file("ocsp-index".into()), line).unwrap();
        fs::write(file("request".into()), request).unwrap();
        self.openssl(&format!(
            "ocsp -index ocsp-index -CA ca.crt -rsigner {signer}.crt -rkey {signer}.key -ndays 2 -reqin request -respout response"
        ));
        fs::read(file("response".into())).unwrap()
    }

    /// Gives the authority's list, with this certificate on it.
    pub(crate) fn revoke(&self, name: &str) -> String {
        fs::write(self.0.path().join("index"), "").unwrap();
        fs::write(self.0.path().join("ca.cnf"), "[own]\ndatabase=index").unwrap();
        let ca = "ca -config ca.cnf -name own -cert ca.crt -keyfile ca.key -md sha256";
        self.openssl(&format!("{ca} -revoke {name}.crt"));
        self.openssl(&format!("{ca} -gencrl -crldays 1"))
    }

    /// The arguments with which curl presents a certificate.
    pub(crate) fn present(&self, name: &str) -> String {
        let stem = self.0.path().join(name);
        format!("--cert {0}.crt --key {0}.key", stem.display())
    }

    fn request(&self, name: &str, output: &str) {
        self.openssl(&format!(
            "req -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key -subj /CN={name} {output}"
        ));
    }

    fn openssl(&self, arguments: &str) -> String {
        run(Command::new("openssl").current_dir(&self.0).args(arguments.split_whitespace()))
            .unwrap()
    }
}
