//! How a task speaks to the JobManager. No failure leaves with a secret in it.

use std::sync::Arc;

use tokio::sync::mpsc::UnboundedSender;
use weir_dataflow::{Error, ErrorKind, JobGraph, Mode, Node, Trouble};
use weir_proto::worker::task_report::Kind;
use weir_proto::worker::{self, Attempt, Failure, TaskId, TaskReport, failure, report};

#[derive(Clone)]
pub struct Reporter {
    pub graph: Arc<JobGraph>,
    pub session: UnboundedSender<report::Kind>,
    pub attempt: Attempt,
    pub task: TaskId,
}

impl Reporter {
    pub fn report(&self, kind: Kind) {
        let report = TaskReport { attempt: Some(self.attempt), task: Some(self.task), kind: Some(kind) };
        // Without a session the task is about to be cancelled, and counts as failed already.
        _ = self.session.send(report::Kind::Task(report));
    }

    pub fn trouble_of(&self, node: &Node) -> Trouble {
        let (reporter, operator, name) = (self.clone(), node.id.0, node.name.clone());
        Trouble::heard_by(move |message| {
            let message = message.map(|message| reporter.graph.secrets.hide(&format!("{name}: {message}")));
            reporter.report(Kind::Trouble(worker::Trouble { operator, message }));
        })
    }

    pub fn fail(&self, error: &Error) {
        let kind = match error.kind {
            ErrorKind::Full if self.graph.mode == Mode::Batch => failure::Kind::Invalid,
            ErrorKind::Transient | ErrorKind::Full | ErrorKind::Cancelled => failure::Kind::Transient,
            ErrorKind::Invalid => failure::Kind::Invalid,
            ErrorKind::Damaged => failure::Kind::Damaged,
        };
        self.report(Kind::Failed(Failure {
            kind: kind.into(),
            message: self.graph.secrets.hide(&error.message),
        }));
    }
}
