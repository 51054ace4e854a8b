use arrow::datatypes::DataType::{Int32, Utf8};
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use weir_operators::NetRows;

use crate::bounded::run;
use crate::harness::Input;
use crate::rows::{cell, materialize, schema};

#[test]
fn changes_in_any_order_leave_the_rows_that_they_add_up_to() {
    let input = [Input { schema: schema([Int32, Utf8]), keys: vec![0, 1] }];
    let net = NetRows::new("t", input[0].schema.clone()).unwrap();
    for seed in 0..20 {
        let (random, mut changes) = (&mut StdRng::seed_from_u64(seed), Vec::new());
        for _ in 0..150 {
            let number = Some(random.random_range(0..25)).filter(|&number| number > 0);
            let row = format!("{} | {}", cell(number), random.random_range('a'..='b'));
            changes.push(format!("+U | {row}"));
            changes.extend(random.random_bool(0.6).then(|| format!("-D | {row}")));
        }
        let expected = materialize(&changes);
        changes.shuffle(random);
        let result = run(&net, &input, &[changes], random);
        assert!(result.iter().all(|line| line.starts_with("+I")));
        assert_eq!(materialize(&result), expected, "seed {seed}");
    }
}
