//! Finds a Top-N in a filter that bounds a ROW_NUMBER.
//!
//! Invariant: only calcs lie between the filter and the call, and they pass the rank on unchanged. They
//! are built again over the chosen rows, under what is left of the filter. The call's own step stays for
//! any other reader.

use datafusion_common::ScalarValue;
use datafusion_expr::utils::{conjunction, split_binary, split_conjunction};
use datafusion_expr::{BinaryExpr, Expr, Operator};
use sqlparser::tokenizer::Location;
use weir_operators::analytic::{Analytic, Arrival};
use weir_operators::order::SortKey;
use weir_operators::over::OverCall;
use weir_operators::rank::{LastRank, Ranks};
use weir_operators::sorter::Numbering;

use super::Kind;
use crate::error::{Result, SqlError};
use crate::rel::analytic::Analytics;
use crate::rel::calc::Calc;
use crate::rel::over::{Operands, Over};
use crate::rel::window::Window;
use crate::rel::{RelId, Rels, Role, column, position, positions, replace_columns};

/// A condition, taken apart.
#[derive(Default)]
struct Range {
    /// The ranks before the first.
    skipped: usize,
    last: Option<usize>,
    /// Over the call's input. Only without a constant `last`.
    computed_last: Option<Expr>,
    rest: Vec<Expr>,
}

impl Rels {
    /// `condition` over `input` as a bound on a rank below it, if it is one.
    pub(in crate::rel) fn filter_ranks(
        &mut self,
        input: RelId,
        condition: &Expr,
        at: Location,
    ) -> Result<Option<RelId>> {
        let (calcs, call) = self.calcs_below(input);
        if self[call].as_step::<Analytics>().is_some() {
            return self.filter_sorted_ranks(&calcs, call, condition, at);
        }
        let Some(over) = self[call].as_step::<Over>() else { return Ok(None) };
        let width = self[call].columns.len() - 1;
        let Range { skipped, mut last, computed_last, rest } = self.range(&calcs, width, condition)?;
        // In the order of time the call gives inserts, which a Top-N would turn into updates.
        if last.is_none()
            && computed_last.is_none()
            && over.clock == Role::Plain
            && over.calls == [OverCall::RowNumber]
        {
            let is_rank = |expr: &Expr| position(expr).and_then(|it| self.origin(&calcs, it)) == Some(width);
            last = rest.iter().filter_map(|conjunct| last_listed(conjunct, &is_rank)).min();
        }
        let mut operands = Operands::new(width);
        let computed_last = computed_last.map(|last| LastRank::Column(operands.place(last)));
        let Some(last) = last.map(LastRank::Constant).or(computed_last) else { return Ok(None) };
        let call_at = self[call].at;
        match over.calls[..] {
            [OverCall::RowNumber] => {}
            [OverCall::Rank | OverCall::DenseRank] => {
                let message = "a Top-N of a stream cannot use RANK or DENSE_RANK; use ROW_NUMBER";
                return Err(SqlError::new(call_at, message));
            }
            _ => return Ok(None),
        }

        let (keys, order) = (over.partition.clone(), over.order.clone());
        let rows = self.with_operands(self[call].inputs[0], operands, call_at)?;
        let mut ranks = self.ranks(rows, keys, order, skipped + 1, last);
        let kind = self.kind_of(rows, &mut ranks);
        let number = self[rows].columns.len();
        let rows = self.rank(rows, ranks, kind, call_at)?;
        let rows = self.select_columns(rows, (0..width).chain([number]), call_at)?;
        let rows = self.with_calcs(rows, &calcs)?;
        conjunction(rest).map_or(Ok(rows), |rest| self.plain_filter(rows, rest, at)).map(Some)
    }

    /// In batch mode the call only learns which rows it need not keep, and the whole filter stays.
    fn filter_sorted_ranks(
        &mut self,
        calcs: &[RelId],
        call: RelId,
        condition: &Expr,
        at: Location,
    ) -> Result<Option<RelId>> {
        let Some(Analytics { mut window, .. }) = self[call].as_step().cloned() else { return Ok(None) };
        let [Analytic::Number(numbering)] = window.calls[..] else { return Ok(None) };
        let (input, rank) = (self[call].inputs[0], self[call].columns.len() - 1);
        let Range { last, rest, .. } = self.range(calcs, rank, condition)?;
        let is_rank = |expr: &Expr| position(expr).and_then(|it| self.origin(calcs, it)) == Some(rank);
        let listed = rest.iter().filter_map(|conjunct| last_listed(conjunct, &is_rank));
        let Some(last) = listed.chain(last).chain(window.last_rank).min() else { return Ok(None) };
        window.last_rank = Some(last);
        // As on a stream, keep-last deduplication keeps the last of the rows that tie.
        let falls = matches!(window.order[..], [key] if key.descending && self.is_event_time(input, key));
        if falls && last == 1 && numbering == Numbering::RowNumber {
            window.arrival.get_or_insert(Arrival::LatestFirst);
        }
        let rows = self.analytics(input, window, self[call].at)?;
        let rows = self.with_calcs(rows, calcs)?;
        self.plain_filter(rows, condition.clone(), at).map(Some)
    }

    /// Builds `calcs`, of which the topmost is first, again over `rows`.
    fn with_calcs(&mut self, mut rows: RelId, calcs: &[RelId]) -> Result<RelId> {
        for &step in calcs.iter().rev() {
            let (Calc { filter, outputs }, _) = self.as_calc(step);
            let names = self[step].columns.iter().map(|column| column.name.clone());
            rows = self.calc(rows, filter, names.zip(outputs).collect(), self[step].at)?;
        }
        Ok(rows)
    }

