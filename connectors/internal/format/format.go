// Package format turns records into the bytes of JSON, CSV, raw, Avro and
// Parquet objects.
//
// It works in two steps, so that an open object costs nothing but its bytes. An
// [Encoder] turns each record into a row at once, while the record's memory is
// valid and it can still be rejected. When the object is closed, [Format.Finish]
// turns its rows into the final form. Only that step holds a compressor or
// column buffers. The rows of both Avro and Parquet are Avro's binary encoding.
package format

import (
	"bufio"
	"io"

	"github.com/sinkworker/sinkworker/connect"
)

// Kind is a file format.
type Kind uint8

// The formats.
const (
	JSON Kind = iota
	Raw
	CSV
	Avro
	Parquet
)

// Field is a part of a record.
type Field string

// The parts of a record.
const (
	Key       Field = "key"
	Value     Field = "value"
	Offset    Field = "offset"
	Timestamp Field = "timestamp"
	Headers   Field = "headers"
)

// Format says how objects are written. It is safe for concurrent use.
type Format struct {
	Kind Kind

	// Fields are the parts of a record to write. There is exactly one, unless
	// the kind is CSV or there is an Envelope.
	Fields []Field

	// Envelope puts the Fields in an object, each under its name.
	Envelope bool

	// Compression covers the whole object, and Level tunes it if it is gzip and
	// Level is above 0. Codec works inside an Avro or Parquet object.
	Compression, Codec Compression
	Level              int

	// Framing surrounds the rows of the other kinds.
	Framing Framing

	// Alone says that each row gets an object of its own, so it may hold the Framing's text.
	Alone bool

	Compatibility Compatibility

	// ReplaceNulls writes a field's default in place of a null.
	ReplaceNulls bool

	NumericDecimals bool // JSON: decimals are numbers, not base64
	PlainValue      bool // CSV: the value is not base64
	ConnectMetadata bool // Avro: the schema keeps Connect's names, versions and parameters
}

// Framing is the text around rows.
type Framing struct {
	Start, Between, AfterEach, End string
}

func (f *Format) isTyped() bool { return f.Kind == Avro || f.Kind == Parquet }

// Shape is what the rows of one object have in common. Rows whose shapes are
// not equal need different objects.
type Shape struct {
	schema *connect.Schema
	layout *node // of Avro and Parquet rows
}

// Fingerprint returns bytes that tell apart shapes whose rows may look alike.
// They are the same in every process.
func (s Shape) Fingerprint() []byte {
	if s.layout == nil {
		return nil
	}
	return s.layout.fingerprint
}

// Rows is the rows of one object, in order, with [Framing.Between] between them.
type Rows interface {
	Reader() *io.SectionReader
	Checksum() uint32
}

// RowsAreFinal reports whether Finish would only copy the rows.
func (f *Format) RowsAreFinal() bool {
	return !f.isTyped() && f.Compression == None && f.Framing.Start == "" && f.Framing.End == ""
}

// Finish writes the object that holds the rows. The same rows give the same bytes.
func (f *Format) Finish(w io.Writer, shape Shape, rows Rows) error {
	return compress(w, f.Compression, f.Level, func(w io.Writer) error {
		source := rows.Reader()
		in := bufio.NewReaderSize(source, int(min(source.Size(), 64<<10)))
		switch f.Kind {
		case Avro:
			return f.writeAvro(w, shape.layout, &rowReader{in: in}, rows.Checksum())
		case Parquet:
			return f.writeParquet(w, shape.layout, &rowReader{in: in, size: source.Size()}, nil)
		}
		if _, err := io.WriteString(w, f.Framing.Start); err != nil {
			return err
		}
		if _, err := in.WriteTo(w); err != nil {
			return err
		}
		_, err := io.WriteString(w, f.Framing.End)
		return err
	})
}
