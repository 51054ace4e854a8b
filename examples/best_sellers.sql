-- The two best-selling items of each category, with their share of its revenue. Batch mode gives each row once,
-- in order. Run it from this folder: weir run best_sellers.sql

SET 'execution.runtime-mode' = 'batch';

CREATE TABLE orders (item ROW<name STRING, category STRING>, quantity INT, price DECIMAL(10, 2))
WITH ('connector' = 'filesystem', 'path' = 'orders.jsonl', 'format' = 'json');

CREATE VIEW items AS
SELECT item.category AS category, item.name AS name, SUM(quantity * price) AS revenue
FROM orders GROUP BY item.category, item.name;

CREATE TABLE best_sellers WITH ('connector' = 'print') AS
SELECT category, name, revenue, CAST(100 * revenue / SUM(revenue) OVER (PARTITION BY category) AS INT) AS share
FROM items
QUALIFY RANK() OVER (PARTITION BY category ORDER BY revenue DESC) <= 2
ORDER BY revenue DESC, name;
