//! A client of the Confluent Schema Registry's REST API.
//!
//! Invariant: an invalid error says that the registry has refused this very schema or id. Any other failure is
//! transient, so that no record is taken for a bad one because the registry is down or denies access.

use std::error::Error as StdError;
use std::fmt;
use std::time::Duration;

use reqwest::{Certificate, Client, Identity, StatusCode};
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use url::Url;
use weir_dataflow::{Error, Options, Result, TaskContext};

use crate::patience::persist;
use crate::tls::Stores;

const TIMEOUT: Duration = Duration::from_secs(10);
const PATIENCE: Duration = Duration::from_secs(60);
const MAX_REPLY_BYTES: usize = 8 << 20;
/// The registry's own code, which tells an unknown id from a wrong URL.
const SCHEMA_NOT_FOUND: u64 = 40403;

pub(super) struct Registry {
    urls: Vec<Url>,
    /// `user:password`.
    user_info: Option<String>,
    token: Option<String>,
    stores: Stores,
    registers: bool,
    client: OnceCell<Client>,
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Registry")
    }
}

impl Registry {
    pub fn from_options(options: &mut Options) -> Result<Self> {
        let key = super::spelling(options, "url");
        if !options.has(&key) {
            options.require(&key)?;
        }
        let is_web = |url: &Url| matches!(url.scheme(), "http" | "https");
        let urls = options.take_with(&key, |text| {
            let urls = text.split(',').map(|url| Url::parse(url.trim()).ok().filter(is_web));
            urls.collect::<Option<Vec<_>>>().ok_or("expected URLs that start with http:// or https://")
        })?;
        // Each has a spelling of Flink's, and one that Flink hands on to Confluent's client.
        let mut either = |own: &str, handed_on: &str| {
            let handed_on = options.take(&format!("properties.{handed_on}"));
            options.take(own).or(handed_on)
        };
        let source = either("basic-auth.credentials-source", "basic.auth.credentials.source");
        let token_source = either("bearer-auth.credentials-source", "bearer.auth.credentials.source");
        let user_info = either("basic-auth.user-info", "basic.auth.user.info");
        let token = either("bearer-auth.token", "bearer.auth.token");
        let registers = either("auto.register.schemas", "auto.register.schemas");
        if source.is_some_and(|it| it != "USER_INFO" && it != "URL")
            || token_source.is_some_and(|it| it != "STATIC_TOKEN")
        {
            return Err(Error::invalid(
                "a schema registry's 'credentials-source' must be 'USER_INFO' or 'URL', or for a bearer 'STATIC_TOKEN'",
            ));
        }
        if user_info.as_ref().is_some_and(|it| !it.contains(':') && !it.contains("${")) {
            return Err(Error::invalid(
                "a schema registry's 'basic-auth.user-info' has no colon; write it as user:password",
            ));
        }
        Ok(Self {
            urls: urls.unwrap_or_default(),
            user_info,
            token,
            stores: Stores::from_options(options)?,
            registers: registers.is_none_or(|text| !text.trim().eq_ignore_ascii_case("false")),
            client: OnceCell::new(),
        })
    }

    /// The text of a schema.
    pub fn schema(&self, id: u32, context: &TaskContext) -> Result<String> {
        let (status, reply) = self.ask(&["schemas", "ids", &id.to_string()], None, context)?;
        let is_avro = reply["schemaType"].as_str().is_none_or(|kind| kind == "AVRO");
        let refers = reply["references"].as_array().is_some_and(|others| !others.is_empty());
        match reply["schema"].as_str() {
            Some(_) if !is_avro => {
                Err(Error::invalid(format!("schema {id} is no Avro schema; check the format")))
            }
            Some(_) if refers => Err(Error::invalid(format!(
                "schema {id} has references, which are not supported; register it whole"
            ))),
            Some(schema) => Ok(schema.to_owned()),
            None if reply["error_code"] == SCHEMA_NOT_FOUND => Err(Error::invalid(format!(
                "the schema registry has no schema {id}; check that it is the one that the producer uses"
            ))),
            None => Err(Error::transient(refusal(status, &reply))),
        }
    }

