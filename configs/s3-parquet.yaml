# Writes each topic under "events." to hourly directories of Parquet objects, with
# every record exactly once. Credentials come from the AWS credential chain.
name: lake
connector.class: s3
topics.pattern: 'events\..*'
s3.bucket.name: example-lake
s3.region: eu-west-1
format.class: parquet
parquet.codec: zstd
partitioner.class: hourly
delivery.guarantee: exactly-once
# Closes all objects every ten minutes by the clock. A backlog still makes large ones.
rotate.schedule.interval.ms: 600000
