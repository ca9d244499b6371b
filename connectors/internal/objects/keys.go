package objects

import "github.com/sinkworker/sinkworker/connect"

// The keys that other packages read, or give other defaults.
const (
	KeyRecords       = "flush.size"
	KeyInterval      = "rotate.interval.ms"
	KeySchedule      = "rotate.schedule.interval.ms"
	KeyBytes         = "rotate.size.bytes"
	KeyOnNewPath     = "rotate.file.on.partition.change"
	KeyPathFormat    = "path.format"
	KeyPeriod        = "partition.duration.ms"
	KeyZone          = "timezone"
	KeyExtractor     = "timestamp.extractor"
	KeyNulls         = "behavior.on.null.values"
	KeyAvroCodec     = "avro.codec"
	KeyDecimals      = "json.decimal.format"
	KeyReplaceNulls  = "replace.null.with.default"
	keyPartitioner   = "partitioner.class"
	keyFields        = "partition.field.name"
	keyTimeField     = "timestamp.field"
	keyLocale        = "locale"
	keyFolderDelim   = "directory.delim"
	keyNameDelim     = "file.delim"
	keyOffsetWidth   = "filename.offset.zero.pad.width"
	keyTombstones    = "tombstone.encoded.partition"
	keyCompatibility = "schema.compatibility"
	keyParquetCodec  = "parquet.codec"
	keyMetadata      = "connect.meta.data"
	keyMemory        = "buffer.memory.bytes"
	keySpill         = "buffer.spill.bytes"
	keySpillDir      = "buffer.spill.dir"
	keyCursorPrefix  = "cursor.prefix"
)

const (
	partitionerPackage = "io.confluent.connect.storage.partitioner."
	hourlyPattern      = "'year'=YYYY/'month'=MM/'day'=dd/'hour'=HH"
	dailyPattern       = "'year'=YYYY/'month'=MM/'day'=dd"
)

// CommonKeys returns the keys that [ReadCommon] reads.
func CommonKeys() connect.Keys {
	return connect.Keys{
		{Name: keyMemory, Type: connect.LongKey, Default: "50331648", Range: connect.AtLeast(1 << 20),
			Help: "The memory that all of the connector's unfinished objects share in one worker."},
		{Name: keySpill, Type: connect.LongKey, Default: "2147483648", Range: connect.Between(0, 1<<40),
			Help: "The disk that they spill to beyond that. Past it, objects are closed early. 0 never spills."},
		{Name: keySpillDir, Type: connect.StringKey,
			Help: "The directory of the spill file, which has no name and goes with the process. Unset means $TMPDIR or /tmp."},
		{Name: keyCursorPrefix, Type: connect.StringKey, Default: "_sinkworker",
			Help: "The directory that holds the cursors of exactly-once delivery, apart from the data."},
		{Name: KeyBytes, Type: connect.LongKey, Default: "134217728", Range: connect.Between(1, maxObjectSize),
			Help: "Closes a partition's objects once one holds this many bytes, counted before compression."},
		{Name: KeyAvroCodec, Type: connect.StringKey, Default: "null",
			Choices: []string{"null", "deflate", "snappy", "zstandard", "zstd"},
			Help:    "The compression inside Avro objects."},
		{Name: KeyReplaceNulls, Type: connect.BoolKey, Default: "false", Help: "Writes a field's default in place of a null."},
	}
}

