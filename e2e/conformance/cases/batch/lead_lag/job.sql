-- The default stands only for a row that is not there, and an offset may be zero or negative.
SET 'execution.runtime-mode' = 'batch';

CREATE TABLE readings (id INT, k STRING, n INT, v INT, d DECIMAL(6, 2), ts TIMESTAMP(6))
WITH ('connector' = 'filesystem', 'path' = '${CASE}/input.jsonl', 'format' = 'json');

CREATE TABLE results WITH ('connector' = 'filesystem', 'path' = '${OUT}/results', 'format' = 'json') AS
SELECT id, v, LAG(v, 1, -id) OVER w AS one_back, LEAD(v, 2, id) OVER w AS two_on, LAG(v, 0) OVER w AS same,
  LAG(v, -1) OVER w AS reversed, LEAD(k, 20, 'none') OVER w AS far
FROM readings WINDOW w AS (PARTITION BY k ORDER BY id);
