# A batch job: eight tasks in each stage sum up a million made-up orders. Its pods go when it has finished.
# It needs a bucket, here `weir`, and the Secret `s3` that docs/kubernetes.md shows.
apiVersion: weir.dev/v1alpha1
kind: StreamJob
metadata:
  name: backfill
spec:
  parallelism: 8
  checkpoints:
    url: s3://weir/checkpoints
  envFrom:
    - secretRef: {name: s3}
  taskManager:
    slots: 4
  sql: |
    SET 'execution.runtime-mode' = 'batch';

    CREATE TABLE orders (item INT, price BIGINT) WITH (
      'connector' = 'datagen', 'number-of-rows' = '1000000', 'rows-per-second' = '1000000',
      'fields.item.min' = '1', 'fields.item.max' = '1000',
      'fields.price.min' = '1', 'fields.price.max' = '100'
    );

    CREATE TABLE best_items WITH ('connector' = 'filesystem', 'path' = 's3://weir/best-items', 'format' = 'json') AS
    SELECT item, SUM(price) AS revenue FROM orders GROUP BY item ORDER BY revenue DESC LIMIT 10;
