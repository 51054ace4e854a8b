//! The relational steps of a whole script, as one graph. Each kind of step has a file that says how
//! it is built, which columns it needs, and which node runs it.
//!
//! Invariants: a step comes after its inputs, so the graph is walked in loops and never by recursion.
//! No two steps are equal, so what several statements compute alike is computed once. Expressions name
//! their input's columns by position.

pub mod aggregate;
mod analytic;
mod calc;
mod columns;
pub mod join;
mod net;
mod order_by;
pub mod over;
mod pruning;
pub mod rank;
mod recognize;
pub mod scan;
mod sift;
pub mod sink;
pub mod sort;
pub mod time;
pub mod timed_join;
mod union;
pub mod unnest;
mod upsert;
mod values;
pub mod window;
mod window_aggregate;

use std::any::Any;
use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::ops::Index;
use std::rc::Rc;

use datafusion_common::DFSchema;
use sqlparser::tokenizer::Location;
use weir_dataflow::Mode;

pub use self::aggregate::Call;
pub use self::columns::{
    Column, Role, column, column_name, field_path, position, positions, replace_columns, schema, substitute,
};
pub use self::scan::{Scan, Watermark};
pub use self::sink::Sink;
pub use self::window::Windows;
use crate::error::{Result, SqlError};
use crate::limits::{MAX_COLUMNS, MAX_TOTAL_COLUMNS};
use crate::lower::Lower;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RelId(pub usize);

/// A kind of step, with what tells two of that kind apart.
trait Step: Lower + Any {
    fn equals(&self, other: &dyn Any) -> bool;
    fn hash_into(&self, state: &mut dyn Hasher);
}

impl<T: Lower + Eq + Hash + Any> Step for T {
    fn equals(&self, other: &dyn Any) -> bool {
        other.downcast_ref() == Some(self)
    }

    fn hash_into(&self, mut state: &mut dyn Hasher) {
        self.hash(&mut state);
    }
}

#[derive(Clone)]
struct Op(Rc<dyn Step>);

impl PartialEq for Op {
    fn eq(&self, other: &Self) -> bool {
        self.0.equals(other.0.as_ref())
    }
}

impl Eq for Op {}

impl Hash for Op {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash_into(state);
    }
}

pub struct Rel {
    op: Op,
    pub inputs: Vec<RelId>,
    pub columns: Vec<Column>,
    /// See [`Lower::upsert_keys`].
    pub upsert_keys: Vec<Vec<usize>>,
    /// Where the script first asks for this step.
    pub at: Location,
}

impl Rel {
    pub fn step(&self) -> &dyn Lower {
        self.op.0.as_ref()
    }

    /// The step, if it is of this kind.
    fn as_step<T: Step>(&self) -> Option<&T> {
        (self.op.0.as_ref() as &dyn Any).downcast_ref()
    }

    pub fn is_sink(&self) -> bool {
        self.as_step::<Sink>().is_some()
    }

    /// What an expression over this step's columns is typed by.
    pub fn schema(&self) -> Result<DFSchema> {
        schema(&self.columns)
    }

    /// A name for a column that the script does not name.
    pub fn name_of(&self, expr: &datafusion_expr::Expr) -> String {
        position(expr).map_or_else(String::new, |position| self.columns[position].name.clone())
    }
}

#[derive(Default)]
pub struct Rels {
    rels: Vec<Rel>,
    known: HashMap<(Op, Vec<RelId>, Vec<Column>), RelId>,
    total_columns: usize,
    /// Of the statement that is being bound, and in the end of the job.
    pub mode: Mode,
}

impl Rels {
    pub fn is_batch(&self) -> bool {
        self.mode == Mode::Batch
    }

    pub fn all(&self) -> &[Rel] {
        &self.rels
    }

    /// For each step, whether one of `ends` is or reads it, directly or not.
    pub fn reached_from(&self, ends: impl Iterator<Item = RelId>) -> Vec<bool> {
        let mut reached = vec![false; self.rels.len()];
        ends.for_each(|end| reached[end.0] = true);
        for (index, rel) in self.rels.iter().enumerate().rev() {
            if reached[index] {
                rel.inputs.iter().for_each(|input| reached[input.0] = true);
            }
        }
        reached
    }

    fn add(
        &mut self,
        step: impl Step,
        inputs: Vec<RelId>,
        columns: Vec<Column>,
        at: Location,
    ) -> Result<RelId> {
        self.total_columns += columns.len();
        if columns.len() > MAX_COLUMNS {
            return Err(SqlError::new(
                at,
                format!("this has {} columns, and the limit is {MAX_COLUMNS}", columns.len()),
            ));
        }
        if self.total_columns > MAX_TOTAL_COLUMNS {
            let message = format!("the script's queries have more than {MAX_TOTAL_COLUMNS} columns in all");
            return Err(SqlError::new(at, message));
        }
        let keys = step.upsert_keys(&Vec::from_iter(inputs.iter().map(|&input| &self[input])));
        Ok(*self.known.entry((Op(Rc::new(step)), inputs, columns)).or_insert_with_key(|key| {
            let (op, inputs, columns) = key.clone();
            self.rels.push(Rel { op, inputs, columns, upsert_keys: keys, at });
            RelId(self.rels.len() - 1)
        }))
    }
}

impl Index<RelId> for Rels {
    type Output = Rel;

    fn index(&self, id: RelId) -> &Rel {
        &self.rels[id.0]
    }
}
