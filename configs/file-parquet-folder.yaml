# Fills lake/orders/year=.../month=.../day=.../ with Parquet files, a new one
# each minute, and repeats nothing after a crash.
name: local-lake
connector.class: file
topics: orders
folder: lake
format: parquet
partitioner.class: daily
delivery.guarantee: exactly-once
