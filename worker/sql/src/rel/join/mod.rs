//! Joins that keep both inputs for as long as the job runs, and where the conditions on a join go.
//!
//! Invariant: a condition is applied as early as leaves the result the same. One on a single input filters
//! that input, so those rows are never stored. A WHERE becomes part of an inner join's condition, and turns an
//! outer join into an inner one if no padded row could pass it.

mod batch;
pub(super) mod condition;
mod lower;
mod order;
mod set;
mod subquery;

use datafusion_expr::Expr;
use sqlparser::tokenizer::Location;
use weir_operators::join::JoinKind;

pub use self::condition::{Key, conjunction, conjuncts, is_null};
use self::condition::{over_side, rejects_nulls};
pub use self::subquery::{Answer, Subquery, has_subquery};
use super::{RelId, Rels};
use crate::error::Result;

/// Emits the left input's columns and, unless it is a semi or anti join, the right one's.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Join {
    kind: JoinKind,
    /// The number of the left input's columns.
    width: usize,
    conjuncts: Vec<Expr>,
}

/// For each input, whether a row of it can be in the result though it matches nothing.
fn keeps_unmatched(kind: JoinKind) -> [bool; 2] {
    [
        matches!(kind, JoinKind::Left | JoinKind::Full | JoinKind::Anti),
        matches!(kind, JoinKind::Right | JoinKind::Full),
    ]
}

impl Rels {
    /// `condition` names the left input's columns, and after them the right one's.
    pub fn join(
        &mut self,
        inputs: [RelId; 2],
        kind: JoinKind,
        condition: &Expr,
        at: Location,
    ) -> Result<RelId> {
        let join = if self.is_batch() { Self::batch_join } else { Self::join_as_written };
        join(self, inputs, kind, conjuncts(condition), at)
    }

    fn join_as_written(
        &mut self,
        mut inputs: [RelId; 2],
        kind: JoinKind,
        mut conjuncts: Vec<Expr>,
        at: Location,
    ) -> Result<RelId> {
        let width = self[inputs[0]].columns.len();
        for side in [1, 0].into_iter().filter(|&side| !keeps_unmatched(kind)[side]) {
            let mut own = Vec::new();
            conjuncts.retain(|conjunct| over_side(conjunct, side, width).map(|it| own.push(it)).is_none());
            inputs[side] = self.filter_all(inputs[side], own, at)?;
        }
        if kind != JoinKind::Inner && conjuncts.iter().any(has_subquery) {
            return self.join_with_answer(inputs, kind, conjunction(conjuncts), at);
        }
        let later: Vec<_> = conjuncts.extract_if(.., |conjunct| has_subquery(conjunct)).collect();
        let rows = match self.timed_join(inputs, kind, &conjunction(conjuncts.clone()), at)? {
            Some(rows) => rows,
            None => {
                let shown =
                    if matches!(kind, JoinKind::Semi | JoinKind::Anti) { &inputs[..1] } else { &inputs[..] };
                // Rows are emitted whenever a partner comes, so no time of theirs is bounded by the watermark.
                let columns = shown
                    .iter()
                    .flat_map(|&input| &self[input].columns)
                    .map(|it| it.with_role(it.role.delayed()));
                let columns = columns.collect();
                self.add(Join { kind, width, conjuncts }, inputs.to_vec(), columns, at)?
            }
        };
        self.filter_all(rows, later, at)
    }

    fn filter_all(&mut self, input: RelId, conjuncts: Vec<Expr>, at: Location) -> Result<RelId> {
        if conjuncts.is_empty() { Ok(input) } else { self.filter(input, conjunction(conjuncts), at) }
    }

    /// `condition` over `input` as part of a join below it, if some of it can be.
    pub(super) fn filter_join(
        &mut self,
        input: RelId,
        condition: &Expr,
        at: Location,
    ) -> Result<Option<RelId>> {
        let (calc, below) = self.as_calc(input);
        let Some(join) = self[below].as_step::<Join>().cloned() else {
            return self.filter_timed_join(input, condition, at);
        };
        // Each conjunct, and the same over the join's columns.
        let mut all = Vec::new();
        for conjunct in conjuncts(condition) {
            let inlined = calc.inlined(&conjunct)?.filter(|it| !it.is_volatile());
            all.push((conjunct, inlined));
        }
        let columns = &self[below].columns;
        let rejects =
            |nulls| all.iter().flat_map(|(_, inlined)| inlined).any(|it| rejects_nulls(it, columns, &nulls));
        let [left, right] = keeps_unmatched(join.kind);
        let kind = match (left && !rejects(join.width..columns.len()), right && !rejects(0..join.width)) {
            _ if matches!(join.kind, JoinKind::Semi | JoinKind::Anti) => join.kind,
            (false, false) => JoinKind::Inner,
            (true, false) => JoinKind::Left,
            (false, true) => JoinKind::Right,
            (true, true) => JoinKind::Full,
        };

        let (count, mut on, mut own, mut above) =
            (all.len(), join.conjuncts, [Vec::new(), Vec::new()], Vec::new());
        let side = usize::from(kind == JoinKind::Right);
        for (conjunct, inlined) in all {
            match inlined {
                Some(inlined) if kind == JoinKind::Inner => on.push(inlined),
                Some(it)
                    if kind != JoinKind::Full
                        && let Some(it) = over_side(&it, side, join.width) =>
                {
                    own[side].push(it)
                }
                _ => above.push(conjunct),
            }
        }
        if above.len() == count && kind == join.kind {
            return Ok(None);
        }
        let [left, right] = own;
        let inputs = [
            self.filter_all(self[below].inputs[0], left, at)?,
            self.filter_all(self[below].inputs[1], right, at)?,
        ];
        let rows = self.join(inputs, kind, &conjunction(on), self[below].at)?;
        let rows = self.calc_over(rows, calc, input, at)?;
        Ok(Some(if above.is_empty() { rows } else { self.plain_filter(rows, conjunction(above), at)? }))
    }
}
