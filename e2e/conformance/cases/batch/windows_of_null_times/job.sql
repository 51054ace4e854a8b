-- A row without a time is in no window.
SET 'execution.runtime-mode' = 'batch';

CREATE TABLE readings (id INT, k STRING, n INT, v INT, d DECIMAL(6, 2), ts TIMESTAMP(6))
WITH ('connector' = 'filesystem', 'path' = '${CASE}/input.jsonl', 'format' = 'json');

CREATE VIEW timed AS SELECT id, k, v, CAST(ts AS TIMESTAMP(3)) AS t FROM readings;

CREATE TABLE assigned WITH ('connector' = 'filesystem', 'path' = '${OUT}/assigned', 'format' = 'json') AS
SELECT id, window_start FROM TABLE(TUMBLE(TABLE timed, DESCRIPTOR(t), INTERVAL '1' DAY));

CREATE TABLE summed WITH ('connector' = 'filesystem', 'path' = '${OUT}/summed', 'format' = 'json') AS
SELECT window_end, SUM(v) AS total, COUNT(*) AS n
FROM TABLE(CUMULATE(TABLE timed, DESCRIPTOR(t), INTERVAL '12' HOUR, INTERVAL '1' DAY)) GROUP BY window_start, window_end;
