# Posts JSON arrays of up to 200 records to a path for each topic.
name: webhook
connector.class: http
topics.pattern: 'orders\..*'
http.api.url: http://localhost:8080/events/${topic}
batch.max.size: 200
request.body.compression: gzip

# A record that gets 400, 413 or 422 goes here, and the rest carry on.
errors.tolerance: all
errors.deadletterqueue.topic.name: webhook-rejects
