-- RANGE over numbers and dates, rising and falling, where the order has NULLs.
SET 'execution.runtime-mode' = 'batch';

CREATE TABLE readings (id INT, k STRING, n INT, v INT, d DECIMAL(6, 2), ts TIMESTAMP(6))
WITH ('connector' = 'filesystem', 'path' = '${CASE}/input.jsonl', 'format' = 'json');

CREATE VIEW typed AS
SELECT *, CAST(d AS DOUBLE) AS x, CAST(ts AS DATE) AS dt FROM readings;

CREATE TABLE numbers WITH ('connector' = 'filesystem', 'path' = '${OUT}/numbers', 'format' = 'json') AS
SELECT id, n,
  COUNT(*) OVER (PARTITION BY k ORDER BY n RANGE BETWEEN 1 PRECEDING AND 2 FOLLOWING) AS around,
  COUNT(*) OVER (PARTITION BY k ORDER BY n DESC RANGE BETWEEN 1 PRECEDING AND 2 FOLLOWING) AS falling,
  SUM(v) OVER (PARTITION BY k ORDER BY n RANGE BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING) AS rest,
  COUNT(*) OVER (ORDER BY d RANGE BETWEEN 1.5 PRECEDING AND CURRENT ROW) AS decimals,
  COUNT(*) OVER (ORDER BY x RANGE BETWEEN 1 PRECEDING AND 2 FOLLOWING) AS doubles
FROM typed;

CREATE TABLE apart WITH ('connector' = 'filesystem', 'path' = '${OUT}/apart', 'format' = 'json') AS
SELECT id, n,
  COUNT(*) OVER (PARTITION BY k ORDER BY n RANGE BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING) AS above,
  COUNT(*) OVER (PARTITION BY k ORDER BY n RANGE BETWEEN UNBOUNDED PRECEDING AND 2 PRECEDING) AS below
FROM typed WHERE n IS NOT NULL;

CREATE TABLE dates WITH ('connector' = 'filesystem', 'path' = '${OUT}/dates', 'format' = 'json') AS
SELECT id,
  COUNT(*) OVER (ORDER BY dt RANGE BETWEEN INTERVAL '1' DAY PRECEDING AND CURRENT ROW) AS dates
FROM typed;
