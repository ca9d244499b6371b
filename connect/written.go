package connect

// JSONTaker is a [Sink] that may be spared the cost of values that it would only
// turn back into JSON. No other sink ever sees [WrittenJSON].
type JSONTaker interface {
	// TakesWrittenJSON reports that, as it is configured, the sink does nothing with
	// a record's value that has no schema but test it for null and call [Data.AppendJSON].
	TakesWrittenJSON() bool
}

// written is a copy, which Intern never returns, so no record's own schema passes for it.
var written = new(*Intern(Schema{Type: String, Name: "sinkworker.WrittenJSON"}))

// WrittenJSON stands in for an object with no schema. It is a String that borrows
// json, which [Data.AppendJSON] appends as it is.
func WrittenJSON(json []byte) Data { return Data{written, BorrowedString(json)} }

// IsWrittenJSON reports whether d is [WrittenJSON].
func (d Data) IsWrittenJSON() bool { return d.Schema == written }
