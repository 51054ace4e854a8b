//! Hands the keys in a WHERE, where a comma join has to write them, to the inner join below it. An UNNEST
//! or a lookup that stands between lets the conditions on its input through.

use datafusion_expr::Expr;
use sqlparser::tokenizer::Location;
use weir_operators::join::JoinKind;

use super::lookup::LookupJoin;
use super::step::TimedJoin;
use crate::error::{Result, SqlError};
use crate::lower::{Lower, Lowering, Stream};
use crate::rel::join::{conjunction, conjuncts, has_subquery};
use crate::rel::unnest::Unnest;
use crate::rel::{RelId, Rels, Role, Step};

/// A join `FOR SYSTEM_TIME AS OF` that lacks a key. It is refused unless a WHERE supplies one.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Unkeyed {
    as_of: Expr,
    condition: Expr,
    refusal: String,
}

impl Lower for Unkeyed {
    fn lower(&self, step: &mut Lowering) -> Result<Stream> {
        Err(SqlError::new(step.rel.at, &self.refusal))
    }
}

impl Rels {
    pub(super) fn unkeyed(
        &mut self,
        inputs: [RelId; 2],
        kind: JoinKind,
        (as_of, condition): (Expr, Expr),
        refusal: String,
        at: Location,
    ) -> Result<RelId> {
        if kind != JoinKind::Inner {
            return Err(SqlError::new(at, refusal));
        }
        let mut columns = self[inputs[0]].columns.clone();
        columns.extend(self[inputs[1]].columns.iter().map(|column| column.with_role(Role::Plain)));
        self.add(Unkeyed { as_of, condition, refusal }, inputs.into(), columns, at)
    }

    /// `condition` over `input`, if some of it can pass into a timed join, a lookup or an UNNEST there.
    pub(in crate::rel) fn filter_timed_join(
        &mut self,
        input: RelId,
        condition: &Expr,
        at: Location,
    ) -> Result<Option<RelId>> {
        let (calc, below) = self.as_calc(input);
        let (rel, mut taken, mut above) = (&self[below], Vec::new(), Vec::new());
        let takes = |conjunct: &Expr| {
            rel.as_step::<Unkeyed>().is_some()
                || rel.as_step::<TimedJoin>().is_some_and(|join| join.takes(conjunct))
                || rel.as_step::<Unnest>().is_some_and(|unnest| unnest.takes(conjunct))
                || rel.as_step::<LookupJoin>().is_some_and(|lookup| lookup.takes(conjunct))
        };
        for conjunct in conjuncts(condition) {
            match calc.inlined(&conjunct)?.filter(|it| takes(it) && !it.is_volatile() && !has_subquery(it)) {
                Some(inlined) => taken.push(inlined),
                None => above.push(conjunct),
            }
        }
        let (inputs, step_at) = (rel.inputs.clone(), rel.at);
        let rows = if taken.is_empty() {
            return Ok(None);
        } else if let Some(Unkeyed { as_of, condition, .. }) = rel.as_step().cloned() {
            let condition = conjunction([condition].into_iter().chain(taken));
            self.temporal_join([inputs[0], inputs[1]], JoinKind::Inner, as_of, condition, step_at)?
        } else if let Some(join) = rel.as_step::<TimedJoin>().cloned() {
            self.with_keys([inputs[0], inputs[1]], join, taken, step_at)?
        } else if let Some(unnest) = rel.as_step::<Unnest>().cloned() {
            self.after_filter(unnest, below, conjunction(taken), at)?
        } else if let Some(lookup) = rel.as_step::<LookupJoin>().cloned() {
            self.after_filter(lookup, below, conjunction(taken), at)?
        } else {
            return Ok(None);
        };
        let rows = self.calc_over(rows, calc, input, at)?;
        Ok(Some(if above.is_empty() { rows } else { self.plain_filter(rows, conjunction(above), at)? }))
    }

    /// `step`, which gives `rows` by adding columns to its input, over the part of that which meets `condition`.
    fn after_filter(&mut self, step: impl Step, rows: RelId, condition: Expr, at: Location) -> Result<RelId> {
        let filtered = self.filter(self[rows].inputs[0], condition, at)?;
        // The filter may have made a timed join of a regular one, whose columns had no roles.
        let own = &self[rows].columns[self[filtered].columns.len()..];
        let columns = [&self[filtered].columns[..], own].concat();
        self.add(step, vec![filtered], columns, self[rows].at)
    }
}
