//! What batch mode does to a join beyond moving its conditions.
//!
//! A stream's plan names its state, and so must stay as it is written. A batch job keeps none.

use datafusion_expr::Expr;
use sqlparser::tokenizer::Location;
use weir_operators::join::JoinKind;

use super::condition::{implied, over_side};
use super::{Join, Key, conjunction, has_subquery, keeps_unmatched};
use crate::error::Result;
use crate::expr::can_fail;
use crate::rel::{RelId, Rels, column, replace_columns};

impl Rels {
    pub(super) fn batch_join(
        &mut self,
        inputs: [RelId; 2],
        kind: JoinKind,
        mut conjuncts: Vec<Expr>,
        at: Location,
    ) -> Result<RelId> {
        if kind == JoinKind::Inner && !conjuncts.is_empty() {
            return self.ordered_join(inputs, conjuncts, at);
        }
        let width = self[inputs[0]].columns.len();
        for side in (0..2).filter(|&side| !keeps_unmatched(kind)[side]) {
            let is_own = |test: &Expr| over_side(test, side, width).is_some();
            let own = conjuncts.iter().filter(|it| !is_own(it)).filter_map(|it| implied(it, is_own));
            conjuncts.extend(Vec::from_iter(own));
        }
        if kind == JoinKind::Semi
            && let Some(rows) = self.semi_join_below(inputs, &conjuncts, at)?
        {
            return Ok(rows);
        }
        self.join_as_written(inputs, kind, conjuncts, at)
    }

    /// A semi join on equalities alone is a cheap filter. If it reads only one input of an inner join, it goes first,
    /// unless a row that the join drops could make it fail.
    fn semi_join_below(
        &mut self,
        [rows, among]: [RelId; 2],
        conjuncts: &[Expr],
        at: Location,
    ) -> Result<Option<RelId>> {
        let (calc, below) = self.as_calc(rows);
        let is_open = |join: &&Join| join.kind == JoinKind::Inner && calc.filter.is_none();
        let Some(join) = self[below].as_step::<Join>().filter(is_open).cloned() else { return Ok(None) };
        let (width, mut keys) = (self[rows].columns.len(), Vec::new());
        for conjunct in conjuncts {
            let Some(key) = Key::of(conjunct, width).filter(|_| !has_subquery(conjunct)) else {
                return Ok(None);
            };
            let Some(inlined) = calc.inlined(&key.sides[0])?.filter(|it| !can_fail(it)) else {
                return Ok(None);
            };
            keys.push((inlined, key));
        }
        let reads_only = |side| {
            let own = keys.iter().map(|(inlined, _)| over_side(inlined, side, join.width));
            Some((side, own.collect::<Option<Vec<_>>>()?))
        };
        let Some((side, own)) = (0..2).find_map(reads_only).filter(|_| !keys.is_empty()) else {
            return Ok(None);
        };
        let mut inputs = [self[below].inputs[0], self[below].inputs[1]];
        let (width, mut on) = (self[inputs[side]].columns.len(), Vec::new());
        for (own, (_, Key { sides: [_, other], null_safe })) in own.into_iter().zip(keys) {
            on.push(Key::condition(own, replace_columns(other, |it| Ok(column(width + it)))?, null_safe));
        }
        inputs[side] = self.join([inputs[side], among], JoinKind::Semi, &conjunction(on), at)?;
        let joined = self.join_as_written(inputs, JoinKind::Inner, join.conjuncts, self[below].at)?;
        self.calc_over(joined, calc, rows, at).map(Some)
    }
}
