package rest

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/worker"
)

// offsetList holds json.Numbers, which take a number in quotes too, as Connect does.
type offsetList struct {
	Offsets []partitionOffset `json:"offsets"`
}

type partitionOffset struct {
	Partition struct {
		Topic string      `json:"kafka_topic"`
		Index json.Number `json:"kafka_partition"`
	} `json:"partition"`
	Offset *kafkaOffset `json:"offset"` // null forgets it
}

type kafkaOffset struct {
	Next json.Number `json:"kafka_offset"`
}

type message struct {
	Message string `json:"message"`
}

func (a *api) getOffsets(r *http.Request) (int, any, error) {
	offsets, err := a.Node.Offsets(r.Context(), r.PathValue("name"))
	list := offsetList{[]partitionOffset{}}
	for _, topic := range slices.Sorted(maps.Keys(offsets)) {
		for _, index := range slices.Sorted(maps.Keys(offsets[topic])) {
			o := partitionOffset{Offset: &kafkaOffset{json.Number(strconv.FormatInt(offsets[topic][index], 10))}}
			o.Partition.Topic, o.Partition.Index = topic, json.Number(strconv.Itoa(int(index)))
			list.Offsets = append(list.Offsets, o)
		}
	}
	return http.StatusOK, list, err
}

func (a *api) alterOffsets(r *http.Request) (int, any, error) {
	var list offsetList
	if err := readJSON(r, &list); err != nil {
		return 0, nil, err
	}
	offsets, err := list.parse()
	if err == nil {
		err = a.Node.AlterOffsets(r.Context(), r.PathValue("name"), offsets)
	}
	return http.StatusOK, message{"The offsets for this connector have been altered successfully"}, err
}

func (l offsetList) parse() (worker.Offsets, error) {
	if len(l.Offsets) == 0 {
		return nil, errorf(http.StatusBadRequest, "offsets: name at least one partition")
	}
	offsets := worker.Offsets{}
	for i, o := range l.Offsets {
		topic := o.Partition.Topic
		index, err := strconv.ParseUint(string(o.Partition.Index), 10, 31)
		if topic == "" || err != nil {
			return nil, errorf(http.StatusBadRequest, "offsets[%d].partition: it needs kafka_topic, and kafka_partition as a whole number from 0", i)
		}
		next := connect.NoOffset
		if o.Offset != nil {
			if next, err = o.Offset.Next.Int64(); err != nil || next < 0 {
				return nil, errorf(http.StatusBadRequest, "offsets[%d].offset: it must be null, or have kafka_offset as a whole number from 0", i)
			}
		}
		if offsets[topic] == nil {
			offsets[topic] = map[int32]int64{}
		}
		offsets[topic][int32(index)] = next
	}
	return offsets, nil
}

func (a *api) resetOffsets(r *http.Request) (int, any, error) {
	return http.StatusOK, message{"The offsets for this connector have been reset successfully"}, a.Node.ResetOffsets(r.Context(), r.PathValue("name"))
}
