//! Expressions beside their types and their values on three rows, of which the last is all NULL.

mod library;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use datafusion_expr::ExprSchemable;
use expect_test::expect_file;
use weir_dataflow::types::sql_name;

use super::functions::{Function, GROUPS};
use super::{Session, cast, compile, scalar_names};
use crate::bind::Scope;
use crate::parse::ast::{ColumnKind, StatementKind};
use crate::rel::{self, Column};

const COLUMNS: [(&str, &str, [&str; 2]); 8] = [
    ("i", "INT", ["7", "0"]),
    ("d", "DECIMAL(10, 2)", ["12.35", "-0.05"]),
    ("f", "DOUBLE", ["1e10", "'NaN'"]),
    ("s", "STRING", ["'42'", "'Zoë x'"]),
    ("t", "TIMESTAMP(3)", ["'2024-01-31 10:15:30.5'", "'2024-07-01 00:00:00'"]),
    ("r", "ROW<a INT, b ARRAY<STRING>>", ["ROW(1, ARRAY['p', NULL])", "ROW(NULL, ARRAY['q'])"]),
    ("a", "ARRAY<INT>", ["ARRAY[3, NULL, 1, 3]", "ARRAY[0]"]),
    (
        "j",
        "STRING",
        [
            r#"'{"b":{"z":1.50,"a":[1,null,"x"]},"n":null,"e":1e3,"i":7,"t":true,"l":[{"p":1,"q":"u"},{"p":5},{"q":"v","p":9.5}]}'"#,
            r#"'[1,[2,3],{"b":4}] x'"#,
        ],
    ),
];

struct Rows {
    scope: Scope,
    columns: Vec<Column>,
    batch: RecordBatch,
}

impl Rows {
    fn of(arrays: Vec<(&str, ArrayRef)>) -> Self {
        let column =
            |(name, array): &(&str, ArrayRef)| Column::new((*name).into(), array.data_type().clone());
        let columns: Vec<_> = arrays.iter().map(column).collect();
        let scope = Scope::new(&Session::new("Europe/Berlin").unwrap(), "rows", &columns).unwrap();
        let schema = rel::schema(&columns).unwrap().inner().clone();
        let batch = RecordBatch::try_new(schema, arrays.into_iter().map(|(_, array)| array).collect());
        Self { scope, columns, batch: batch.unwrap() }
    }

    fn sample() -> Self {
        let places =
            Self::of(vec![("n", std::sync::Arc::new(arrow::array::Int32Array::from(vec![0, 1, 2])))]);
        let column = |(name, kind, [a, b]): (&'static str, &str, [&str; 2])| {
            let sql = format!("CASE n WHEN 0 THEN CAST({a} AS {kind}) WHEN 1 THEN CAST({b} AS {kind}) END");
            (name, places.evaluate(&sql).unwrap())
        };
        Self::of(COLUMNS.map(column).into())
    }

    fn evaluate(&self, sql: &str) -> Result<ArrayRef, String> {
        let script = crate::parse::script(&format!("CREATE TABLE t (c AS {sql})"), crate::error::START)
            .map_err(|it| it.message)?;
        let StatementKind::CreateTable(table) = &script[0].kind else { panic!("{sql}") };
        let ColumnKind::Computed(parsed) = &table.elements.columns[0].kind else { panic!("{sql}") };
        let (expr, schema) =
            (self.scope.scalar(&parsed.expr).map_err(|it| it.message)?, rel::schema(&self.columns).unwrap());
        let planned = expr.get_type(&schema).map_err(|it| it.to_string())?;
        let values = compile(&expr, &schema).unwrap().evaluate(&self.batch).map_err(|it| it.message)?;
        assert_eq!((values.data_type(), values.len()), (&planned, 3), "{sql}");
        Ok(values)
    }
}

