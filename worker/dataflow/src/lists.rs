//! State that belongs to a task, and not to a key.
//!
//! Invariant: a restore gives each item of a split list to exactly one task, and each item of a united
//! list to every task.

use bytes::Bytes;

/// Checkpoints hold these lists in their manifest, so they must stay small.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StateList {
    /// Unique within the operator.
    pub name: String,
    pub united: bool,
    pub items: Vec<Bytes>,
}

impl StateList {
    /// The most that one operator may keep in all its lists in one task.
    pub const MOST_BYTES: usize = 16 << 20;

    /// What `subtask` restores from the lists that all subtasks have stored, which come in their order.
    /// At the same parallelism a split list stays where it was.
    pub fn share(stored: &[Self], subtask: u32, parallelism: u32) -> Vec<Self> {
        let mut shares: Vec<Self> = Vec::new();
        for Self { name, united, .. } in stored {
            if shares.iter().any(|share| share.name == *name) {
                continue;
            }
            let parts: Vec<_> = stored.iter().filter(|list| list.name == *name).collect();
            let all = parts.iter().flat_map(|part| &part.items);
            let items = if *united {
                all.cloned().collect()
            } else if parts.len() == parallelism as usize {
                parts[subtask as usize].items.clone()
            } else {
                all.skip(subtask as usize).step_by(parallelism as usize).cloned().collect()
            };
            shares.push(Self { name: name.clone(), united: *united, items });
        }
        shares
    }
}
