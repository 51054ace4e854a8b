//! Operators made from closures.

use std::fmt;
use std::sync::Arc;

use weir_dataflow::{Batch, NodeKind, Operator, OperatorContext, OperatorFactory, Output, Result};

/// An operator without state, that does `work` on each batch.
pub(crate) fn each_batch(
    work: impl Fn(Batch, &mut dyn Output) -> Result<()> + Send + Sync + 'static,
) -> NodeKind {
    let work = Arc::new(work);
    operator(None, move |_| Ok(EachBatch(work.clone())))
}

struct EachBatch<F>(Arc<F>);

impl<F: Fn(Batch, &mut dyn Output) -> Result<()> + Send + Sync> Operator for EachBatch<F> {
    fn process(&mut self, _: usize, batch: Batch, out: &mut dyn Output) -> Result<()> {
        self.0(batch, out)
    }
}

/// Separates the parts of a state schema. Stored state is accepted if the operator has each of its parts.
pub(crate) const SCHEMA_SEPARATOR: &str = "; ";

pub(crate) fn operator<O: Operator + 'static>(
    state_schema: Option<String>,
    create: impl Fn(OperatorContext) -> Result<O> + Send + Sync + 'static,
) -> NodeKind {
    NodeKind::Operator(Arc::new(Factory { state_schema, spills: false, create }))
}

/// An operator without state, that needs as much memory as one with.
pub(crate) fn spilling_operator<O: Operator + 'static>(
    create: impl Fn(OperatorContext) -> Result<O> + Send + Sync + 'static,
) -> NodeKind {
    NodeKind::Operator(Arc::new(Factory { state_schema: None, spills: true, create }))
}

struct Factory<F> {
    state_schema: Option<String>,
    spills: bool,
    create: F,
}

impl<F> fmt::Debug for Factory<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Factory").field(&self.state_schema).finish()
    }
}

impl<O: Operator + 'static, F: Fn(OperatorContext) -> Result<O> + Send + Sync> OperatorFactory
    for Factory<F>
{
    fn state_schema(&self) -> Option<String> {
        self.state_schema.clone()
    }

    fn accepts_state(&self, stored_schema: &str) -> bool {
        let own = Vec::from_iter(self.state_schema.iter().flat_map(|own| own.split(SCHEMA_SEPARATOR)));
        stored_schema.split(SCHEMA_SEPARATOR).all(|part| own.contains(&part))
    }

    fn spills(&self) -> bool {
        self.spills
    }

    fn create(&self, context: OperatorContext) -> Result<Box<dyn Operator>> {
        Ok(Box::new((self.create)(context)?))
    }
}