/// Each line is `expression => TYPE: value | value | value`, or `expression => error: part of it`.
fn check(table: &str) {
    let rows = Rows::sample();
    let mistake = |line: &str| {
        let (sql, expected) = line.trim().split_once(" => ").unwrap();
        let found = match rows.evaluate(sql) {
            Ok(values) => {
                let texts = cast::to_text(&values, Default::default()).unwrap();
                let texts = Vec::from_iter(texts.as_string::<i32>().iter().map(|it| it.unwrap_or("NULL")));
                format!("{}: {}", sql_name(values.data_type()), texts.join(" | "))
            }
            Err(error) if expected.strip_prefix("error: ").is_some_and(|it| error.contains(it)) => {
                return None;
            }
            Err(error) => error,
        };
        (found != expected).then(|| format!("{sql}\n  expected {expected}\n  found    {found}\n"))
    };
    let mistakes: String = table.lines().filter_map(mistake).collect();
    assert!(mistakes.is_empty(), "\n{mistakes}");
}

#[test]
fn numbers_follow_java() {
    check(
        "i + 2147483647 => INT: -2147483642 | 2147483647 | NULL
         -i / 2 => INT: -3 | 0 | NULL
         -i % 4 => INT: -3 | 0 | NULL
         i * 3000000000 => BIGINT: 21000000000 | 0 | NULL
         1 / i => error: zero
         1e0 / i => DOUBLE: 0.14285714285714285 | Infinity | NULL
         d * 0.908 => DECIMAL(15, 5): 11.21380 | -0.04540 | NULL
         d / 3 => DECIMAL(21, 13): 4.1166666666667 | -0.0166666666667 | NULL
         ROUND(d, 1) => DECIMAL(10, 1): 12.4 | -0.1 | NULL
         f = f => BOOLEAN: TRUE | FALSE | NULL
         CASE -CAST(i AS DOUBLE) WHEN 0 THEN 'zero' END => STRING: NULL | zero | NULL
         f > 0 => BOOLEAN: TRUE | FALSE | NULL",
    );
}

#[test]
fn casts() {
    check(
        "CAST(d AS INT) => INT: 12 | 0 | NULL
         CAST(d AS DECIMAL(2, 1)) => DECIMAL(2, 1): NULL | -0.1 | NULL
         CAST(i + 250 AS TINYINT) => TINYINT: 1 | -6 | NULL
         CAST(f AS STRING) => STRING: 1.0E10 | NaN | NULL
         CAST(r AS STRING) => STRING: (1, [p, NULL]) | (NULL, [q]) | NULL
         CAST(s AS VARCHAR(3)) => STRING: 42 | Zoë | NULL
         TRY_CAST(s AS INT) => INT: 42 | NULL | NULL
         CAST(s AS INT) => error: cannot cast 'Zoë x' to INT
         CAST(t AS BIGINT) => error: use UNIX_TIMESTAMP",
    );
}

#[test]
fn logic_has_three_values_and_skips_what_it_does_not_need() {
    check(
        "i > 0 OR TRUE => BOOLEAN: TRUE | TRUE | TRUE
         i IN (7, NULL) => BOOLEAN: TRUE | NULL | NULL
         i NOT BETWEEN 1 AND 7.5 => BOOLEAN: FALSE | TRUE | NULL
         i IS DISTINCT FROM 0 => BOOLEAN: TRUE | FALSE | TRUE
         i <> 0 AND 14 / i = 2 => BOOLEAN: TRUE | FALSE | NULL
         i = 0 OR 14 / i = 2 => BOOLEAN: TRUE | TRUE | NULL
         CASE WHEN i <> 0 THEN 14 / i ELSE -1 END => INT: 2 | -1 | -1
         CASE WHEN i > 9 THEN 1 / 0 END => INT: NULL | NULL | NULL
         COALESCE(i, CAST(s AS INT), 5) => INT: 7 | 0 | 5
         GREATEST(i, 3) => INT: 7 | 3 | NULL
         i = s => error: cannot apply = to (INT, STRING)",
    );
}

