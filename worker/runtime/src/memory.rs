//! How much memory a TaskManager may use.

use std::fs;
use std::path::Path;

use weir_dataflow::{Error, Result};

/// Where neither the user nor a container sets a limit, it is a quarter of the machine's memory, but at least this.
const DEFAULT_LIMIT: u64 = 2 << 30;
const LEAST_LIMIT: u64 = 64 << 20;
/// Program code, threads, connections, and what the allocator has freed but not yet given back.
const FIXED_OVERHEAD: u64 = 160 << 20;
/// Version 1 spells "no limit" as a number near the largest.
const UNLIMITED: u64 = 1 << 60;

/// The process's limit: the one given, or else its container's.
pub fn limit(given: Option<u64>) -> u64 {
    let of_container =
        || container_limit(Path::new("/sys/fs/cgroup"), &fs::read_to_string("/proc/self/cgroup").ok()?);
    given.or_else(of_container).unwrap_or_else(|| DEFAULT_LIMIT.max(machine_bytes().unwrap_or(0) / 4))
}

fn machine_bytes() -> Option<u64> {
    let listed = fs::read_to_string("/proc/meminfo").ok()?;
    let kib = listed.lines().find_map(|line| line.strip_prefix("MemTotal:")?.strip_suffix("kB"))?;
    Some(kib.trim().parse::<u64>().ok()? << 10)
}

/// What caches and buffers may take of `limit`. The rest is for batches being worked on, uploads and
/// the slack of two allocators, Rust's and RocksDB's. A cache that keeps evicting can take twice what it holds.
pub fn budget(limit: u64) -> Result<u64> {
    if limit < LEAST_LIMIT {
        return Err(Error::invalid(format!(
            "a TaskManager needs at least {} MiB of memory, but has {} MiB; raise its limit",
            LEAST_LIMIT >> 20,
            limit >> 20
        )));
    }
    Ok((limit - FIXED_OVERHEAD.min(limit / 2)) / 2)
}

/// The least limit on the groups that `membership` lists, and on those above them. A container often has
/// its own group mounted as the root, so a path that is not there is no error.
fn container_limit(mount: &Path, membership: &str) -> Option<u64> {
    let limits_of = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (root, file) = match controllers {
            "" => (mount.to_owned(), "memory.max"),
            _ if controllers.split(',').any(|name| name == "memory") => {
                (mount.join("memory"), "memory.limit_in_bytes")
            }
            _ => return None,
        };
        let read = |group: &Path| fs::read_to_string(root.join(group).join(file)).ok()?.trim().parse().ok();
        Path::new(group.trim_start_matches('/')).ancestors().filter_map(read).min()
    };
    membership.lines().filter_map(limits_of).min().filter(|limit| *limit < UNLIMITED)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limit_with(membership: &str, files: &[(&str, &str)]) -> Option<u64> {
        let mount = tempfile::tempdir().unwrap();
        for (file, text) in files {
            let path = mount.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("{text}\n")).unwrap();
        }
        container_limit(mount.path(), membership)
    }

    #[test]
    fn the_limit_is_read_from_either_version_of_cgroups() {
        assert_eq!(limit_with("0::/", &[("memory.max", "512")]), Some(512));
        assert_eq!(limit_with("0::/", &[("memory.max", "max")]), None);
        let (membership, file) = ("5:cpu:/\n4:memory:/docker/1f\n0::/", "memory/memory.limit_in_bytes");
        assert_eq!(limit_with(membership, &[(file, "1024")]), Some(1024));
        assert_eq!(limit_with(membership, &[(file, "9223372036854771712")]), None);
    }

    #[test]
    fn a_nested_group_has_the_least_limit_on_its_way_to_the_root() {
        let files = [
            ("pods/memory.max", "900"),
            ("pods/a/memory.max", "300"),
            ("pods/a/main/memory.max", "max"),
            ("pods/b/memory.max", "100"),
        ];
        assert_eq!(limit_with("0::/pods/a/main", &files), Some(300));
        let files = [("memory/memory.limit_in_bytes", "900"), ("memory/a/memory.limit_in_bytes", "300")];
        assert_eq!(limit_with("4:hugetlb,memory:/a", &files), Some(300));
    }
}
