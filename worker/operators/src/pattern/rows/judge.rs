//! Evaluates definitions a column at a time, and collects the rows of output.
//!
//! A definition that reads only the row under test is evaluated once for a whole batch, and any other once
//! for each round. Both happen before it is known which answers the automaton will ask for.
//!
//! Invariant: an answer that is an error, such as a division by zero, fails the job only if it is asked for.

use std::mem;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::Schema;
use weir_dataflow::{Batch, Error, Expression, Output, Result};

use super::row::Row;
use super::sheet::{Fold, Reader, Sheet, covers};
use super::{Definition, Operand, Plan, Position};
use crate::aggregate::Accumulators;
use crate::pattern::{Arrivals, Case, Condition, Judge, Outcome, Trail};

/// Bounds the memory that the rows of long matches take while their aggregates wait to be computed.
const MAX_FOLDED_ROWS: usize = 1 << 16;

#[derive(Debug)]
pub struct Test {
    pub reader: Reader,
    condition: Arc<dyn Expression>,
    /// Whether the answer depends on the run.
    looks_back: bool,
}

impl Test {
    pub fn new(input: &Schema, step: usize, definition: Definition, slots: &mut usize) -> Result<Self> {
        let looks_back = definition.operands.iter().any(|operand| match *operand {
            Operand::Column { variable, position, .. } => {
                position != Position::Last(0) || !covers(variable, step)
            }
            Operand::Aggregate { .. } => true,
            Operand::Time(_) => false,
        });
        let reader = Reader::new(input, definition.operands, slots)?;
        Ok(Self { reader, condition: definition.condition, looks_back })
    }

    /// Adds the answers for `lines`. If some fail, it halves them until each of those is alone.
    fn answer(&self, sheet: &Sheet, lines: Range<usize>, answers: &mut Vec<Result<bool>>) {
        if lines.is_empty() {
            return;
        }
        match sheet.columns(lines.clone()).and_then(|operands| self.condition.evaluate(&operands)) {
            Ok(truths) => answers.extend(truths.as_boolean().iter().map(|truth| Ok(truth == Some(true)))),
            Err(error) if lines.len() == 1 => answers.push(Err(error)),
            Err(_) => {
                let middle = lines.start.midpoint(lines.end);
                self.answer(sheet, lines.start..middle, answers);
                self.answer(sheet, middle..lines.end, answers);
            }
        }
    }
}

/// What is known of one definition.
struct Docket<'a> {
    test: &'a Test,
    sheet: Sheet<'a>,
    /// The number of the case on each line of the sheet, if the test looks back.
    cases: Vec<usize>,
    /// One for each of those, or else for each row that has arrived.
    answers: Vec<Result<bool>>,
}

impl Docket<'_> {
    fn answer(&mut self) {
        self.answers.clear();
        if self.sheet.len() > 0 {
            let sheet = self.sheet.take();
            self.test.answer(&sheet, 0..sheet.len(), &mut self.answers);
        }
    }
}

pub struct RowJudge<'a> {
    plan: &'a Plan,
    dockets: Vec<Option<Docket<'a>>>,
    matches: Sheet<'a>,
    batch_rows: usize,
    out: &'a mut dyn Output,
}

impl<'a> RowJudge<'a> {
    pub fn new(
        plan: &'a Plan,
        rows: &Arrivals<Row>,
        batch_rows: usize,
        out: &'a mut dyn Output,
    ) -> Result<Self> {
        let open = |step, test: &'a Test| {
            let mut docket =
                Docket { test, sheet: Sheet::new(&test.reader), cases: Vec::new(), answers: Vec::new() };
            if !test.looks_back {
                rows.iter().try_for_each(|(row, time)| docket.sheet.add(time, Some((step, row)), None))?;
                docket.answer();
            }
            Ok(docket)
        };
        let tests = plan.tests.iter().enumerate();
        let dockets = tests.map(|(step, test)| test.as_ref().map(|test| open(step, test)).transpose());
        Ok(Self {
            plan,
            dockets: dockets.collect::<Result<_>>()?,
            matches: Sheet::new(&plan.outputs),
            batch_rows,
            out,
        })
    }

    /// Emits the matches so far.
    pub fn emit(&mut self) -> Result<()> {
        match self.matches.len() {
            0 => Ok(()),
            lines => self.out.emit(Batch::inserts(self.matches.take().columns(0..lines)?)),
        }
    }

    fn looking_back(&mut self) -> impl Iterator<Item = &mut Docket<'a>> {
        self.dockets.iter_mut().flatten().filter(|docket| docket.test.looks_back)
    }
}

impl Judge<Row> for RowJudge<'_> {
    fn holds(&mut self, condition: Condition, case: &Case<Row>, _: &mut Trail<Row>) -> Result<bool> {
        let Some(docket) = &self.dockets[condition.step()] else { return Ok(true) };
        let line =
            if docket.test.looks_back { docket.cases.binary_search(&case.number) } else { Ok(case.index) };
        let unforeseen = |_| Error::invalid("a definition was not evaluated; this is a bug in weir");
        docket.answers[line.map_err(unforeseen)?].clone()
    }

    fn report(&mut self, outcome: Outcome, time: i64, run: &mut Trail<Row>) -> Result<()> {
        if outcome == Outcome::Matched {
            self.matches.add(time, None, Some(run))?;
        }
        let is_full = self.matches.len() >= self.batch_rows || self.matches.folded_rows() >= MAX_FOLDED_ROWS;
        if is_full { self.emit() } else { Ok(()) }
    }

    fn works_in_rounds(&self) -> bool {
        self.plan.tests.iter().flatten().any(|test| test.looks_back)
    }

    fn foresee(&mut self, conditions: &[Condition], case: &Case<Row>, run: &mut Trail<Row>) -> Result<()> {
        for step in conditions.iter().map(|condition| condition.step()) {
            if let Some(docket) = self.dockets[step].as_mut().filter(|docket| docket.test.looks_back) {
                docket.cases.push(case.number);
                docket.sheet.add(case.time, Some((step, case.event)), Some(run))?;
            }
        }
        Ok(())
    }

    fn deliberate(&mut self) {
        self.looking_back().for_each(Docket::answer);
    }

    fn add_up(&mut self, taken: &mut [(usize, &Row, &mut Vec<Accumulators>)]) -> Result<()> {
        self.looking_back().for_each(|docket| docket.cases.clear());
        for (defined, test) in self.plan.tests.iter().enumerate() {
            for tally in test.iter().flat_map(|test| test.reader.tallies()) {
                // A run that has passed the definition never reads this sum again.
                let counts = |step| step <= defined && covers(tally.variable, step);
                let mut fold = Fold::default();
                for (_, row, sums) in taken.iter_mut().filter(|it| counts(it.0)) {
                    sums.resize(self.plan.sums, Accumulators::default());
                    fold.groups.push(mem::take(&mut sums[tally.slot]));
                    fold.push(tally, row);
                }
                let added = fold.sums(tally, 0..fold.groups.len())?;
                taken
                    .iter_mut()
                    .filter(|it| counts(it.0))
                    .zip(added)
                    .for_each(|(it, sum)| it.2[tally.slot] = sum);
            }
        }
        Ok(())
    }
}
