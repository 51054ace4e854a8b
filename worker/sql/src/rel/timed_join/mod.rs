//! Joins whose state time bounds: which kind a condition asks for, and what that kind needs of its inputs.
//!
//! A condition names the left input's columns, and after them the right one's. So does a result, but
//! for a semi or anti join, which has only the left.

mod filter;
mod interval;
mod lookup;
mod step;

use arrow::datatypes::DataType;
use datafusion_expr::Expr;
use sqlparser::tokenizer::Location;
use weir_dataflow::types::sql_name;
use weir_operators::join::JoinKind;

use self::step::Method;
use super::join::{Key, conjuncts};
use super::{RelId, Rels, Role, column, position, positions};
use crate::error::{Result, SqlError};

impl Rels {
    /// An interval join or a window join, if `condition` makes it one.
    pub(super) fn timed_join(
        &mut self,
        mut inputs: [RelId; 2],
        kind: JoinKind,
        condition: &Expr,
        at: Location,
    ) -> Result<Option<RelId>> {
        let mut conjuncts = conjuncts(condition);
        // In batch mode the bounds of windows are keys like any other, and the clock bounds no state.
        let mut found = if self.is_batch() { None } else { self.same_windows(inputs, &conjuncts, at)? };
        // Flink runs these as regular joins, in which a late row still finds its match.
        if found.is_none() && !matches!(kind, JoinKind::Semi | JoinKind::Anti) {
            found = interval::take(&mut conjuncts, inputs.map(|input| &self[input].columns[..]));
        }
        let Some((method, times)) = found else { return Ok(None) };
        if self.is_batch() {
            // A row without a time has no partner, and only the hash join could pad it.
            if kind != JoinKind::Inner || matches!(method, Method::ProcessingTime(_)) {
                return Ok(None);
            }
            for (input, time) in inputs.iter_mut().zip(times) {
                *input = self.filter(*input, column(time).is_not_null(), at)?;
            }
        }
        self.add_timed(inputs, kind, method, times, conjuncts, at).map(Some)
    }

    /// The windows and the columns of their ends, if `conjuncts` equate both bounds of like windows.
    fn same_windows(
        &self,
        inputs: [RelId; 2],
        conjuncts: &[Expr],
        at: Location,
    ) -> Result<Option<(Method, [usize; 2])>> {
        let keys = conjuncts.iter().filter_map(|conjunct| Key::of(conjunct, self[inputs[0]].columns.len()));
        let equal: Vec<_> =
            keys.filter_map(|key| Some([position(&key.sides[0])?, position(&key.sides[1])?])).collect();
        let bounds =
            [0, 1].map(|side| self.bounds(inputs[side], &Vec::from_iter(equal.iter().map(|it| it[side]))));
        let [Some(left), Some(right)] = bounds else { return Ok(None) };
        let ends = [left.end, right.end];
        if left.windows != right.windows
            || !equal.contains(&[left.start, right.start])
            || !equal.contains(&ends)
        {
            return Ok(None);
        }
        if left.windows.processing_time {
            let message =
                "windows of processing time cannot be joined; use windows of event time, or an interval join";
            return Err(SqlError::new(at, message));
        }
        Ok(Some((Method::Window(left.windows), ends)))
    }

    /// `FOR SYSTEM_TIME AS OF as_of`, which names a column of the left input.
    pub fn temporal_join(
        &mut self,
        inputs: [RelId; 2],
        kind: JoinKind,
        as_of: Expr,
        condition: Expr,
        at: Location,
    ) -> Result<RelId> {
        let refuse = |message: &str| Err(SqlError::new(at, message));
        if !matches!(kind, JoinKind::Inner | JoinKind::Left) {
            return refuse("FOR SYSTEM_TIME AS OF takes only JOIN or LEFT JOIN");
        }
        let inputs = [inputs[0], self.without_net(inputs[1], at)?];
        let [left, right] = inputs.map(|input| &self[input]);
        let time = match position(&as_of).map(|time| (time, left.columns[time].role)) {
            Some((_, Role::ProcessingTime | Role::LookupTime)) => {
                return self.lookup_join(inputs, kind, as_of, condition, at);
            }
            Some((time, _)) if self.is_time(&left.columns[time]) => time,
            _ => {
                return refuse(
                    "FOR SYSTEM_TIME AS OF needs a time attribute of the left table: \
                     the column of its WATERMARK, or one that is PROCTIME()",
                );
            }
        };
        let Some(primary_key) = right.upsert_keys.iter().min_by_key(|key| key.len()) else {
            return refuse(
                "the versioned table of a temporal join needs a primary key; declare one, \
                 or keep the last row of each key with ROW_NUMBER() in a view",
            );
        };
        let Some(version) = right.columns.iter().position(|column| column.role.is_time_attribute()) else {
            return refuse(
                "the versioned table of a temporal join needs a row time attribute; \
                 declare a WATERMARK, and keep its column in any view between",
            );
        };
        let types = [&left.columns[time].data_type, &right.columns[version].data_type];
        if is_local(types[0]) != is_local(types[1]) {
            let [left, right] = types.map(sql_name);
            return refuse(&format!(
                "a temporal join needs the same rowtime type on both sides, not {left} and {right}"
            ));
        }
        let mut conjuncts = conjuncts(&condition);
        let keys = conjuncts.iter().filter_map(|conjunct| Key::of(conjunct, left.columns.len()));
        let compared: Vec<_> = keys.filter_map(|key| position(uncast(&key.sides[1]))).collect();
        if !right.upsert_keys.iter().any(|key| key.iter().all(|column| compared.contains(column))) {
            let names: Vec<_> =
                primary_key.iter().map(|&column| right.columns[column].name.as_str()).collect();
            let refusal = format!(
                "a temporal join must compare the whole primary key ({}) of the versioned table; \
                 add an equality with the left table for each of its columns",
                names.join(", ")
            );
            return self.unkeyed(inputs, kind, (as_of, condition), refusal, at);
        }
        let width = left.columns.len() + right.columns.len();
        if let Some(versions) = self.all_versions(inputs[1], version, at)? {
            conjuncts.push(column(width));
            let method = Method::Temporal { is_filtered: false };
            let rows = self.add_timed([inputs[0], versions], kind, method, [time, version], conjuncts, at)?;
            return self.select_columns(rows, 0..width, at);
        }
        let (calc, base) = self.as_calc(inputs[1]);
        let read = positions(&calc.filter);
        let is_filtered = !read.is_empty()
            && !self[base].upsert_keys.iter().any(|key| read.iter().all(|it| key.contains(it)));
        let inputs = [inputs[0], self.with_timed_deletes(inputs[1], at)?];
        self.add_timed(inputs, kind, Method::Temporal { is_filtered }, [time, version], conjuncts, at)
    }
}

fn is_local(time: &DataType) -> bool {
    matches!(time, DataType::Timestamp(_, Some(_)))
}

/// What is cast, if `expr` is a cast, and otherwise `expr`.
pub(super) fn uncast(expr: &Expr) -> &Expr {
    match expr {
        Expr::ScalarFunction(call) if call.name().starts_with("CAST AS ") => &call.args[0],
        _ => expr,
    }
}
