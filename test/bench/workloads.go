package main

import "github.com/sinkworker/sinkworker/test/internal/harness"

const (
	javaConnect = "connect"
	bareLoop    = "bare"
	sinkworker  = "sinkworker"
)

const otherProgram = "before"

var allEngines = []string{javaConnect, bareLoop, sinkworker}

type workload struct {
	name, about string
	engines     []string
	records     int64
	encoding    encoding
	pipeline    harness.Props // converter and transforms, the same for both engines
	destination func(*bench, harness.T) destination
	variantOf   string // the workload whose sinkworker row this one is compared with, having no Java side
}

func workloads() []workload {
	both, ours := []string{javaConnect, sinkworker}, []string{sinkworker}
	const transforms = "org.apache.kafka.connect.transforms."
	json := func(schemas string) harness.Props {
		return harness.Props{"value.converter": "org.apache.kafka.connect.json.JsonConverter", "value.converter.schemas.enable": schemas}
	}
	threeTransforms := harness.Merge(json("false"), harness.Props{
		"transforms":                    "replace,mask,insert",
		"transforms.replace.type":       transforms + "ReplaceField$Value",
		"transforms.replace.exclude":    "express",
		"transforms.replace.renames":    "customer:buyer",
		"transforms.mask.type":          transforms + "MaskField$Value",
		"transforms.mask.fields":        "email",
		"transforms.insert.type":        transforms + "InsertField$Value",
		"transforms.insert.topic.field": "source",
	})
	transformed := toFile("jsonl", "json", `"buyer":" "email":"" "source":"`, `"express":`)
	return append([]workload{
		{
			name: "copy", about: "strings to lines in a file",
			engines: allEngines, records: 8_000_000, encoding: plainJSON,
			pipeline:    harness.Props{"value.converter": "org.apache.kafka.connect.storage.StringConverter"},
			destination: toFile("raw", "string", `"customer":"`, `"email":""`),
		},
		{
			name: "transform", about: "schemaless JSON through ReplaceField, MaskField and InsertField to a file",
			engines: both, records: 8_000_000, encoding: plainJSON,
			pipeline: threeTransforms, destination: transformed,
		},
		{
			name: "mixed", about: "the same, from JSON of twenty shapes with optional fields and text beyond ASCII",
			engines: both, records: 3_000_000, encoding: mixedJSON,
			pipeline: threeTransforms, destination: transformed,
		},
		{
			name: "json", about: "schemaless JSON to a file, with no transform",
			engines: ours, records: 8_000_000, encoding: plainJSON, pipeline: json("false"),
			destination: toFile("jsonl", "json", `"customer":"`, `"total":`),
		},
		{
			name: "compute", about: "the same through Compute, with a filter that every record passes and one computed field",
			engines: ours, records: 8_000_000, encoding: plainJSON, variantOf: "json",
			pipeline: harness.Merge(json("false"), harness.Props{
				"transforms":                   "compute",
				"transforms.compute.type":      "Compute",
				"transforms.compute.where":     "value.quantity > 0",
				"transforms.compute.set.total": "value.price * value.quantity",
			}),
			destination: toFile("jsonl", "json", `"customer":" "total":`, `"total":null`),
		},
		{
			name: "avro", about: "Avro to JSON lines in a file",
			engines: ours, records: 8_000_000, encoding: avro,
			pipeline:    harness.Props{"value.converter": "io.confluent.connect.avro.AvroConverter"},
			destination: toFile("jsonl", "json", `"customer":"`, `"email":""`),
		},
		{
			name: "postgres", about: "JSON with schemas, inserted into a table with no index",
			engines: both, records: 2_000_000, encoding: jsonWithSchema, pipeline: json("true"),
			destination: toTable("", nil),
		},
		{
			name: "cdc", about: "Debezium's events with schemas, unwrapped and upserted by the record's key; every key is new",
			engines: both, records: 500_000, encoding: changeEvents,
			pipeline: harness.Merge(json("true"), harness.Props{
				"key.converter": "org.apache.kafka.connect.json.JsonConverter", "key.converter.schemas.enable": "true",
				"transforms": "unwrap", "transforms.unwrap.type": "io.debezium.transforms.ExtractNewRecordState",
			}),
			destination: toTable("PRIMARY KEY", harness.Props{"insert.mode": "upsert", "pk.mode": "record_key"}),
		},
		{
			name: "postgres-upsert", about: "the same, upserted by primary key; every key is new",
			engines: ours, records: 2_000_000, encoding: jsonWithSchema, pipeline: json("true"), variantOf: "postgres",
			destination: toTable("PRIMARY KEY", harness.Props{"insert.mode": "upsert", "pk.mode": "record_value", "pk.fields": "order_id"}),
		},
		{
			name: "postgres-exactly-once", about: "the same inserts, with offsets in the database",
			engines: ours, records: 2_000_000, encoding: jsonWithSchema, pipeline: json("true"), variantOf: "postgres",
			destination: toTable("", harness.Props{"delivery.guarantee": "exactly-once"}),
		},
	}, s3Workloads()...)
}
