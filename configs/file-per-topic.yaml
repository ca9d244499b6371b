# Archives every topic under "orders." to a file of its own, with each record's
# key, headers and position, and repeats nothing after a crash.
name: archive
connector.class: file
topics.pattern: 'orders\..*'
file: archive/${topic}.jsonl
format: record
delivery.guarantee: exactly-once