// FolderKeys returns the keys that [ReadFolders] reads. They are Confluent's,
// with defaults that work first time.
func FolderKeys() connect.Keys {
	partitioners := []string{"default", "field", "time", "hourly", "daily"}
	for _, name := range []string{"Default", "Field", "TimeBased", "Hourly", "Daily"} {
		partitioners = append(partitioners, partitionerPackage+name+"Partitioner")
	}
	extractors := []string{"Wallclock", "Record", "RecordField"}
	for _, name := range extractors[:3] {
		extractors = append(extractors, partitionerPackage+"TimeBasedPartitioner$"+name+"TimestampExtractor")
	}
	return CommonKeys().With(connect.Keys{
		{Name: KeyRecords, Type: connect.IntKey, Range: connect.AtLeast(1),
			Help: "Closes a Kafka partition's objects once they hold this many records together."},
		{Name: KeyInterval, Type: connect.LongKey, Range: connect.AtLeast(-1),
			Help: "Closes a partition's objects this long after their first record arrived, and with a time partitioner " +
				"also when the records' time has moved on this far. Unset, and with no schedule, it is a minute by the clock alone, and -1 is ten."},
		{Name: KeySchedule, Type: connect.LongKey, Default: "-1", Range: connect.AtLeast(-1),
			Help: "Closes all objects at each multiple of this long after midnight in timezone; -1 turns it off."},
		{Name: KeyOnNewPath, Type: connect.BoolKey, Default: "false",
			Help: "With rotate.interval.ms and a time partitioner, also closes a partition's object when a record belongs to another path."},

		{Name: keyPartitioner, Type: connect.ClassKey, Default: "default", Choices: partitioners,
			Help: "How a topic's directory is divided: by Kafka partition, by fields of the value, or by time."},
		{Name: keyFields, Type: connect.ListKey, Help: "The fields that the field partitioner makes directories of."},
		{Name: KeyPathFormat, Type: connect.StringKey, Default: hourlyPattern,
			Help: "The time partitioner's directories, as a Joda-Time pattern."},
		{Name: KeyPeriod, Type: connect.LongKey, Default: "1",
			Help: "The time partitioner rounds times down to a multiple of this."},
		{Name: KeyZone, Type: connect.StringKey, Default: "UTC", Help: "The time zone of paths and of the schedule."},
		{Name: keyLocale, Type: connect.StringKey, Help: "The language of month and day names in path.format; only English."},
		{Name: KeyExtractor, Type: connect.StringKey, Default: "Record", Choices: extractors,
			Help: "A record's time: when it is written, its Kafka timestamp, or timestamp.field."},
		{Name: keyTimeField, Type: connect.StringKey, Default: "timestamp",
			Help: "The value's field that RecordField reads: a date or timestamp in its schema's unit, milliseconds or ISO 8601 text. Dots lead into structs."},
		{Name: keyFolderDelim, Type: connect.StringKey, Default: "/", Help: "What separates the directories in a name."},
		{Name: keyNameDelim, Type: connect.StringKey, Default: "+", Help: "What separates topic, partition and offset in a name."},
		{Name: keyOffsetWidth, Type: connect.IntKey, Default: "10", Range: connect.Between(0, 100),
			Help: "The digits that the offset in a name is padded to."},

		{Name: KeyNulls, Type: connect.StringKey, Choices: []string{"ignore", "fail", "write"},
			Help: "What becomes of a tombstone: it is skipped, is a bad record, or is written under tombstone.encoded.partition. " +
				"Unset means write for JSON or with the keys stored, and else fail."},
		{Name: keyTombstones, Type: connect.StringKey, Default: "tombstone", Help: "The directory, within a topic's, of written tombstones."},
		{Name: keyCompatibility, Type: connect.StringKey, Default: "NONE", Choices: []string{"NONE", "BACKWARD", "FORWARD", "FULL"},
			Help: "NONE starts new objects at any change of schema. BACKWARD and FULL project records to the newest version seen, FORWARD to the oldest, where that loses nothing."},
		{Name: keyParquetCodec, Type: connect.StringKey, Default: "snappy",
			Choices: []string{"none", "uncompressed", "snappy", "gzip", "zstd", "lz4", "brotli"},
			Help:    "The compression inside Parquet objects."},
		{Name: keyMetadata, Type: connect.BoolKey, Default: "true",
			Help: "Keeps Connect's schema names, versions and parameters in Avro schemas."},
		{Name: KeyDecimals, Type: connect.StringKey, Default: "NUMERIC", Choices: []string{"NUMERIC", "BASE64"},
			Help: "How JSON holds decimals."},
	}...)
}
