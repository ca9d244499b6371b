package objects

import (
	"strings"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/format"
	"github.com/sinkworker/sinkworker/connectors/internal/layout"
	"github.com/sinkworker/sinkworker/connectors/internal/spool"
)

// How long an object stays open if the config does not say, and if it turns that off.
const (
	defaultAge = time.Minute
	longestAge = 10 * time.Minute
)

// ReadCommon reads [CommonKeys]. The layout and outputs are left to the caller.
func ReadCommon(cfg *connect.Config) Config {
	c := Config{
		Pool:         spool.NewPool(cfg.Int64(keyMemory), cfg.Int64(keySpill), cfg.String(keySpillDir)),
		Rotation:     Rotation{Bytes: cfg.Int64(KeyBytes)},
		ExactlyOnce:  cfg.ExactlyOnce(),
		CursorPrefix: strings.Trim(cfg.String(keyCursorPrefix), "/"),
	}
	if err := layout.Check(c.CursorPrefix + "/"); err != nil {
		cfg.Errorf(keyCursorPrefix, "%v", err)
	} else if c.CursorPrefix == "" {
		cfg.Errorf(keyCursorPrefix, "it must name a directory")
	}
	return c
}

// CheckRoot reports cursors that would lie among the data, which is under root.
func (c *Config) CheckRoot(cfg *connect.Config, root string) {
	cursors, data := c.CursorPrefix+"/", strings.TrimSuffix(root, "/")+"/"
	if c.ExactlyOnce && root != "" && (strings.HasPrefix(cursors, data) || strings.HasPrefix(data, cursors)) {
		cfg.Errorf(keyCursorPrefix, "it overlaps %q, which holds the data: choose a directory beside that", root)
	}
}

// ReadFolders reads [FolderKeys], for topics' folders under root. The outputs are
// left to the caller. Objects are closed by the clock as well, unless
// asConfluent is set.
func ReadFolders(cfg *connect.Config, root string, asConfluent bool) Config {
	c := ReadCommon(cfg)
	c.CheckRoot(cfg, root)
	c.Nulls = map[string]Nulls{"ignore": SkipNulls, "fail": RejectNulls, "write": SeparateNulls}[cfg.String(KeyNulls)]
	folders := &layout.Folders{
		Root: root, Tombstones: cfg.String(keyTombstones), OffsetWidth: cfg.Int(keyOffsetWidth),
		FolderDelimiter: cfg.String(keyFolderDelim), NameDelimiter: cfg.String(keyNameDelim),
	}
	for _, key := range []string{keyTombstones, keyFolderDelim, keyNameDelim, keyFields} {
		if err := layout.Check(cfg.String(key)); err != nil && cfg.String(key) != "." {
			cfg.Errorf(key, "%v", err)
		}
	}
	folders.Partitioner, c.Clock = readPartitioner(cfg)
	_, c.NamesHoldValues = folders.Partitioner.(layout.ByFields)
	c.ClockReadsValues = timeIsInField(cfg)
	c.Layout, c.Place = folders, strings.TrimPrefix(root+folders.FolderDelimiter+TopicMark+folders.FolderDelimiter, folders.FolderDelimiter)
	readRotation(cfg, &c, asConfluent)
	return c
}

func readRotation(cfg *connect.Config, c *Config, asConfluent bool) {
	r, interval := &c.Rotation, max(cfg.Millis(KeyInterval), 0)
	r.Records = cfg.Int(KeyRecords)
	if r.Schedule = max(cfg.Millis(KeySchedule), 0); r.Schedule > 0 {
		r.Zone = ReadZone(cfg, KeyZone)
	}
	if c.Clock != nil && interval > 0 {
		r.Span, r.FromNewest, r.OnNewPath = interval, !asConfluent, cfg.Bool(KeyOnNewPath)
	}
	switch {
	case asConfluent && c.Clock == nil && interval > 0:
		cfg.Warnf(KeyInterval, "without a time partitioner it closes no object sooner than after ten minutes: set %s", KeySchedule)
	case asConfluent:
	case cfg.IsSet(KeyInterval):
		r.Age = interval
	case r.Schedule == 0:
		r.Age = defaultAge
	}
	if r.Age == 0 && r.Schedule == 0 {
		r.Age = max(longestAge, interval)
	}
}

