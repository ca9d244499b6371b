// Package layout decides which object a record belongs in, and what that object
// is called: by Confluent's partitioners, or by Aiven's name templates.
package layout

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/sinkworker/sinkworker/connect"
)

// Layout names objects. It is safe for concurrent use.
type Layout interface {
	// AppendPath appends what the names of all objects that could hold the record
	// have in common. The time comes from a [Clock]. An error is the record's.
	AppendPath(dst []byte, r *connect.Record, millis int64) ([]byte, error)

	// Stem returns the name, without its extension, of the object at path that
	// starts at the offset.
	Stem(path string, origin connect.Partition, offset int64) string
}

// The limits of S3 on a name, and of file systems on a part of one.
const (
	maxNameLength   = 1024
	maxFolderLength = 255
)

// Check returns an error if a store could refuse the name, or could take it to
// mean a place outside its folder. The error does not hold the name.
func Check(name string) error {
	if len(name) > maxNameLength {
		return fmt.Errorf("it is longer than %d bytes", maxNameLength)
	}
	if !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return errors.New("it holds a control character or invalid UTF-8")
	}
	for rest, more := name, true; more; {
		var part string
		part, rest, more = strings.Cut(rest, "/")
		if dots := strings.TrimSpace(part); dots == "." || dots == ".." {
			return fmt.Errorf("it has a part %q", dots)
		}
		if more && len(part) > maxFolderLength {
			return fmt.Errorf("a part of it is longer than %d bytes", maxFolderLength)
		}
	}
	return nil
}

// appendPadded appends n with leading zeros up to width digits.
func appendPadded(dst []byte, n int64, width int) []byte {
	var buf [20]byte
	digits := strconv.AppendInt(buf[:0], n, 10)
	if n < 0 {
		dst, digits = append(dst, '-'), digits[1:]
	}
	for range width - len(digits) {
		dst = append(dst, '0')
	}
	return append(dst, digits...)
}
