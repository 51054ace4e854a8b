-- PREV without a variable is the row before in the match. That of another variable is LAST with an offset.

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
  shape STRING,
  meter STRING,
  began INT,
  a BIGINT,
  b BIGINT,
  c BIGINT
) WITH (
  'connector' = 'filesystem',
  'path' = '${OUT}/results',
  'format' = 'json'
);

INSERT INTO results
SELECT 'A B+ C', * FROM readings MATCH_RECOGNIZE (
  PARTITION BY meter ORDER BY ts, id
  MEASURES FIRST(id) AS began, COUNT(A.id) AS a, COUNT(B.id) AS b, COUNT(C.id) AS c
  PATTERN (A B+ C)
  DEFINE B AS level < PREV(level), C AS level >= PREV(level, 2))
UNION ALL
SELECT 'A{2,3}? B C', * FROM readings MATCH_RECOGNIZE (
  PARTITION BY meter ORDER BY ts, id
  MEASURES FIRST(id) AS began, COUNT(A.id) AS a, COUNT(B.id) AS b, COUNT(C.id) AS c
  PATTERN (A{2,3}? B C)
  DEFINE B AS level > PREV(A.level), C AS PREV(level, 4) IS NULL);
