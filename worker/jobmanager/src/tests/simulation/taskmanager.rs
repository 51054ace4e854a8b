//! A model of a TaskManager: its session, its disk, and the turns of its tasks.
//!
//! Invariant: as in the real one, no task outlives its session, and a command reaches only the attempt that
//! it names. Until it notices that its session has ended, it works on, and writes files and output.

use std::collections::BTreeMap;

use bytes::Bytes;
use weir_proto::manifest::StateFile;
use weir_proto::worker::command::Kind;
use weir_proto::worker::{Attempt, Cancelled, Leaving, LocalFile, Prefetch, Prefetched, Register, report};

use super::network::Peer;
use super::task::{Control, Task};
use super::world::{Process, SECOND, World};
use crate::machine::Connection;

/// State files by their checksums.
pub type Disk = BTreeMap<u64, Bytes>;

pub struct TaskManager {
    pub process: Process,
    pub disk: Disk,
    pub tasks: Vec<Task>,
    revision: usize,
    session: Option<Connection>,
    is_leaving: bool,
    /// Whether the tasks' next turn is on the agenda.
    is_working: bool,
}

impl TaskManager {
    fn local_files(&self) -> Vec<LocalFile> {
        self.disk
            .iter()
            .map(|(&checksum, bytes)| LocalFile { length: bytes.len() as u64, checksum })
            .collect()
    }

    fn tell(&mut self, attempt: Option<Attempt>, control: &Control) {
        self.tasks.iter_mut().filter(|task| task.is_of(attempt)).for_each(|task| task.tell(control));
    }
}

impl World {
    pub fn start_task_manager(&mut self, pod: String, revision: usize, disk: Disk) {
        let (process, tasks) = (self.spawn(), Vec::new());
        let manager = TaskManager {
            process,
            disk,
            tasks,
            revision,
            session: None,
            is_leaving: false,
            is_working: false,
        };
        self.task_managers.insert(pod.clone(), manager);
        self.attach(pod);
    }

    pub fn task_manager(&mut self, pod: &str) -> &mut TaskManager {
        self.task_managers.get_mut(pod).expect("a dead process has no events")
    }

    fn attach(&mut self, pod: String) {
        let &mut TaskManager { process, revision, is_leaving, .. } = self.task_manager(&pod);
        if is_leaving {
            return self.delete_pod(&pod);
        }
        let job_manager = self.job_manager(self.operator.service(revision));
        let session = job_manager.and_then(|to| self.connect(Peer { pod: pod.clone(), process }, to));
        let Some(connection) = session else {
            return self.after(process, SECOND / 2..2 * SECOND, |world| world.attach(pod));
        };
        self.task_manager(&pod).session = session;
        let register = Register {
            name: pod.clone(),
            slots: self.operator.slots,
            data_address: pod.clone(),
            fingerprint: self.input.graph.fingerprint(),
            local_files: self.task_manager(&pod).local_files(),
        };
        self.send_report(connection, report::Kind::Register(register));
    }

    /// What SIGTERM does.
    pub fn leave(&mut self, pod: &str) {
        self.task_manager(pod).is_leaving = true;
        self.report(pod, report::Kind::Leaving(Leaving {}));
    }

    pub fn detached(&mut self, pod: &str) {
        let manager = self.task_manager(pod);
        (manager.session, manager.tasks) = (None, Vec::new());
        let (process, pod) = (manager.process, pod.to_owned());
        self.after(process, 10..SECOND, |world| world.attach(pod));
    }

    pub fn report(&mut self, pod: &str, report: report::Kind) {
        if let Some(connection) = self.task_manager(pod).session {
            self.send_report(connection, report);
        }
    }

    pub fn obey(&mut self, pod: &str, connection: Connection, command: Kind) {
        let manager = self.task_manager(pod);
        match command {
            Kind::Deploy(deploy) => {
                for task in &deploy.tasks {
                    let manager = self.task_manager(pod);
                    assert!(
                        manager.tasks.iter().all(|it| Some(it.id) != task.id),
                        "{pod} already runs {task:?}"
                    );
                    self.start_task(pod, &deploy, task);
                }
                if !std::mem::replace(&mut self.task_manager(pod).is_working, true) {
                    self.work(pod.to_owned());
                }
            }
            Kind::Cancel(cancel) => {
                manager.tasks.retain(|task| !task.is_of(cancel.attempt));
                let cancelled = Cancelled { attempt: cancel.attempt, local_files: manager.local_files() };
                self.send_report(connection, report::Kind::Cancelled(cancelled));
            }
            Kind::Assign(assign) => manager.tell(assign.attempt, &Control::Assign(assign)),
            Kind::Trigger(trigger) => manager.tell(trigger.attempt, &Control::Trigger(trigger)),
            Kind::Abort(abort) => manager.tell(abort.attempt, &Control::Abort(abort.checkpoint)),
            Kind::Prefetch(prefetch) if prefetch.files.is_empty() => {}
            Kind::Prefetch(prefetch) => self.prefetch(pod.to_owned(), connection, prefetch),
            Kind::Heartbeat(_) | Kind::Follow(_) | Kind::Align(_) | Kind::Completed(_) | Kind::Release(_) => {
            }
        }
    }

    fn work(&mut self, pod: String) {
        let mut tasks = std::mem::take(&mut self.task_manager(&pod).tasks);
        tasks.iter_mut().for_each(|task| task.turn(self, &pod));
        let manager = self.task_manager(&pod);
        (manager.is_working, manager.tasks) = (!tasks.is_empty(), tasks);
        if manager.is_working {
            let process = manager.process;
            self.after(process, 50..SECOND * 2 / 3, |world| world.work(pod));
        }
    }

    /// Puts on the disk what it lacks of `files`. `then` learns whether the store answered.
    pub fn download(
        &mut self,
        pod: &str,
        mut files: Vec<StateFile>,
        then: impl FnOnce(&mut Self, bool) + 'static,
    ) {
        let (manager, pod) = (self.task_manager(pod), pod.to_owned());
        files.retain(|file| !manager.disk.contains_key(&file.checksum));
        let process = manager.process;
        let get = move |world: &mut Self| -> Disk {
            files.iter().filter_map(|file| Some((file.checksum, world.store.get(&file.object)?))).collect()
        };
        self.call(process, get, move |world, found| {
            let has_answered = found.is_some();
            world.task_manager(&pod).disk.extend(found.unwrap_or_default());
            then(world, has_answered);
        });
    }

    fn prefetch(&mut self, pod: String, connection: Connection, prefetch: Prefetch) {
        self.download(&pod.clone(), prefetch.files.clone(), move |world, _| {
            // Large rounds make the JobManager ask for more of them.
            let downloaded_bytes = if world.chance(0.3) { 1 << 30 } else { 0 };
            let manager = world.task_manager(&pod);
            let is_complete = prefetch.files.iter().all(|file| manager.disk.contains_key(&file.checksum));
            let prefetched = Prefetched {
                id: prefetch.id,
                local_files: manager.local_files(),
                downloaded_bytes,
                failure: (!is_complete).then(|| "a file could not be read".to_owned()),
            };
            world.send_report(connection, report::Kind::Prefetched(prefetched));
        });
    }
}
