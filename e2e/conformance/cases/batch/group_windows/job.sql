-- The older spelling of windows, on a plain TIMESTAMP of microseconds.
SET 'execution.runtime-mode' = 'batch';

CREATE TABLE readings (id INT, k STRING, n INT, v INT, d DECIMAL(6, 2), ts TIMESTAMP(6))
WITH ('connector' = 'filesystem', 'path' = '${CASE}/input.jsonl', 'format' = 'json');

CREATE VIEW timed AS SELECT * FROM readings WHERE ts IS NOT NULL;

CREATE TABLE tumbled WITH ('connector' = 'filesystem', 'path' = '${OUT}/tumbled', 'format' = 'json') AS
SELECT k, TUMBLE_START(ts, INTERVAL '1' DAY) AS since, COUNT(*) AS n FROM timed GROUP BY k, TUMBLE(ts, INTERVAL '1' DAY);

CREATE TABLE hopped WITH ('connector' = 'filesystem', 'path' = '${OUT}/hopped', 'format' = 'json') AS
SELECT HOP_END(ts, INTERVAL '1' DAY, INTERVAL '2' DAY) AS till, MAX(v) AS top
FROM timed GROUP BY HOP(ts, INTERVAL '1' DAY, INTERVAL '2' DAY);
