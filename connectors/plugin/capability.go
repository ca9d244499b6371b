package plugin

import (
	"maps"
	"slices"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/plugin/internal/wire"
)

// capabilities is a set of the protocol's optional parts.
type capabilities []wire.Capability

func (cs capabilities) has(c wire.Capability) bool { return slices.Contains(cs, c) }

func allCapabilities() capabilities {
	numbers := slices.Sorted(maps.Keys(wire.Capability_name))[1:] // without NONE
	return wire.Each(numbers, func(number int32) wire.Capability { return wire.Capability(number) })
}

// agree returns what a sink with this tuning announces to a worker.
func (s *server) agree(understood capabilities, sink connect.Sink, tuning connect.Tuning) capabilities {
	_, verifies := sink.(connect.Verifier)
	taker, isTaker := sink.(connect.JSONTaker)
	return slices.DeleteFunc(allCapabilities(), func(c wire.Capability) bool {
		return !understood.has(c) ||
			c == wire.Capability_CUTS && !tuning.Cuts ||
			c == wire.Capability_ROLLS_BACK && !tuning.RollsBack ||
			c == wire.Capability_VERIFY && !verifies ||
			c == wire.Capability_JSON_TEXT && (!isTaker || !taker.TakesWrittenJSON()) ||
			c == wire.Capability_SHARED_MEMORY && s.memory == nil
	})
}
