//! Copies each row into the windows that its time falls in, and adds the window's three columns.
//!
//! Under a GROUP BY of those columns this step usually does not run: see `window_aggregate`.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::DataType;
use sqlparser::tokenizer::Location;
use weir_dataflow::types::{sql_name, timestamp};
use weir_dataflow::{Edge, NodeKind, Partitioning};
use weir_operators::window::{Gap, SessionAssign, Shape, WindowClock};
use weir_operators::{WindowAssign, WindowTime};

use super::{Column, RelId, Rels, Role, column};
use crate::error::{Result, SqlError};
use crate::lower::{Blueprint, Digest, Layout, Lower, Lowering, Needs, Stream};

/// How time is cut into windows. Two streams for which this is equal can be joined window by window.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Windows {
    pub shape: Shape,
    /// Only for a TIMESTAMP_LTZ, whose days start at midnight here.
    pub zone: Option<String>,
    /// The machine's clock closes these windows, and no watermark does.
    pub processing_time: bool,
}

/// Two columns that hold the start and the end of each row's window.
pub struct Bounds {
    pub start: usize,
    pub end: usize,
    pub windows: Windows,
}

/// Windows, and where an input's rows say which they are in.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Timing {
    pub windows: Windows,
    /// The column of the time. Processing time needs none.
    pub time: Option<usize>,
    /// That column has the ends of earlier windows, and stands for their last millisecond.
    pub before_ends: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Window {
    pub time: usize,
    pub windows: Windows,
    /// Each value of these columns has its own sessions. `None` leaves them to the GROUP BY above.
    pub partition: Option<Vec<usize>>,
    /// The number of the input's columns.
    pub width: usize,
}

impl Windows {
    /// Says which windows a watermark closes.
    pub fn clock(&self) -> Result<WindowClock> {
        Ok(WindowClock::new(self.zone.as_deref())?)
    }
}

impl fmt::Display for Windows {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.shape.fmt(f)
    }
}

impl Timing {
    pub fn needs(&self, input: &mut Needs) {
        self.time.into_iter().for_each(|time| input.add_column(time));
    }

    pub fn reader(&self, input: &Layout) -> Result<WindowTime> {
        let clock = self.windows.clock()?;
        let Some(time) = self.time else { return Ok(WindowTime::processing(clock)) };
        let read = if self.before_ends { WindowTime::before_ends } else { WindowTime::new };
        Ok(read(&input.schema(), input.index(time)?, clock)?)
    }

    pub fn digest(&self, input: &Layout) -> Result<Digest> {
        let time = self.time.map_or(Ok(Digest::of("processing time")), |time| input.lineage(time))?;
        let zone = self.windows.zone.as_deref().unwrap_or_default();
        Ok(Digest::of((self.windows.to_string().as_str(), (zone, time))))
    }

    /// A line of the plan.
    pub fn detail(&self, input: &Layout) -> Result<String> {
        let time = self.time.map(|time| input.index(time)).transpose()?;
        let time = time.map_or("processing time", |time| input.fields()[time].name().as_str());
        Ok(format!("window: {} on {time}", self.windows))
    }
}

impl Rels {
    /// The bounds of a window, if both are `among` these columns of `rows`.
    pub fn bounds(&self, rows: RelId, among: &[usize]) -> Option<Bounds> {
        let columns = &self[rows].columns;
        let mut pairs = among.iter().flat_map(|&start| among.iter().map(move |&end| (start, end)));
        pairs.find_map(|(start, end)| {
            let (Role::WindowStart(one), Role::WindowEnd(other)) = (columns[start].role, columns[end].role)
            else {
                return None;
            };
            let windows = self.windows(one)?;
            (Some(windows) == self.windows(other)).then(|| Bounds { start, end, windows: windows.clone() })
        })
    }

    /// Whether both are the same one of the three columns of equal windows.
    pub(super) fn is_same_bound(&self, one: Role, other: Role) -> bool {
        match (one, other) {
            (Role::WindowStart(one), Role::WindowStart(other))
            | (Role::WindowEnd(one), Role::WindowEnd(other))
            | (Role::WindowTime(one), Role::WindowTime(other)) => self.windows(one) == self.windows(other),
            _ => false,
        }
    }

    fn windows(&self, window: RelId) -> Option<&Windows> {
        Some(&self[window].as_step::<Window>()?.windows)
    }

