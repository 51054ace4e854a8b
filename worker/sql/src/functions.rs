//! The functions that a job brings along.
//!
//! Invariant: no name is a built-in function's, and none is given twice in any letter case. Planning never
//! calls such a function, not even on constants.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use sqlparser::ast::ObjectName;
use weir_dataflow::types::array_of;
use weir_dataflow::{Error, Result};
use weir_operators::aggregate::{Fold, UserAggregate};

use crate::expr;

/// Words that parentheses follow although they are no functions, and how they may end.
const SYNTAX: [&str; 8] = ["CUBE", "CUMULATE", "DESCRIPTOR", "HOP", "ROLLUP", "SESSION", "TUMBLE", "UNNEST"];
const SUFFIXES: [&str; 4] = ["_START", "_END", "_ROWTIME", "_PROCTIME"];

/// Takes one column for each parameter and the number of rows, and gives one result for each row.
pub type Kernel = Arc<dyn Fn(&[ArrayRef], usize) -> Result<ArrayRef> + Send + Sync>;

/// What a function does. Its arguments are cast to its parameters' types first, and may be NULL.
#[derive(Clone)]
pub enum Body {
    Scalar(Kernel),
    /// The kernel gives an ARRAY of results for each row.
    Table(Kernel),
    Aggregate(Arc<dyn Fold>),
}

/// A scalar or a table function.
#[derive(Clone)]
pub(crate) struct RowFunction {
    pub name: String,
    pub parameters: Vec<DataType>,
    pub result: DataType,
    pub kernel: Kernel,
    pub gives_table: bool,
}

/// By their names in capitals. Cloning shares them.
#[derive(Clone, Default)]
pub struct Functions {
    of_rows: Arc<BTreeMap<String, RowFunction>>,
    aggregates: Arc<BTreeMap<String, Arc<UserAggregate>>>,
}

impl Functions {
    /// For a table function, `result` is the type of one row: a ROW, or its only column.
    pub fn add(&mut self, name: &str, parameters: Vec<DataType>, result: DataType, body: Body) -> Result<()> {
        self.check_name(name)?;
        let name = name.to_uppercase();
        let (kernel, result, gives_table) = match body {
            Body::Scalar(kernel) => (kernel, result, false),
            Body::Table(kernel) => (kernel, array_of(result), true),
            Body::Aggregate(fold) => {
                let function = UserAggregate { name: name.clone(), parameters, result, fold };
                Arc::make_mut(&mut self.aggregates).insert(name, Arc::new(function));
                return Ok(());
            }
        };
        let function = RowFunction { name: name.clone(), parameters, result, kernel, gives_table };
        Arc::make_mut(&mut self.of_rows).insert(name, function);
        Ok(())
    }

    fn check_name(&self, name: &str) -> Result<()> {
        let is_word = name.starts_with(|it: char| it.is_ascii_alphabetic())
            && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
        let (upper, lower) = (name.to_uppercase(), name.to_lowercase());
        let stem = SUFFIXES.iter().find_map(|suffix| upper.strip_suffix(suffix)).unwrap_or(&upper);
        let fault = if !is_word {
            "must be a letter, and then letters, digits and `_`"
        } else if self.row_function(name).is_some() || self.aggregate(name).is_some() {
            "is given twice, and letter case does not count"
        } else if SYNTAX.contains(&stem)
            || upper == "TABLE"
            || expr::scalar_function(name).is_some()
            || expr::aggregate_function(&lower).is_some()
            || expr::over::function(&lower).is_some()
        {
            "is built in"
        } else {
            return Ok(());
        };
        Err(Error::invalid(format!("the function name `{name}` {fault}; choose another")))
    }

    pub(crate) fn row_function(&self, name: &str) -> Option<&RowFunction> {
        self.of_rows.get(&name.to_uppercase())
    }

    pub(crate) fn aggregate(&self, name: &str) -> Option<&Arc<UserAggregate>> {
        self.aggregates.get(&name.to_uppercase())
    }

    /// Whether `name` calls an aggregate function, built in or not.
    pub(crate) fn is_aggregate(&self, name: &ObjectName) -> bool {
        let name = plain_name(name).to_lowercase();
        expr::aggregate_function(&name).is_some() || self.aggregate(&name).is_some()
    }
}

/// Without its quotes. Empty if it has several parts.
pub(crate) fn plain_name(name: &ObjectName) -> &str {
    match &name.0[..] {
        [only] => only.as_ident().map_or("", |name| &name.value),
        _ => "",
    }
}

impl fmt::Debug for Functions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.of_rows.keys().chain(self.aggregates.keys())).finish()
    }
}
