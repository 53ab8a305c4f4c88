//! The private certificate authority of one of a cell's ports.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, PublicKeyData,
};
use serde::Serialize;
use time::{Duration, OffsetDateTime};
use tokio_rustls::rustls::pki_types::ServerName;
use x509_parser::parse_x509_certificate;

use super::Certificates;
use super::certificates::{AUTHORITY, SERVER};
use armwarden_tables::cannot_write;

const AUTHORITY_LIFE: Duration = Duration::days(20 * 365);
const LIFE: Duration = Duration::days(5 * 365);
/// A certificate is dated back by this much, for computers whose clocks are behind.
const CLOCK_SLACK: Duration = Duration::days(1);
/// Every server certificate is for these too.
const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "::1"];
/// RFC 5280's bound on a common name.
const LONGEST_NAME: usize = 64;

/// A new certificate, and its private key.
#[derive(Serialize)]
pub struct Issued {
    /// The certificate's file.
    pub certificate: PathBuf,
    /// The key's file.
    pub key: PathBuf,
    /// The day on which it expires.
    pub expires: String,
}

impl Certificates {
    /// Whether the cell has this folder of certificates.
    pub fn exist(&self) -> bool {
        self.folder.exists()
    }

    /// Make the folder, with a new authority and a certificate each for the server and one client.
    pub fn create(&self) -> Result<Vec<Issued>> {
        fs::create_dir(&self.folder).with_context(|| format!("cannot make {}", self.folder.display()))?;
        let fill = || {
            write_new(&self.folder.join(".gitignore"), "*.key\n", 0o644)?;
            Ok(vec![
                self.found_authority()?,
                self.issue_server(&[], false)?,
                self.issue_client(self.role.name(), false)?,
            ])
        };
        fill().inspect_err(|_| _ = fs::remove_dir_all(&self.folder))
    }

    /// Certify the supervisor under these names and addresses.
    pub fn issue_server(&self, hosts: &[String], replace: bool) -> Result<Issued> {
        let mut names = Vec::new();
        for host in hosts.iter().map(|host| host.trim().trim_matches(['[', ']'])).chain(LOOPBACK) {
            let is_a_host = ServerName::try_from(host).is_ok();
            ensure!(
                is_a_host,
                "{host:?} is not a host name or an IP address; give it with no scheme or port"
            );
            names.extend(Some(host.to_lowercase()).filter(|host| !names.contains(host)));
        }
        self.issue(SERVER, names, ExtendedKeyUsagePurpose::ServerAuth, replace)
    }

    /// Certify a planner or a tracker, which the log will call `name`.
    pub fn issue_client(&self, name: &str, replace: bool) -> Result<Issued> {
        let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        let is_taken = [AUTHORITY, SERVER].iter().any(|taken| name.eq_ignore_ascii_case(taken));
        ensure!(
            is_plain && !is_taken && (1..=LONGEST_NAME).contains(&name.len()),
            "{name:?} cannot name a {}; use up to {LONGEST_NAME} letters, digits, hyphens and \
             underscores, other than {AUTHORITY} and {SERVER}",
            self.role.name()
        );
        self.issue(name, Vec::new(), ExtendedKeyUsagePurpose::ClientAuth, replace)
    }

    fn found_authority(&self) -> Result<Issued> {
        let key = KeyPair::generate()?;
        // Some TLS libraries tell the authorities of two cells apart only by name.
        let mark: String = key.der_bytes().iter().rev().take(4).map(|byte| format!("{byte:02x}")).collect();
        let mut params = params(&format!("Armwarden cell {mark}"), Vec::new(), AUTHORITY_LIFE)?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        self.store(AUTHORITY, &params.self_signed(&key)?.pem(), &key, params.not_after, false)
    }

    fn issue(
        &self,
        name: &str,
        hosts: Vec<String>,
        purpose: ExtendedKeyUsagePurpose,
        replace: bool,
    ) -> Result<Issued> {
        let authority = self.chain(AUTHORITY)?;
        let own = &authority.certificates[0];
        let public = parse_x509_certificate(own)?.1.tbs_certificate.subject_pki.subject_public_key.data;
        let signer = KeyPair::try_from(&self.key(AUTHORITY)?).ok().filter(|key| key.der_bytes() == &*public);
        let issuer = Issuer::from_ca_cert_der(own, signer.ok_or_else(|| self.mismatch(AUTHORITY))?)?;

        let (key, mut params) = (KeyPair::generate()?, params(name, hosts, LIFE)?);
        params.not_after = params.not_after.min(authority.expires);
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![purpose];
        params.use_authority_key_identifier_extension = true;
        self.store(name, &params.signed_by(&key, &issuer)?.pem(), &key, params.not_after, replace)
    }

    fn store(
        &self,
        name: &str,
        pem: &str,
        key: &KeyPair,
        expires: OffsetDateTime,
        replace: bool,
    ) -> Result<Issued> {
        let (certificate, key_file) = (self.file(name, "pem"), self.file(name, "key"));
        for old in [&certificate, &key_file].into_iter().filter(|file| file.symlink_metadata().is_ok()) {
            ensure!(replace, "{} exists already; add --replace to put a new one in its place", old.display());
            fs::remove_file(old).with_context(|| format!("cannot remove {}", old.display()))?;
        }
        write_new(&key_file, &key.serialize_pem(), 0o600)?;
        write_new(&certificate, pem, 0o644)?;
        Ok(Issued { certificate, key: key_file, expires: expires.date().to_string() })
    }
}

fn params(name: &str, hosts: Vec<String>, life: Duration) -> Result<CertificateParams> {
    let (mut params, now) = (CertificateParams::new(hosts)?, OffsetDateTime::now_utc());
    params.distinguished_name.push(DnType::CommonName, name);
    (params.not_before, params.not_after) = (now - CLOCK_SLACK, now + life);
    Ok(params)
}

/// The file has its `mode` from the moment that it exists.
fn write_new(path: &Path, text: &str, mode: u32) -> Result<()> {
    let write = || -> io::Result<()> {
        OpenOptions::new().write(true).create_new(true).mode(mode).open(path)?.write_all(text.as_bytes())
    };
    write().with_context(|| cannot_write(path))
}
