package file

import "os"

// writebackBytes is how much may be appended before the OS is asked to start
// writing it out, so that a flush finds little left to wait for.
const writebackBytes = 8 << 20

// output is an open file or stream. The methods are for regular files, and need
// the file's lock.
type output struct {
	fileID
	file      *os.File
	stream    *stream // nil for a regular file
	writeOnly bool

	end         int64 // where our last append ended
	writtenBack int64
}

// endLine ends the file's last line if someone left it unfinished, and returns
// the file's size.
func (o *output) endLine() (int64, error) {
	info, err := statFile(o.file)
	if err != nil || info.size == 0 || info.size == o.end || o.writeOnly {
		return info.size, err
	}
	var last [1]byte
	if _, err := o.file.ReadAt(last[:], info.size-1); err != nil || last[0] == '\n' {
		return info.size, err
	}
	_, err = o.file.WriteString("\n")
	return info.size + 1, err
}

// append adds data to a file of the size start, or leaves the file as it was.
func (o *output) append(data []byte, start int64) error {
	n, err := o.file.Write(data)
	if err != nil {
		o.cut(start, start+int64(n))
		return err
	}
	o.end = start + int64(n)
	if o.writtenBack = min(o.writtenBack, start); o.end-o.writtenBack >= writebackBytes {
		startWriteback(o.file, o.writtenBack, o.end)
		o.writtenBack = o.end
	}
	return nil
}

// cut removes our bytes from..to, but only if they are the file's last. A line
// that stays torn gets its newline from endLine.
func (o *output) cut(from, to int64) bool {
	o.end = 0
	info, err := statFile(o.file)
	return err == nil && info.size == to && o.file.Truncate(from) == nil
}
