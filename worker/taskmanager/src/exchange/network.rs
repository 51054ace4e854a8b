//! Connects TaskManagers to each other.
//!
//! Invariant: a connection belongs to one attempt. The caller opens with a greeting that names the
//! attempt and both ends, and nothing more is read until a deployment here expects exactly that
//! greeting. So frames that come early wait in the socket, and frames of a stale attempt reach no task.
//! A greeting may instead ask for a lane of a batch job, which the [`Shelf`] answers.

use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use parking_lot::Mutex;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Notify, oneshot};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use weir_dataflow::{Attempt, Error, Result};
use weir_proto::tls::{SERVER_NAME, Tls};
use weir_proto::worker;

use super::Shelf;
use super::tls::Guard;

/// The time for two TaskManagers to meet, including the wait for the later one's deployment.
pub const MEETING_LIMIT: Duration = Duration::from_secs(20);
/// Keeps a lasting error, such as having no free file descriptor, from becoming a busy loop.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// Opens every connection. The digit changes with the format of frames.
const MAGIC: [u8; 8] = *b"weir-dx2";

pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

pub type Stream = Box<dyn Duplex>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Greeting(Vec<u8>);

impl Greeting {
    pub fn new(job_id: &str, attempt: Attempt, caller: &str, callee: &str) -> Self {
        Self(format!("{job_id} {} {} {caller} {callee}", attempt.epoch, attempt.number).into_bytes())
    }

    /// Asks for the lane at `position` of what `attempt` wrote.
    pub fn for_lane(attempt: worker::Attempt, position: u32) -> Self {
        Self(format!("lane {} {} {position}", attempt.epoch, attempt.number).into_bytes())
    }

    fn lane(&self) -> Option<(worker::Attempt, u32)> {
        let mut words = str::from_utf8(&self.0).ok()?.strip_prefix("lane ")?.split(' ');
        let (epoch, number) = (words.next()?.parse().ok()?, words.next()?.parse().ok()?);
        Some((worker::Attempt { epoch, number }, words.next()?.parse().ok()?))
    }

    async fn write(&self, to: &mut Stream) -> io::Result<()> {
        let length = u16::try_from(self.0.len()).map_err(io::Error::other)?;
        to.write_all(&[&MAGIC[..], &length.to_be_bytes(), &self.0].concat()).await?;
        to.flush().await
    }

    async fn read(from: &mut Stream) -> io::Result<Self> {
        if from.read_u64().await?.to_be_bytes() != MAGIC {
            return Err(io::Error::other("the caller is not a TaskManager of this version"));
        }
        let mut text = vec![0; from.read_u16().await?.into()];
        from.read_exact(&mut text).await?;
        Ok(Self(text))
    }
}

#[derive(Default)]
struct Lobby {
    expected: Mutex<HashMap<Greeting, oneshot::Sender<Stream>>>,
    changed: Notify,
    shelf: Shelf,
}

/// Listens until it is dropped.
pub struct Network {
    address: SocketAddr,
    guard: Option<Guard>,
    lobby: Arc<Lobby>,
    _listener: JoinSet<()>,
}

impl Network {
    pub async fn bind(address: SocketAddr, tls: Option<&Tls>) -> Result<Self> {
        let guard = tls.map(Guard::new).transpose()?;
        let failed =
            |error| Error::transient(format!("cannot listen for other TaskManagers on {address}: {error}"));
        let socket = TcpListener::bind(address).await.map_err(failed)?;
        let address = socket.local_addr().map_err(failed)?;
        let lobby = Arc::new(Lobby::default());
        let mut listener = JoinSet::new();
        listener.spawn(listen(socket, guard.clone(), lobby.clone()));
        Ok(Self { address, guard, lobby, _listener: listener })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn shelf(&self) -> &Shelf {
        &self.lobby.shelf
    }

    pub(super) fn call(&self, address: String, greeting: Greeting) -> BoxFuture<'static, io::Result<Stream>> {
        let guard = self.guard.clone();
        let call = async move {
            let socket = TcpStream::connect(address).await?;
            socket.set_nodelay(true)?;
            let name = ServerName::try_from(SERVER_NAME).map_err(io::Error::other)?;
            let mut stream: Stream = match guard {
                Some(guard) => Box::new(guard.connector.connect(name, socket).await?),
                None => Box::new(socket),
            };
            greeting.write(&mut stream).await?;
            Ok(stream)
        };
        Box::pin(async { timeout(MEETING_LIMIT, call).await? })
    }

    pub(super) fn expect(&self, greeting: Greeting) -> BoxFuture<'static, io::Result<Stream>> {
        let (sender, stream) = oneshot::channel();
        let mut expected = self.lobby.expected.lock();
        expected.retain(|_, sender| !sender.is_closed());
        expected.insert(greeting, sender);
        self.lobby.changed.notify_waiters();
        Box::pin(async { timeout(MEETING_LIMIT, stream).await?.map_err(io::Error::other) })
    }
}

async fn listen(socket: TcpListener, guard: Option<Guard>, lobby: Arc<Lobby>) {
    let mut callers = JoinSet::new();
    loop {
        match socket.accept().await {
            Ok((socket, peer)) => {
                let admission = admit(socket, guard.clone(), lobby.clone());
                callers.spawn(async move {
                    if let Err(error) = admission.await {
                        tracing::debug!(%peer, %error, "refused a data connection");
                    }
                });
            }
            Err(error) => {
                tracing::warn!(%error, "cannot accept a data connection");
                sleep(ACCEPT_PAUSE).await;
            }
        }
        while callers.try_join_next().is_some() {}
    }
}

async fn admit(socket: TcpStream, guard: Option<Guard>, lobby: Arc<Lobby>) -> io::Result<()> {
    let (greeting, stream) = timeout(MEETING_LIMIT, hear(socket, guard)).await??;
    match greeting.lane() {
        Some((attempt, position)) => lobby.shelf.serve(attempt, position, stream).await,
        None => timeout(MEETING_LIMIT, hand_over(&lobby, &greeting, stream)).await?,
    }
}

async fn hear(socket: TcpStream, guard: Option<Guard>) -> io::Result<(Greeting, Stream)> {
    socket.set_nodelay(true)?;
    let mut stream: Stream = match guard {
        Some(guard) => Box::new(guard.acceptor.accept(socket).await?),
        None => Box::new(socket),
    };
    Ok((Greeting::read(&mut stream).await?, stream))
}

async fn hand_over(lobby: &Lobby, greeting: &Greeting, stream: Stream) -> io::Result<()> {
    loop {
        let changed = lobby.changed.notified();
        if let Some(deployment) = lobby.expected.lock().remove(greeting) {
            return deployment.send(stream).map_err(|_| io::Error::other("its attempt is over"));
        }
        changed.await;
    }
}
