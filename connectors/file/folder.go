package file

import (
	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/format"
	"github.com/sinkworker/sinkworker/connectors/internal/objects"
	"github.com/sinkworker/sinkworker/internal/base/reserved"
)

const (
	folderKey      = "folder"
	compressionKey = "folder.compression"
)

// folderKeys returns the keys of the mode that writes rotated files, as the S3
// sink writes objects.
func folderKeys() connect.Keys {
	keys := connect.Keys{
		{Name: compressionKey, Type: connect.StringKey, Default: "none", Choices: []string{"none", "gzip", "snappy", "zstd"},
			Help: "The compression of jsonl and raw files."},
	}.With(objects.FolderKeys()...)
	for i := range keys {
		keys[i].Help += " Only with " + folderKey + "."
	}
	return append(connect.Keys{{
		Name: folderKey, Type: connect.StringKey,
		Help: "In place of " + fileKey + ": a directory to fill with finished files, laid out and rotated as the s3 sink's objects are.",
	}}, keys...)
}

// usesFolder reports whether the config asks for rotated files. If not, it
// reports the settings that would need them.
func usesFolder(cfg *connect.Config) bool {
	if cfg.IsSet(folderKey) {
		return true
	}
	for _, key := range folderKeys() {
		if cfg.IsSet(key.Name) {
			cfg.Warnf(key.Name, "it has no effect without %s", folderKey)
		}
	}
	if name := cfg.String(formatKey); name == "avro" || name == "parquet" {
		cfg.Errorf(formatKey, "%s files can't be appended to: set %s in place of %s", name, folderKey, fileKey)
	}
	return false
}

func newFolderSink(cfg *connect.Config) connect.Sink {
	if cfg.IsSet(fileKey) {
		cfg.Errorf(folderKey, "it can't be set together with %s: keep one", fileKey)
	}
	if err := reserved.CheckWrite(cfg.String(folderKey)); err != nil {
		cfg.Errorf(folderKey, "%v", err)
	}
	kind, ok := map[string]format.Kind{
		"jsonl": format.JSON, "raw": format.Raw, "avro": format.Avro, "parquet": format.Parquet,
	}[cfg.String(formatKey)]
	if !ok {
		cfg.Errorf(formatKey, "with %s it must be jsonl, raw, avro or parquet", folderKey)
	}
	output := objects.ReadOutput(cfg, kind, format.Value)
	compression := objects.Compression(cfg.String(compressionKey))
	if kind == format.JSON || kind == format.Raw {
		output.Format.Compression = compression
		output.Extension += compression.Extension()
	} else if compression != format.None {
		cfg.Warnf(compressionKey, "it has no effect on Avro and Parquet: set avro.codec or parquet.codec")
	}

	c := objects.ReadFolders(cfg, "", false)
	c.Outputs, c.NamesAreFiles = []objects.Output{output}, true
	return objects.New(c, &folderStore{root: cfg.String(folderKey)})
}
