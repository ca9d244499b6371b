//go:build servers

package sql

import "testing"

func TestAMapLandsInHstore(t *testing.T) {
	on(t, []product{postgres}, func(_ *testing.T, d *database) {
		d.exec("CREATE EXTENSION hstore; CREATE TABLE t (h hstore)")
		d.start().writeRejecting(map[int]string{3: "hstore"}, values(`{"h":{"a":null,"\"":1.5}}`, `{"h":"{\"a\":\"\\\\\"}"}`, `{"h":"a=>1"}`, `{"h":[1]}`)...)
		d.want("SELECT h FROM t", `"\""=>"1.5", "a"=>NULL`, `"a"=>"\\"`, `"a"=>"1"`)
	})
}

func TestAGeometryKeepsItsSRIDInMySQL(t *testing.T) {
	on(t, mysqls, func(_ *testing.T, d *database) {
		const plain, fromPostGIS = "AQEAAAAAAAAAAADwPwAAAAAAAABA", "AQEAACARDwAAAAAAAAAA8D8AAAAAAAAAQA=="
		geometry := field("g", "struct", "io.debezium.data.geometry.Geometry") + `,"fields":[{` + field("wkb", "bytes") + "},{" + field("srid", "int32") + "}]"
		d.start(withSchemas).writeRejecting(map[int]string{2: "not a geometry"}, values(
			typed(`{"g":{"wkb":"`+plain+`","srid":3857}}`, geometry), typed(`{"g":{"wkb":"`+fromPostGIS+`","srid":3857}}`, geometry),
			typed(`{"g":{"wkb":"AQ==","srid":null}}`, geometry))...)
		d.start().write(values(`{"g":{"wkb":"` + plain + `","srid":null}}`)...)
		d.want("SELECT ST_AsText(g), ST_SRID(g) FROM t", "POINT(1 2)|3857", "POINT(1 2)|3857", "POINT(1 2)|0")
	})
}

func TestTheKeyZeroStaysZeroUnderAutoIncrement(t *testing.T) {
	on(t, mysqls, func(_ *testing.T, d *database) {
		d.exec("CREATE TABLE t (id int AUTO_INCREMENT PRIMARY KEY, n int)")
		d.start(byID).write(message{"t", "0", `{"n":1}`})
		d.want("SELECT * FROM t", "0|1")
	})
}

func TestMySQLWidensNoColumnAtTheCostOfItsValues(t *testing.T) {
	on(t, mysqls, func(_ *testing.T, d *database) {
		task := d.start()
		task.write(values(`{"n":1e-40,"m":0.5}`)...)
		task.writeRejecting(map[int]string{0: "rounded", 1: "rounded"}, values(`{"n":9007199254740993}`, `{"m":1e-400}`)...)
		d.want("SELECT n = 1e-40, m FROM t", "1|0.5")
	})
}

func TestMySQLsJSONRoundsNoNumber(t *testing.T) {
	on(t, []product{mysql}, func(_ *testing.T, d *database) {
		d.exec("CREATE TABLE t (doc json)")
		d.start().writeRejecting(map[int]string{0: "rounded"}, values(`{"doc":"[1234567890123456.78]"}`, `{"doc":["1234567890123456.78",9007199254740993]}`)...)
		d.want("SELECT doc FROM t", `["1234567890123456.78", 9007199254740993]`)
	})
}
