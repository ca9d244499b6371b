# A live replica of a Debezium source, with its foreign keys: see docs/replica.md.
name: shop-transactions
connector.class: sql
topics.pattern: shop\.public\..*
transactions.topic: shop.transaction
connection.url: jdbc:postgresql://localhost:5432/replica
connection.user: sink
connection.password: change-me
table.name.format: ${source.table}
key.converter: org.apache.kafka.connect.json.JsonConverter
value.converter: org.apache.kafka.connect.json.JsonConverter
value.converter.replace.null.with.default: false