    /// `zone` is the job's, if it is not UTC. Afterwards no column but the window's time has an event time.
    pub fn window(
        &mut self,
        mut input: RelId,
        (time, shape, zone): (usize, Shape, Option<&str>),
        partition: Option<Vec<usize>>,
        names: [&str; 3],
        at: Location,
    ) -> Result<RelId> {
        // As in Flink's batch mode, a row without a time is in no window.
        if self.is_batch() {
            input = self.plain_filter(input, column(time).is_not_null(), at)?;
        }
        let below = &self[input].columns;
        let processing_time = below[time].role == Role::ProcessingTime && !self.is_batch();
        if self.is_batch() && !self.is_time(&below[time]) {
            let (name, data_type) = (&below[time].name, sql_name(&below[time].data_type));
            return Err(SqlError::new(
                at,
                format!("a window needs a TIMESTAMP, and `{name}` is {data_type}; cast it"),
            ));
        }
        if !processing_time && !self.is_time(&below[time]) {
            let message = format!(
                "a window needs a time attribute, and `{}` is none; declare a WATERMARK FOR it, \
                 and pass it on without computing from it or aggregating it",
                below[time].name
            );
            return Err(SqlError::new(at, message));
        }
        if let Some(taken) = below.iter().find(|column| names.contains(&column.name.as_str())) {
            return Err(SqlError::new(
                at,
                format!("the window's input already has a column `{}`; rename it", taken.name),
            ));
        }
        let is_local = matches!(below[time].data_type, DataType::Timestamp(_, Some(_)));
        let kept = |it: &Column| {
            if it.role == Role::ProcessingTime { it.clone() } else { it.with_role(Role::Plain) }
        };
        let mut columns: Vec<_> = below.iter().map(kept).collect();
        let types = [false, false, is_local].map(|local| timestamp(3, local));
        columns.extend(
            names.into_iter().zip(types).map(|(name, data_type)| Column::new(name.into(), data_type)),
        );

        let windows =
            Windows { shape, zone: is_local.then(|| zone.unwrap_or("UTC").into()), processing_time };
        let width = below.len();
        let id = self.add(Window { time, windows, partition, width }, vec![input], columns, at)?;
        // These roles name the step itself, so they can be given only now.
        let time = if processing_time { Role::ProcessingTime } else { Role::WindowTime(id) };
        let roles = [Role::WindowStart(id), Role::WindowEnd(id), time];
        self.rels[id.0].columns[width..].iter_mut().zip(roles).for_each(|(column, role)| column.role = role);
        Ok(id)
    }
}

impl Window {
    pub fn timing(&self) -> Timing {
        let time = (!self.windows.processing_time).then_some(self.time);
        Timing { windows: self.windows.clone(), time, before_ends: false }
    }

    /// The rows wait in state, so they are first cut down to the columns that are needed.
    fn lower_sessions(&self, step: &mut Lowering, gap: Gap) -> Result<Stream> {
        let partition = self.partition.as_ref().ok_or_else(|| {
            let message = "here the keys and aggregates of GROUP BY SESSION cannot read its bounds; \
                           select FROM the table function SESSION(...) instead";
            SqlError::new(step.rel.at, message)
        })?;
        let mut needs = Needs::default();
        self.needs(step.wanted, 0, &mut needs);
        let kept: Vec<_> = needs.columns().map(|position| (position, column(position))).collect();
        let input = step.calc(step.inputs[0], None, &kept)?;

        let lineages = |positions: &[usize]| {
            let lineages = positions.iter().map(|&position| input.layout.lineage(position));
            lineages.collect::<Result<Vec<_>>>().map(|all| Digest::of(&all[..]))
        };
        let positions: Vec<_> = needs.columns().collect();
        let computes = (self.timing().digest(&input.layout)?, (lineages(partition)?, lineages(&positions)?));
        let identity = input.identity.stateful(Digest::of(("SessionAssign", computes)), input.retracts);
        let layout = self.layout(step, &input.layout, identity.upstream());
        let keys: Vec<_> = partition.iter().map(|&key| input.layout.index(key)).collect::<Result<_>>()?;
        let time = self.timing().reader(&input.layout)?;
        let assign = SessionAssign::new(&input.layout.schema(), gap, time, keys.clone(), layout.schema())?;
        let singleton = keys.is_empty();
        let partitioning = if singleton { Partitioning::Forward } else { Partitioning::Keyed(keys) };
        step.add(Blueprint {
            name: "SessionAssign".into(),
            detail: vec![self.timing().detail(&input.layout)?],
            kind: NodeKind::Operator(Arc::new(assign)),
            inputs: vec![Edge { from: input.node, partitioning }],
            layout,
            identity,
            retracts: input.retracts,
            singleton,
        })
    }

    /// `input`, and then the columns of these `windows`.
    fn layout(&self, step: &Lowering, input: &Layout, windows: Digest) -> Layout {
        let mut layout = input.clone();
        for bound in 0..3 {
            layout.push(self.width + bound, step.field(self.width + bound), Digest::of((windows, bound)));
        }
        layout
    }
}

impl Lower for Window {
    fn needs(&self, wanted: &Needs, _: usize, input: &mut Needs) {
        let passed = wanted.columns().filter(|&position| position < self.width);
        passed
            .chain(self.partition.iter().flatten().copied())
            .for_each(|position| input.add_column(position));
        self.timing().needs(input);
        let Windows { shape, processing_time, .. } = self.windows;
        input.watermarks |= matches!(shape, Shape::Session(_)) && !processing_time;
    }

    fn lower(&self, step: &mut Lowering) -> Result<Stream> {
        if step.inputs[0].retracts && self.windows.processing_time {
            let message = "a window of processing time would give a retraction another window than its row; \
                           group by window_start and window_end, or use a window of event time";
            return Err(SqlError::new(step.rel.at, message));
        }
        let window = match self.windows.shape {
            Shape::Fixed(window) => window,
            Shape::Session(gap) => return self.lower_sessions(step, gap),
        };
        let input = step.inputs[0];
        let digest = self.timing().digest(&input.layout)?;
        let layout = self.layout(step, &input.layout, digest);
        let time = self.timing().reader(&input.layout)?;
        let assign = WindowAssign::new(&input.layout.schema(), window, time, layout.schema())?;
        let (detail, identity) =
            (self.timing().detail(&input.layout)?, input.identity.stateless(Some(digest), digest));
        step.add(Blueprint::after(input, "WindowAssign", vec![detail], Arc::new(assign), layout, identity))
    }
}
