//! Trust stores and key stores, as Java's clients are told of them, turned into PEM.
//!
//! Invariant: files are read only when a connection is made, and no error shows a key or a password.

use std::fmt::Display;

use openssl::pkcs12::Pkcs12;
use openssl::pkey::PKey;
use openssl::x509::X509;
use regex::{Captures, Regex};
use weir_dataflow::{Error, Options, Result};

#[derive(Clone)]
enum Content {
    Pem(String),
    PemFile(String),
    Pkcs12File(String),
}

#[derive(Clone)]
struct Store {
    /// The option that names it.
    key: String,
    content: Content,
    password: String,
}

#[derive(Clone, Default)]
pub(crate) struct Stores {
    trust: Option<Store>,
    keys: Option<Store>,
}

pub(crate) struct Pems {
    pub trusted: Option<String>,
    /// The client's certificates, and its key.
    pub identity: Option<(String, String)>,
}

impl Stores {
    /// Takes `ssl.truststore.*`, `ssl.keystore.*` and `ssl.key.password`.
    pub fn from_options(options: &mut Options) -> Result<Self> {
        let trust =
            options.within("ssl.truststore.", |options| Store::from_options(options, &["certificates"]))?;
        let inline = ["certificate.chain", "key"];
        let mut keys = options.within("ssl.keystore.", |options| Store::from_options(options, &inline))?;
        if let Some(keys) = &mut keys
            && let Some(password) = options.take("ssl.key.password")
            && !matches!(keys.content, Content::Pkcs12File(_))
        {
            keys.password = password;
        }
        Ok(Self { trust, keys })
    }

    pub fn load(&self) -> Result<Pems> {
        let trusted = self.trust.as_ref().map(|store| store.load(false)).transpose()?;
        let identity = self.keys.as_ref().map(|store| store.load(true)).transpose()?;
        Ok(Pems { trusted: trusted.map(|(certificates, _)| certificates), identity })
    }
}

impl Store {
    /// The `inline` options hold PEM text.
    fn from_options(options: &mut Options, inline: &[&str]) -> Result<Option<Self>> {
        let (kind, password) = (options.take("type"), options.take("password").unwrap_or_default());
        let text = Vec::from_iter(inline.iter().filter_map(|key| options.take(key))).join("\n");
        let Some(path) = options.take("location") else {
            let key = options.full_key(inline[0]);
            return Ok((!text.is_empty()).then_some(Self { key, content: Content::Pem(text), password }));
        };
        let key = options.full_key("location");
        let kind = kind.unwrap_or_else(|| path.rsplit('.').next().unwrap_or_default().to_owned());
        let content = match kind.to_lowercase().as_str() {
            "pkcs12" | "p12" | "pfx" => Content::Pkcs12File(path),
            "jks" | "jceks" => {
                return Err(Error::invalid(format!(
                    "option '{key}' names a JKS file, which only Java reads; convert it with `keytool -importkeystore \
                     -deststoretype PKCS12`, and set '{}' = 'PKCS12'",
                    options.full_key("type")
                )));
            }
            _ => Content::PemFile(path),
        };
        Ok(Some(Self { key, content, password }))
    }

    /// The certificates, and the key if it `has_key`.
    fn load(&self, has_key: bool) -> Result<(String, String)> {
        let unusable = |why: &dyn Display| {
            Error::invalid(format!(
                "cannot use option '{}': {why}; check its type and its password",
                self.key
            ))
        };
        let read = |path: &str| std::fs::read(path).map_err(|why| unusable(&why));
        let from_pem = |text: &str| {
            let text = rewrapped(text);
            let key = has_key
                .then(|| PKey::private_key_from_pem_passphrase(text.as_bytes(), self.password.as_bytes()));
            Ok((X509::stack_from_pem(text.as_bytes())?, key.transpose()?))
        };
        let parsed = match &self.content {
            Content::Pem(text) => from_pem(text),
            Content::PemFile(path) => from_pem(&String::from_utf8_lossy(&read(path)?)),
            Content::Pkcs12File(path) => {
                Pkcs12::from_der(&read(path)?).and_then(|it| it.parse2(&self.password)).map(|store| {
                    (store.cert.into_iter().chain(store.ca.into_iter().flatten()).collect(), store.pkey)
                })
            }
        };
        let (certificates, key) = parsed.map_err(|why| unusable(&why))?;
        if certificates.is_empty() || has_key && key.is_none() {
            return Err(unusable(&"it lacks a certificate or a key"));
        }
        let chain: Result<Vec<_>, _> = certificates.iter().map(|certificate| certificate.to_pem()).collect();
        let key = key.map(|key| key.private_key_to_pem_pkcs8()).transpose().map_err(|why| unusable(&why))?;
        let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
        Ok((text(chain.map_err(|why| unusable(&why))?.concat()), text(key.unwrap_or_default())))
    }
}

/// Java takes any white space between the parts of PEM text, so scripts hold it on one line, or indented.
fn rewrapped(text: &str) -> String {
    let block =
        Regex::new(r"(-----BEGIN [^-]+-----)([^-]*)(-----END [^-]+-----)").expect("the pattern is fixed");
    let wrap = |parts: &Captures| {
        let digits = Vec::from_iter(
            parts[2].replace("\\n", "").chars().filter(|it| !it.is_whitespace() && *it != '\\'),
        );
        let lines = Vec::from_iter(digits.chunks(64).map(String::from_iter));
        format!("\n{}\n{}\n{}\n", &parts[1], lines.join("\n"), &parts[3])
    };
    block.replace_all(text, wrap).into_owned()
}
