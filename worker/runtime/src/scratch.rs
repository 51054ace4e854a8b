//! The temporary folder of a local run.
//!
//! It may hold gigabytes of state, and a process that is killed cannot remove it. So its owner holds a
//! lock on it, and each run removes the folders whose lock is free.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use tempfile::TempDir;

const PREFIX: &str = "weir-run-";

pub struct Scratch {
    dir: TempDir,
    _lock: File,
}

impl Scratch {
    pub fn new(parent: &Path) -> io::Result<Self> {
        for item in fs::read_dir(parent)?.flatten() {
            if item.file_name().to_string_lossy().starts_with(PREFIX) {
                // It may be another user's, or another run may be removing it.
                let _ = remove_if_abandoned(&item.path());
            }
        }
        // Until it is locked, another run may take the new folder for an abandoned one.
        loop {
            let dir = tempfile::Builder::new().prefix(PREFIX).tempdir_in(parent)?;
            let locked = File::open(dir.path()).and_then(|lock| lock.lock().map(|()| lock));
            if dir.path().try_exists()? {
                return Ok(Self { dir, _lock: locked? });
            }
        }
    }

    pub fn path(&self) -> &Path {
        self.dir.path()
    }
}

/// Holds the lock meanwhile, so a maker that gets it finds its folder either gone or safe.
fn remove_if_abandoned(dir: &Path) -> io::Result<()> {
    let lock = File::open(dir)?;
    if lock.try_lock().is_ok() {
        fs::remove_dir_all(dir)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_killed_run_is_cleaned_up_and_a_live_one_is_not() {
        let parent = tempfile::tempdir().unwrap();
        let live = Scratch::new(parent.path()).unwrap();
        let killed = Scratch::new(parent.path()).unwrap().dir.keep();
        let killed_early = tempfile::Builder::new().prefix(PREFIX).tempdir_in(parent.path()).unwrap().keep();
        for dir in [live.path(), &killed] {
            File::create(dir.join("state")).unwrap();
        }
        Scratch::new(parent.path()).unwrap();
        assert!(live.path().exists());
        assert!(!killed.exists() && !killed_early.exists());
    }

    #[test]
    fn runs_that_start_together_each_keep_their_folder() {
        let parent = tempfile::tempdir().unwrap();
        let run = || {
            for _ in 0..200 {
                let scratch = Scratch::new(parent.path()).unwrap();
                File::create(scratch.path().join("state")).unwrap();
                assert!(scratch.path().join("state").exists());
            }
        };
        std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(run))));
    }
}
