-- A column without a variable is of all rows. Offsets move to the columns inside them, and NULL sorts lowest.

CREATE TABLE readings (
  meter STRING,
  id INT,
  level INT,
  ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '1' MINUTE
) WITH (
  'connector' = 'filesystem',
  'path' = '${CASE}/input.jsonl',
  'format' = 'json'
);

CREATE TABLE results (
  meter STRING,
  ids STRING,
  second_id INT,
  last_id INT,
  n_rows BIGINT,
  fallback INT,
  spread INT
) WITH (
  'connector' = 'filesystem',
  'path' = '${OUT}/results',
  'format' = 'json'
);

INSERT INTO results
SELECT m.* FROM (SELECT * FROM readings WHERE id <> 7) MATCH_RECOGNIZE (
  PARTITION BY meter ORDER BY ts, level DESC, id
  MEASURES LISTAGG(CAST(id AS STRING), '-') AS ids, FIRST(id, 1) AS second_id, id AS last_id, COUNT(*) AS n_rows,
    FINAL LAST(COALESCE(A.level, -1), 2) AS fallback, MAX(level) - MIN(A.level) AS spread
  AFTER MATCH SKIP TO B
  PATTERN ((A+) B)
  DEFINE A AS COUNT(*) < 5 AND COALESCE(LAST(level, 1), 0) <= PREV(level, 0) + 2, Unused AS FALSE) AS m;
