package broker

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// served are the APIs on offer. Left out are those between brokers, those that
// need more than one, share groups, quotas, telemetry, and SCRAM credentials.
var served = []kmsg.Key{
	kmsg.ApiVersions, kmsg.SASLHandshake, kmsg.SASLAuthenticate,
	kmsg.Metadata, kmsg.DescribeCluster, kmsg.DescribeTopicPartitions, kmsg.DescribeLogDirs, kmsg.ListPartitionReassignments,
	kmsg.Produce, kmsg.Fetch, kmsg.ListOffsets, kmsg.OffsetForLeaderEpoch,
	kmsg.FindCoordinator, kmsg.JoinGroup, kmsg.SyncGroup, kmsg.Heartbeat, kmsg.LeaveGroup, kmsg.ConsumerGroupHeartbeat,
	kmsg.OffsetCommit, kmsg.OffsetFetch, kmsg.OffsetDelete,
	kmsg.ListGroups, kmsg.DescribeGroups, kmsg.ConsumerGroupDescribe, kmsg.DeleteGroups,
	kmsg.InitProducerID, kmsg.AddPartitionsToTxn, kmsg.AddOffsetsToTxn, kmsg.TxnOffsetCommit, kmsg.EndTxn,
	kmsg.DescribeProducers, kmsg.DescribeTransactions, kmsg.ListTransactions,
	kmsg.CreateTopics, kmsg.CreatePartitions, kmsg.DeleteTopics, kmsg.DeleteRecords,
	kmsg.DescribeConfigs, kmsg.AlterConfigs, kmsg.IncrementalAlterConfigs, kmsg.ListConfigResources,
	kmsg.DescribeACLs, kmsg.CreateACLs, kmsg.DeleteACLs,
}

// apiTable is the engine's answer to ApiVersions, cut down to what is served.
type apiTable struct{ kmsg.ApiVersionsResponse }

func loadAPIs(e *engine) (*apiTable, error) {
	response, err := e.call(&kmsg.ApiVersionsRequest{Version: 3, ClientSoftwareName: "sinkworker", ClientSoftwareVersion: "1"})
	if err != nil {
		return nil, fmt.Errorf("list the engine's APIs: %w", err)
	}
	t := &apiTable{*response.(*kmsg.ApiVersionsResponse)}
	t.ApiKeys = slices.DeleteFunc(t.ApiKeys, func(api kmsg.ApiVersionsResponseApiKey) bool {
		return !slices.Contains(served, kmsg.Key(api.ApiKey))
	})
	for i, api := range t.ApiKeys {
		// Unless version 0 of these is listed, librdkafka neither compresses nor logs in.
		if key := kmsg.Key(api.ApiKey); key == kmsg.Produce || key == kmsg.SASLHandshake {
			t.ApiKeys[i].MinVersion = 0
		}
	}
	return t, nil
}

func (t *apiTable) allows(key kmsg.Key, version int16) bool {
	if key == kmsg.Produce && version < 3 {
		return false // listed but not served, as in Kafka 4
	}
	return slices.ContainsFunc(t.ApiKeys, func(api kmsg.ApiVersionsResponseApiKey) bool {
		return api.ApiKey == key.Int16() && api.MinVersion <= version && version <= api.MaxVersion
	})
}

func (t *apiTable) answer(req *kmsg.ApiVersionsRequest) kmsg.Response {
	response := t.ApiVersionsResponse
	response.Version = req.Version
	if !t.allows(kmsg.ApiVersions, req.Version) {
		response.Version, response.ErrorCode = 0, kerr.UnsupportedVersion.Code
	}
	return &response
}

