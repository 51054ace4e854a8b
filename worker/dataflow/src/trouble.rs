//! How a connector that waits for its server says so, without failing its task.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

type Listener = dyn Fn(Option<&str>) + Send + Sync;

/// Clones share their message. The default tells nobody.
#[derive(Clone, Default)]
pub struct Trouble {
    listener: Option<Arc<Listener>>,
    message: Arc<Mutex<Option<String>>>,
}

impl Trouble {
    /// `listener` hears of each change, on the thread that makes it.
    pub fn heard_by(listener: impl Fn(Option<&str>) + Send + Sync + 'static) -> Self {
        Self { listener: Some(Arc::new(listener)), ..Self::default() }
    }

    /// The job's status shows `message` until it is replaced. `None` says that all is well.
    pub fn set(&self, message: Option<String>) {
        let mut known = self.message.lock().unwrap_or_else(PoisonError::into_inner);
        if *known != message {
            *known = message;
            self.listener.iter().for_each(|listener| listener(known.as_deref()));
        }
    }
}

impl fmt::Debug for Trouble {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.message.fmt(f)
    }
}
