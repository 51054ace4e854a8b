//! Runs one operator as a batch job would: each subtask gets its inputs whole, in the order that it asks for.

use arrow::array::BooleanArray;
use rand::RngExt;
use rand::rngs::StdRng;
use tokio::runtime::Builder;
use weir_dataflow::key::Keys;
use weir_dataflow::{Batch, InputSize, MaxParallelism, OperatorFactory};

use crate::harness::{Input, Setup, context};
use crate::rows;

/// With random memory, parallelism and batch cuts.
pub fn run(
    factory: &dyn OperatorFactory,
    inputs: &[Input],
    lines: &[Vec<String>],
    random: &mut StdRng,
) -> Vec<String> {
    run_with(factory, inputs, lines, Setup::random(random), || random.random_range(1..20))
}

/// `cut` gives the length of each input batch.
pub fn run_with(
    factory: &dyn OperatorFactory,
    inputs: &[Input],
    lines: &[Vec<String>],
    setup: Setup,
    mut cut: impl FnMut() -> usize,
) -> Vec<String> {
    let (runtime, mut output) = (Builder::new_current_thread().build().unwrap(), Vec::<Batch>::new());
    for subtask in 0..setup.parallelism {
        let share = |(input, lines): (&Input, &Vec<String>)| {
            let (batch, max) = (rows::parse(&input.schema, lines), MaxParallelism::default());
            let keys =
                Keys::encode(batch.rows().project(&input.keys).unwrap().columns(), batch.len()).unwrap();
            let owned = keys.iter().map(|key| max.owner(max.group_of(key), setup.parallelism) == subtask);
            batch.filter(&BooleanArray::from_iter(owned)).unwrap()
        };
        let shares: Vec<_> = inputs.iter().zip(lines).map(share).collect();
        let sizes = Vec::from_iter(shares.iter().map(|it| InputSize { rows: it.len() as u64, bytes: 0 }));
        let mut operator = factory.create(context(subtask, setup, &runtime)).unwrap();
        for input in operator.order_inputs(&sizes) {
            let (share, mut start) = (&shares[input], 0);
            while start < share.len() {
                let length = cut().min(share.len() - start);
                operator.process(input, share.slice(start, length), &mut output).unwrap();
                start += length;
            }
            operator.end_input(input, &mut output).unwrap();
        }
    }
    // An operator that passes rows on as they come keeps the cuts of its input.
    assert!(output.iter().all(|batch| (1..=setup.batch_rows.max(20)).contains(&batch.len())));
    output.iter().flat_map(rows::show).collect()
}
