//! Where `weir run` starts a job, from its flags or else its manifest.

use anyhow::{Result, bail, ensure};
use weir_proto::launch::{Restore, RestoreFrom};
use weir_runtime::RestoreFlags;

pub fn choose(flags: &RestoreFlags, spec: Option<&weir_crds::Restore>) -> Result<Option<Restore>> {
    let Some(restore) = flags.to_restore()? else { return spec.map(of_manifest).transpose() };
    // The folder remembers only the last restore, so the manifest's would count as new again.
    ensure!(
        spec.is_none(),
        "a flag and spec.restore both name a restore, and the next run without the flag would replace the \
             job's state again; change spec.restore instead, or remove it"
    );
    Ok(Some(restore))
}

fn of_manifest(spec: &weir_crds::Restore) -> Result<Restore> {
    if spec.savepoint.is_some() {
        bail!(
            "spec.restore.savepoint names a resource of a cluster; give its URL in spec.restore.url or --restore"
        );
    }
    let from = match (&spec.url, &spec.before) {
        (Some(url), _) => RestoreFrom::Url(url.clone()),
        (None, Some(time)) => RestoreFrom::BeforeUnixMs(time.0.as_millisecond()),
        (None, None) => RestoreFrom::Fresh,
    };
    Ok(Restore { token: spec.token(), from })
}
