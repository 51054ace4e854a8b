-- Bounds on each ranking function, more tiles than rows, and a LIMIT beyond the end.
SET 'execution.runtime-mode' = 'batch';

CREATE TABLE readings (id INT, k STRING, n INT, v INT, d DECIMAL(6, 2), ts TIMESTAMP(6))
WITH ('connector' = 'filesystem', 'path' = '${CASE}/input.jsonl', 'format' = 'json');

CREATE TABLE ranked WITH ('connector' = 'filesystem', 'path' = '${OUT}/ranked', 'format' = 'json') AS
SELECT id, r FROM (SELECT id, RANK() OVER (PARTITION BY k ORDER BY n DESC) AS r FROM readings) WHERE r <= 2;

CREATE TABLE dense WITH ('connector' = 'filesystem', 'path' = '${OUT}/dense', 'format' = 'json') AS
SELECT id, r FROM (SELECT id, DENSE_RANK() OVER (ORDER BY n) AS r FROM readings) WHERE r BETWEEN 2 AND 3;

CREATE TABLE latest WITH ('connector' = 'filesystem', 'path' = '${OUT}/latest', 'format' = 'json') AS
SELECT k, id FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts DESC) AS r FROM readings) WHERE r = 1;

CREATE TABLE shares WITH ('connector' = 'filesystem', 'path' = '${OUT}/shares', 'format' = 'json') AS
SELECT id, NTILE(5) OVER w AS five, NTILE(12) OVER w AS twelve, PERCENT_RANK() OVER w AS pct, CUME_DIST() OVER w AS cume
FROM readings WINDOW w AS (PARTITION BY k ORDER BY id DESC);

CREATE TABLE tail WITH ('connector' = 'filesystem', 'path' = '${OUT}/tail', 'format' = 'json') AS
SELECT id FROM readings ORDER BY v DESC NULLS FIRST, id LIMIT 100 OFFSET 13;
