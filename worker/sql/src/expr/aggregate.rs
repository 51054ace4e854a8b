//! The aggregate functions, as far as planning needs them.
//!
//! Invariant: the result types are those of the operator that will compute them.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion_common::{Result, internal_err, plan_err};
use datafusion_expr::function::AccumulatorArgs;
use datafusion_expr::{Accumulator, AggregateUDF, AggregateUDFImpl, Signature, Volatility};
use weir_dataflow::types::sql_name;
use weir_operators::AggregateFunction as F;
use weir_operators::aggregate::{Fractions, UserAggregate};

use super::kernel::{any_arguments, plan_error};

/// A signature, a line of documentation, and the function with its default constants. Those that have
/// none are computed from the number of the grouping set.
type Entry = (&'static str, &'static str, Option<F>);

fn entries() -> Vec<Entry> {
    let f = |signature, doc, function| (signature, doc, Some(function));
    vec![
        f("COUNT(* | value, ...)", "The number of rows in which no value is NULL.", F::Count),
        f(
            "APPROX_COUNT_DISTINCT(value)",
            "COUNT(DISTINCT value). It is exact, where Flink estimates. Only in batch mode.",
            F::Count,
        ),
        f("SUM(number)", "Integers wrap around, and a DECIMAL that overflows is NULL.", F::Sum),
        f("SUM0(number)", "SUM, but 0 for no rows.", F::Sum0),
        f("$SUM0(number)", "SUM0. The name needs backticks.", F::Sum0),
        f("MIN(value)", "The least value.", F::Min),
        f("MAX(value)", "The greatest value.", F::Max),
        f("AVG(number)", "The mean. That of integers is truncated.", F::Avg),
        f("VAR_POP(number)", "The variance of the population, in the type of AVG.", F::VarPop),
        f("VAR_SAMP(number)", "The variance of the sample; NULL for one row.", F::VarSamp),
        f("VARIANCE(number)", "VAR_SAMP.", F::VarSamp),
        f("STDDEV_POP(number)", "The square root of VAR_POP.", F::StddevPop),
        f("STDDEV_SAMP(number)", "The square root of VAR_SAMP.", F::StddevSamp),
        f("STDDEV(number)", "STDDEV_SAMP.", F::StddevSamp),
        f(
            "PERCENTILE(number, fraction [, frequency])",
            "The exact, interpolated percentile. An array of fractions gives an array.",
            F::Percentile(Fractions::One(0)),
        ),
        f("FIRST_VALUE(value)", "The first value to arrive that is not NULL.", F::FirstValue),
        f("LAST_VALUE(value)", "The last value to arrive that is not NULL.", F::LastValue),
        f("SINGLE_VALUE(value)", "The value of the only row. A second row fails the job.", F::SingleValue),
        f(
            "LISTAGG(text [, separator])",
            "The texts in order, by default with commas.",
            F::ListAgg(",".into()),
        ),
        f("ARRAY_AGG(value) [IGNORE NULLS]", "The values in order; NULL for no rows.", F::ArrayAgg),
        f("COLLECT(value)", "A MULTISET of the values that are not NULL.", F::Collect),
        f(
            "JSON_ARRAYAGG(value [{NULL | ABSENT} ON NULL])",
            "A JSON array of the values, by default without NULLs.",
            F::JsonArrayAgg,
        ),
        f(
            "JSON_OBJECTAGG([KEY] text VALUE value [{NULL | ABSENT} ON NULL])",
            "A JSON object, by default with NULLs. A repeated key fails the job.",
            F::JsonObjectAgg,
        ),
        ("GROUPING(key, ...)", "One bit for each key, set if the row's grouping set leaves it out.", None),
        ("GROUPING_ID(key, ...)", "GROUPING.", None),
        ("GROUP_ID()", "The number of equal grouping sets before that of the row.", None),
    ]
}

fn name_in(signature: &str) -> String {
    signature.split('(').next().unwrap_or_default().to_lowercase()
}

fn entry(name: &str) -> Option<Entry> {
    entries().into_iter().find(|(signature, ..)| name_in(signature) == name)
}

/// For `ContextProvider::get_aggregate_meta`. Names are in lower case, and `COUNT(*)` is `count(1)`.
pub fn aggregate_function(name: &str) -> Option<Arc<AggregateUDF>> {
    let ((usage, _, function), signature) = (entry(name)?, any_arguments(Volatility::Immutable));
    Some(Arc::new(Aggregate { name: name.into(), usage, function, signature }.into()))
}

/// The same for a job's own function.
pub fn user_aggregate(function: &Arc<UserAggregate>) -> Arc<AggregateUDF> {
    let (name, function) = (function.name.to_lowercase(), Some(F::User(function.clone())));
    Arc::new(Aggregate { name, usage: "", function, signature: any_arguments(Volatility::Immutable) }.into())
}

pub fn aggregate_names() -> Vec<String> {
    entries().iter().map(|(signature, ..)| name_in(signature)).collect()
}

/// What an operator computes for `name`, with its default constants.
pub fn operator_function(name: &str) -> Option<F> {
    entry(name)?.2
}

#[cfg(test)]
pub fn documented() -> Vec<(&'static str, &'static str)> {
    entries().into_iter().map(|(signature, doc, _)| (signature, doc)).collect()
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Aggregate {
    name: String,
    usage: &'static str,
    function: Option<F>,
    signature: Signature,
}

impl AggregateUDFImpl for Aggregate {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, given: &[DataType]) -> Result<DataType> {
        let result = match (&self.function, given) {
            (Some(F::User(function)), _) => {
                super::user::check_arguments(&function.name, &function.parameters, given)?;
                Ok(function.result.clone())
            }
            (None, _) if given.is_empty() == (self.name == "group_id") => Ok(DataType::Int64),
            (Some(F::Percentile(one)), [value, fractions, frequency @ ..]) if frequency.len() < 2 => {
                let fractions = if fractions.is_nested() { Fractions::Many(Vec::new()) } else { one.clone() };
                F::Percentile(fractions).result_type(&[std::slice::from_ref(value), frequency].concat())
            }
            (Some(function @ F::ListAgg(_)), [_, DataType::Utf8]) => function.result_type(&given[..1]),
            (Some(function @ F::Count), _) | (Some(function @ F::JsonObjectAgg), [_, _]) => {
                function.result_type(given)
            }
            (Some(function), [_]) if !matches!(function, F::Percentile(_)) => function.result_type(given),
            _ => {
                let (name, given) = (self.name.to_uppercase(), Vec::from_iter(given.iter().map(sql_name)));
                return plan_err!("cannot apply {name} to ({}); write {}", given.join(", "), self.usage);
            }
        };
        result.map_err(plan_error)
    }

    /// The binder judges it, since a call with OVER is not asked.
    fn supports_null_handling_clause(&self) -> bool {
        true
    }

    fn accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        internal_err!("{} is computed by a stream operator", self.name)
    }
}