    /// The id of `schema`, which becomes a version of `subject` if it is none and that is allowed.
    pub fn register(&self, subject: &str, schema: &str, context: &TaskContext) -> Result<u32> {
        let path = &["subjects", subject, "versions"][..if self.registers { 3 } else { 2 }];
        let (status, reply) = self.ask(path, Some(json!({"schema": schema}).to_string()), context)?;
        reply["id"].as_u64().and_then(|id| id.try_into().ok()).ok_or_else(|| {
            let remedy = "make the table's columns or its 'schema' option fit the subject's versions";
            Error::invalid(format!("subject '{subject}': {}; {remedy}", refusal(status, &reply)))
        })
    }

    /// Tries each URL in turn, until one has an answer that is no server's fault.
    fn ask(&self, path: &[&str], body: Option<String>, context: &TaskContext) -> Result<(StatusCode, Value)> {
        let mut urls = self.urls.iter().cycle();
        let attempt = || {
            let (url, body) = (urls.next(), body.clone());
            async move {
                self.send(url.ok_or_else(|| Error::invalid("no schema registry is named"))?, path, body).await
            }
        };
        match context.block_on(persist(&context.trouble, PATIENCE, attempt)) {
            Err(error) if !context.cancel.is_cancelled() => Err(Error::transient(error)),
            outcome => outcome,
        }
    }

    async fn send(&self, base: &Url, path: &[&str], body: Option<String>) -> Result<(StatusCode, Value)> {
        let client = self.client.get_or_try_init(|| async { self.connect() }).await?;
        let place = format!("the schema registry at {}", base.origin().ascii_serialization());
        let failed =
            |why: reqwest::Error| Error::transient(format!("{place} does not answer: {}", root_cause(&why)));
        let mut url = base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        let mut request = match body {
            Some(body) => {
                client.post(url).header("Content-Type", "application/vnd.schemaregistry.v1+json").body(body)
            }
            None => client.get(url),
        };
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        } else if let Some((user, password)) = self.user_info.as_deref().and_then(|it| it.split_once(':')) {
            request = request.basic_auth(user, Some(password));
        }
        let (mut response, mut bytes) = (request.send().await.map_err(failed)?, Vec::new());
        while let Some(chunk) = response.chunk().await.map_err(failed)? {
            bytes.extend_from_slice(&chunk);
            if bytes.len() > MAX_REPLY_BYTES {
                return Err(Error::invalid(format!("{place} answers with more than 8 MiB; check its URL")));
            }
        }
        let (status, reply) = (response.status(), serde_json::from_slice(&bytes).unwrap_or_default());
        match status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                Err(Error::invalid(format!("{place} answers {status}; check the format's credentials")))
            }
            _ if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => {
                Err(Error::transient(format!("{place} answers {status}")))
            }
            _ => Ok((status, reply)),
        }
    }

    fn connect(&self) -> Result<Client> {
        let (pems, mut client) = (self.stores.load()?, Client::builder().timeout(TIMEOUT));
        let unusable =
            |why| Error::invalid(format!("the schema registry's TLS settings: {}", root_cause(&why)));
        if let Some(trusted) = pems.trusted {
            client =
                client.tls_certs_only(Certificate::from_pem_bundle(trusted.as_bytes()).map_err(unusable)?);
        }
        if let Some((chain, key)) = pems.identity {
            client = client.identity(Identity::from_pem((chain + &key).as_bytes()).map_err(unusable)?);
        }
        client.build().map_err(unusable)
    }
}

fn refusal(status: StatusCode, reply: &Value) -> String {
    let message: String = reply["message"].as_str().unwrap_or("check its URL").chars().take(1000).collect();
    format!("the schema registry answers {status}: {message}")
}

/// The outer errors name the URL, which may hold a password.
fn root_cause(error: &reqwest::Error) -> String {
    let causes = std::iter::successors(error.source(), |cause| (*cause).source());
    causes.last().map_or_else(|| "the request failed".into(), ToString::to_string)
}
