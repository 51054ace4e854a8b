//! ORDER BY, OFFSET and LIMIT, in batch mode. Each task sorts and counts the rows that it gets.

use std::ops::Range;

use weir_dataflow::{Batch, Operator, OperatorContext, OperatorFactory, Output, Result};

use crate::order::Order;
use crate::sorter::{Numbering, Sorter, Top};

#[derive(Clone, Debug)]
pub struct OrderBy {
    /// Without keys, rows pass as they come.
    pub order: Order,
    pub offset: usize,
    pub limit: Option<usize>,
}

impl OperatorFactory for OrderBy {
    fn spills(&self) -> bool {
        !self.order.keys().is_empty()
    }

    fn create(&self, context: OperatorContext) -> Result<Box<dyn Operator>> {
        let last = self.limit.map(|limit| self.offset.saturating_add(limit));
        let top = last.map(|last| Top { partition_keys: 0, numbering: Numbering::RowNumber, last });
        Ok(Box::new(Running {
            sorter: self.spills().then(|| Sorter::new(&context, self.order.clone()).keeping(top)),
            wanted: self.offset..last.unwrap_or(usize::MAX),
            seen: 0,
        }))
    }
}

struct Running {
    sorter: Option<Sorter>,
    /// The positions of the rows to emit.
    wanted: Range<usize>,
    seen: usize,
}

impl Operator for Running {
    fn process(&mut self, _: usize, batch: Batch, out: &mut dyn Output) -> Result<()> {
        if let Some(sorter) = &mut self.sorter {
            return sorter.push(batch.rows().clone());
        }
        let [start, end] =
            [self.wanted.start, self.wanted.end].map(|at| at.saturating_sub(self.seen).min(batch.len()));
        self.seen += batch.len();
        if start == end { Ok(()) } else { out.emit(batch.slice(start, end - start)) }
    }

    fn is_sated(&self) -> bool {
        self.seen >= self.wanted.end
    }

    fn end_input(&mut self, _: usize, out: &mut dyn Output) -> Result<()> {
        let Some(mut sorter) = self.sorter.take() else { return Ok(()) };
        sorter.finish()?.try_for_each(|rows| self.process(0, Batch::inserts(rows?), out))
    }
}