// handle returns the response to a request, or nil if none is due yet. An error
// closes the connection.
func (s *session) handle(req *request) (frame, error) {
	var response kmsg.Response
	var err error
	switch m := req.message.(type) {
	case *kmsg.ApiVersionsRequest:
		response = s.b.apis.answer(m)
	case *kmsg.SASLHandshakeRequest:
		response = &kmsg.SASLHandshakeResponse{Version: m.Version, ErrorCode: kerr.IllegalSaslState.Code}
	case *kmsg.SASLAuthenticateRequest:
		response = &kmsg.SASLAuthenticateResponse{Version: m.Version, ErrorCode: kerr.IllegalSaslState.Code}

	case *kmsg.ProduceRequest:
		return nil, s.produce(req, m)
	case *kmsg.FetchRequest:
		response, err = s.fetch(m)
	case *kmsg.ListOffsetsRequest:
		response, err = s.listOffsets(m)
	case *kmsg.OffsetForLeaderEpochRequest:
		response, err = s.offsetForLeaderEpoch(m)
	case *kmsg.DescribeProducersRequest:
		response, err = s.describeProducers(m)
	case *kmsg.DescribeLogDirsRequest:
		response, err = s.describeLogDirs(m)

	case *kmsg.InitProducerIDRequest:
		response, err = s.initProducerID(m)
	case *kmsg.AddPartitionsToTxnRequest:
		response, err = s.addPartitionsToTxn(m)
	case *kmsg.TxnOffsetCommitRequest:
		response, err = s.txnOffsetCommit(m)
	case *kmsg.EndTxnRequest:
		response, err = s.endTxn(m)

	case *kmsg.JoinGroupRequest:
		return s.joinGroup(req, m)
	case *kmsg.ConsumerGroupHeartbeatRequest:
		return s.consumerHeartbeat(req, m)
	case *kmsg.SyncGroupRequest:
		s.releaseMemory() // it may wait for the group's leader
		return s.relay(req, req.frame)

	case *kmsg.MetadataRequest:
		response, err = s.metadata(m)
	case *kmsg.DescribeTopicPartitionsRequest:
		response, err = s.describeTopicPartitions(m)
	case *kmsg.FindCoordinatorRequest:
		response, err = s.findCoordinator(m)
	case *kmsg.OffsetFetchRequest:
		response, err = s.offsetFetch(m)
	case *kmsg.ListGroupsRequest:
		response, err = s.listGroups(m)
	case *kmsg.ConsumerGroupDescribeRequest:
		response, err = s.describeConsumerGroups(m)
	case *kmsg.DescribeClusterRequest:
		response, err = s.describeCluster(m)

	case *kmsg.CreateTopicsRequest:
		response, err = s.createTopics(m)
	case *kmsg.CreatePartitionsRequest:
		response, err = s.createPartitions(m)
	case *kmsg.DeleteTopicsRequest:
		response, err = s.deleteTopics(m)
	case *kmsg.DeleteRecordsRequest:
		response, err = s.deleteRecords(m)
	case *kmsg.DescribeConfigsRequest:
		response, err = s.describeConfigs(m)
	case *kmsg.AlterConfigsRequest:
		response, err = s.alterConfigs(m)
	case *kmsg.IncrementalAlterConfigsRequest:
		response, err = s.incrementalAlterConfigs(m)
	case *kmsg.CreateACLsRequest:
		response, err = s.createACLs(m)
	case *kmsg.DescribeACLsRequest:
		response, err = s.describeACLs(m)
	case *kmsg.DeleteACLsRequest:
		response, err = s.deleteACLs(m)
	case *kmsg.DeleteGroupsRequest:
		response, err = s.deleteGroups(m)
	case *kmsg.OffsetCommitRequest, *kmsg.OffsetDeleteRequest:
		response, err = s.store(m)

	default:
		return s.relay(req, req.frame)
	}
	if err != nil {
		return nil, err
	}
	return req.answer(response), nil
}

// relay sends f, the frame of req, to the engine and returns the response as it is.
func (s *session) relay(req *request, f frame) (frame, error) {
	answer, err := s.engine.roundTrip(f)
	if err != nil || !s.restricted {
		return answer, err
	}
	response, err := parseResponse(answer, req.message)
	if err != nil {
		return nil, err
	}
	s.logDenials(req.message, response)
	return answer, nil
}

// call sends a request to the engine, with the client's rights.
func (s *session) call(req kmsg.Request) (kmsg.Response, error) {
	response, err := s.engine.call(req)
	if err == nil && s.restricted {
		s.logDenials(req, response)
	}
	return response, err
}

// store is call for a request that changes what is on disk, and waits until that
// is durable. kfake acknowledges one even if the write fails, so then its
// response comes with an error, which withholds it from the client.
func (s *session) store(req kmsg.Request) (kmsg.Response, error) {
	return s.b.engine.store(s.call, req)
}

func (e *engine) store(call func(kmsg.Request) (kmsg.Response, error), req kmsg.Request) (kmsg.Response, error) {
	before := e.log.failedWrites.Load()
	response, err := call(req)
	if err == nil && e.log.failedWrites.Load() != before {
		err = fmt.Errorf("%s is not acknowledged, because a write to the data directory failed", kmsg.NameForKey(req.Key()))
	}
	if err == nil {
		err = e.dir.syncState()
	}
	return response, err
}

func (s *session) describeCluster(req *kmsg.DescribeClusterRequest) (kmsg.Response, error) {
	response, err := s.call(req)
	if r, ok := response.(*kmsg.DescribeClusterResponse); ok {
		for i := range r.Brokers {
			r.Brokers[i].Host, r.Brokers[i].Port, r.Brokers[i].Rack = s.host, s.port, nil
		}
	}
	return response, err
}
