//! Connects to the database of one table, and waits for it when it goes away.
//!
//! Invariant: a session is used again only after work that ended well. Any other is closed, and the server
//! then rolls back what that work left open.

use std::error::Error as _;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{fmt, io, iter};

use parking_lot::Mutex;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_postgres::Client;
use tokio_postgres::config::TargetSessionAttrs;
use tokio_postgres::error::DbError;
use tokio_postgres::types::Type;
use weir_dataflow::{Error, Options, Result, Trouble};

use super::address::Address;
use super::catalog::Relation;
use crate::patience;

/// After this long without an answer, the status says so.
const SLOW: Duration = Duration::from_secs(30);
/// Makes the text of a value exact, and the same in every session.
const SET_UP: &str = "SELECT set_config('TimeZone', 'UTC', false), set_config('DateStyle', 'ISO', false), \
    set_config('extra_float_digits', '3', false), \
    set_config('search_path', coalesce($1, current_setting('search_path')), false)";

pub(super) struct Database {
    /// `None` if the URL only stands in for one.
    address: Option<Address>,
    table: String,
    patience: Duration,
    was_reached: AtomicBool,
    idle: Mutex<Vec<Session>>,
}

pub(super) struct Session {
    pub client: Client,
    pub table: Relation,
    _socket: Socket,
}

/// The task that drives a connection. It ends at once, even in the middle of an answer.
struct Socket(JoinHandle<Result<(), tokio_postgres::Error>>);

impl Drop for Socket {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Database {
    pub fn from_options(options: &mut Options) -> Result<Self> {
        if !options.has("url") {
            options.require("url")?;
        }
        let mut address = options.take_with("url", Address::parse)?;
        let (user, password) = (options.take("username"), options.take("password"));
        // As with the Java driver, what the URL says comes first.
        if let Some(Address { config, .. }) = &mut address {
            if let (None, Some(user)) = (config.get_user(), user) {
                config.user(user);
            }
            if let (None, Some(password)) = (config.get_password(), password) {
                config.password(password);
            }
        }
        Ok(Self {
            address,
            table: options.require("table-name")?,
            patience: options
                .take_duration("connection.max-retry-timeout")?
                .unwrap_or(Duration::from_secs(60)),
            was_reached: AtomicBool::new(false),
            idle: Mutex::default(),
        })
    }

    pub fn identity(&self) -> String {
        format!("jdbc {}", self.table)
    }

    /// Connects once if that was never done: an address that has never worked is not waited for.
    pub async fn reach(&self, writes: bool) -> Result<()> {
        if !self.was_reached.load(Ordering::Relaxed) {
            self.release(self.session(writes).await.map_err(|error| error.at(self))?);
            self.was_reached.store(true, Ordering::Relaxed);
        }
        Ok(())
    }

    /// Repeats `attempt` while the database is away.
    pub async fn persist<T, F: Future<Output = Result<T>>>(
        &self,
        trouble: &Trouble,
        mut attempt: impl FnMut() -> F,
    ) -> Result<T> {
        patience::persist(trouble, self.patience, || self.watch(trouble, attempt())).await
    }

    async fn watch<T>(&self, trouble: &Trouble, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut work = pin!(work);
        let outcome = match timeout(SLOW, &mut work).await {
            Ok(outcome) => outcome,
            Err(_) => {
                trouble
                    .set(Some(format!("{self}: no answer for {SLOW:?}; check the server's load and locks")));
                work.await
            }
        };
        outcome.map_err(|error| error.at(self))
    }

    /// An idle one, or a new one with the first host that will do.
    pub async fn session(&self, writes: bool) -> Result<Session> {
        let idle = iter::from_fn(|| self.idle.lock().pop()).find(|session| !session.client.is_closed());
        if let Some(session) = idle {
            return Ok(session);
        }
        let mut failure = Error::invalid("option 'url' uses a variable that is not set");
        let Some(address) = &self.address else { return Err(failure) };
        for (host, port) in &address.hosts {
            let mut config = address.config.clone();
            config.host(host).port(*port);
            if writes && address.hosts.len() > 1 {
                config.target_session_attrs(TargetSessionAttrs::ReadWrite);
            }
            let tls = address.tls.connector()?;
            // A pooler may let a client log in, and then keep its first statement waiting.
            let opening = async {
                let (client, connection) = config.connect(tls).await.map_err(explain)?;
                let _socket = Socket(tokio::spawn(connection));
                client.query_typed(SET_UP, &[(&address.search_path, Type::TEXT)]).await.map_err(explain)?;
                Ok(Session { table: Relation::find(&client, &self.table).await?, client, _socket })
            };
            match timeout(address.timeout, opening).await {
                Ok(Ok(session)) => return Ok(session),
                Ok(Err(error)) => failure = error,
                Err(_) => {
                    let waited = address.timeout;
                    failure = Error::transient(format!("cannot connect within {waited:?}; {CHECK_SERVER}"));
                }
            }
        }
        Err(failure)
    }

    pub fn release(&self, session: Session) {
        self.idle.lock().push(session);
    }
}

/// The place, for messages.
impl fmt::Display for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hosts = self.address.iter().flat_map(|address| &address.hosts);
        let hosts = Vec::from_iter(hosts.map(|(host, port)| format!("{host}:{port}")));
        write!(f, "table '{}' in PostgreSQL at {}", self.table, hosts.join(","))
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.identity())
    }
}

const CHECK_SERVER: &str = "check that the server runs, and that option 'url' names it";

/// Words an error of the client, and tells whether the same work may succeed later.
pub(super) fn explain(error: tokio_postgres::Error) -> Error {
    if let Some(refusal) = error.as_db_error() {
        return explain_refusal(refusal);
    }
    let text = error.source().map_or_else(|| error.to_string(), |cause| format!("{error}: {cause}"));
    let is_network = iter::successors(error.source(), |&cause| cause.source())
        .any(|cause| cause.is::<io::Error>() || cause.is::<openssl::ssl::Error>());
    if error.is_closed() || is_network && !text.contains("certificate") {
        return Error::transient(format!("{text}; {CHECK_SERVER}"));
    }
    Error::invalid(format!(
        "{text}; check the options 'username' and 'password', and the TLS parameters of 'url'"
    ))
}

fn explain_refusal(refusal: &DbError) -> Error {
    let code = refusal.code().code();
    let class = code.get(..2).unwrap_or_default();
    let remedy = match (class, code) {
        ("28", _) => Some("check the options 'username' and 'password', and the server's pg_hba.conf"),
        (_, "42P10") => Some("give the database's table a unique index on the columns of the PRIMARY KEY"),
        (_, "23505") => Some("declare that key as the table's PRIMARY KEY, so that its rows are replaced"),
        (_, "42804" | "42846" | "42883") => Some("declare each column with a type that fits the database's"),
        ("22" | "23", _) => Some("correct or filter such rows, or change the column"),
        _ => refusal.hint(),
    };
    let cause = format!("{} (SQLSTATE {code})", refusal.message());
    let parts = [Some(cause.as_str()), refusal.detail().map(|detail| detail.trim_end_matches('.')), remedy];
    let text = Vec::from_iter(parts.into_iter().flatten()).join("; ");
    // 25006 comes from a primary that has become a standby, and 25P03 ends a transaction that stood still.
    match (class, code) {
        ("08" | "40" | "53" | "57" | "58", _) | (_, "25006" | "25P03") => Error::transient(text),
        _ => Error::invalid(text),
    }
}
