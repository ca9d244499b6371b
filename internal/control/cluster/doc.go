// Package cluster decides which connectors exist and which of their tasks run in
// this process. A standalone worker is a cluster of one.
//
// All that the workers share is in two logs of keys and values, which each of
// them replays into its own state. There is no leader, and workers take turns to
// change a connector.
//
//	the config log                   the status log
//	config/NAME   its properties     report/WORKER/NAME   one worker's tasks of it
//	target/NAME   running or not     held/WORKER/NAME     and their held partitions
//	restart/NAME  a request          topic/TOPIC/NAME     it has read from the topic
//	logger/NAME   a request
//	turn/ID       a connector's name
//	skip/RECORD/NAME, rewind/ID/NAME   commands, kept until they are done
//
// In a cluster the logs are compacted topics, and the list of workers comes from
// a Kafka group. Standalone, the config log is a file and the rest is in memory.
// Every worker derives the same placement of tasks from that list.
//
// A change goes one way, and no part calls one to its left:
//
//	Node writes it → state replays it → the supervisor wakes the connector's keeper
//
// The view reads the state and the keepers' builds, and the publisher writes
// this worker's share of that to the status log. The one way back is that a
// connector's lead, the worker with its first task, deletes commands that are done.
package cluster