func readPartitioner(cfg *connect.Config) (layout.Partitioner, layout.Clock) {
	delimiter := cfg.String(keyFolderDelim)
	quoted := "'" + strings.ReplaceAll(delimiter, "'", "''") // it joins the quoted word after it
	var pattern string
	var period time.Duration
	switch strings.TrimPrefix(cfg.String(keyPartitioner), partitionerPackage) {
	case "field", "FieldPartitioner":
		if len(cfg.List(keyFields)) == 0 {
			cfg.Errorf(keyFields, "the field partitioner needs it")
		}
		return layout.ByFields{Names: cfg.List(keyFields), Delimiter: delimiter, OrDefault: cfg.Bool(KeyReplaceNulls)}, nil
	case "hourly", "HourlyPartitioner":
		pattern, period = strings.ReplaceAll(hourlyPattern, "/'", quoted), time.Hour
	case "daily", "DailyPartitioner":
		pattern, period = strings.ReplaceAll(dailyPattern, "/'", quoted), 24*time.Hour
	case "time", "TimeBasedPartitioner":
		pattern, period = strings.TrimSuffix(cfg.String(KeyPathFormat), delimiter), cfg.Millis(KeyPeriod)
		if pattern == "" {
			cfg.Errorf(KeyPathFormat, "the time partitioner needs it")
		}
		if period <= 0 {
			cfg.Errorf(KeyPeriod, "the time partitioner needs it to be above 0")
		}
	default:
		return layout.ByPartition{}, nil
	}
	zone := ReadZone(cfg, KeyZone)
	return layout.ByTime{Pattern: readPattern(cfg, pattern), Period: period, Zone: zone}, readClock(cfg, zone)
}

func readPattern(cfg *connect.Config, text string) layout.Pattern {
	pattern, err := layout.ParsePattern(text)
	if err == nil {
		err = layout.Check(string(pattern.Append(nil, time.Unix(0, 0))))
	}
	if err != nil {
		cfg.Errorf(KeyPathFormat, "%v", err)
	}
	// "US" is no language, so Java falls back to English for it too.
	language, _, _ := strings.Cut(strings.ReplaceAll(strings.ToLower(cfg.String(keyLocale)), "_", "-"), "-")
	if pattern.HasWords() && language != "" && language != "en" && language != "us" {
		cfg.Errorf(keyLocale, "path.format holds names of months, days or zones, which are only written in English")
	}
	return pattern
}

func timeIsInField(cfg *connect.Config) bool {
	return strings.Contains(cfg.String(KeyExtractor), "RecordField")
}

func readClock(cfg *connect.Config, zone *time.Location) layout.Clock {
	switch extractor := cfg.String(KeyExtractor); {
	case timeIsInField(cfg):
		return layout.FieldClock(cfg.String(keyTimeField), zone, cfg.Bool(KeyReplaceNulls))
	case strings.Contains(extractor, "Record"):
		return layout.RecordClock
	default:
		return layout.WallClock
	}
}

// ReadZone reads a key that must name a time zone.
func ReadZone(cfg *connect.Config, key string) *time.Location {
	zone, err := layout.Zone(cfg.String(key))
	if err != nil {
		cfg.Errorf(key, "%v", err)
		return time.UTC
	}
	return zone
}

// ReadOutput returns the output of one part of each record, in Confluent's form
// of JSON, raw bytes, Avro or Parquet.
func ReadOutput(cfg *connect.Config, kind format.Kind, field format.Field) Output {
	f := &format.Format{
		Kind: kind, Fields: []format.Field{field},
		ReplaceNulls:    cfg.Bool(KeyReplaceNulls),
		NumericDecimals: cfg.String(KeyDecimals) == "NUMERIC",
		ConnectMetadata: cfg.Bool(keyMetadata),
		Compatibility: map[string]format.Compatibility{
			"NONE": format.Strict, "BACKWARD": format.Backward, "FULL": format.Backward, "FORWARD": format.Forward,
		}[cfg.String(keyCompatibility)],
	}
	switch kind {
	case format.Avro:
		f.Codec = Compression(cfg.String(KeyAvroCodec))
		return Output{f, ".avro"}
	case format.Parquet:
		f.Codec = Compression(cfg.String(keyParquetCodec))
		return Output{f, map[format.Compression]string{
			format.Snappy: ".snappy", format.Gzip: ".gz", format.Zstd: ".zstd", format.LZ4: ".lz4", format.Brotli: ".br",
		}[f.Codec] + ".parquet"}
	case format.Raw:
		f.Framing.AfterEach = "\n"
		return Output{f, ".bin"}
	default:
		f.Framing.AfterEach = "\n"
		return Output{f, ".json"}
	}
}

// Compression returns the method that a key's choice names.
func Compression(name string) format.Compression {
	return map[string]format.Compression{
		"gzip": format.Gzip, "deflate": format.Gzip, "snappy": format.Snappy,
		"zstd": format.Zstd, "zstandard": format.Zstd, "lz4": format.LZ4, "brotli": format.Brotli,
	}[name]
}
