package mysql

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/go-sql-driver/mysql"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/db"
)

const (
	noDatabase     = 1049
	duplicateEntry = 1062
)

// number returns the server's number for err, or 0.
func number(err error) uint16 {
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return e.Number
	}
	return 0
}

// classify tells a row's fault from the config's, the table's and the database's.
func classify(err error) error {
	e, ok := errors.AsType[*mysql.MySQLError](err)
	if !ok {
		return err
	}
	switch e.Number {
	case noDatabase, 1146, 1054: // no such table, no such column
		return fmt.Errorf("%w: %w", db.ErrStale, err)
	case 167, 1467, // AUTO_INCREMENT has run out, which is the table being full
		1021, 1114, 1197, 1206, // no room on the disk, in the table, in the binary log, for locks
		126, 144, 145, 1030, 1036, 1194, 1195, // the table is damaged or read-only
		1213, 1317, 1412, 1969, 3024, // deadlock, interrupted, changed meanwhile, timed out
		1227, 1305, 1356, 1370, 1442, 1449: // a broken trigger or view
		return db.Trouble{Err: err}
	case 1205:
		return db.Trouble{Err: err, Locked: true}
	case 1044, 1142, 1143: // on a database, a table, a column
		return db.Trouble{Err: err, Denied: true}
	case 1290, 1792, 1836, // read-only
		1037, 1038, 1041, 1226, // out of memory, or of the user's quota
		1820, 1927, 4031: // password expired, session ended
		return err
	case 1048, 1264, 1265, 1364, 1406, // null, out of range, cut, no default, too long
		1369, 1451, 1452, 3819, 4025, // a view's check option, a foreign key, a check
		1060, 1067, 1070, 1071, 1117, 1118, 1166: // columns that can't be made
		return db.Refusal{Err: err} // these messages hold only names
	case 1300, 1366, 1526, 1644: // charset, wrong value, no partition, a trigger's SIGNAL
		return db.Refusal{Err: hideValues(e)}
	case 1102, 1103:
		return db.Misnamed(e.Message)
	case 1288, 1347, 1348, 1393, 1394, 1395, 1471: // what a view can't do
		return db.Unfit(e.Message)
	}
	switch string(e.SQLState[:2]) {
	case "22", "23":
		return db.Refusal{Err: hideValues(e)}
	case "08", "28": // connection, login
		return err
	}
	return db.Trouble{Err: hideValues(e), Unexplained: true}
}

var valueAndPlace = regexp.MustCompile(`(?s)^((?:Duplicate entry|Incorrect \w+ value:) )(.*)( for (?:key|column) .*)$`)

// hideValues marks the value in a message, or all of a message that is not known.
func hideValues(e *mysql.MySQLError) error {
	message := connect.Quote("%s", e.Message)
	if parts := valueAndPlace.FindStringSubmatch(e.Message); parts != nil {
		message = parts[1] + connect.Quote("%s", parts[2]) + parts[3]
	}
	return db.Reword(e, "Error %d (%s): %s", e.Number, e.SQLState[:], message)
}
