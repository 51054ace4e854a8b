//! Models as files.
//!
//! Invariant: a file is JSON that names its format, that format's version and its kind of model. It is written
//! only when the job commits, in one step.

use serde::{Deserialize, Serialize};
use weir::sink::Sink;
use weir::{Object, Result, Stream, invalid};

use crate::Transformer;
use crate::sample::require;

const FORMAT: &str = "weir-ml";
const VERSION: u32 = 1;
const MOST_BYTES: u64 = 16 << 20;

#[derive(Serialize, Deserialize)]
struct File<M> {
    format: String,
    version: u32,
    kind: String,
    model: M,
}

/// Each commit writes the last of the `models` so far.
#[track_caller]
pub(crate) fn save<M: Transformer>(models: &Stream<M>, location: &str) -> Result<()> {
    models.sink(Saving(Object::new(location)?)).parallelism(1);
    Ok(())
}

pub(crate) fn load<M: Transformer>(location: &str) -> Result<M> {
    let object = Object::new(location)?;
    // On a thread of its own, since the caller's may belong to another runtime.
    let read = || {
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(object.read(MOST_BYTES))
    };
    let bytes = std::thread::scope(|scope| scope.spawn(read).join());
    let bytes = bytes.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
    parse(&bytes).map_err(|error| error.context(format!("cannot load a model from {object}")))
}

fn parse<M: Transformer>(bytes: &[u8]) -> Result<M> {
    let foreign = || invalid("it is no saved model; name a file that `save` has written");
    let head = serde_json::from_slice::<File<serde::de::IgnoredAny>>(bytes).map_err(|cause| {
        invalid(format!("it is no saved model, or is damaged: {cause}; name a file as `save` has written it"))
    })?;
    let File { version, kind, .. } = Some(head).filter(|head| head.format == FORMAT).ok_or_else(foreign)?;
    require(version == VERSION, || {
        format!(
            "its format has version {version}, and this program reads version {VERSION}; use a newer weir-ml"
        )
    })?;
    require(kind == M::kind(), || {
        format!("it holds `{kind}`, and not `{}`; load it as that type", M::kind())
    })?;
    // JSON is YAML, and this parser, unlike serde_json's, gives each number back to the last bit.
    let mut file = serde_yaml::Deserializer::from_slice(bytes);
    let file: File<M> =
        serde_yaml::with::singleton_map_recursive::deserialize(file.next().ok_or_else(foreign)?)
            .map_err(|cause| invalid(format!("it is damaged: {cause}; save the model again")))?;
    Ok(file.model)
}

struct Saving(Object);

impl<M: Transformer> Sink<M> for Saving {
    type Transaction = Option<M>;
    type Prepared = Option<String>;

    fn identity(&self) -> String {
        format!("model {}", self.0)
    }

    async fn begin(&self, _: String) -> Result<Option<M>> {
        Ok(None)
    }

    async fn write(&self, last: &mut Option<M>, mut models: Vec<M>) -> Result<()> {
        *last = models.pop();
        Ok(())
    }

    async fn prepare(&self, last: Option<M>) -> Result<Option<String>> {
        let Some(model) = last else { return Ok(None) };
        let text =
            serde_json::to_string(&File { format: FORMAT.into(), version: VERSION, kind: M::kind(), model })?;
        require(text.len() < MOST_BYTES as usize, || {
            format!(
                "the model takes more than {} MiB, the most that can be saved; use fewer features",
                MOST_BYTES >> 20
            )
        })?;
        Ok(Some(text + "\n"))
    }

    async fn commit(&self, text: Option<String>) -> Result<()> {
        match text {
            Some(text) => self.0.write(text.into_bytes()).await,
            None => Ok(()),
        }
    }
}
