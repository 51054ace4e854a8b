//! A job's pods.
//!
//! Without a podTemplate they pass the `restricted` Pod Security level and hold no API token. A
//! template may change anything but the labels and annotations that the operator reads back.

use std::net::{IpAddr, SocketAddr};

use serde_json::{Value, json};
use weir_crds::CheckpointMode;
use weir_proto::launch::{
    self, CONTROL_PORT, DATA_PORT, HEALTH_PATH, HTTP_PORT, JobManagerLaunch, LAUNCH_VARIABLE, Launch,
    POD_IP_VARIABLE, TaskManagerLaunch,
};

use crate::merge::merge;
use crate::model::{Job, Role};
use crate::objects::{
    self, CLAIM_ANNOTATION, GENERATION_ANNOTATION, POD_LABEL, ROLE_LABEL, SQL_KEY, WIRING_ANNOTATION,
};
use crate::revision::Revision;

pub const CONTAINER: &str = "weir";
/// The volumes whose Secret or ConfigMap the operator makes itself.
pub const OWN_SOURCES: [&str; 2] = [TLS_VOLUME, SQL_VOLUME];
const TLS_VOLUME: &str = "weir-tls";
const SQL_VOLUME: &str = "weir-sql";
/// The image's `nonroot` user. It is stated, so that an image without a `USER` runs too.
const USER: u32 = 65532;
const SQL_DIR: &str = "/etc/weir/sql";
const TLS_DIR: &str = "/etc/weir/tls";
const STATE_DIR: &str = "/var/lib/weir";
/// Enough for a pod to hand its work over, and little enough for a deleted job to be gone within 30 s.
const GRACE_SECONDS: u32 = 25;

/// The part that a new pod is to play.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part<'a> {
    /// Without `restore`, it is not told of the revision's restore, because that is done.
    JobManager {
        restore: bool,
    },
    TaskManager {
        job_manager: IpAddr,
        claim: Option<&'a str>,
    },
}

pub struct NewPod<'a> {
    pub job: &'a Job,
    pub revision: &'a Revision,
    pub cluster: &'a str,
    pub name: &'a str,
    pub part: Part<'a>,
    pub wiring: &'a str,
    /// The nodes that it should keep away from.
    pub shunned: &'a [String],
}

impl Part<'_> {
    pub fn role(self) -> Role {
        match self {
            Self::JobManager { .. } => Role::JobManager,
            Self::TaskManager { .. } => Role::TaskManager,
        }
    }
}

