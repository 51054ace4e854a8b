//! Broadcast rules beside the end of input.

use weir::process::{BroadcastProcess, Broadcasting, Context, Process, Unkeyed};
use weir::source::Items;
use weir::state::{BroadcastState, States, TaskList};
use weir::{Job, Requests, Result};

use crate::ms;

/// At the end, emits each number times the last factor.
#[derive(Clone)]
pub struct Scale {
    factor: BroadcastState<u32>,
    numbers: TaskList<u32>,
}

impl Scale {
    pub fn declare(states: &mut States) -> Self {
        Self { factor: states.broadcast("factor"), numbers: states.split_list("numbers") }
    }
}

impl Process<u32> for Scale {
    type Out = u32;

    fn on_record(&mut self, number: u32, ctx: &mut Context<Unkeyed, u32>) -> Result<()> {
        self.numbers.items(ctx).map(|numbers| numbers.push(number))
    }

    fn on_end(&mut self, ctx: &mut Context<Unkeyed, u32>) -> Result<()> {
        let factor = *self.factor.get(ctx)?;
        std::mem::take(self.numbers.items(ctx)?).into_iter().for_each(|number| ctx.emit(number * factor));
        Ok(())
    }
}

impl BroadcastProcess<u32, u32> for Scale {
    fn on_broadcast(&mut self, factor: u32, ctx: &mut Context<Broadcasting, u32>) -> Result<()> {
        self.factor.get_mut(ctx).map(|own| *own = factor)
    }
}

#[test]
fn the_input_ends_only_once_bounded_rules_have() -> Result<()> {
    let job = Job::default();
    let slow = job.source(Items::new([3])).map_async(Requests::ordered(1), async |factor| {
        tokio::time::sleep(ms(300)).await;
        Ok(factor)
    });
    let products = job.source(Items::new([1, 2])).process_with(&slow, Scale::declare).collect();
    job.run()?;
    assert_eq!(products.take(), [3, 6]);
    Ok(())
}