#[test]
fn texts_and_nested_values() {
    check(
        "UPPER(s) || '!' => STRING: 42! | ZOË X! | NULL
         CONCAT_WS('-', 'a', s) => STRING: a-42 | a-Zoë x | a
         SUBSTRING(s FROM -3 FOR 1) => STRING:  | ë | NULL
         s LIKE 'Zo_ %' => BOOLEAN: FALSE | TRUE | NULL
         SPLIT_INDEX(s, ' ', 1) => STRING: NULL | x | NULL
         REGEXP_INSTR(U&'\\+01F5FC' || s, '2|x') => INT: 4 | 7 | NULL
         r.a => INT: 1 | NULL | NULL
         r.b[i - 6] => STRING: p | NULL | NULL
         MAP['42', i][s] => INT: 7 | NULL | NULL
         r.c => error: has no field `c`",
    );
}

#[test]
fn times_in_the_session_zone() {
    check(
        "t + INTERVAL '1' MONTH => TIMESTAMP(3): 2024-02-29 10:15:30.500 | 2024-08-01 00:00:00.000 | NULL
         t - INTERVAL '0.5' SECOND => TIMESTAMP(3): 2024-01-31 10:15:30.000 | 2024-06-30 23:59:59.500 | NULL
         FLOOR(t TO HOUR) => TIMESTAMP(3): 2024-01-31 10:00:00.000 | 2024-07-01 00:00:00.000 | NULL
         CAST(t AS TIMESTAMP_LTZ(3)) => TIMESTAMP_LTZ(3): 2024-01-31 09:15:30.500 | 2024-06-30 22:00:00.000 | NULL
         DATE_FORMAT(t, 'yyyy-MM-dd HH:mm') => STRING: 2024-01-31 10:15 | 2024-07-01 00:00 | NULL
         HOUR(TO_TIMESTAMP_LTZ(i, 0)) => BIGINT: 1 | 1 | NULL
         UNIX_TIMESTAMP('2024-10-27 02:30:00') + i => BIGINT: 1729992607 | 1729992600 | NULL
         t < '2024-02-01' => BOOLEAN: TRUE | FALSE | NULL
         DATE '2023-02-29' => error: is not a DATE",
    );
}

#[test]
fn every_function_refuses_its_arguments_or_gives_the_type_that_was_planned() {
    let (rows, any, common) = (Rows::sample(), ["i", "d", "f", "s", "t", "r.b", "NULL"], ["i", "s", "NULL"]);
    let mut lists = Vec::from(any.map(str::to_owned));
    lists.extend(any.iter().flat_map(|a| any.map(|b| format!("{a}, {b}"))));
    lists.extend(common.iter().flat_map(|a| common.map(|b| format!("s, {a}, {b}"))));
    let calls =
        scalar_names().into_iter().flat_map(|name| lists.iter().map(move |it| format!("{name}({it})")));
    assert!(calls.filter(|call| rows.evaluate(call).is_ok()).count() > 500);
}

#[test]
fn the_manual_lists_every_function() {
    let mut page = String::from(
        "# Functions\n\n\
         <!-- Generated from the tables in worker/sql/src/expr: UPDATE_EXPECT=1 cargo test -p weir-sql -->\n\n\
         Unless its line says otherwise, a scalar function gives NULL if an argument is NULL.\n",
    );
    let listed = |functions: &[Function]| Vec::from_iter(functions.iter().map(|it| (it.signature, it.doc)));
    let groups = GROUPS.iter().map(|(title, functions)| (*title, listed(functions)));
    for (title, functions) in groups.chain([
        ("Aggregate functions", super::aggregate::documented()),
        ("With OVER only", super::over::DOCUMENTED.into()),
    ]) {
        page += &format!("\n## {title}\n\n| Form | Result |\n| --- | --- |\n");
        for (signature, doc) in functions {
            let [form, result] = [signature, doc].map(|text| text.replace('|', r"\|"));
            page += &format!("| `{form}` | {result} |\n");
        }
    }
    expect_file!["../../../../docs/functions.md"].assert_eq(&page);
}
