//! What a connection to the database trusts, and how it proves who it is.
//!
//! Invariant: files are read for each new connection, so a renewed certificate needs no restart.

use openssl::pkey::PKey;
use openssl::ssl::{SslConnector, SslMethod, SslVerifyMode};
use openssl::x509::X509;
use openssl::x509::store::X509StoreBuilder;
use postgres_openssl::MakeTlsConnector;
use weir_dataflow::{Error, Result};

/// Where weir's image has them, which is not where OpenSSL looks.
const SYSTEM_ROOTS: &str = "/etc/ssl/certs/ca-certificates.crt";

type Loaded<T = ()> = Result<T, Box<dyn std::error::Error>>;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Verify {
    #[default]
    Nothing,
    Issuer,
    IssuerAndHost,
}

#[derive(Default)]
pub(super) struct Tls {
    pub verify: Verify,
    pub roots: Option<String>,
    pub certificate: Option<String>,
    pub key: Option<String>,
    pub password: String,
}

impl Tls {
    pub fn connector(&self) -> Result<MakeTlsConnector> {
        let mut builder = SslConnector::builder(SslMethod::tls_client()).map_err(Error::invalid)?;
        if self.verify == Verify::Nothing {
            builder.set_verify(SslVerifyMode::NONE);
        } else if self.roots.is_none() {
            // Without that file, OpenSSL's own places are left.
            _ = builder.set_ca_file(SYSTEM_ROOTS);
        } else {
            load("sslrootcert", self.roots.as_deref(), |bytes| {
                let mut store = X509StoreBuilder::new()?;
                certificates(bytes)?.into_iter().try_for_each(|root| store.add_cert(root))?;
                builder.set_cert_store(store.build());
                Ok(())
            })?;
        }
        load("sslcert", self.certificate.as_deref(), |bytes| {
            let mut chain = certificates(bytes)?;
            builder.set_certificate(&chain.remove(0))?;
            Ok(chain.into_iter().try_for_each(|issuer| builder.add_extra_chain_cert(issuer))?)
        })?;
        load("sslkey", self.key.as_deref(), |bytes| {
            let password = self.password.replace('\0', "");
            let key = PKey::private_key_from_pem_passphrase(bytes, password.as_bytes())
                .or_else(|_| PKey::private_key_from_der(bytes))
                .or_else(|_| PKey::private_key_from_pkcs8_passphrase(bytes, password.as_bytes()))
                .or(Err("expected a key in PEM or PKCS #8, and 'sslpassword' if it is encrypted"))?;
            Ok(builder.set_private_key(&key)?)
        })?;
        let (mut connector, verify) = (MakeTlsConnector::new(builder.build()), self.verify);
        connector.set_callback(move |connection, _| {
            connection.set_verify_hostname(verify == Verify::IssuerAndHost);
            Ok(())
        });
        Ok(connector)
    }
}

fn load(parameter: &str, path: Option<&str>, apply: impl FnOnce(&[u8]) -> Loaded) -> Result<()> {
    let Some(path) = path else { return Ok(()) };
    let loaded = std::fs::read(path).map_err(Into::into).and_then(|bytes| apply(&bytes));
    loaded.map_err(|why| {
        Error::invalid(format!("cannot use the file that '{parameter}' names in the URL: {why}"))
    })
}

/// At least one.
fn certificates(bytes: &[u8]) -> Loaded<Vec<X509>> {
    match X509::stack_from_pem(bytes) {
        Ok(all) if !all.is_empty() => Ok(all),
        _ => Ok(vec![X509::from_der(bytes).or(Err("expected certificates in PEM or DER"))?]),
    }
}
