//! Finds the rows of a batch of keys: each key once, from the cache or else by a few queries at a time.
//!
//! Invariant: however many tasks a process has, one join has at most [`CONNECTIONS`] queries in flight there.

use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, UInt32Array};
use arrow::datatypes::DataType;
use futures::future::try_join_all;
use hashbrown::HashMap;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio_postgres::types::Type;
use weir_dataflow::key::Keys;
use weir_dataflow::{Batch, Error, Lookup, LookupReader, Matches, Result, TaskContext, Trouble};

use super::cache::{Answer, Cache, Caching};
use super::database::{Database, explain};
use super::rows::{Page, Pair, Shape, listed};

const CONNECTIONS: usize = 4;
const KEYS_PER_QUERY: usize = 256;
const UUID: &str = "^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$";

#[derive(Clone)]
pub(super) struct Finder {
    database: Arc<Database>,
    shape: Shape,
    key_shape: Shape,
    cache: Option<Arc<Mutex<Cache>>>,
    turns: Arc<Semaphore>,
}

impl Finder {
    pub fn new(
        database: Arc<Database>,
        shape: Shape,
        keys: &[usize],
        caching: Option<Caching>,
    ) -> Result<Self> {
        let cache = caching.map(|caching| Arc::new(Mutex::new(Cache::new(caching))));
        let turns = Arc::new(Semaphore::new(CONNECTIONS));
        Ok(Self { database, key_shape: shape.project(keys)?, shape, cache, turns })
    }

    /// One answer for each of `keys`.
    async fn ask(&self, keys: &Page, trouble: &Trouble) -> Result<Vec<Vec<String>>> {
        let _turn = self.turns.acquire().await.map_err(Error::transient)?;
        self.database.reach(false).await?;
        self.database.persist(trouble, || self.query(keys)).await
    }

    async fn query(&self, keys: &Page) -> Result<Vec<Vec<String>>> {
        let session = self.database.session(false).await?;
        let query = format!(
            "SELECT r.ordinality - 1, {} FROM {} JOIN {} AS t ON {}",
            self.shape.selection(&session.table)?,
            self.key_shape.sent_rows(),
            session.table.quoted,
            listed(&self.key_shape.pairs(&session.table)?, " AND ", equality),
        );
        let mut answers = vec![Vec::new(); keys.rows];
        for row in session.client.query_typed(&query, &[(&keys.json, Type::TEXT)]).await.map_err(explain)? {
            let answer = answers.get_mut(row.try_get::<_, i64>(0).map_err(explain)? as usize);
            let answer =
                answer.ok_or_else(|| Error::invalid("the server answered for a key that was not sent"))?;
            answer.push(row.try_get(1).map_err(explain)?);
        }
        self.database.release(session);
        Ok(answers)
    }
}

/// A text that is no value of the column's type finds nothing, where a cast would fail the job.
fn equality(pair: &Pair) -> String {
    let Pair { declared, stored, sent, .. } = pair;
    let column = &stored.quoted;
    match declared {
        DataType::Utf8 if stored.base_type == "uuid" => {
            format!("t.{column} = CASE WHEN {sent} ~ '{UUID}' THEN {sent}::uuid END")
        }
        DataType::Utf8 if !stored.is_text => format!("t.{column}::text = {sent}"),
        _ => format!("t.{column} = {}", pair.written()),
    }
}

/// No row has a key with a NULL, or a text with the character 0.
fn may_exist(keys: &[ArrayRef], row: usize) -> bool {
    keys.iter().all(|column| {
        column.is_valid(row)
            && column.as_string_opt::<i32>().is_none_or(|texts| !texts.value(row).contains('\0'))
    })
}

impl fmt::Debug for Finder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.database, f)
    }
}

impl Lookup for Finder {
    fn identity(&self) -> String {
        self.database.identity()
    }

    fn open(&self, context: &TaskContext) -> Result<Box<dyn LookupReader>> {
        Ok(Box::new(Reader { finder: self.clone(), context: context.clone() }))
    }
}

struct Reader {
    finder: Finder,
    context: TaskContext,
}

impl Reader {
    /// One answer for each of the `distinct` rows of `keys`, whose bytes are `encoded`.
    fn answers(&self, keys: &Batch, encoded: &Keys, distinct: &[u32]) -> Result<Vec<Answer>> {
        let (Self { finder, context }, now) = (self, Instant::now());
        let key = |place: usize| encoded.get(distinct[place] as usize);
        let mut answers = vec![None; distinct.len()];
        if let Some(mut cache) = finder.cache.as_ref().map(|cache| cache.lock()) {
            answers.iter_mut().enumerate().for_each(|(place, answer)| *answer = cache.get(key(place), now));
        }
        let missing = Vec::from_iter((0..distinct.len()).filter(|&place| answers[place].is_none()));
        let asked =
            keys.take(&UInt32Array::from_iter_values(missing.iter().map(|&place| distinct[place])))?;
        let pages = finder.key_shape.encode(&asked, KEYS_PER_QUERY)?;
        let found =
            context.block_on(try_join_all(pages.iter().map(|page| finder.ask(page, &context.trouble))))?;
        let mut cache = finder.cache.as_ref().map(|cache| cache.lock());
        for (&place, rows) in missing.iter().zip(found.into_iter().flatten()) {
            let answer = answers[place].insert(Answer::from(rows));
            if let Some(cache) = &mut cache {
                cache.put(key(place), answer.clone(), now);
            }
        }
        Ok(answers.into_iter().map(Option::unwrap_or_default).collect())
    }
}

impl LookupReader for Reader {
    fn find(&mut self, columns: &[ArrayRef]) -> Result<Matches> {
        let keys = Batch::inserts(RecordBatch::try_new(self.finder.key_shape.schema(), columns.to_vec())?);
        let encoded = Keys::encode(columns, keys.len())?;
        let (mut distinct, mut seen) = (Vec::new(), HashMap::new());
        let places = Vec::from_iter((0..keys.len()).map(|row| {
            may_exist(columns, row).then(|| {
                *seen.entry(encoded.get(row)).or_insert_with(|| {
                    distinct.push(row as u32);
                    distinct.len() - 1
                })
            })
        }));
        let answers = self.answers(&keys, &encoded, &distinct)?;
        let mut starts = vec![0];
        for answer in &answers {
            starts.push(starts[starts.len() - 1] + answer.len() as u32);
        }
        let rows =
            self.finder.shape.decode(answers.iter().flat_map(|answer| answer.iter().map(String::as_str)));
        let rows = rows.map_err(|error| error.at(&self.finder.database))?.rows().clone();
        let of_key = places.into_iter().map(|place| place.map_or(0..0, |at| starts[at]..starts[at + 1]));
        Ok(Matches { rows, of_key: of_key.collect() })
    }
}
