//! A filter, and then a projection of the rows that pass it.
//!
//! A calc over a calc is merged into one. So conditions run before any column is computed, and the
//! one calc over a source shows which fields of its nested rows are used.

use datafusion_common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion_expr::Expr;
use sqlparser::tokenizer::Location;

use super::{Column, Rel, RelId, Rels, column, position, substitute};
use crate::error::Result;
use crate::expr::type_of;
use crate::lower::{Lower, Lowering, Needs, Stream};

/// Views that each use the one before twice would otherwise double an expression at every step.
const MAX_MERGED_TERMS: usize = 400;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Calc {
    pub filter: Option<Expr>,
    pub outputs: Vec<Expr>,
}

impl Rels {
    pub fn filter(&mut self, input: RelId, condition: Expr, at: Location) -> Result<RelId> {
        if let Some(rows) = self.filter_subqueries(input, &condition, at)? {
            return Ok(rows);
        }
        if let Some(rows) = self.filter_ranks(input, &condition, at)? {
            return Ok(rows);
        }
        if let Some(rows) = self.filter_join(input, &condition, at)? {
            return Ok(rows);
        }
        self.plain_filter(input, condition, at)
    }

    /// A filter that is not offered to the step below it.
    pub(super) fn plain_filter(&mut self, input: RelId, condition: Expr, at: Location) -> Result<RelId> {
        let all = self[input].columns.iter().enumerate().map(|(i, it)| (it.name.clone(), column(i)));
        self.calc(input, Some(condition), all.collect(), at)
    }

    /// The columns of `input`, and then `more`.
    pub fn extend(&mut self, input: RelId, more: Vec<(String, Expr)>, at: Location) -> Result<RelId> {
        if more.is_empty() {
            return Ok(input);
        }
        let all = self[input].columns.iter().enumerate().map(|(i, it)| (it.name.clone(), column(i)));
        self.calc(input, None, all.chain(more).collect(), at)
    }

    pub fn calc(
        &mut self,
        mut input: RelId,
        filter: Option<Expr>,
        outputs: Vec<(String, Expr)>,
        at: Location,
    ) -> Result<RelId> {
        let (names, outputs): (Vec<_>, _) = outputs.into_iter().unzip();
        let mut calc = Calc { filter, outputs };
        input = self.with_subqueries(input, calc.filter.iter_mut().chain(&mut calc.outputs), at)?;
        input = self.with_watermark(input, calc.filter.iter_mut().chain(&mut calc.outputs), at)?;
        if let Some(below) = self[input].as_step::<Calc>()
            && calc.can_absorb(below)?
        {
            calc = calc.absorb(below)?;
            input = self[input].inputs[0];
        }
        let (below, schema) = (&self[input].columns, self[input].schema()?);
        let describe = |(name, expr): (String, &Expr)| {
            let role = super::time::role_of(expr, below);
            Ok(Column { name, data_type: type_of(expr, &schema)?, role })
        };
        let columns: Vec<_> = names.into_iter().zip(&calc.outputs).map(describe).collect::<Result<_>>()?;
        if columns == *below && calc == Calc::identity(below.len()) {
            return Ok(input);
        }
        self.add(calc, vec![input], columns, at)
    }

    /// `rows` as a calc, which may do nothing, and that calc's input.
    pub(super) fn as_calc(&self, rows: RelId) -> (Calc, RelId) {
        match self[rows].as_step::<Calc>() {
            Some(calc) => (calc.clone(), self[rows].inputs[0]),
            None => (Calc::identity(self[rows].columns.len()), rows),
        }
    }

    /// The `calc` of [`as_calc`](Self::as_calc) for `rows`, over another `input` with the same columns.
    pub(super) fn calc_over(&mut self, input: RelId, calc: Calc, rows: RelId, at: Location) -> Result<RelId> {
        let names = self[rows].columns.iter().map(|column| column.name.clone());
        self.calc(input, calc.filter, names.zip(calc.outputs).collect(), at)
    }
}

impl Calc {
    fn identity(width: usize) -> Self {
        Self { filter: None, outputs: (0..width).map(column).collect() }
    }

    /// `expr` over this calc's input in place of its outputs, unless that would make it too large.
    pub(super) fn inlined(&self, expr: &Expr) -> Result<Option<Expr>> {
        let sizes: Vec<_> = self.outputs.iter().map(|expr| terms(expr, |_| 1)).collect::<Result<_>>()?;
        let fits = terms(expr, |position| sizes[position])? <= terms(expr, |_| 1)?.max(MAX_MERGED_TERMS);
        fits.then(|| substitute(expr.clone(), &self.outputs)).transpose()
    }

    /// Not if an expression would grow too large, or if a value such as `RAND()` would be drawn twice.
    fn can_absorb(&self, below: &Self) -> Result<bool> {
        let sizes: Vec<_> = below.outputs.iter().map(|expr| terms(expr, |_| 1)).collect::<Result<_>>()?;
        let mut uses = vec![0; sizes.len()];
        let mut merged_size = |expr| {
            terms(expr, |position| {
                uses[position] += 1;
                sizes[position]
            })
        };
        if let Some(filter) = &self.filter {
            let before = below.filter.as_ref().map_or(Ok(0), |filter| terms(filter, |_| 1))?;
            if before + merged_size(filter)? > MAX_MERGED_TERMS {
                return Ok(false);
            }
        }
        for output in &self.outputs {
            if merged_size(output)? > MAX_MERGED_TERMS && position(output).is_none() {
                return Ok(false);
            }
        }
        let is_costly = |i: usize| below.outputs[i].is_volatile() || sizes[i] > MAX_MERGED_TERMS;
        Ok(!(0..uses.len()).any(|i| uses[i] > 1 && is_costly(i)))
    }

    fn absorb(self, below: &Self) -> Result<Self> {
        let inline = |expr| substitute(expr, &below.outputs);
        let own = self.filter.map(inline).transpose()?;
        let filter = below.filter.clone().into_iter().chain(own).reduce(Expr::and);
        Ok(Self { filter, outputs: self.outputs.into_iter().map(inline).collect::<Result<_>>()? })
    }
}

/// The size of `expr`, in which a column counts for what `of_column` says.
fn terms(expr: &Expr, mut of_column: impl FnMut(usize) -> usize) -> Result<usize> {
    let mut total = 0;
    expr.apply(|node| {
        total += position(node).map_or(1, &mut of_column);
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(total)
}

impl Lower for Calc {
    fn upsert_keys(&self, inputs: &[&Rel]) -> Vec<Vec<usize>> {
        let moved = |&from: &usize| self.outputs.iter().position(|output| position(output) == Some(from));
        inputs[0].upsert_keys.iter().filter_map(|key| key.iter().map(moved).collect()).collect()
    }

    fn needs(&self, wanted: &Needs, _: usize, input: &mut Needs) {
        wanted.columns().for_each(|position| input.add_output(&self.outputs[position], wanted, position));
        self.filter.iter().for_each(|filter| input.add_expression(filter));
    }

    fn lower(&self, step: &mut Lowering) -> Result<Stream> {
        let outputs: Vec<_> =
            step.wanted.columns().map(|position| (position, self.outputs[position].clone())).collect();
        let input = step.inputs[0];
        step.calc(input, self.filter.as_ref(), &outputs)
    }
}
