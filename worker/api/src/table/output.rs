//! Tables as streams. The planner sees each as an INSERT of the columns that the records need.

use std::panic::Location;

use arrow::datatypes::Field;
use weir_dataflow::{Error, Result};
use weir_sql::ColumnInfo;

use super::port::Flow;
use super::{Table, text};
use crate::each::each_batch;
use crate::plan::{Step, StepIndex};
use crate::row::{Envelope, Origin, Reader, RowType};
use crate::{Change, Data, Stream};

/// The step that reads a table's rows. It has no link until they are planned.
pub struct Output {
    pub step: StepIndex,
    pub takes_changes: bool,
}

/// What is selected for records of type `T`.
struct Selection<T> {
    items: Vec<String>,
    reader: Reader<T>,
    /// The position of the event time.
    time: Option<usize>,
}

impl Table {
    /// The rows of a table that only grows. A struct takes the columns that its fields name, and a tuple or
    /// one value takes all columns in their order.
    ///
    /// If the table has an event-time attribute, the stream has that time and its watermarks.
    #[track_caller]
    pub fn to_stream<T: Data>(&self) -> Stream<T> {
        self.output(Envelope::PLAIN)
    }

    /// The same for any table, as the changes that make it up.
    #[track_caller]
    pub fn to_changelog<T: Data>(&self) -> Stream<Change<T>> {
        self.output(Envelope::CHANGE)
    }

    #[track_caller]
    fn output<R: Data, T: Data>(&self, envelope: Envelope<R, T>) -> Stream<R> {
        let (place, plan) = (Location::caller(), &self.tables.plan);
        let columns = self.tables.replay(|mut pass| pass.columns(self.view));
        let Selection { items, reader, time } =
            match columns.and_then(|columns| select(&columns).map_err(|error| error.at(place))) {
                Ok(selection) => selection,
                Err(error) => {
                    plan.borrow_mut().fail(error);
                    return Stream::of(
                        plan,
                        Step::new("Records", Vec::new(), |_| each_batch(|_, _| Ok(()))),
                        true,
                    );
                }
            };
        let step = plan.borrow().steps.len();
        let (name, flow) =
            (format!("stream${step}"), if time.is_some() { Flow::TimedOut } else { Flow::Out });
        plan.borrow_mut()
            .tables
            .outputs
            .insert(name.clone(), Output { step, takes_changes: envelope.retracts });
        let query = format!("SELECT {} FROM {}", text::list(items), self.view);
        self.tables.step(move |pass| pass.write(&name, &flow.options(), &query));
        Stream::of(
            plan,
            Step::new("Records", Vec::new(), move |_| envelope.reading(reader, time)),
            time.is_some(),
        )
    }
}

fn select<T: Data>(columns: &[ColumnInfo]) -> Result<Selection<T>> {
    let row = RowType::<T>::new()?;
    let fields = row.columns();
    if !row.is_struct() && fields.len() != columns.len() {
        let (name, wanted, given) = (std::any::type_name::<T>(), fields.len(), columns.len());
        return Err(Error::invalid(format!(
            "the table has {given} columns, but `{name}` has {wanted}; select as many"
        )));
    }
    // Each column under the name by which a field would take it.
    let offered = columns.iter().enumerate().map(|(position, column)| {
        let name = if row.is_struct() { &column.name } else { fields[position].name() };
        Field::new(name, column.data_type.clone(), true)
    });
    let offered = Vec::from_iter(offered);
    row.reader(&offered.clone().into(), Origin::Query)?;

    let is_taken = |&position: &usize| row.position(offered[position].name()).is_ok();
    let mut times = Vec::from_iter((0..columns.len()).filter(|&position| columns[position].is_event_time));
    let names = text::list(times.iter().map(|&position| text::name(&columns[position].name)));
    if times.len() > 1 {
        times.retain(is_taken);
        if times.len() != 1 {
            return Err(Error::invalid(format!(
                "a stream has one event time, but this table has {names}; leave out or CAST all but one"
            )));
        }
    }
    let kept = Vec::from_iter((0..columns.len()).filter(|it| is_taken(it) || times.contains(it)));
    let item =
        |&at: &usize| format!("{} AS {}", text::name(&columns[at].name), text::name(offered[at].name()));
    Ok(Selection {
        items: kept.iter().map(item).collect(),
        reader: row.reader(&kept.iter().map(|&at| offered[at].clone()).collect(), Origin::Query)?,
        time: kept.iter().position(|position| times.contains(position)),
    })
}
