package worker

import (
	"strings"

	"github.com/sinkworker/sinkworker/connect"
)

// A commit's metadata is a stamp: a version, the cluster's ID and the topic's
// ID. Brokers before Kafka 4.2 take commits by topic name, so a late one can
// land on a re-created topic; the stamp exposes it. The second version marks a
// commit that no cursor moved with.
const (
	stampVersion            = "sinkworker/1"
	atLeastOnceStampVersion = "sinkworker/2"
)

// groupCommit is one partition's offset in the consumer group.
type groupCommit struct {
	offset int64
	epoch  int32
	by     committer
}

var noCommit = groupCommit{offset: unknown, epoch: unknown}

// committer is what a commit's stamp says of who made it.
type committer uint8

const (
	byOthers       committer = iota // Connect, a mirroring tool or an administrator
	byCursors                       // exactly-once delivery, or a release that did not say
	byAtLeastOnce                   // it overrules an older cursor
	byEarlierTopic                  // it means nothing for today's topic
)

func stampOf(clusterID string, id connect.TopicID, exactlyOnce bool) string {
	version := atLeastOnceStampVersion
	if exactlyOnce {
		version = stampVersion
	}
	return version + " " + clusterID + " " + id.String()
}

// readStamp ignores another cluster's stamp: a mirroring tool copies it along
// with an offset that it has translated.
func readStamp(stamp *string, clusterID string, id connect.TopicID) committer {
	if stamp == nil {
		return byOthers
	}
	version, rest, _ := strings.Cut(*stamp, " ")
	stamped, ours := strings.CutPrefix(rest, clusterID+" ")
	switch none := (connect.TopicID{}); {
	case !ours || version != stampVersion && version != atLeastOnceStampVersion:
		return byOthers
	case id != none && stamped != none.String() && stamped != id.String():
		return byEarlierTopic
	case version == atLeastOnceStampVersion:
		return byAtLeastOnce
	}
	return byCursors
}
