-- Which groupings have a row when there is no input.
SET 'execution.runtime-mode' = 'batch';

CREATE TABLE tasks (task INT, team INT, size INT)
WITH ('connector' = 'filesystem', 'path' = '${CASE}/tasks.jsonl', 'format' = 'json');

CREATE TABLE rolled_up WITH ('connector' = 'filesystem', 'path' = '${OUT}/rolled_up', 'format' = 'json') AS
SELECT team, COUNT(*) AS n FROM tasks WHERE size > 1000 GROUP BY ROLLUP (team);

CREATE TABLE without_calls WITH ('connector' = 'filesystem', 'path' = '${OUT}/without_calls', 'format' = 'json') AS
SELECT 1 AS one_row FROM tasks WHERE size > 1000 GROUP BY ();

CREATE TABLE distinct_calls WITH ('connector' = 'filesystem', 'path' = '${OUT}/distinct_calls', 'format' = 'json') AS
SELECT COUNT(DISTINCT team) AS teams, SUM(DISTINCT size) AS sizes, COUNT(*) AS n FROM tasks WHERE size > 1000;
