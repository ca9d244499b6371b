package worker

import (
	"strings"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/kafka"
	"github.com/sinkworker/sinkworker/internal/records/pipeline"
)

// planTransactions reads transactions.topic, and refuses what can't work with it.
func (p *plan) planTransactions(cfg *connect.Config, chain *pipeline.Pipeline) {
	const key = connect.TransactionsKey
	topic := cfg.String(key)
	if topic == "" {
		return
	}
	if !kafka.IsTopicName(topic) {
		cfg.Errorf(key, "%.300q %s", topic, kafka.NotTopicName)
		return
	}
	if p.sink != nil && !p.tuning().Transactions {
		cfg.Errorf(key, "the %s sink can't apply whole transactions", p.class)
	}
	if p.tasks > 1 {
		cfg.Errorf(tasksKey, "it must be 1 with %s, since one task has to see all of a transaction", key)
	}
	if cfg.IsSet(connect.DeliveryGuaranteeKey) && !strings.EqualFold(cfg.String(connect.DeliveryGuaranteeKey), "exactly-once") {
		cfg.Errorf(connect.DeliveryGuaranteeKey, "it must be exactly-once with %s, since a replay would take the destination back in time", key)
	}
	if p.errors.tolerate {
		cfg.Errorf(toleranceKey, "it must be none with %s, since a transaction would land without its bad records: "+
			"`sinkworker skip` leaves one out", key)
	}
	if chain != nil {
		if transform := chain.Remover("transaction"); transform != "" {
			cfg.Errorf(transform+".type", "it removes the events' transaction block, and with %s the sink takes whole events: "+
				"remove this transform", key)
		}
	}

	p.transactionTopic = topic
	p.errors.holds = p.errors.holds || !cfg.IsSet(scopeKey)
	if p.selector != nil {
		p.selector.Add(topic)
	}
}
