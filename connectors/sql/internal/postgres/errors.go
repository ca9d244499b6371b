package postgres

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/db"
)

// classify tells a row's fault from the config's, the table's and the database's.
func classify(err error) error {
	e, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return err
	}
	switch {
	case hasCode(e, "2200H"): // a sequence has run out, which is the table being full
		return db.Trouble{Err: err}
	case hasCode(e, "22003") && (e.Routine == "int84" || e.Routine == "int82"):
		// Our own integers fit, so this one is a trigger's, or that of a sequence wider than its column.
		return db.Trouble{Err: err, Unexplained: true}
	case refusesRow(e):
		return db.Refusal{Err: hideValues(e)}
	case e.SeverityUnlocalized != "ERROR", hasCode(e, "08", "25", "53200"): // session, connection, read-only, memory
		return err
	case hasCode(e, "28", "3D", "40", "53", "55P03", "57", "58", "XX001", "XX002"): // login, deadlock, full, lock, cancelled, damaged
		return db.Trouble{Err: err, Locked: hasCode(e, "55P03")}
	case isRaised(e), e.Routine == "ExecWithCheckOptions": // a trigger, or a row security policy
	case hasCode(e, "42P01", "42703", "42804"): // no such table, no such column, another type
		return fmt.Errorf("%w: %w", db.ErrStale, err)
	case e.Where == "" && hasCode(e, "42P10"):
		return db.ErrUnkeyed
	case e.Where == "" && (hasCode(e, "42809", "428C9") || hasCode(e, "0A", "55") && slices.Contains(statementChecks, e.Routine)):
		return db.Unfit(e.Message)
	case hasCode(e, "3F") && e.Where == "":
		return db.Misnamed(e.Message)
	case hasCode(e, "3F", "42", "55") && !hasCode(e, "42601"): // a privilege, a function or a setting is missing
		return db.Trouble{Err: err, Denied: hasCode(e, "42501")}
	}
	return db.Trouble{Err: hideValues(e), Unexplained: true}
}

// statementChecks are where the server finds that a view, a rule or a deferrable
// key rules a statement out. Its codes for that also stand for much else.
var statementChecks = []string{
	"rewriteTargetView", "error_view_not_updatable", "CheckValidResultRel", "RewriteQuery", "ExecCheckIndexConstraints",
}

func refusesRow(e *pgconn.PgError) bool {
	switch {
	case hasCode(e, "54000"):
		return e.ConstraintName != "" || strings.Contains(e.Routine, "tuple") ||
			strings.Contains(e.Message, "size") || strings.Contains(e.Message, "dimensions")
	case hasCode(e, "42601"): // a syntax error in no statement is in a value, such as a tsquery
		return e.Position == 0 && e.InternalQuery == "" && (e.Where == "" || copiedColumn.MatchString(e.Where))
	}
	return hasCode(e, "21000", // two keys that differ here are equal there
		"22", "23", "44000", "P0001", // bad data, a broken constraint, a view's check option, a trigger's RAISE
		"54001", "54011", "42701") // too deep, too many columns, a system column's name
}

// blameSequence turns a duplicate into the table's trouble if the server chose
// the number, as it does when a sequence is behind the rows that were loaded.
func blameSequence(s *db.Statement, err error) error {
	e, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || !hasCode(e, "23505") || e.TableName != s.Table.Name.Table {
		return err
	}
	column, isCounted := s.Table.Native.(*tableNotes).counters[e.ConstraintName]
	if !isCounted || slices.ContainsFunc(s.Fields, func(f db.Field) bool { return f.Column.Name == column }) {
		return err
	}
	return db.Trouble{Err: fmt.Errorf("the sequence of the column %q gives numbers that are taken, so move it on with setval: %w", column, e)}
}

func hasCode(e *pgconn.PgError, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(e.Code, prefix) })
}

// isRaised reports whether a function chose the code and the message.
func isRaised(e *pgconn.PgError) bool {
	return e.Routine == "exec_stmt_raise" || strings.HasPrefix(e.Routine, "PLy")
}

var copiedColumn = regexp.MustCompile(`^COPY .*?, line \d+, column (.*?): "`)

// hideValues marks the message, unless the server's words for its code hold only names.
func hideValues(e *pgconn.PgError) error {
	message, facts := e.Message, "SQLSTATE "+e.Code
	if isRaised(e) || !hasCode(e, "22001", "23", "42501", "42701", "44000", "54011") {
		message = connect.Quote("%s", message)
	}
	if e.ConstraintName != "" {
		facts += fmt.Sprintf(", constraint %q", e.ConstraintName)
	}
	if match := copiedColumn.FindStringSubmatch(e.Where); match != nil {
		facts += fmt.Sprintf(", column %q", match[1])
	} else if e.ColumnName != "" {
		facts += fmt.Sprintf(", column %q", e.ColumnName)
	}
	return db.Reword(e, "%s (%s)", message, facts)
}
