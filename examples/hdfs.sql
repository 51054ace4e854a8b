-- Keeps a copy of the orders on HDFS, as Parquet with a folder for each category, and follows new files.
--
--   export SHOP=hdfs://localhost:8020/shop
--   hdfs dfs -mkdir -p $SHOP/orders && hdfs dfs -put orders.jsonl $SHOP/orders
--   weir run hdfs.sql

SET 'execution.checkpointing.dir' = '${SHOP}/checkpoints';
SET 'execution.checkpointing.interval' = '2 s';

CREATE TABLE orders (
  order_id BIGINT,
  item ROW<name STRING, category STRING>,
  quantity INT,
  price DECIMAL(10, 2)
) WITH ('connector' = 'filesystem', 'path' = '${SHOP}/orders', 'format' = 'json', 'source.monitor-interval' = '1 s');

CREATE TABLE sales PARTITIONED BY (category) WITH (
  'connector' = 'filesystem', 'path' = '${SHOP}/sales', 'format' = 'parquet',
  'sink.partition-commit.policy.kind' = 'success-file'
) AS
SELECT order_id, quantity * price AS amount, item.category AS category FROM orders;
