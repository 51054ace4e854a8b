-- A greedy range closes the next variable to its rows even when it is full, and an optional end is not awaited.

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
SELECT 'A{1,2} B C?', * FROM readings MATCH_RECOGNIZE (
  PARTITION BY meter ORDER BY ts, id
  MEASURES FIRST(id) AS began, COUNT(A.id) AS a, COUNT(B.id) AS b, COUNT(C.id) AS c
  AFTER MATCH SKIP TO NEXT ROW PATTERN (A{1,2} B C?)
  DEFINE A AS level < 6, C AS level > 3)
UNION ALL
SELECT 'A+ B{0,2} C', * FROM readings MATCH_RECOGNIZE (
  PARTITION BY meter ORDER BY ts, id
  MEASURES FIRST(id) AS began, COUNT(A.id) AS a, COUNT(B.id) AS b, COUNT(C.id) AS c
  AFTER MATCH SKIP PAST LAST ROW PATTERN (A+ B{0,2} C)
  DEFINE A AS level < 4, B AS level < 8)
UNION ALL
SELECT 'A{1,3}? B* C{0,2}?', * FROM readings MATCH_RECOGNIZE (
  PARTITION BY meter ORDER BY ts, id
  MEASURES FIRST(id) AS began, COUNT(A.id) AS a, COUNT(B.id) AS b, COUNT(C.id) AS c
  AFTER MATCH SKIP PAST LAST ROW PATTERN (A{1,3}? B* C{0,2}?)
  DEFINE A AS level > 2, B AS level > 6);
