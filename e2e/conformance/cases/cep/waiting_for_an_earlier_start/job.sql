-- A match waits while one that began earlier may still end, and then has the time of the row that let it out.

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
  began INT,
  ended INT,
  matched_at TIMESTAMP(3)
) WITH (
  'connector' = 'filesystem',
  'path' = '${OUT}/results',
  'format' = 'json'
);

INSERT INTO results
SELECT * FROM readings MATCH_RECOGNIZE (
  PARTITION BY meter ORDER BY ts, id
  MEASURES A.id AS began, C.id AS ended, MATCH_ROWTIME(ts) AS matched_at
  PATTERN (A B*? C)
  DEFINE B AS B.level IS NOT NULL, C AS C.level = A.level + 1);
