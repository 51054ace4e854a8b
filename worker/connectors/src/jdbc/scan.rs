//! Reads a table once, with one streamed query for each split.
//!
//! Invariant: rows come in a total order, and a position names a place in it, so a scan that goes on after a
//! restore or a lost connection neither repeats nor misses a row. The order is that of the database's primary
//! key. Without one it is that of the rows' text, and the promise holds only while the table is not changed.

use std::pin::Pin;
use std::sync::Arc;
use std::task::Poll;

use bytes::Bytes;
use futures::{Stream, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Row, RowStream};
use weir_dataflow::{
    Batch, Enumerator, Error, Options, Read, Result, Source, Split, SplitReader, TaskContext,
};

use super::catalog::Relation;
use super::database::{Database, Session, explain};
use super::rows::{PAGE_BYTES, Shape, listed};
use crate::feed::Feed;
use crate::fixed_splits::FixedSplits;
use crate::stored;

const MAX_PARTITIONS: u32 = 10_000;

#[derive(Clone, Debug)]
pub(super) struct Partitions {
    whole: Range,
    count: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Range {
    column: String,
    from: i64,
    to: i64,
    /// Only the last range holds its end. So a fraction between two whole numbers has a range too.
    is_last: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Position {
    range: Option<Range>,
    rows: i64,
    /// The names of the key's columns, and their text in the last row that was read.
    key: Vec<String>,
    after: Vec<String>,
}

impl Partitions {
    pub fn from_options(options: &mut Options) -> Result<Option<Self>> {
        let all = ["column", "num", "lower-bound", "upper-bound"];
        if let Some(missing) = all.iter().find(|key| !options.has(key))
            && all.iter().any(|key| options.has(key))
        {
            options.require(missing)?;
        }
        let count = options.take_with("num", |text| {
            let count = text.trim().parse().ok().filter(|count| (1..=MAX_PARTITIONS).contains(count));
            count.ok_or_else(|| format!("expected a number from 1 to {MAX_PARTITIONS}"))
        })?;
        let (from, to) = (options.take_number("lower-bound")?, options.take_number("upper-bound")?);
        let (Some(column), Some(count), Some(from), Some(to)) = (options.take("column"), count, from, to)
        else {
            return Ok(None);
        };
        if from > to {
            return Err(Error::invalid(
                "option 'scan.partition.lower-bound' is above the upper bound; swap them",
            ));
        }
        Ok(Some(Self { whole: Range { column, from, to, is_last: true }, count }))
    }

    fn ranges(&self) -> Vec<Option<Range>> {
        let (from, to) = (i128::from(self.whole.from), i128::from(self.whole.to));
        let count = (to - from + 1).min(self.count.into());
        let start = |n: i128| (from + (to - from + 1) * n / count).min(to) as i64;
        let range =
            |n| Range { from: start(n), to: start(n + 1), is_last: n + 1 == count, ..self.whole.clone() };
        (0..count).map(range).map(Some).collect()
    }
}

#[derive(Clone, Debug)]
pub(super) struct Scan {
    pub database: Arc<Database>,
    pub shape: Shape,
    pub partitions: Option<Partitions>,
}

/// A query that is being answered.
struct Cursor {
    rows: Pin<Box<RowStream>>,
    key: Vec<String>,
    _session: Session,
}

impl Scan {
    /// Takes the range's ends, the key to go on after, and the rows to skip. Gives each row with its key.
    fn query(&self, table: &Relation, position: &Position) -> Result<String> {
        let (key, mut conditions) = (table.key(), vec!["true".to_owned()]);
        if let Some(range) = &position.range {
            let column = table.column(&range.column)?;
            let end =
                |n| if column.is_temporal { format!("to_timestamp(${n} / 1000.0)") } else { format!("${n}") };
            let below = if range.is_last { "<=" } else { "<" };
            conditions.push(format!("t.{0} >= {1} AND t.{0} {below} {2}", column.quoted, end(1), end(2)));
        }
        let mut order = listed(&key, ", ", |column| format!("t.{}", column.quoted));
        if key.is_empty() {
            order = r#"ROW(t.*)::text COLLATE "C" OFFSET $4"#.into();
        } else if position.rows > 0 {
            let after = listed((1..).zip(&key), ", ", |(n, column)| format!("$3[{n}]::{}", column.base_type));
            conditions.push(format!("({order}) > ({after})"));
        }
        Ok(format!(
            "SELECT {}, ARRAY[{}]::text[] FROM {} AS t WHERE {} ORDER BY {order}",
            self.shape.selection(table)?,
            listed(&key, ", ", |column| format!("t.{}::text", column.quoted)),
            table.quoted,
            conditions.join(" AND "),
        ))
    }

    async fn start(&self, position: &Position) -> Result<Cursor> {
        let session = self.database.session(false).await?;
        let key = Vec::from_iter(session.table.key().iter().map(|column| column.name.clone()));
        if position.rows > 0 && key != position.key {
            return Err(Error::invalid(
                "its primary key has changed in the middle of a scan; change it back, or start the job afresh",
            ));
        }
        let (from, to) = position.range.as_ref().map_or((0, 0), |range| (range.from, range.to));
        let values: [(&(dyn ToSql + Sync), Type); 4] = [
            (&from, Type::INT8),
            (&to, Type::INT8),
            (&position.after, Type::TEXT_ARRAY),
            (&position.rows, Type::INT8),
        ];
        let query = self.query(&session.table, position)?;
        let rows = session.client.query_typed_raw(&query, values).await.map_err(explain)?;
        Ok(Cursor { rows: Box::pin(rows), key, _session: session })
    }

    /// The rows after `from`, the position after those, and the cursor unless they are the last.
    async fn next(&self, cursor: Option<Cursor>, from: &Position, most: usize) -> Result<Step> {
        let mut cursor = match cursor {
            Some(cursor) => cursor,
            None => self.start(from).await?,
        };
        let (mut rows, mut bytes, mut has_more) = (Vec::<Row>::new(), 0, true);
        while has_more && rows.len() < most && bytes < PAGE_BYTES {
            let row = cursor.rows.try_next().await.map_err(explain)?;
            has_more = row.is_some();
            bytes += row.as_ref().map_or(0, Row::raw_size_bytes);
            rows.extend(row);
        }
        let mut position =
            Position { rows: from.rows + rows.len() as i64, key: cursor.key.clone(), ..from.clone() };
        if let Some(last) = rows.last() {
            position.after = last.try_get(1).map_err(explain)?;
        }
        Ok(Step { rows, position, cursor: has_more.then_some(cursor) })
    }

    fn pages(self, from: Position, context: TaskContext) -> impl Stream<Item = Result<(Vec<Row>, Position)>> {
        stream::try_unfold(Some((self, context, from, None)), |state| async move {
            let Some((scan, context, from, mut cursor)) = state else { return Ok(None) };
            scan.database.reach(false).await?;
            let attempt = || scan.next(cursor.take(), &from, context.batch_rows);
            let Step { rows, position, cursor } = scan.database.persist(&context.trouble, attempt).await?;
            let rest = cursor.map(|cursor| (scan, context, position.clone(), Some(cursor)));
            Ok(Some(((rows, position), rest)))
        })
    }
}

struct Step {
    rows: Vec<Row>,
    position: Position,
    cursor: Option<Cursor>,
}

impl Source for Scan {
    fn identity(&self) -> String {
        self.database.identity()
    }

    fn is_bounded(&self) -> bool {
        true
    }

    fn max_open_splits(&self) -> usize {
        1
    }

    fn enumerator(&self, restored: Option<&[u8]>) -> Result<Box<dyn Enumerator>> {
        let ranges = self.partitions.as_ref().map_or_else(|| vec![None], Partitions::ranges);
        let splits = Vec::from_iter(ranges.into_iter().enumerate().map(|(n, range)| {
            let position = stored::encode(&Position { range, ..Position::default() });
            Split { id: format!("partition {n}"), position, weight: 1 }
        }));
        FixedSplits::restore(restored, move |_| splits.clone())
    }

    fn open(&self, split: &Split, context: &TaskContext) -> Result<Box<dyn SplitReader>> {
        let position: Position = stored::decode(&split.position)?;
        let pages = Feed::spawn(context, self.clone().pages(position.clone(), context.clone()));
        Ok(Box::new(Reader { scan: self.clone(), pages, position }))
    }
}

struct Reader {
    scan: Scan,
    pages: Feed<(Vec<Row>, Position)>,
    position: Position,
}

impl Reader {
    fn decode(&self, rows: &[Row]) -> Result<Batch> {
        let texts: Result<Vec<&str>, _> = rows.iter().map(|row| row.try_get(0)).collect();
        self.scan.shape.decode(texts.map_err(explain)?)
    }
}

impl SplitReader for Reader {
    fn read(&mut self) -> Result<Read> {
        let Poll::Ready(page) = self.pages.poll() else { return Ok(Read::Pending { until: None }) };
        let Some((rows, position)) = page? else { return Ok(Read::End) };
        let batch = self.decode(&rows).map_err(|error| error.at(&self.scan.database))?;
        self.position = position;
        Ok(Read::Rows(batch))
    }

    fn position(&self) -> Bytes {
        stored::encode(&self.position)
    }
}
