package cluster

// Readers returns each connector's group, with a test for the topics that it
// reads, whether it runs or not. One that is not built yet may read any.
func (v view) Readers() map[string]func(topic string) bool {
	readers := map[string]func(string) bool{}
	for _, name := range v.state.names() {
		if b := v.supervisor.build(name); b != nil {
			group, reads := b.Reader()
			readers[group] = reads
		} else {
			readers[""] = func(string) bool { return true }
		}
	}
	return readers
}
