//! Makes certificates and revocation lists with the `openssl` program.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

use crate::lab::output_of;

pub(crate) const LEAF: &str = "basicConstraints=CA:FALSE";
pub(crate) const AUTHORITY: &str = "basicConstraints=critical,CA:TRUE";

/// Holds `NAME.key`, `NAME.crt` and `NAME.crl`.
pub(crate) struct Office(TempDir);

/// A certificate that is yet to be made.
#[must_use]
pub(crate) struct Draft<'a> {
    office: &'a Office,
    name: &'a str,
    subject: String,
    strings: &'a str,
    key: String,
    extensions: &'a str,
    options: &'a str,
}

impl Office {
    pub(crate) fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// Without extensions it is of X.509 version 1.
    pub(crate) fn draft<'a>(&'a self, name: &'a str, extensions: &'a str) -> Draft<'a> {
        Draft {
            office: self,
            name,
            subject: format!("/CN={name}"),
            strings: "utf8only",
            key: "-newkey ec -pkeyopt ec_paramgen_curve:P-256".into(),
            extensions,
            options: "",
        }
    }

    /// `options` are those of `openssl ca -gencrl`.
    pub(crate) fn list(&self, name: &str, issuer: &str, revoked: &[&str], options: &str) {
        self.list_with(name, issuer, revoked, options, "authorityKeyIdentifier=keyid");
    }

    pub(crate) fn list_with(
        &self,
        name: &str,
        issuer: &str,
        revoked: &[&str],
        options: &str,
        extensions: &str,
    ) {
        let entry = |name: &&str| {
            let serial = self.openssl(&format!("x509 -in {name}.crt -noout -serial"));
            let serial = serial.trim().trim_start_matches("serial=");
            format!("R\t491231000000Z\t200101000000Z\t{serial}\tunknown\t/CN={name}\n")
        };
        self.write("index", &String::from_iter(revoked.iter().map(entry)));
        self.write("ca.cnf", &format!("[own]\ndatabase=index\n[more]\n{extensions}"));
        self.openssl(&format!(
            "ca -config ca.cnf -name own -cert {issuer}.crt -keyfile {issuer}.key -md sha256 \
             -gencrl -crldays 1 -crlexts more -out {name}.crl {options}"
        ));
    }

    /// Joins the files with these names and this ending.
    pub(crate) fn read(&self, names: &str, ending: &str) -> String {
        let read = |name| fs::read_to_string(self.path(&format!("{name}.{ending}"))).unwrap();
        names.split_whitespace().map(read).collect()
    }

    /// Writes a file with a chain and the key of its first certificate, and gives its path.
    pub(crate) fn identity(&self, chain: &str) -> String {
        let leaf = chain.split(' ').next().unwrap();
        let pem = self.read(chain, "crt") + &self.read(leaf, "key");
        self.write(&format!("{}.pem", chain.replace(' ', "+")), &pem)
    }

    /// Gives its path.
    pub(crate) fn write(&self, file: &str, text: &str) -> String {
        fs::write(self.path(file), text).unwrap();
        self.path(file)
    }

    pub(crate) fn path(&self, file: &str) -> String {
        self.0.path().join(file).display().to_string()
    }

    #[track_caller]
    pub(crate) fn openssl(&self, arguments: &str) -> String {
        output_of(self.command().args(arguments.split_whitespace())).unwrap()
    }

    fn command(&self) -> Command {
        let mut command = Command::new("openssl");
        command.current_dir(&self.0);
        command
    }
}

impl<'a> Draft<'a> {
    pub(crate) fn subject(self, subject: &str) -> Self {
        Self { subject: subject.into(), ..self }
    }

    /// OpenSSL's `string_mask`, which chooses the string types of the subject.
    pub(crate) fn strings(self, strings: &'a str) -> Self {
        Self { strings, ..self }
    }

    /// The argument of `-newkey`.
    pub(crate) fn new_key(self, kind: &str) -> Self {
        Self { key: format!("-newkey {kind}"), ..self }
    }

    pub(crate) fn key_of(self, other: &str) -> Self {
        Self { key: format!("-key {other}.key"), ..self }
    }

    /// For `openssl x509`.
    pub(crate) fn options(self, options: &'a str) -> Self {
        Self { options, ..self }
    }

    /// With its own name, it signs itself.
    #[track_caller]
    pub(crate) fn signed_by(self, issuer: &str) {
        let Self { office, name, subject, strings, key, extensions, options } = self;
        office.write("oids", "2.999.7 private An attribute that nobody else knows\n");
        let config =
            format!("oid_file=oids\n[req]\ndistinguished_name=dn\nstring_mask={strings}\n[dn]");
        office.write("req.cnf", &config);
        let request = format!(
            "req -config req.cnf -new -utf8 -nodes {key} -keyout {name}.key -out {name}.csr"
        );
        output_of(office.command().args(request.split(' ')).args(["-subj", &subject])).unwrap();

        office.write("extensions", extensions);
        let extend = if extensions.is_empty() { "" } else { "-extfile extensions" };
        let signer = if issuer == name {
            format!("-signkey {name}.key")
        } else {
            format!("-CA {issuer}.crt -CAkey {issuer}.key")
        };
        office.openssl(&format!(
            "x509 -req -in {name}.csr -out {name}.crt {signer} {extend} {options}"
        ));
    }
}
