//! A process's one client for a NameNode.
//!
//! Invariant: every call ends. The client itself would wait for a silent NameNode for ever.
//!
//! A client that has written is never freed, since it goes on renewing its leases. So all jobs of a process share
//! it, and it runs on a thread that outlives their runtimes.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use hdfs_native_object_store::{HdfsObjectStore, HdfsObjectStoreBuilder};
use object_store::{Error, Result};
use parking_lot::Mutex;
use tokio::runtime::{self, Runtime};

use crate::NameNode;

/// For a call that carries no data. Each MiB adds a second.
const PATIENCE: Duration = Duration::from_secs(30);
const DEFAULT_PORT: u16 = 8020;
/// weir reports a failure and tries again by itself, so the client is to give up within seconds. The random order
/// lets a new client get past a silent member of a name service.
const SETTINGS: [(&str, &str); 3] = [
    ("dfs.client.failover.max.attempts", "5"),
    ("dfs.client.failover.sleep.max.millis", "1000"),
    ("dfs.client.failover.random.order", "true"),
];

static CONNECTIONS: Mutex<BTreeMap<NameNode, Arc<Connection>>> = Mutex::new(BTreeMap::new());
static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
    runtime::Builder::new_multi_thread().worker_threads(1).thread_name("hdfs").enable_all().build()
});

#[derive(Debug)]
pub(crate) struct Connection {
    pub name_node: NameNode,
    client: Mutex<HdfsObjectStore>,
}

impl Connection {
    pub fn to(name_node: &NameNode) -> Result<Arc<Self>, String> {
        let mut all = CONNECTIONS.lock();
        if let Some(connection) = all.get(name_node) {
            return Ok(connection.clone());
        }
        let connection = Arc::new(Self { name_node: name_node.clone(), client: client(name_node)?.into() });
        all.insert(name_node.clone(), connection.clone());
        Ok(connection)
    }

    pub fn client(&self) -> HdfsObjectStore {
        self.client.lock().clone()
    }

    /// Waits for a `call` that moves so many `bytes`. After an error, a write may still take effect.
    pub async fn answer<T>(&self, bytes: usize, call: impl Future<Output = Result<T>>) -> Result<T> {
        let seconds = PATIENCE.as_secs() + (bytes >> 20) as u64;
        if let Ok(answer) = tokio::time::timeout(Duration::from_secs(seconds), call).await {
            return answer.map_err(|error| self.explain(error));
        }
        // Its socket may lead to a machine that is gone.
        if let Ok(fresh) = client(&self.name_node) {
            *self.client.lock() = fresh;
        }
        Err(failure(format!("no answer in {seconds} s; {}", self.remedy())))
    }

    /// The client passes most of Java's exceptions on as text, with their stack traces.
    fn explain(&self, error: Error) -> Error {
        let Error::Generic { source, .. } = &error else { return error };
        let cause = source.to_string().lines().next().unwrap_or_default().to_owned();
        let path = self.name_node.to_string();
        match cause.strip_prefix("RPC error: ").and_then(|exception| exception.split_once(' ')) {
            Some(("java.io.FileNotFoundException", why)) => Error::NotFound { path, source: why.into() },
            Some(("org.apache.hadoop.security.AccessControlException", why)) => {
                Error::PermissionDenied { path, source: why.into() }
            }
            _ if cause.starts_with("IO error") => failure(format!("{cause}; {}", self.remedy())),
            _ => failure(cause),
        }
    }

    fn remedy(&self) -> String {
        format!("the NameNode {} and its DataNodes must be reachable from here", self.name_node)
    }
}

pub(crate) fn failure(message: String) -> Error {
    Error::Generic { store: "HDFS", source: message.into() }
}

fn client(name_node: &NameNode) -> Result<HdfsObjectStore, String> {
    let runtime = RUNTIME.as_ref().map_err(|why| format!("cannot start a thread for HDFS: {why}"))?;
    let build = |url: String| {
        let builder = HdfsObjectStoreBuilder::new().with_url(url).with_config(SETTINGS);
        builder.with_io_runtime(runtime.handle().clone()).build()
    };
    // As in Hadoop, a name that is no name service is a host.
    build(name_node.to_string())
        .or_else(|why| build(format!("{name_node}:{DEFAULT_PORT}")).or(Err(why)))
        .map_err(|why| format!("{why}; check core-site.xml and hdfs-site.xml in HADOOP_CONF_DIR"))
}
