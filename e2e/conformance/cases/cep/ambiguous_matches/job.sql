-- Several matches begin and end with the same rows, and the skip keeps one of them.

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
SELECT 'A+? B+? C', * FROM readings MATCH_RECOGNIZE (
  PARTITION BY meter ORDER BY ts, id
  MEASURES FIRST(id) AS began, COUNT(A.id) AS a, COUNT(B.id) AS b, COUNT(C.id) AS c
  AFTER MATCH SKIP TO NEXT ROW PATTERN (A+? B+? C)
  DEFINE B AS level > 1, C AS level > 7)
UNION ALL
SELECT 'A? B? C', * FROM readings MATCH_RECOGNIZE (
  PARTITION BY meter ORDER BY ts, id
  MEASURES FIRST(id) AS began, COUNT(A.id) AS a, COUNT(B.id) AS b, COUNT(C.id) AS c
  AFTER MATCH SKIP PAST LAST ROW PATTERN (A? B? C)
  DEFINE A AS level < 8, B AS level > 2, C AS level > 4)
UNION ALL
SELECT 'A{1,3}? B*? C{2}', * FROM readings MATCH_RECOGNIZE (
  PARTITION BY meter ORDER BY ts, id
  MEASURES FIRST(id) AS began, COUNT(A.id) AS a, COUNT(B.id) AS b, COUNT(C.id) AS c
  AFTER MATCH SKIP TO FIRST C PATTERN (A{1,3}? B*? C{2})
  DEFINE B AS level <> 5, C AS level > 4);