impl NewPod<'_> {
    pub fn build(&self) -> Value {
        let spec = &self.revision.spec;
        let (resources, template) = match self.part.role() {
            Role::JobManager => (&spec.job_manager.resources, &spec.job_manager.pod_template),
            Role::TaskManager => (&spec.task_manager.resources, &spec.task_manager.pod_template),
        };
        let (volumes, mounts) = self.volumes();
        let mut container = self.container();
        container["volumeMounts"] = json!(mounts);
        container["resources"] = json!(resources.clone().unwrap_or_default());
        let mut pod = json!({
            "metadata": {"annotations": {"kubectl.kubernetes.io/default-container": CONTAINER}},
            "spec": {
                "containers": [container],
                "volumes": volumes,
                "serviceAccountName": spec.service_account_name,
                "automountServiceAccountToken": false,
                "enableServiceLinks": false,
                "terminationGracePeriodSeconds": GRACE_SECONDS,
                "securityContext": {
                    "runAsNonRoot": true,
                    "runAsUser": USER,
                    "runAsGroup": USER,
                    "fsGroup": USER,
                    "seccompProfile": {"type": "RuntimeDefault"},
                },
            },
        });
        if let Some(template) = template {
            merge(&mut pod, &json!(template));
        }
        self.shun(&mut pod["spec"]);
        let metadata = &mut pod["metadata"];
        merge(metadata, &objects::metadata(self.job, self.name, Some(&self.revision.id)));
        metadata["labels"][ROLE_LABEL] = json!(self.part.role().label());
        metadata["labels"][POD_LABEL] = json!(self.name);
        metadata["annotations"][WIRING_ANNOTATION] = json!(self.wiring);
        metadata["annotations"][GENERATION_ANNOTATION] = json!(self.job.generation.to_string());
        if let Some(claim) = self.claim() {
            metadata["annotations"][CLAIM_ANNOTATION] = json!(claim);
        }
        pod
    }

    fn claim(&self) -> Option<&str> {
        match self.part {
            Part::JobManager { .. } => None,
            Part::TaskManager { claim, .. } => claim,
        }
    }

    /// A preference and no more, since the node may be sound after all, and the only one with room.
    fn shun(&self, spec: &mut Value) {
        if self.shunned.is_empty() {
            return;
        }
        let preferred = "preferredDuringSchedulingIgnoredDuringExecution";
        let away = |node| json!({"key": "metadata.name", "operator": "NotIn", "values": [node]});
        let fields: Vec<_> = self.shunned.iter().map(away).collect();
        let own = spec.pointer(&format!("/affinity/nodeAffinity/{preferred}")).and_then(Value::as_array);
        let mut terms = own.cloned().unwrap_or_default();
        terms.push(json!({"weight": 100, "preference": {"matchFields": fields}}));
        merge(spec, &json!({"affinity": {"nodeAffinity": {preferred: terms}}}));
    }

    fn container(&self) -> Value {
        let spec = &self.revision.spec;
        let command = match spec.sql {
            Some(_) => json!(["weir", "serve", format!("{SQL_DIR}/{SQL_KEY}")]),
            None => json!(spec.command),
        };
        let port = match self.part.role() {
            Role::JobManager => json!({"name": "control", "containerPort": CONTROL_PORT}),
            Role::TaskManager => json!({"name": "data", "containerPort": DATA_PORT}),
        };
        let health = json!({"path": HEALTH_PATH, "port": HTTP_PORT});
        json!({
            "name": CONTAINER,
            "image": spec.image,
            "command": command,
            "args": spec.args,
            "env": self.env(),
            "envFrom": spec.env_from,
            "ports": [port, {"name": "http", "containerPort": HTTP_PORT}],
            "readinessProbe": {"httpGet": health, "periodSeconds": 3, "timeoutSeconds": 3},
            // Patient, because a process that is short of CPU is not helped by a restart.
            "livenessProbe": {"httpGet": health, "periodSeconds": 10, "timeoutSeconds": 5, "failureThreshold": 6},
            "securityContext": {
                "allowPrivilegeEscalation": false,
                "readOnlyRootFilesystem": true,
                "capabilities": {"drop": ["ALL"]},
            },
        })
    }

    /// weir's variables come last, because the last of one name wins.
    fn env(&self) -> Vec<Value> {
        // Kubernetes expands `$(NAME)` in a value, and reads `$$` as `$`.
        let launch = json!(self.launch()).to_string().replace('$', "$$");
        let own = [
            json!({"name": POD_IP_VARIABLE, "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}),
            json!({"name": LAUNCH_VARIABLE, "value": launch}),
        ];
        self.revision.spec.env.iter().map(|variable| json!(variable)).chain(own).collect()
    }

    fn launch(&self) -> Launch {
        let spec = &self.revision.spec;
        let role = match self.part {
            Part::JobManager { restore } => launch::Role::JobManager(JobManagerLaunch {
                cluster: self.cluster.into(),
                checkpoint_url: self.revision.checkpoint_folder.clone(),
                checkpoint_interval: spec.checkpoints.interval.clone(),
                parallelism: self.job.size.parallelism,
                autoscaling: self.job.size.autoscaling,
                revision: self.revision.id.0.clone(),
                at_least_once: spec.checkpoints.mode.map(|mode| mode == CheckpointMode::AtLeastOnce),
                retained_checkpoints: spec.checkpoints.retain,
                allow_state_loss: self.revision.allows_state_loss(),
                restore: self.revision.restore.clone().filter(|_| restore),
            }),
            Part::TaskManager { job_manager, .. } => launch::Role::TaskManager(TaskManagerLaunch {
                job_manager: SocketAddr::new(job_manager, CONTROL_PORT).to_string(),
                slots: spec.task_manager.slots(),
                state_dir: STATE_DIR.into(),
                memory_bytes: None,
            }),
        };
        let tls_dir = Some(TLS_DIR.into());
        let job = Some(format!("{}/{}", self.job.namespace, self.job.name));
        Launch { name: self.name.into(), role, job, max_parallelism: spec.max_parallelism, tls_dir }
    }

    /// The volumes, and their mounts.
    fn volumes(&self) -> (Vec<Value>, Vec<Value>) {
        let secret = json!({"secretName": objects::secret_name(self.job), "defaultMode": 0o440});
        let mut volumes =
            vec![("weir-tmp", "/tmp", "emptyDir", json!({})), (TLS_VOLUME, TLS_DIR, "secret", secret)];
        if self.revision.spec.sql.is_some() {
            let name = objects::revision_name(self.job, &self.revision.id);
            let source = json!({"name": name, "items": [{"key": SQL_KEY, "path": SQL_KEY}]});
            volumes.push((SQL_VOLUME, SQL_DIR, "configMap", source));
        }
        if self.part.role() == Role::TaskManager {
            volumes.push(match self.claim() {
                Some(claim) => {
                    ("weir-state", STATE_DIR, "persistentVolumeClaim", json!({"claimName": claim}))
                }
                None => ("weir-state", STATE_DIR, "emptyDir", json!({})),
            });
        }
        volumes
            .into_iter()
            .map(|(name, path, kind, source)| {
                (json!({"name": name, kind: source}), json!({"name": name, "mountPath": path}))
            })
            .unzip()
    }
}

#[cfg(test)]
mod tests {
    use expect_test::expect_file;

    use super::*;
    use crate::fixtures::{SERVICE_IP, job, revision};

    const JOB_MANAGER: Part = Part::JobManager { restore: true };

    fn build(spec: Value, part: Part, shunned: &[String]) -> Value {
        let revision = Revision {
            spec: serde_json::from_value(spec).unwrap(),
            checkpoint_folder: "s3://bucket/$(HOME)".into(),
            ..revision("a")
        };
        let mut pod = NewPod {
            job: &job(),
            revision: &revision,
            cluster: "c",
            name: "pod",
            part,
            wiring: "w",
            shunned,
        }
        .build();
        pod.sort_all_objects();
        pod
    }

    #[test]
    fn a_task_manager_of_an_sql_job() {
        let spec = json!({"sql": "x", "image": "weir:1", "taskManager": {
            "resources": {"limits": {"memory": "1Gi"}},
            "podTemplate": {
                "metadata": {"labels": {"team": "shop", "weir.dev/role": "other"}},
                "spec": {"nodeSelector": {"disk": "ssd"}},
            },
        }});
        let mut pod = build(spec, Part::TaskManager { job_manager: SERVICE_IP, claim: None }, &[]);
        let launch = pod["spec"]["containers"][0]["env"][1]["value"].take();
        let launch: Launch = serde_json::from_str(launch.as_str().unwrap()).unwrap();
        assert_eq!(launch.job.as_deref(), Some("shop/revenue"));
        assert!(matches!(launch.role, launch::Role::TaskManager(tm) if tm.job_manager == "10.0.0.1:6123"));
        expect_file!["golden/task_manager.yaml"].assert_eq(&serde_yaml::to_string(&pod).unwrap());
    }

    #[test]
    fn a_template_keeps_its_own_lists_beside_a_claim_and_a_shunned_node() {
        let preferred = "preferredDuringSchedulingIgnoredDuringExecution";
        let own = json!({
            "initContainers": [{"name": "fetch"}],
            "tolerations": [{"key": "spot"}],
            "imagePullSecrets": [{"name": "registry"}],
            "terminationGracePeriodSeconds": 300,
        });
        let mut template = own.clone();
        template["affinity"] = json!({"nodeAffinity": {preferred: [{"weight": 1}]}});
        let part = Part::TaskManager { job_manager: SERVICE_IP, claim: Some("disk") };
        let pod = build(json!({"taskManager": {"podTemplate": {"spec": template}}}), part, &["lost".into()]);
        let spec = &pod["spec"];
        assert!(own.as_object().unwrap().iter().all(|(field, value)| spec[field] == *value));
        assert_eq!(spec["volumes"][2]["persistentVolumeClaim"]["claimName"], "disk");
        let terms = &spec["affinity"]["nodeAffinity"][preferred];
        assert_eq!(terms[0]["weight"], 1);
        assert_eq!(terms[1]["preference"]["matchFields"][0]["values"], json!(["lost"]));
    }

    #[test]
    fn a_rust_job_keeps_its_command_and_its_launch_is_not_expanded() {
        let pod = build(json!({"command": ["/fraud"], "args": ["--fast"]}), JOB_MANAGER, &[]);
        let container = &pod["spec"]["containers"][0];
        assert_eq!((&container["command"], &container["args"]), (&json!(["/fraud"]), &json!(["--fast"])));
        assert!(container["env"][1]["value"].as_str().unwrap().contains("s3://bucket/$$(HOME)"));
        assert!(!pod.to_string().contains("weir-sql"));
    }
}
