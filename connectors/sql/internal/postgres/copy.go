package postgres

import (
	"context"
	"encoding/binary"
	"io"

	"github.com/sinkworker/sinkworker/connect"
)

// chunkBytes is how much is encoded before it is sent. The server takes in one
// chunk while the next is encoded.
const chunkBytes = 60 << 10

// copier is the stream of a COPY. It encodes rows as they are read.
type copier struct {
	*prepared
	rows    [][]connect.Value
	buf     []byte
	sent    int
	scratch []byte
	failure error // a refusal, or a bug
}

func (c *conn) copy(ctx context.Context, p *prepared, rows [][]connect.Value) error {
	c.copier.start(p, rows)
	err := c.call(ctx, c.timeout, func(ctx context.Context) error {
		_, err := c.pg.CopyFrom(ctx, &c.copier, p.sql)
		return err
	})
	if err != nil {
		return err
	}
	return c.copier.failure
}

func (c *copier) start(p *prepared, rows [][]connect.Value) {
	*c = copier{prepared: p, rows: rows, buf: c.buf[:0], scratch: c.scratch}
	if p.isBinary {
		c.buf = append(c.buf, "PGCOPY\n\xff\r\n\x00"+"\x00\x00\x00\x00"+"\x00\x00\x00\x00"...) // no flags, no extension
	}
}

// Read ends the stream cleanly at a row that can't be encoded, which keeps an
// error out of the server's log. The caller rolls back.
func (c *copier) Read(p []byte) (int, error) {
	if c.sent == len(c.buf) {
		c.buf, c.sent = c.buf[:0], 0
	}
	if c.sent == 0 {
		// The driver reads on a goroutine of its own.
		if bug := connect.Safely(func() error { c.fill(); return nil }); bug != nil {
			c.rows, c.failure = nil, bug
		}
	}
	if len(c.buf) == 0 {
		return 0, io.EOF
	}
	n := copy(p, c.buf[c.sent:])
	c.sent += n
	return n, nil
}

func (c *copier) fill() {
	for len(c.rows) > 0 && len(c.buf) < chunkBytes {
		var buf []byte
		if c.isBinary {
			buf, c.failure = c.appendBinaryRow(c.buf, c.rows[0])
		} else {
			buf, c.failure = c.appendTextRow(c.buf, c.rows[0])
		}
		if c.failure != nil {
			c.rows = nil
			return
		}
		c.buf, c.rows = buf, c.rows[1:]
	}
}

func (c *copier) appendBinaryRow(dst []byte, row []connect.Value) (_ []byte, err error) {
	dst = binary.BigEndian.AppendUint16(dst, uint16(len(row)))
	for i := range c.encoders {
		if dst, err = c.encoders[i].appendCell(dst, row[i]); err != nil {
			return nil, c.encoders[i].field.Refuse(err)
		}
	}
	return dst, nil
}

func (c *copier) appendTextRow(dst []byte, row []connect.Value) ([]byte, error) {
	for i, v := range row {
		if i > 0 {
			dst = append(dst, '\t')
		}
		if v.IsNull() {
			dst = append(dst, `\N`...)
			continue
		}
		field := c.encoders[i].field
		text, err := field.AppendTextOrRaw(c.scratch[:0], v)
		if err != nil {
			return nil, field.Refuse(err)
		}
		dst, c.scratch = appendEscaped(dst, text), text
	}
	return append(dst, '\n'), nil
}

func appendEscaped(dst, text []byte) []byte {
	plain := 0
	for i, c := range text {
		if c > '\r' && c != '\\' {
			continue
		}
		dst = append(append(dst, text[plain:i]...), '\\', '0'+c>>6, '0'+c>>3&7, '0'+c&7)
		plain = i + 1
	}
	return append(dst, text[plain:]...)
}
