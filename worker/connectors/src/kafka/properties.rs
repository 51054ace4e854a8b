//! The `properties.*` options: those of Kafka's Java client, translated for librdkafka.
//!
//! Invariant: a property is translated, means the same to both clients, or is refused by name. None can load
//! code or run a command, and no error shows a value.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::config::{FromClientConfigAndContext, RDKafkaLogLevel};
use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaConfRes;
use regex::Regex;
use weir_dataflow::{Error, Options, Result};

use super::client::Watcher;
use crate::tls::Stores;

/// These tune Flink's connector or the Java client, or are overridden by the connector there too.
pub(super) const WITHOUT_EFFECT: &[&str] = &[
    "properties.auto.commit.interval.ms",
    "properties.default.api.timeout.ms",
    "properties.enable.auto.commit",
    "properties.flink.partition-discovery.interval-millis",
    "properties.heartbeat.interval.ms",
    "properties.key.deserializer",
    "properties.key.serializer",
    "properties.max.block.ms",
    "properties.max.poll.interval.ms",
    "properties.max.poll.records",
    "properties.partition.assignment.strategy",
    "properties.register.consumer.metrics",
    "properties.register.producer.metrics",
    "properties.session.timeout.ms",
    "properties.ssl.enabled.protocols",
    "properties.ssl.protocol",
    "properties.value.deserializer",
    "properties.value.serializer",
    "sink.buffer-flush.interval",
    "sink.transaction-naming-strategy",
];

const RENAMED: [(&str, &str); 8] = [
    ("client.id.prefix", "client.id"),
    ("fetch.max.wait.ms", "fetch.wait.max.ms"),
    ("max.request.size", "message.max.bytes"),
    ("metadata.max.age.ms", "topic.metadata.refresh.interval.ms"),
    ("receive.buffer.bytes", "socket.receive.buffer.bytes"),
    ("send.buffer.bytes", "socket.send.buffer.bytes"),
    ("sasl.mechanisms", "sasl.mechanism"),
    ("message.timeout.ms", "delivery.timeout.ms"),
];

/// Starts of keys, each with what to do instead.
const REFUSED: [(&str, &str); 10] = [
    ("sasl.kerberos.", "Kerberos is not supported; use SCRAM, PLAIN or a client certificate"),
    ("sasl.oauthbearer.", "OAuth is not supported; use SCRAM, PLAIN or a client certificate"),
    ("sasl.login.", "Java's login classes cannot run here; use SCRAM, PLAIN or a client certificate"),
    (
        "sasl.client.callback.",
        "Java's login classes cannot run here; use SCRAM, PLAIN or a client certificate",
    ),
    ("partitioner.class", "Java's classes cannot run here; use 'key.fields' or 'sink.partitioner'"),
    ("transactional.id", "use 'sink.transactional-id-prefix'"),
    ("group.", "weir assigns partitions itself, and takes only 'properties.group.id'"),
    ("plugin.", "weir loads no plug-ins"),
    ("ssl.engine.", "weir loads no plug-ins"),
    ("ssl.provider", "weir loads no plug-ins"),
];

pub(super) struct Properties {
    /// In librdkafka's spelling.
    values: BTreeMap<String, String>,
    stores: Stores,
    pub group: Option<String>,
}

impl fmt::Debug for Properties {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.values.keys()).finish()
    }
}

impl Properties {
    pub fn from_options(options: &mut Options) -> Result<Self> {
        options.within("properties.", |options| {
            let mut values = BTreeMap::from([("bootstrap.servers".into(), options.require("bootstrap.servers")?)]);
            let (stores, group) = (Stores::from_options(options)?, options.take("group.id"));
            let names_mechanism = options.has("sasl.mechanism") || options.has("sasl.mechanisms");
            if let Some((user, password)) = options.take_with("sasl.jaas.config", login)? {
                values.extend([("sasl.username".into(), user), ("sasl.password".into(), password)]);
            }
            let keys = options.keys().filter_map(|key| key.strip_prefix("properties."));
            for key in Vec::from_iter(keys.map(String::from)) {
                if let Some((_, remedy)) = REFUSED.iter().find(|(start, _)| key.starts_with(start)) {
                    return Err(Error::invalid(format!("option 'properties.{key}' has no equivalent: {remedy}")));
                }
                // A value that is not known yet leaves only the key to check.
                let value = options.take_with(&key, |value| Ok::<_, String>(value.trim().to_owned()))?;
                let (own_key, own_value) = translate(&key, value.as_deref().unwrap_or_default());
                match check(own_key, &own_value) {
                    Err(Refusal::Key) => {
                        return Err(Error::invalid(format!(
                            "option 'properties.{key}' has no equivalent in weir's client, librdkafka; \
                             correct or remove it"
                        )));
                    }
                    Err(Refusal::Value(expected)) if value.is_some() => {
                        return Err(Error::invalid(format!("option 'properties.{key}' has a bad value: {expected}")));
                    }
                    _ => values.extend(value.map(|_| (own_key.to_owned(), own_value))),
                }
            }
            let uses_sasl = values.get("security.protocol").is_some_and(|it| it.to_lowercase().starts_with("sasl"));
            if uses_sasl && !names_mechanism {
                return Err(Error::invalid(
                    "option 'properties.security.protocol' needs 'properties.sasl.mechanism' beside it, as the \
                     default, Kerberos, is not supported",
                ));
            }
            Ok(Self { values, stores, group })
        })
    }

