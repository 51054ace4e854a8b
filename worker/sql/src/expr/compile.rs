//! Makes a planned expression executable, as one of DataFusion's physical expressions.
//!
//! Invariant: an operand that can fail sees only the rows on which Flink would evaluate it. One that
//! cannot fail is evaluated on all rows, which is cheaper than selecting some.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, RecordBatchOptions};
use arrow::compute::kernels::boolean::{and_kleene, is_null, not, or_kleene};
use arrow::datatypes::{ArrowPrimitiveType, DataType, Float32Type, Float64Type};
use datafusion_common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion_common::{Column, DFSchema};
use datafusion_expr::execution_props::ExecutionProps;
use datafusion_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion_expr::{BinaryExpr, Expr, ExprSchemable, Operator};
use datafusion_physical_expr::{PhysicalExpr, create_physical_expr};
use weir_dataflow::{Expression, Result};

use super::cast::field;
use super::functions::first_present;
use super::kernel::{Args, Bound, Value, job_error, plan_error};
use super::planner::{field_access, find_field, type_of};
use super::rows::{Rows, natives};
use super::show::show;

type Planned<T> = datafusion_common::Result<T>;

/// Columns and fields are looked up in `schema` by name.
pub fn compile(expr: &Expr, schema: &DFSchema) -> Result<Arc<dyn Expression>> {
    let lowered = expr.clone().transform_up(|expr| lower(expr, schema).map(Transformed::yes)).data();
    let physical = lowered.and_then(|lowered| physical(&lowered, schema)).map_err(job_error)?;
    Ok(Arc::new(Compiled { sql: show(expr), physical }))
}

struct Compiled {
    sql: String,
    physical: Arc<dyn PhysicalExpr>,
}

impl Expression for Compiled {
    fn evaluate(&self, rows: &RecordBatch) -> Result<ArrayRef> {
        let result = self.physical.evaluate(rows).and_then(|value| value.into_array(rows.num_rows()));
        result.map_err(job_error)
    }
}

impl std::fmt::Debug for Compiled {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.sql)
    }
}

fn physical(expr: &Expr, schema: &DFSchema) -> Planned<Arc<dyn PhysicalExpr>> {
    create_physical_expr(expr, schema, &ExecutionProps::new(), &PhysicalPlanningContext::default())
}

/// Replaces the nodes that DataFusion would evaluate differently from Flink.
fn lower(expr: Expr, schema: &DFSchema) -> Planned<Expr> {
    if let Some((row, name)) = field_access(&expr) {
        let row_type = type_of(row, schema)?;
        let (at, result) = find_field(&row_type, name).map_err(plan_error)?;
        let read =
            Bound::new(format!(".{name}"), result.clone(), move |args| field(args[0].array.as_struct(), at));
        return Ok(read.call(vec![row.clone()]));
    }
    match expr {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) if op.is_logic_operator() && can_fail(&right) => {
            lazily(if op == Operator::And { Lazy::And } else { Lazy::Or }, *left, &right, schema)
        }
        Expr::BinaryExpr(BinaryExpr { left, op, right })
            if op.returns_null_on_null() && type_of(&left, schema)?.is_floating() =>
        {
            let kernel = move |args: &Args| match args[0].array.data_type() {
                DataType::Float32 => compare_floats::<Float32Type>(args, op),
                _ => compare_floats::<Float64Type>(args, op),
            };
            Ok(Bound::new(op.to_string(), DataType::Boolean, kernel).call(vec![*left, *right]))
        }
        Expr::ScalarFunction(call) if call.name() == "COALESCE" && call.args.iter().skip(1).any(can_fail) => {
            let rest = &call.args[1..];
            rest.iter()
                .try_fold(call.args[0].clone(), |first, next| lazily(Lazy::Coalesce, first, next, schema))
        }
        other => Ok(other),
    }
}

pub fn can_fail(expr: &Expr) -> bool {
    let fails = |part: &Expr| match part {
        Expr::ScalarFunction(call) => Bound::of(&call.func).is_none_or(|bound| bound.fallible),
        _ => false,
    };
    expr.exists(|part| Ok(fails(part))).unwrap_or(true)
}

/// Arrow orders floats totally. In Java, NaN is neither less than, equal to nor greater than anything.
fn compare_floats<T: ArrowPrimitiveType<Native: PartialOrd>>(args: &Args, op: Operator) -> Result<ArrayRef> {
    let (left, right) = (natives::<T>(&args[0]), natives::<T>(&args[1]));
    let each = |holds: fn(&T::Native, &T::Native) -> bool| {
        let values =
            arrow::buffer::BooleanBuffer::collect_bool(args.rows, |row| holds(&left(row), &right(row)));
        Arc::new(BooleanArray::new(values, Rows::of(args).into_nulls()))
    };
    Ok(match op {
        Operator::Lt => each(PartialOrd::lt),
        Operator::LtEq => each(PartialOrd::le),
        Operator::Gt => each(PartialOrd::gt),
        Operator::GtEq => each(PartialOrd::ge),
        Operator::Eq => each(PartialEq::eq),
        _ => each(PartialEq::ne),
    })
}

#[derive(Clone, Copy, Debug)]
enum Lazy {
    And,
    Or,
    Coalesce,
}

impl Lazy {
    /// The rows whose result the first operand leaves open.
    fn open_rows(self, first: &ArrayRef) -> Result<BooleanArray> {
        Ok(match self {
            Self::And => or_kleene(first.as_boolean(), &is_null(first)?)?,
            Self::Or => or_kleene(&not(first.as_boolean())?, &is_null(first)?)?,
            Self::Coalesce => is_null(first)?,
        })
    }

    fn combine(self, first: ArrayRef, second: ArrayRef) -> Result<ArrayRef> {
        Ok(match self {
            Self::And => Arc::new(and_kleene(first.as_boolean(), second.as_boolean())?),
            Self::Or => Arc::new(or_kleene(first.as_boolean(), second.as_boolean())?),
            Self::Coalesce => first_present(first, &Value { array: second, constant: false })?,
        })
    }
}

/// A call that takes `first` and the columns of `second`, and evaluates `second` itself.
fn lazily(lazy: Lazy, first: Expr, second: &Expr, schema: &DFSchema) -> Planned<Expr> {
    let mut columns: Vec<Column> = second.column_refs().into_iter().cloned().collect();
    columns.sort();
    let columns: Vec<Expr> = columns.into_iter().map(Expr::Column).collect();
    let fields = columns.iter().map(|column| column.to_field(schema)).collect::<Planned<_>>()?;
    let inputs = DFSchema::new_with_metadata(fields, HashMap::<String, String>::new())?;
    let (name, second) = (format!("{lazy:?} {second}"), physical(second, &inputs)?);
    let bound = Bound::new(name, type_of(&first, schema)?, move |args| {
        let first = args[0].expand(args.rows)?;
        let columns = args[1..].iter().map(|column| column.array.clone()).collect();
        let options = RecordBatchOptions::new().with_row_count(Some(args.rows));
        let rows = RecordBatch::try_new_with_options(inputs.inner().clone(), columns, &options)?;
        let second = second.evaluate_selection(&rows, &lazy.open_rows(&first)?);
        lazy.combine(first, second.and_then(|second| second.into_array(args.rows)).map_err(job_error)?)
    });
    Ok(bound.fallible(true).volatile().call([first].into_iter().chain(columns).collect()))
}
