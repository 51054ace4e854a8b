-- Frames that are empty or have no order, and the first and last values of frames with NULLs.
SET 'execution.runtime-mode' = 'batch';

CREATE TABLE readings (id INT, k STRING, n INT, v INT, d DECIMAL(6, 2), ts TIMESTAMP(6))
WITH ('connector' = 'filesystem', 'path' = '${CASE}/input.jsonl', 'format' = 'json');

CREATE TABLE results WITH ('connector' = 'filesystem', 'path' = '${OUT}/results', 'format' = 'json') AS
SELECT id, v,
  SUM(v) OVER (PARTITION BY k ORDER BY id ROWS BETWEEN 3 PRECEDING AND 2 PRECEDING) AS earlier,
  COUNT(v) OVER (PARTITION BY k ORDER BY id ROWS BETWEEN 2 FOLLOWING AND 4 FOLLOWING) AS later,
  MAX(v) OVER (PARTITION BY k) AS top, AVG(d) OVER () AS mean,
  FIRST_VALUE(v) OVER (PARTITION BY k ORDER BY id ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING) AS first_near,
  LAST_VALUE(v) OVER (PARTITION BY k ORDER BY id ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING) AS last_near,
  FIRST_VALUE(v) OVER (PARTITION BY k ORDER BY id) AS first_so_far,
  LAST_VALUE(v) OVER (PARTITION BY k ORDER BY id) AS last_so_far,
  LISTAGG(CAST(v AS STRING)) OVER (PARTITION BY k ORDER BY id ROWS BETWEEN CURRENT ROW AND 2 FOLLOWING) AS listed
FROM readings;