    /// By librdkafka's key.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(String::as_str)
    }

    /// Java's default, which just fits a broker's.
    pub fn max_record_bytes(&self) -> usize {
        self.get("message.max.bytes").and_then(|text| text.parse().ok()).unwrap_or(1 << 20)
    }

    /// The default is below the 15 minutes that a broker allows.
    pub fn transaction_timeout(&self) -> Duration {
        Duration::from_millis(
            self.get("transaction.timeout.ms").and_then(|text| text.parse().ok()).unwrap_or(600_000),
        )
    }

    /// The user's properties override the `defaults`, and `fixed` overrides both. Reads the TLS files.
    pub fn client<T: FromClientConfigAndContext<Watcher>>(
        &self,
        defaults: &[(&str, &str)],
        fixed: &[(&str, &str)],
    ) -> Result<T> {
        // Keeps OpenSSL from being torn down at exit, under threads that still use it.
        openssl::init();
        let (mut config, pems) = (ClientConfig::new(), self.stores.load()?);
        let common = [
            ("client.id", "weir"),
            ("enable.metrics.push", "false"),
            ("reconnect.backoff.max.ms", "1000"),
            ("socket.keepalive.enable", "true"),
        ];
        let own = self.values.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        for (key, value) in common.iter().chain(defaults).copied().chain(own).chain(fixed.iter().copied()) {
            config.set(key, value);
        }
        match pems.trusted {
            Some(pem) => _ = config.set("ssl.ca.pem", pem),
            // OpenSSL's own place for the system's authorities is not in weir's image.
            None if config.get("ssl.ca.location").is_none() => _ = config.set("ssl.ca.location", "probe"),
            None => {}
        }
        if let Some((chain, key)) = pems.identity {
            config.set("ssl.certificate.pem", chain).set("ssl.key.pem", key);
        }
        config.set_log_level(RDKafkaLogLevel::Warning).create_with_context(Watcher::default()).map_err(
            |why| {
                let why = match why {
                    KafkaError::ClientConfig(_, _, key, _) => format!("'{key}' has a bad value"),
                    other => other.to_string(),
                };
                Error::invalid(format!(
                    "the Kafka client cannot start: {why}; check the 'properties.*' options"
                ))
            },
        )
    }
}

fn translate<'a>(key: &'a str, value: &str) -> (&'a str, String) {
    let key = RENAMED.iter().find(|(java, _)| *java == key).map_or(key, |(_, own)| own);
    match (key, value) {
        ("auto.offset.reset", _) if value.eq_ignore_ascii_case("none") => (key, "error".into()),
        ("ssl.endpoint.identification.algorithm", "") => (key, "none".into()),
        ("socket.receive.buffer.bytes" | "socket.send.buffer.bytes", "-1") => (key, "0".into()),
        ("sasl.mechanism", _) => (key, value.to_uppercase()),
        ("buffer.memory", _) => {
            let kibibytes = value.parse::<u64>().map(|bytes| bytes.div_ceil(1024).to_string());
            ("queue.buffering.max.kbytes", kibibytes.unwrap_or_default())
        }
        _ => (key, value.into()),
    }
}

enum Refusal {
    Key,
    Value(&'static str),
}

fn check(key: &str, value: &str) -> Result<(), Refusal> {
    if key == "sasl.mechanism" && !["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"].contains(&value) {
        return Err(Refusal::Value("expected 'PLAIN', 'SCRAM-SHA-256' or 'SCRAM-SHA-512'"));
    }
    match ClientConfig::new().set(key, value).create_native_config() {
        Ok(_) => Ok(()),
        Err(KafkaError::ClientConfig(RDKafkaConfRes::RD_KAFKA_CONF_UNKNOWN, ..)) => Err(Refusal::Key),
        Err(_) => Err(Refusal::Value("librdkafka does not take it; see its CONFIGURATION.md")),
    }
}

/// The user and the password of a JAAS entry, whose module may have any package, as Flink's jars shade it.
fn login(text: &str) -> Result<(String, String), &'static str> {
    let module = text.split_whitespace().next().unwrap_or_default();
    if !module.ends_with("PlainLoginModule") && !module.ends_with("ScramLoginModule") {
        return Err("expected a PlainLoginModule or a ScramLoginModule; no other has an equivalent");
    }
    let pairs = Regex::new(r#"(\w+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^\s;]+))"#);
    let (pairs, escape) =
        (pairs.expect("the pattern is fixed"), Regex::new(r"\\(.)").expect("the pattern is fixed"));
    let value_of = |name: &str| {
        let pair = pairs.captures_iter(text).find(|pair| &pair[1] == name)?;
        Some(escape.replace_all(pair.iter().skip(2).flatten().next()?.as_str(), "$1").into_owned())
    };
    if value_of("tokenauth").is_some_and(|it| it == "true") {
        return Err("delegation tokens have no equivalent; give a user and a password");
    }
    value_of("username")
        .zip(value_of("password"))
        .ok_or(r#"expected username="..." and password="..." in it"#)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jaas_entry_gives_its_user_and_password_however_they_are_quoted() {
        let login = |rest| login(&format!("a.shaded.ScramLoginModule required {rest};"));
        assert_eq!(
            login(r#"username="a b" password = "p\"; x=\\""#),
            Ok(("a b".into(), r#"p"; x=\"#.into()))
        );
        assert_eq!(login("\n  password='username=no'\n  username=u"), Ok(("u".into(), "username=no".into())));
        assert!(login("username=u").is_err());
    }
}
