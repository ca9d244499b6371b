"""Takes a connector through its life with the kafka-connect-py package."""

import sys
import time

from kafka_connect import KafkaConnect

url, name, topic, out = sys.argv[1:]
client = KafkaConnect(url=url)


def wait_for(what, holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline, f"gave up waiting for {what}: {client.get_connector_status(name)}"
        time.sleep(0.1)


def states():
    status = client.get_connector_status(name)
    return [status["connector"]["state"]] + [task["state"] for task in status["tasks"]]


assert client.get_cluster_info()["kafka_cluster_id"]
plugin = next(p["class"] for p in client.list_connector_plugins() if p["class"].endswith("FileStreamSinkConnector"))
config = {
    "name": name, "connector.class": plugin, "topics": topic, "file": out,
    "value.converter": "org.apache.kafka.connect.storage.StringConverter",
}
assert client.validate_connector_config(plugin, config)["error_count"] == 0
assert client.validate_connector_config(plugin, config | {"tasks.max": "0"})["error_count"] == 1

client.create_connector({"name": name, "config": config})
assert client.list_connectors() == [name]
assert client.get_connector_config(name) == config
wait_for("records", lambda: client.list_connector_topics(name) == {name: {"topics": [topic]}})

client.update_connector(name, config | {"tasks.max": "2"})
assert len(client.list_connector_tasks(name)) == 2
client.pause_connector(name)
wait_for("the pause", lambda: states() == ["PAUSED"] * 3)
client.resume_connector(name)
client.restart_connector(name, include_tasks=True)
client.restart_connector_task(name, 1)
wait_for("the end of the backlog", lambda: states() == ["RUNNING"] * 3 and client.get_connector_status(name)["lag"] == 0)
client.stop_connector(name)
wait_for("the stop", lambda: states() == ["STOPPED"])
client.delete_connector(name)
assert client.list_connectors() == []
