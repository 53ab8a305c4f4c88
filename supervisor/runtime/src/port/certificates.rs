//! The `tls` and `tls-tracker` folders of a cell: reading their certificates and keys, and saying what is wrong.

use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::net::IpAddr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::server::{NoServerSessionStorage, ParsedCertificate, WebPkiClientVerifier};
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use time::{Duration, OffsetDateTime};
use tokio_rustls::{TlsAcceptor, TlsConnector, rustls};
use x509_parser::extensions::GeneralName;
use x509_parser::parse_x509_certificate;

use super::{Endpoint, Role};

/// Each of these has a certificate, NAME.pem, and a private key, NAME.key.
pub const AUTHORITY: &str = "ca";
pub const SERVER: &str = "server";

/// In bytes; far more than any chain of certificates.
const LARGEST_FILE: u64 = 1 << 20;
/// An expiry is announced this long before.
const NOTICE: Duration = Duration::days(30);

/// The folder of one of a cell's ports: its authority, and the certificates and keys that this has issued.
pub struct Certificates {
    /// The cell's folder, and the certificates' own in it.
    cell: PathBuf,
    pub(super) folder: PathBuf,
    pub(super) role: Role,
}

/// The server's side of mutual TLS.
pub struct ServerTls {
    pub(crate) acceptor: TlsAcceptor,
    /// The hosts that its certificate is for, and until when.
    pub summary: String,
    /// What the operator should mend, such as an expiry that is near.
    pub warnings: Vec<String>,
}

/// The certificates in one file, the first of which is valid now.
pub(super) struct Chain {
    pub certificates: Vec<CertificateDer<'static>>,
    pub expires: OffsetDateTime,
    hosts: Vec<String>,
}

impl Certificates {
    /// Those of the planner's port, in a cell that is given as its folder or its `cell.toml`.
    pub fn of(cell: impl AsRef<Path>) -> Result<Self> {
        let path = cell.as_ref();
        ensure!(
            path.exists(),
            "a preset has no certificates; make a cell that has with `armwarden init DIR --preset {}`",
            path.display()
        );
        Ok(Self::for_role(path, Role::Planner))
    }

    /// Those of the tracker's port. They are outside the planner's folder, which may be copied whole to its host.
    pub fn of_tracker(cell: impl AsRef<Path>) -> Result<Self> {
        Ok(Self::for_role(&Self::of(cell)?.cell, Role::Tracker))
    }

    fn for_role(cell: &Path, role: Role) -> Self {
        let name = match role {
            Role::Planner => "tls",
            Role::Tracker => "tls-tracker",
        };
        let folder = if cell.is_dir() { cell.join(name) } else { cell.with_file_name(name) };
        Self { cell: cell.to_owned(), folder, role }
    }

    /// Read and check what the supervisor needs to serve `endpoint`.
    pub fn for_server(&self, endpoint: &Endpoint) -> Result<ServerTls> {
        // Whoever can read any key here can pose as a client or as the supervisor.
        let files = fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.path());
        files.filter(|file| file.extension() == Some("key".as_ref())).try_for_each(|key| private(&key))?;

        let (authority, server) = (self.chain(AUTHORITY)?, self.chain(SERVER)?);
        if self.role == Role::Tracker
            && let Ok(planners) = Self::for_role(&self.cell, Role::Planner).chain(AUTHORITY)
        {
            ensure!(
                !authority.certificates.iter().any(|root| planners.certificates.contains(root)),
                self.fault(
                    AUTHORITY,
                    "is the planners' authority too, so a planner could pose as the tracker"
                )
            );
        }
        let verifier =
            WebPkiClientVerifier::builder_with_provider(self.roots(&authority)?, provider()).build()?;
        let mut config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(verifier)
            .with_single_cert(server.certificates.clone(), self.key(SERVER)?)
            .map_err(|_| self.mismatch(SERVER))?;
        // With no resumption, every connection shows a certificate that is valid now.
        (config.session_storage, config.send_tls13_tickets) = (Arc::new(NoServerSessionStorage {}), 0);

