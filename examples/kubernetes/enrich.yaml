# Keeps a PostgreSQL table of orders with their customers, from the changes that Debezium writes to Kafka.
# It needs a bucket, here `weir`, the Secret `s3` that docs/kubernetes.md shows, a Secret `postgres` with the
# key `password`, and these tables:
#
#   CREATE TABLE customers (id bigint PRIMARY KEY, name text, country text);
#   CREATE TABLE enriched_orders (id bigint PRIMARY KEY, cents bigint, customer text, country text);
apiVersion: weir.dev/v1alpha1
kind: StreamJob
metadata:
  name: enrich
spec:
  parallelism: 2
  checkpoints:
    url: s3://weir/checkpoints
    interval: 5s
  envFrom:
    - secretRef: {name: s3}
  env:
    - name: POSTGRES_PASSWORD
      valueFrom:
        secretKeyRef: {name: postgres, key: password}
  taskManager:
    slots: 2
    resources:
      requests: {cpu: 250m}
      limits: {memory: 512Mi}
  jobManager:
    resources:
      requests: {cpu: 50m}
      limits: {memory: 256Mi}
  sql: |
    CREATE TABLE orders (
      id BIGINT PRIMARY KEY NOT ENFORCED,
      customer_id BIGINT,
      cents BIGINT,
      seen AS PROCTIME()
    ) WITH (
      'connector' = 'kafka',
      'properties.bootstrap.servers' = 'kafka:9092',
      'topic' = 'shop.public.orders',
      'scan.startup.mode' = 'earliest-offset',
      'format' = 'debezium-json'
    );

    CREATE TABLE customers (id BIGINT PRIMARY KEY NOT ENFORCED, name STRING, country STRING) WITH (
      'connector' = 'jdbc',
      'url' = 'jdbc:postgresql://postgres:5432/shop',
      'username' = 'weir',
      'password' = '${POSTGRES_PASSWORD}',
      'table-name' = 'customers',
      'lookup.cache' = 'PARTIAL',
      'lookup.partial-cache.expire-after-write' = '1 min'
    );

    CREATE TABLE enriched_orders (id BIGINT PRIMARY KEY NOT ENFORCED, cents BIGINT, customer STRING, country STRING) WITH (
      'connector' = 'jdbc',
      'url' = 'jdbc:postgresql://postgres:5432/shop',
      'username' = 'weir',
      'password' = '${POSTGRES_PASSWORD}',
      'table-name' = 'enriched_orders'
    );

    INSERT INTO enriched_orders
    SELECT o.id, o.cents, c.name, c.country
    FROM orders AS o
    LEFT JOIN customers FOR SYSTEM_TIME AS OF o.seen AS c ON o.customer_id = c.id;
