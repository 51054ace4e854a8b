//! Reads the URL of PostgreSQL's JDBC driver.
//!
//! Invariant: a parameter is acted on, or only tunes that driver, or is refused. No error shows a value.

use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{SslMode, TargetSessionAttrs};

use super::tls::{Tls, Verify};

const FORM: &str = "expected jdbc:postgresql://host:port/database";
const TUNING: &[&str] = &[
    "adaptiveFetch",
    "assumeMinServerVersion",
    "autosave",
    "binaryTransfer",
    "cancelSignalTimeout",
    "defaultRowFetchSize",
    "hostRecheckSeconds",
    "loadBalanceHosts",
    "loggerLevel",
    "loginTimeout",
    "logUnclosedConnections",
    "preferQueryMode",
    "preparedStatementCacheQueries",
    "preparedStatementCacheSizeMiB",
    "prepareThreshold",
    "receiveBufferSize",
    "reWriteBatchedInserts",
    "sendBufferSize",
    "socketTimeout",
    "stringtype",
    "tcpKeepAlive",
    "tcpNoDelay",
];

pub(super) struct Address {
    /// To be tried in order. There is at least one.
    pub hosts: Vec<(String, u16)>,
    /// Names no host.
    pub config: Config,
    pub tls: Tls,
    pub search_path: Option<String>,
    /// For each host, up to the end of logging in.
    pub timeout: Duration,
}

impl Address {
    pub fn parse(url: &str) -> Result<Self, String> {
        let (product, rest) =
            url.trim().strip_prefix("jdbc:").and_then(|it| it.split_once(':')).ok_or(FORM)?;
        if product != "postgresql" && product.chars().all(|it| it.is_ascii_alphanumeric()) {
            return Err(format!("the database '{product}' is not supported, only PostgreSQL is; {FORM}"));
        }
        let rest = rest.strip_prefix("//").filter(|_| product == "postgresql").ok_or(FORM)?;
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (hosts, database) = rest.split_once('/').unwrap_or((rest, ""));
        if hosts.contains('@') {
            return Err("give the user in the options 'username' and 'password', not before the host".into());
        }
        if database.contains([';', '&', '=']) {
            return Err(format!("parameters must follow a '?'; {FORM}"));
        }
        let mut address = Self {
            hosts: hosts.split(',').map(host_and_port).collect::<Option<_>>().ok_or(FORM)?,
            config: Config::new(),
            tls: Tls::default(),
            search_path: None,
            timeout: Duration::from_secs(10),
        };
        // A peer that has vanished is noticed within about half a minute.
        (address.config.application_name("weir"))
            .keepalives_idle(Duration::from_secs(15))
            .keepalives_interval(Duration::from_secs(5))
            .keepalives_retries(3)
            .tcp_user_timeout(Duration::from_secs(30));
        if !database.is_empty() {
            address.config.dbname(percent_decode_str(database).decode_utf8_lossy());
        }
        let mut parameters = Vec::from_iter(url::form_urlencoded::parse(query.as_bytes()));
        // `sslmode` overrules `ssl`, wherever it stands.
        parameters.sort_by_key(|(name, _)| name != "ssl");
        parameters.into_iter().try_for_each(|(name, value)| address.set(&name, value.into_owned()))?;
        // As in libpq, whoever names authorities wants them asked.
        if address.tls.roots.is_some() && address.tls.verify == Verify::Nothing {
            address.tls.verify = Verify::Issuer;
        }
        Ok(address)
    }

    fn set(&mut self, name: &str, value: String) -> Result<(), String> {
        let expected = |what: &str| format!("its parameter '{name}' must be {what}");
        match name {
            "user" => _ = self.config.user(value),
            "password" => _ = self.config.password(value),
            "ApplicationName" => _ = self.config.application_name(value),
            "options" => _ = self.config.options(value),
            "currentSchema" => self.search_path = Some(value),
            "connectTimeout" => match value.parse::<u32>().map_err(|_| expected("a number of seconds"))? {
                0 => {}
                seconds => self.timeout = Duration::from_secs(seconds.into()),
            },
            "targetServerType" => {
                self.config.target_session_attrs(match value.as_str() {
                    "any" => TargetSessionAttrs::Any,
                    "primary" | "master" => TargetSessionAttrs::ReadWrite,
                    "secondary" | "slave" => TargetSessionAttrs::ReadOnly,
                    _ => return Err(expected("any, primary or secondary")),
                });
            }
            "ssl" => match value.to_lowercase().as_str() {
                "" | "true" => self.set("sslmode", "verify-full".into())?,
                "false" => {}
                _ => return Err(expected("true or false")),
            },
            "sslmode" => {
                let (mode, verify) = match value.to_lowercase().as_str() {
                    "disable" => (SslMode::Disable, Verify::Nothing),
                    "allow" | "prefer" => (SslMode::Prefer, Verify::Nothing),
                    "require" => (SslMode::Require, Verify::Nothing),
                    "verify-ca" => (SslMode::Require, Verify::Issuer),
                    "verify-full" => (SslMode::Require, Verify::IssuerAndHost),
                    _ => return Err(expected("disable, allow, prefer, require, verify-ca or verify-full")),
                };
                self.config.ssl_mode(mode);
                self.tls.verify = verify;
            }
            "sslrootcert" => self.tls.roots = Some(value),
            "sslcert" => self.tls.certificate = Some(value),
            "sslkey" => self.tls.key = Some(value),
            "sslpassword" => self.tls.password = value,
            _ if TUNING.contains(&name) => {}
            // This may be the rest of a password.
            _ if value.is_empty() => return Err("a parameter has no value; write & in a value as %26".into()),
            _ if self.config.get_password().is_some() || !self.tls.password.is_empty() => {
                return Err("a parameter after the password is not supported; remove it, or write & in a password as %26".into());
            }
            _ => return Err(format!("its parameter '{name}' is not supported; remove it")),
        }
        Ok(())
    }
}

fn host_and_port(text: &str) -> Option<(String, u16)> {
    let (host, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
        Some((host, port)) => (host, port.parse().ok().filter(|port| *port > 0)?),
        None => (text, 5432),
    };
    let host = host.trim_start_matches('[').trim_end_matches(']');
    (!host.is_empty()).then(|| (host.to_owned(), port))
}