        let expiring = [(AUTHORITY, &authority), (SERVER, &server)]
            .into_iter()
            .filter(|(_, chain)| chain.expires < OffsetDateTime::now_utc() + NOTICE)
            .map(|(name, chain)| self.fault(name, &format!("expires on {}", chain.expires.date())));
        let unreachable = format!("lists no host by which a {} would reach {endpoint}", self.role.name());
        let unlisted = (!server.suits(&endpoint.host)).then(|| self.fault(SERVER, &unreachable));
        let until = server.expires.min(authority.expires).date();
        Ok(ServerTls {
            acceptor: Arc::new(config).into(),
            summary: format!("for {}, until {until}", server.hosts.join(", ")),
            warnings: expiring.chain(unlisted).collect(),
        })
    }

    pub(crate) fn for_client(&self) -> Result<TlsConnector> {
        let name = self.role.name();
        let config = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(self.roots(&self.chain(AUTHORITY)?)?)
            .with_client_auth_cert(self.chain(name)?.certificates, self.key(name)?)
            .map_err(|_| self.mismatch(name))?;
        Ok(Arc::new(config).into())
    }

    pub(super) fn file(&self, name: &str, extension: &str) -> PathBuf {
        self.folder.join(format!("{name}.{extension}"))
    }

    pub(super) fn chain(&self, name: &str) -> Result<Chain> {
        let unusable = || self.fault(name, "holds no certificate in PEM");
        let certificates: Vec<_> = CertificateDer::pem_slice_iter(&self.read(name, "pem")?)
            .collect::<Result<_, _>>()
            .ok()
            .with_context(unusable)?;
        let (_, first) =
            certificates.first().and_then(|der| parse_x509_certificate(der).ok()).with_context(unusable)?;
        let [begins, expires] =
            [first.validity.not_before, first.validity.not_after].map(|at| at.to_datetime());
        let now = OffsetDateTime::now_utc();
        ensure!(now <= expires, self.fault(name, &format!("expired on {}", expires.date())));
        ensure!(
            now >= begins,
            "{} is valid only from {}, and this computer says that it is {}; set its clock",
            self.file(name, "pem").display(),
            begins.date(),
            now.date()
        );
        let names = first.subject_alternative_name().ok().flatten();
        let hosts = names.iter().flat_map(|names| &names.value.general_names).filter_map(host).collect();
        Ok(Chain { hosts, expires, certificates })
    }

    pub(super) fn key(&self, name: &str) -> Result<PrivateKeyDer<'static>> {
        let (pem, path) = (self.read(name, "key")?, self.file(name, "key"));
        private(&path)?;
        PrivateKeyDer::from_pem_slice(&pem)
            .map_err(|_| anyhow!("{} holds no private key in PEM; {}", path.display(), self.remedy(name)))
    }

    fn roots(&self, authority: &Chain) -> Result<Arc<RootCertStore>> {
        let mut roots = RootCertStore::empty();
        let (_, ignored) = roots.add_parsable_certificates(authority.certificates.clone());
        ensure!(ignored == 0, self.fault(AUTHORITY, "holds a certificate that cannot be used"));
        Ok(roots.into())
    }

    fn read(&self, name: &str, extension: &str) -> Result<Vec<u8>> {
        let (path, mut bytes) = (self.file(name, extension), Vec::new());
        match File::open(&path).and_then(|file| file.take(LARGEST_FILE).read_to_end(&mut bytes)) {
            Ok(_) => Ok(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).into()),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                bail!("{} is missing; {}", path.display(), self.remedy(name))
            }
            Err(error) => bail!("cannot read {}: {error}", path.display()),
        }
    }

    pub(super) fn mismatch(&self, name: &str) -> anyhow::Error {
        anyhow!(self.fault(name, &format!("does not go with {name}.key")))
    }

    /// What is wrong with a certificate, and what to do about it.
    fn fault(&self, name: &str, problem: &str) -> String {
        format!("{} {problem}; {}", self.file(name, "pem").display(), self.remedy(name))
    }

    fn remedy(&self, name: &str) -> String {
        let (cell, folder) = (self.cell.display(), self.folder.display());
        let certify = match self.role {
            Role::Planner => format!("armwarden certify {cell}"),
            Role::Tracker => format!("armwarden certify {cell} --tracker"),
        };
        match name {
            _ if !self.folder.exists() => format!("run `{certify}`"),
            AUTHORITY => format!("restore it, or remove {folder} and run `{certify}` for a whole new set"),
            SERVER => format!("run `{certify} --server HOST --replace`"),
            _ => format!("run `armwarden certify {cell} --{} {name} --replace`", self.role.name()),
        }
    }
}

impl Chain {
    /// Whether a client could check it, on reaching a server that listens at `host`.
    fn suits(&self, host: &str) -> bool {
        let is_local =
            |host: &str| host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        let lists = |host: &str| {
            let certificate = ParsedCertificate::try_from(self.certificates.first()?).ok()?;
            rustls::client::verify_server_name(&certificate, &ServerName::try_from(host).ok()?).ok()
        };
        // Other computers may know this one by a name that it does not listen under.
        if is_local(host) { lists(host).is_some() } else { !self.hosts.iter().all(|host| is_local(host)) }
    }
}

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but is far quicker to build")]
fn provider() -> Arc<CryptoProvider> {
    ring::default_provider().into()
}

fn host(name: &GeneralName) -> Option<String> {
    match *name {
        GeneralName::DNSName(name) => Some(name.into()),
        GeneralName::IPAddress(bytes) => <[u8; 4]>::try_from(bytes)
            .map(IpAddr::from)
            .or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from))
            .map(|ip| ip.to_string())
            .ok(),
        _ => None,
    }
}

/// Refuse a key to which anyone but its owner has access.
fn private(key: &Path) -> Result<()> {
    let is_open = fs::metadata(key).is_ok_and(|about| about.permissions().mode() & 0o077 != 0);
    ensure!(!is_open, "{0} is a private key that is open to other users; run `chmod 600 {0}`", key.display());
    Ok(())
}

/// Whom a certificate was issued to.
pub fn common_name(certificate: &CertificateDer) -> Option<String> {
    let (_, certificate) = parse_x509_certificate(certificate).ok()?;
    certificate.subject().iter_common_name().next()?.as_str().ok().map(String::from)
}
