package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// structSchema returns JsonConverter's schema of a struct, left open for a "field".
func structSchema(name string, optional bool, fields ...string) string {
	return fmt.Sprintf(`{"type":"struct","fields":[%s],"optional":%t,"name":%q`, strings.Join(fields, ","), optional, name)
}

// fieldSchemas reads a list such as "id:int64 note:string?", in which ? marks what is optional.
func fieldSchemas(list string) (schemas []string) {
	for _, field := range strings.Fields(list) {
		field, optional := strings.CutSuffix(field, "?")
		name, kind, _ := strings.Cut(field, ":")
		schemas = append(schemas, fmt.Sprintf(`{"type":%q,"optional":%t,"field":%q}`, kind, optional, name))
	}
	return schemas
}

func orderSchema(name string, optional bool) string {
	var list string
	for _, f := range fields {
		list += " " + f.name + ":" + f.connect
	}
	return structSchema(name, optional, fieldSchemas(list)...)
}

// changeEncoder writes events as Debezium's PostgreSQL connector does. One in four is an update, with its old row.
func changeEncoder() func(order) (key, value []byte) {
	row := orderSchema("shop.public.orders.Value", true)
	keySchema := structSchema("shop.public.orders.Key", false, fieldSchemas("order_id:int64")...)
	envelope := structSchema("shop.public.orders.Envelope", false, append([]string{
		row + `,"field":"before"}`,
		row + `,"field":"after"}`,
		structSchema("io.debezium.connector.postgresql.Source", false, fieldSchemas("version:string connector:string name:string ts_ms:int64 "+
			"snapshot:string? db:string sequence:string? ts_us:int64? ts_ns:int64? schema:string table:string txId:int64? lsn:int64? xmin:int64?")...) +
			`,"field":"source"}`,
		structSchema("event.block", true, fieldSchemas("id:string total_order:int64 data_collection_order:int64")...) + `,"version":1,"field":"transaction"}`,
	}, fieldSchemas("op:string ts_ms:int64? ts_us:int64? ts_ns:int64?")...)...)

	return func(o order) (key, value []byte) {
		op, before, lsn := "c", []byte("null"), 24_000_000+312*(o.id-firstID)
		if o.id%4 == 0 {
			old := o
			old.quantity++
			op, before = "u", old.appendJSON(nil)
		}
		return fmt.Appendf(nil, `{"schema":%s},"payload":{"order_id":%d}}`, keySchema, o.id),
			fmt.Appendf(nil, `{"schema":%s,"version":2},"payload":{"before":%s,"after":%s,"source":{"version":"3.7.1.Final","connector":"postgresql",`+
				`"name":"shop","ts_ms":%[4]d,"snapshot":"false","db":"shop","sequence":"[\"%[5]d\",\"%[6]d\"]","ts_us":%[4]d417,"ts_ns":%[4]d417000,`+
				`"schema":"public","table":"orders","txId":%[7]d,"lsn":%[6]d,"xmin":null},"transaction":null,"op":%[8]q,`+
				`"ts_ms":%[9]d,"ts_us":%[9]d052,"ts_ns":%[9]d052961}}`,
				envelope, before, o.appendJSON(nil), o.createdAt, lsn-312, lsn, o.id-firstID+750, op, o.createdAt+180)
	}
}

// mixedEncoder gives each order one of twenty shapes, at random. A shape has its own
// fields in its own order, and three of them are now and then left out or null.
func mixedEncoder() func(order) (key, value []byte) {
	random := rand.New(rand.NewPCG(3, 4))
	oneOf := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	place := func() string {
		return oneOf("Zürich", "São Paulo", "東京", "Αθήνα", "Kraków", "Leeds", "Austin")
	}
	type member struct {
		name       string
		value      func(order) string
		isOptional bool
	}
	common := []member{
		{name: "order_id", value: func(o order) string { return fmt.Sprint(o.id) }},
		{name: "created_at", value: func(o order) string { return fmt.Sprint(o.createdAt) }},
		{name: "customer", value: func(o order) string { return `"` + o.customer + oneOf("", "ñez", "ová") + `"` }},
		{name: "email", value: func(o order) string { return `"` + o.email + `"` }},
	}
	others := []member{
		{name: "quantity", value: func(o order) string { return fmt.Sprint(o.quantity) }},
		{name: "price", value: func(o order) string { return fmt.Sprintf("%.2f", o.price) }},
		{name: "express", value: func(o order) string { return fmt.Sprint(o.express) }},
		{name: "sku", value: func(o order) string { return `"` + o.sku + `"` }},
		{name: "city", value: func(order) string { return `"` + place() + `"` }},
		{name: "currency", value: func(order) string { return oneOf(`"€"`, `"USD"`, `"¥"`) }},
		{name: "discount", value: func(order) string { return oneOf("0", "0.05", "0.125") }},
		{name: "tags", value: func(order) string { return oneOf(`[]`, `["gift"]`, `["b2b","été","priority"]`) }},
		{name: "note", value: func(order) string {
			return oneOf(`"Ring twice 🔔"`, `"Оставьте у двери"`, `"\"Fragile\"\nthis side up"`, `"caf\u00e9 next door"`)
		}},
		{name: "address", value: func(o order) string {
			return fmt.Sprintf(`{"street":"%s %d","city":"%s"}`, o.city, o.quantity, place())
		}},
		{name: "position", value: func(order) string {
			return fmt.Sprintf(`{"lat":%.5f,"lon":%.5f}`, 180*random.Float64()-90, 360*random.Float64()-180)
		}},
	}
	shapes := make([][]member, 20)
	for i := range shapes {
		shape := append([]member{}, common...)
		for n, other := range random.Perm(len(others))[:4+i%5] {
			shape = append(shape, member{others[other].name, others[other].value, n < 3})
		}
		random.Shuffle(len(shape), func(a, b int) { shape[a], shape[b] = shape[b], shape[a] })
		shapes[i] = shape
	}

	return func(o order) (key, value []byte) {
		var members []string
		for _, m := range shapes[random.IntN(len(shapes))] {
			switch luck := random.IntN(10); {
			case !m.isOptional || luck > 3:
				members = append(members, `"`+m.name+`":`+m.value(o))
			case luck == 0:
				members = append(members, `"`+m.name+`":null`)
			}
		}
		return nil, []byte("{" + strings.Join(members, ",") + "}")
	}
}
