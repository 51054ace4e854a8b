-- A default that can be NULL stands in for a missing row, and not for a NULL value.

CREATE TABLE readings (
  id INT,
  level INT,
  note STRING,
  ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '1' HOUR
) WITH ('connector' = 'filesystem', 'path' = '${CASE}/readings.csv', 'format' = 'csv', 'csv.null-literal' = 'null');

CREATE TABLE results WITH ('connector' = 'filesystem', 'path' = '${OUT}/results', 'format' = 'json') AS
SELECT id, LAG(level, 1, id) OVER (ORDER BY ts) AS earlier FROM readings;
