-- A pattern in the order of a plain TIMESTAMP column.
SET 'execution.runtime-mode' = 'batch';

CREATE TABLE readings (id INT, k STRING, n INT, v INT, d DECIMAL(6, 2), ts TIMESTAMP(6))
WITH ('connector' = 'filesystem', 'path' = '${CASE}/input.jsonl', 'format' = 'json');

CREATE VIEW timed AS SELECT id, k, v, CAST(ts AS TIMESTAMP(3)) AS t FROM readings WHERE ts IS NOT NULL;

CREATE TABLE rises WITH ('connector' = 'filesystem', 'path' = '${OUT}/rises', 'format' = 'json') AS
SELECT * FROM timed MATCH_RECOGNIZE (
  PARTITION BY k ORDER BY t MEASURES A.id AS low, B.id AS high PATTERN (A B) DEFINE B AS B.v > A.v);
