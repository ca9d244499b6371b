package connect

import (
	"fmt"
	"strings"
)

// The marks that [Quote] puts around a record's data.
const (
	QuoteStart = "‹"
	QuoteEnd   = "›"
)

var unquotable = strings.NewReplacer(QuoteStart, "<", QuoteEnd, ">")

// Quote formats a part of a message that may hold a record's data, such as a
// value or a server's answer. The log and the status show it only under
// errors.log.include.messages. A dead letter, which holds the record, always does.
func Quote(format string, args ...any) string {
	return QuoteStart + unquotable.Replace(fmt.Sprintf(format, args...)) + QuoteEnd
}
