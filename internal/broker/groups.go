package broker

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const maxGroupProtocols = 100

// joinGroup keeps kfake's count of the members that support each protocol
// true: it panics when it then finds no protocol that all of them support.
func (s *session) joinGroup(req *request, m *kmsg.JoinGroupRequest) (frame, error) {
	// kfake would let a classic member into a group of the newer kind, and then
	// refuse its commits.
	described, err := s.engine.call(&kmsg.ConsumerGroupDescribeRequest{Groups: []string{m.Group}})
	if err != nil {
		return nil, err
	}
	mixed := described.(*kmsg.ConsumerGroupDescribeResponse).Groups[0].ErrorCode == 0
	if mixed {
		s.warn("member refused", "group", m.Group, "cause", "the group uses group.protocol=consumer until the broker restarts, and the member classic")
	}
	if mixed || len(m.Protocols) == 0 || len(m.Protocols) > maxGroupProtocols {
		response := m.ResponseKind().(*kmsg.JoinGroupResponse)
		response.ErrorCode = kerr.InconsistentGroupProtocol.Code
		return req.answer(response), nil
	}

	seen := map[string]bool{}
	m.Protocols = slices.DeleteFunc(m.Protocols, func(p kmsg.JoinGroupRequestProtocol) bool {
		repeated := seen[p.Name]
		seen[p.Name] = true
		return repeated
	})
	s.releaseMemory() // it may wait for the other members
	return s.relay(req, req.rewritten())
}

// deleteGroups deletes the groups' offsets first. kfake writes that down, and not the end of a group.
func (s *session) deleteGroups(req *kmsg.DeleteGroupsRequest) (kmsg.Response, error) {
	for _, group := range req.Groups {
		info := s.b.engine.GroupInfo(group)
		if info == nil || len(info.Members) > 0 {
			continue
		}
		offsets := &kmsg.OffsetDeleteRequest{Group: group}
		for topic, commits := range info.Commits {
			t := kmsg.OffsetDeleteRequestTopic{Topic: topic}
			for partition := range commits {
				t.Partitions = append(t.Partitions, kmsg.OffsetDeleteRequestTopicPartition{Partition: partition})
			}
			offsets.Topics = append(offsets.Topics, t)
		}
		if _, err := s.store(offsets); err != nil { // it takes the same right, so a refusal comes again below
			return nil, err
		}
	}
	return s.call(req)
}

func (s *session) findCoordinator(req *kmsg.FindCoordinatorRequest) (kmsg.Response, error) {
	response, err := s.call(req)
	if r, ok := response.(*kmsg.FindCoordinatorResponse); ok {
		if r.ErrorCode == 0 {
			r.Host, r.Port = s.host, s.port
		}
		for i := range r.Coordinators {
			if c := &r.Coordinators[i]; c.ErrorCode == 0 {
				c.Host, c.Port = s.host, s.port
			}
		}
	}
	return response, err
}

// offsetFetch answers for an unknown group as Kafka does: it has no offsets.
// kfake's error would stop a consumer that assigns its own partitions.
func (s *session) offsetFetch(req *kmsg.OffsetFetchRequest) (kmsg.Response, error) {
	answer, err := s.call(req)
	if err != nil {
		return nil, err
	}
	response := answer.(*kmsg.OffsetFetchResponse)
	if response.ErrorCode == kerr.GroupIDNotFound.Code { // before version 8, for one group
		response.ErrorCode = 0
		for _, t := range req.Topics {
			topic := kmsg.OffsetFetchResponseTopic{Topic: t.Topic}
			for _, p := range t.Partitions {
				topic.Partitions = append(topic.Partitions, kmsg.OffsetFetchResponseTopicPartition{Partition: p, Offset: -1, LeaderEpoch: -1, Metadata: new("")})
			}
			response.Topics = append(response.Topics, topic)
		}
	}
	for i := range response.Groups { // in the request's order
		group := &response.Groups[i]
		if group.ErrorCode != kerr.GroupIDNotFound.Code {
			continue
		}
		group.ErrorCode = 0
		for _, t := range req.Groups[i].Topics {
			topic := kmsg.OffsetFetchResponseGroupTopic{Topic: t.Topic, TopicID: t.TopicID}
			for _, p := range t.Partitions {
				topic.Partitions = append(topic.Partitions, kmsg.OffsetFetchResponseGroupTopicPartition{Partition: p, Offset: -1, LeaderEpoch: -1, Metadata: new("")})
			}
			group.Topics = append(group.Topics, topic)
		}
	}
	return response, nil
}

// consumerHeartbeat checks the ACLs itself, because kfake creates the group before it does.
func (s *session) consumerHeartbeat(req *request, m *kmsg.ConsumerGroupHeartbeatRequest) (frame, error) {
	if s.restricted {
		described, err := s.engine.call(&kmsg.DescribeGroupsRequest{Version: 5, Groups: []string{m.Group}, IncludeAuthorizedOperations: true})
		if err != nil {
			return nil, err
		}
		if described.(*kmsg.DescribeGroupsResponse).Groups[0].AuthorizedOperations&(1<<kmsg.ACLOperationRead) == 0 {
			response := &kmsg.ConsumerGroupHeartbeatResponse{Version: m.Version, ErrorCode: kerr.GroupAuthorizationFailed.Code}
			s.logDenials(m, response)
			return req.answer(response), nil
		}
	}
	return s.relay(req, req.frame)
}

// listGroups takes a group's type in any case, as Kafka does. Java asks for "Classic".
func (s *session) listGroups(req *kmsg.ListGroupsRequest) (kmsg.Response, error) {
	for i, name := range req.TypesFilter {
		req.TypesFilter[i] = strings.ToLower(name)
	}
	return s.call(req)
}

// describeConsumerGroups names the assigned topics that the client may describe.
// kfake gives only their IDs, and Kafka's tools go by name.
func (s *session) describeConsumerGroups(req *kmsg.ConsumerGroupDescribeRequest) (kmsg.Response, error) {
	answer, err := s.call(req)
	if err != nil {
		return nil, err
	}
	byID := map[[16]byte][]*string{}
	for _, group := range answer.(*kmsg.ConsumerGroupDescribeResponse).Groups {
		for _, member := range group.Members {
			for _, assigned := range [][]kmsg.AssignmentTopicPartition{member.Assignment.TopicPartitions, member.TargetAssignment.TopicPartitions} {
				for i, t := range assigned {
					byID[t.TopicID] = append(byID[t.TopicID], &assigned[i].Topic)
				}
			}
		}
	}
	if len(byID) == 0 {
		return answer, nil
	}
	lookup := &kmsg.MetadataRequest{Version: 12}
	for id := range byID {
		lookup.Topics = append(lookup.Topics, kmsg.MetadataRequestTopic{TopicID: id})
	}
	found, err := s.engine.call(lookup)
	if err != nil {
		return nil, err
	}
	for _, t := range found.(*kmsg.MetadataResponse).Topics {
		for _, name := range byID[t.TopicID] {
			if t.ErrorCode == 0 && t.Topic != nil {
				*name = *t.Topic
			}
		}
	}
	return answer, nil
}
