//! In batch mode, the order of inner joins that have no equality as they are written, as in a FROM list.
//!
//! Invariant: two inputs are joined without an equality only when no equality is left between any two. Joins that
//! the script gives an equality stay as they are.
//!
//! Nothing is known of the inputs' sizes. But a filtered input that has one neighbour is likely to filter that too,
//! so such pairs go first. Otherwise the order is that of the script.

use std::collections::BTreeSet;

use datafusion_expr::Expr;
use sqlparser::tokenizer::Location;
use weir_operators::join::JoinKind;

use super::condition::{equality, implied};
use super::{Join, Key, has_subquery};
use crate::error::Result;
use crate::rel::{RelId, Rels, column, position, positions, replace_columns, substitute};

/// Inputs and conditions. Those name the columns of all the inputs, side by side.
#[derive(Default)]
struct Product {
    parts: Vec<Part>,
    width: usize,
    conjuncts: Vec<Expr>,
}

/// One input, or the join of some.
struct Part {
    rows: RelId,
    /// The position in the product of each column.
    columns: Vec<usize>,
    is_filtered: bool,
}

impl Part {
    fn has_all(&self, expr: &Expr) -> bool {
        positions([expr]).iter().all(|position| self.columns.contains(position))
    }
}

/// `expr` over the product's `columns` alone, which are all that it reads.
fn over(expr: Expr, columns: &[usize]) -> Result<Expr> {
    replace_columns(expr, |position| Ok(column(columns.iter().take_while(|&&it| it != position).count())))
}

impl Rels {
    /// An inner join, with those below it that have no equality.
    pub(super) fn ordered_join(
        &mut self,
        inputs: [RelId; 2],
        conjuncts: Vec<Expr>,
        at: Location,
    ) -> Result<RelId> {
        let mut product = Product::default();
        let outputs = self.spread(inputs, &conjuncts, &mut product)?;
        let Product { mut parts, mut conjuncts, .. } = product;
        // What is drawn at random must be drawn for each row of the whole product.
        let last: Vec<_> = conjuncts.extract_if(.., |it| it.is_volatile() || has_subquery(it)).collect();
        for part in &mut parts {
            let mut own: Vec<_> = conjuncts.extract_if(.., |it| part.has_all(it)).collect();
            own.extend(conjuncts.iter().filter_map(|it| implied(it, |test| part.has_all(test))));
            let own = own.into_iter().map(|it| over(it, &part.columns)).collect::<Result<_>>()?;
            part.rows = self.filter_all(part.rows, own, at)?;
            part.is_filtered = self.as_calc(part.rows).0.filter.is_some();
        }
        while parts.len() > 1 {
            let [left, right] = next_pair(&parts, &conjuncts);
            let (right, left) = (parts.remove(right), &mut parts[left]);
            left.columns.extend(right.columns);
            left.is_filtered |= right.is_filtered;
            let on = conjuncts.extract_if(.., |it| left.has_all(it)).map(|it| over(it, &left.columns));
            let on = on.collect::<Result<_>>()?;
            left.rows = self.join_as_written([left.rows, right.rows], JoinKind::Inner, on, at)?;
        }
        let Part { rows, columns, .. } = &parts[0];
        let last = last.into_iter().map(|it| over(it, columns)).collect::<Result<_>>()?;
        let rows = self.filter_all(*rows, last, at)?;
        let names = inputs.iter().flat_map(|&input| &self[input].columns).map(|column| column.name.clone());
        let outputs = names.zip(outputs).map(|(name, output)| Ok((name, over(output, columns)?)));
        let outputs = outputs.collect::<Result<_>>()?;
        self.calc(rows, None, outputs, at)
    }

    /// Adds an inner join to `product`. Returns where its columns are there.
    fn spread(&self, inputs: [RelId; 2], conjuncts: &[Expr], product: &mut Product) -> Result<Vec<Expr>> {
        let mut columns = Vec::new();
        for rows in inputs {
            let (calc, below) = self.as_calc(rows);
            let only_picks = calc.filter.is_none() && calc.outputs.iter().all(|it| position(it).is_some());
            match self[below].as_step::<Join>().filter(|join| only_picks && join.is_product()) {
                Some(join) => {
                    let inputs = [self[below].inputs[0], self[below].inputs[1]];
                    let inner = self.spread(inputs, &join.conjuncts, product)?;
                    columns.extend(calc.outputs.iter().filter_map(position).map(|it| inner[it].clone()));
                }
                None => {
                    let own = product.width..product.width + self[rows].columns.len();
                    product.width = own.end;
                    product.parts.push(Part { rows, columns: own.clone().collect(), is_filtered: false });
                    columns.extend(own.map(column));
                }
            }
        }
        for conjunct in conjuncts {
            product.conjuncts.push(substitute(conjunct.clone(), &columns)?);
        }
        Ok(columns)
    }
}

impl Join {
    fn is_product(&self) -> bool {
        self.kind == JoinKind::Inner && self.conjuncts.iter().all(|it| Key::of(it, self.width).is_none())
    }
}

/// The numbers of two parts, in rising order.
fn next_pair(parts: &[Part], conjuncts: &[Expr]) -> [usize; 2] {
    let read_by = |expr: &Expr| {
        let owner = |position| parts.iter().position(|part| part.columns.contains(&position));
        Vec::from_iter(BTreeSet::from_iter(positions([expr]).into_iter().filter_map(owner)))
    };
    let (mut equated, mut compared) = (BTreeSet::new(), BTreeSet::new());
    for conjunct in conjuncts {
        let Ok(pair) = <[usize; 2]>::try_from(read_by(conjunct)) else { continue };
        compared.insert(pair);
        if equality(conjunct).is_some_and(|(a, b, _)| read_by(a).len() == 1 && read_by(b).len() == 1) {
            equated.insert(pair);
        }
    }
    let neighbours = |part: usize| equated.iter().filter(|pair| pair.contains(&part)).count();
    let filters =
        |pair: &&[usize; 2]| pair.iter().any(|&part| parts[part].is_filtered && neighbours(part) == 1);
    *equated.iter().find(filters).or(equated.first()).or(compared.first()).unwrap_or(&[0, 1])
}