    /// The calcs from `rows` downwards, and the step under them.
    fn calcs_below(&self, mut rows: RelId) -> (Vec<RelId>, RelId) {
        let mut calcs = Vec::new();
        while self[rows].as_step::<Calc>().is_some() {
            calcs.push(rows);
            rows = self[rows].inputs[0];
        }
        (calcs, rows)
    }

    /// The column under `calcs` that they pass on as `output`.
    fn origin(&self, calcs: &[RelId], output: usize) -> Option<usize> {
        calcs
            .iter()
            .try_fold(output, |output, &calc| position(&self[calc].as_step::<Calc>()?.outputs[output]))
    }

    /// What `condition`, over `calcs`, says of the column `rank` under them.
    fn range(&self, calcs: &[RelId], rank: usize, condition: &Expr) -> Result<Range> {
        let is_rank = |expr: &Expr| position(expr).and_then(|it| self.origin(calcs, it)) == Some(rank);
        let is_ranked = |output| self.origin(calcs, output).is_some_and(|origin| origin < rank);
        let mut range = Range::default();
        let mut computed = None;
        for conjunct in split_conjunction(condition) {
            let comparison = match conjunct {
                Expr::BinaryExpr(BinaryExpr { left, op, right }) if is_rank(left) => Some((*op, &**right)),
                Expr::BinaryExpr(BinaryExpr { left, op, right }) if is_rank(right) => {
                    op.swap().map(|op| (op, &**left))
                }
                _ => None,
            };
            match comparison {
                Some((op, Expr::Literal(ScalarValue::Int64(Some(bound)), _))) if range.narrow(op, *bound) => {
                    continue;
                }
                Some((op @ (Operator::Lt | Operator::LtEq | Operator::Eq), bound))
                    if !bound.is_volatile() && positions([bound]).into_iter().all(is_ranked) =>
                {
                    computed = Some((range.rest.len(), op, bound));
                }
                _ => {}
            }
            range.rest.push(conjunct.clone());
        }
        if let Some((index, op, bound)) = computed.filter(|_| range.last.is_none()) {
            let origin = |output| Ok(column(self.origin(calcs, output).unwrap_or(output)));
            range.computed_last = Some(replace_columns(bound.clone(), origin)?);
            if op == Operator::LtEq {
                range.rest.remove(index);
            }
        }
        Ok(range)
    }

    /// Within a window, keep-last deduplication differs from a Top-1 only in how `ranks` break ties. No
    /// watermark closes a window of processing time, so its bounds are keys like any other.
    fn kind_of(&self, rows: RelId, ranks: &mut Ranks) -> Kind {
        let by_time = match ranks.order[..] {
            [key] if ranks.last == LastRank::Constant(1) && self.is_event_time(rows, key) => Some(key),
            _ => None,
        };
        if let Some(bounds) = self.bounds(rows, &ranks.keys).filter(|it| !it.windows.processing_time) {
            ranks.latest_first |= by_time.is_some_and(|key| key.descending);
            return Kind::Window { end: bounds.end, windows: bounds.windows };
        }
        match by_time.filter(|key| self[rows].columns[key.column].role.is_time_attribute()) {
            Some(key) if key.descending => Kind::Latest,
            Some(_) => Kind::Earliest,
            None => Kind::Plain,
        }
    }

    /// Also true of the time that a window function was given, which it passes on as a plain column.
    fn is_event_time(&self, rows: RelId, key: SortKey) -> bool {
        let (calcs, below) = self.calcs_below(rows);
        let window = self[below].as_step::<Window>();
        self[rows].columns[key.column].role.is_time_attribute()
            || window.is_some_and(|window| self.origin(&calcs, key.column) == Some(window.time))
    }
}

/// The greatest rank that passes, if `condition` lists them with IN or OR.
fn last_listed(condition: &Expr, is_rank: &impl Fn(&Expr) -> bool) -> Option<usize> {
    let rank = |expr: &Expr| match expr {
        Expr::Literal(ScalarValue::Int64(Some(rank)), _) => usize::try_from(*rank).ok(),
        _ => None,
    };
    let last = |alternative: &Expr| match alternative {
        Expr::InList(test) if !test.negated && is_rank(&test.expr) => {
            test.list.iter().try_fold(0, |last, listed| Some(rank(listed)?.max(last)))
        }
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq | Operator::Lt | Operator::LtEq, right })
            if is_rank(left) =>
        {
            rank(right)
        }
        _ => None,
    };
    split_binary(condition, Operator::Or).into_iter().try_fold(0, |all, it| Some(last(it)?.max(all)))
}

impl Range {
    /// Takes in `rank op bound`. False if that is no bound.
    fn narrow(&mut self, op: Operator, bound: i64) -> bool {
        let bound = usize::try_from(bound).unwrap_or(0);
        let before = bound.saturating_sub(1);
        let (skipped, last) = match op {
            Operator::Eq => (before, Some(bound)),
            Operator::Lt => (0, Some(before)),
            Operator::LtEq => (0, Some(bound)),
            Operator::Gt => (bound, None),
            Operator::GtEq => (before, None),
            _ => return false,
        };
        self.skipped = self.skipped.max(skipped);
        self.last = self.last.into_iter().chain(last).min();
        true
    }
}
