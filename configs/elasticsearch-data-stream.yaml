# Appends each record to the data stream logs-app-TOPIC. A replay adds nothing.
name: logs
connector.class: elasticsearch
topics.pattern: 'logs\..*'
connection.url: http://localhost:9200
connection.compression: true
data.stream.type: logs
data.stream.dataset: app
data.stream.timestamp.field: time
key.ignore.id.strategy: topic.partition.offset.topicid
