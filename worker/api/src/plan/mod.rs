//! A job while it is being built.
//!
//! Invariant: building never fails. The first mistake is kept with its place in the program, and is the
//! result of [`Plan::lower`].

mod loops;
mod lower;
mod twins;

use std::cell::RefCell;
use std::fmt::Display;
use std::panic::Location;
use std::rc::Rc;

use arrow::datatypes::SchemaRef;
use weir_dataflow::{Error, NodeKind, OperatorId, Partitioning, Result, Secrets};

pub(crate) use self::loops::Iteration;
use crate::records::{self, Intake, Port};

pub(crate) type SharedPlan = Rc<RefCell<Plan>>;
pub(crate) type Place = &'static Location<'static>;
/// A position in [`Plan::steps`].
pub(crate) type StepIndex = usize;
/// Makes a node, once it is known how that gets its records.
pub(crate) type Make = Box<dyn FnOnce(Intake) -> NodeKind>;

#[derive(Default)]
pub(crate) struct Plan {
    /// Every step comes after its inputs, unless it reads a table.
    pub steps: Vec<Step>,
    pub is_batch: bool,
    pub iterations: Vec<Iteration>,
    /// The closure of an iteration's body is running.
    pub is_in_body: bool,
    pub secrets: Secrets,
    #[cfg(feature = "sql")]
    pub tables: crate::table::Script,
    mistake: Option<Error>,
}

impl Plan {
    pub fn add(&mut self, step: Step) -> StepIndex {
        self.steps.push(step);
        self.steps.len() - 1
    }

    /// Whether all sources above these links are known to end. Those behind a table are only in batch
    /// mode.
    pub fn ends(&self, links: &[Link]) -> bool {
        let all_end = |links: &[Link], ends: &[bool]| {
            !links.is_empty() && links.iter().all(|link| ends.get(link.from) == Some(&true))
        };
        let mut ends = Vec::new();
        for step in &self.steps {
            ends.push(step.is_bounded || all_end(&step.links, &ends));
        }
        self.is_batch || all_end(links, &ends)
    }

    pub fn refuse(&mut self, place: Place, message: impl Display) {
        self.fail(Error::invalid(message).at(place));
    }

    /// The `mistake` names its place.
    pub fn fail(&mut self, mistake: Error) {
        self.mistake.get_or_insert(mistake);
    }

    /// The first mistake so far.
    pub fn check(&self) -> Result<()> {
        self.mistake
            .as_ref()
            .map_or(Ok(()), |mistake| Err(Error::invalid(self.secrets.hide(&mistake.message))))
    }
}

pub(crate) struct Step {
    /// Such as `Map`.
    pub kind: &'static str,
    pub place: Place,
    /// What a source reads or a sink writes. Its id follows from this, unless the user chooses one.
    pub identity: Option<String>,
    pub chosen_id: Option<String>,
    pub chosen_name: Option<String>,
    /// Without it, a step that only has forward links runs in as many tasks as its inputs.
    pub most_tasks: Option<u32>,
    /// One for each input of the node.
    pub links: Vec<Link>,
    /// Empty, unless the step works in Arrow columns.
    pub schema: SchemaRef,
    pub retracts: bool,
    pub has_side_outputs: bool,
    /// A source whose input ends.
    pub is_bounded: bool,
    pub planned: Option<Planned>,
    pub make: Make,
}

/// What the SQL planner has settled about a step.
pub(crate) struct Planned {
    pub id: OperatorId,
    pub name: String,
    pub detail: String,
}

impl Step {
    #[track_caller]
    pub fn new(
        kind: &'static str,
        links: Vec<Link>,
        make: impl FnOnce(Intake) -> NodeKind + 'static,
    ) -> Self {
        Self {
            kind,
            place: Location::caller(),
            identity: None,
            chosen_id: None,
            chosen_name: None,
            most_tasks: None,
            links,
            schema: records::no_columns(),
            retracts: false,
            has_side_outputs: false,
            is_bounded: false,
            planned: None,
            make: Box::new(make),
        }
    }
}

pub(crate) struct Link {
    pub from: StepIndex,
    pub port: Port,
    pub partitioning: Partitioning,
    /// Makes the node that serialises the records, should they have to leave their task. Columns need none.
    pub sender: Option<Make>,
}

impl Link {
    pub fn of_columns(from: StepIndex, partitioning: Partitioning) -> Self {
        Self { from, port: records::MAIN, partitioning, sender: None }
    }
}
