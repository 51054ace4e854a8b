//! HDFS as an object store, for files and checkpoints alike.
//!
//! Invariant: a file appears whole or not at all, and of two create-only writes at most one succeeds. The client
//! writes a [draft](without_draft), and renames it. The NameNode makes that rename, and its refusal to replace a
//! file, one atomic step.
//!
//! Unlike in a bucket, the draft of a killed writer is listed, and a folder outlives its last file.

#[cfg(feature = "client")]
mod connection;
#[cfg(feature = "client")]
mod store;

use std::fmt::{self, Display};
use std::sync::Arc;

use object_store::ObjectStore;

const NOT_BUILT: &str = "this program was built without HDFS; build it with weir's cargo feature `hdfs`";

/// A host with or without a port, a name service of `hdfs-site.xml`, or nothing, which stands for `fs.defaultFS`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NameNode(String);

impl NameNode {
    /// Takes what follows `hdfs://` up to the path. Does no I/O, and its error repeats none of the text.
    pub fn parse(authority: &str) -> Result<Self, &'static str> {
        if !cfg!(feature = "client") {
            return Err(NOT_BUILT);
        }
        let is_name = |host: &str| host.chars().all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c));
        let is_valid = match authority.split_once(':') {
            Some((host, port)) => !host.is_empty() && is_name(host) && port.parse::<u16>().is_ok(),
            None => is_name(authority),
        };
        let expected = "expected hdfs://host:port/folder; the user goes in the variable HADOOP_USER_NAME";
        is_valid.then(|| Self(authority.into())).ok_or(expected)
    }

    /// The whole file system. This reads Hadoop's configuration, but does not connect yet.
    pub fn store(&self) -> Result<Arc<dyn ObjectStore>, String> {
        cfg_select! {
            feature = "client" => Ok(Arc::new(store::Store(connection::Connection::to(self)?))),
            _ => Err(NOT_BUILT.into()),
        }
    }
}

impl Display for NameNode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "hdfs://{}", self.0)
    }
}

/// `NAME` for the draft `.NAME.tmp.1`, and any other name as it is.
pub fn without_draft(name: &str) -> &str {
    let draft = name.strip_prefix('.').and_then(|name| name.rsplit_once(".tmp."));
    draft.filter(|(_, number)| number.parse::<u32>().is_ok()).map_or(name, |(name, _)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_draft_loses_its_wrapping() {
        assert_eq!(without_draft("..part-1.inprogress.tmp.12"), ".part-1.inprogress");
        for name in ["a.tmp.1", ".a.tmp.", ".a.tmp.x", ".a"] {
            assert_eq!(without_draft(name), name);
        }
    }

    #[test]
    fn a_name_node_is_a_host_a_service_or_the_default() {
        for authority in ["name-node.hadoop:8020", "warehouse", ""] {
            assert_eq!(NameNode::parse(authority).err(), (!cfg!(feature = "client")).then_some(NOT_BUILT));
        }
        for authority in ["me@host", "me:secret@host", "host:", ":8020", "host:70000"] {
            assert!(NameNode::parse(authority).is_err(), "{authority}");
        }
    }
}
