//! The servers that the tasks' connectors are waiting for.

use std::collections::BTreeMap;

use weir_dataflow::Error;
use weir_proto::control::Problem;
use weir_proto::worker::{TaskId, Trouble};

use super::Job;

/// By chain, subtask and operator.
#[derive(Default)]
pub struct Troubles(BTreeMap<(u32, u32, u64), Problem>);

impl Troubles {
    pub fn note(&mut self, job: &Job, task: TaskId, Trouble { operator, message }: Trouble) {
        let key = (task.chain, task.subtask, operator);
        let Some(message) = message else { return drop(self.0.remove(&key)) };
        let problem = job.problem("ConnectionFailing", &Error::transient(message));
        if self.0.values().all(|known| *known != problem) {
            tracing::warn!(reason = problem.reason, "{}", problem.message);
        }
        self.0.insert(key, problem);
    }

    pub fn forget(&mut self, task: TaskId) {
        self.0.retain(|&(chain, subtask, _), _| task != TaskId { chain, subtask });
    }

    pub fn first(&self) -> Option<&Problem> {
        self.0.values().next()
    }
}
