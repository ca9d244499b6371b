# Keeps the latest value of each key in MySQL or MariaDB. A tombstone deletes its
# row, and a record that the table refuses goes to a dead-letter topic.
name: profiles
connector.class: sql
topics: profiles
connection.url: jdbc:mysql://localhost:3306/app
connection.user: sink
connection.password: change-me # or a config provider's reference
insert.mode: upsert
pk.mode: record_key
pk.fields: user_id
delete.enabled: true
errors.tolerance: all
errors.deadletterqueue.topic.name: profiles-refused
