-- A greedy quantifier cannot end a pattern.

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
  began INT
) WITH (
  'connector' = 'filesystem',
  'path' = '${OUT}/results',
  'format' = 'json'
);

INSERT INTO results
SELECT * FROM readings MATCH_RECOGNIZE (
  PARTITION BY meter ORDER BY ts, id MEASURES FIRST(id) AS began
  AFTER MATCH SKIP PAST LAST ROW PATTERN (A B+) DEFINE B AS level > 2);
