//go:build servers

package iceberg

import (
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sinkworker/sinkworker/test/internal/harness"
	"github.com/sinkworker/sinkworker/test/internal/objectstore"
)

func isCommit(r *http.Request) bool {
	return r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/tables/t")
}

func TestLostReply(t *testing.T) {
	t.Parallel()
	f := newLake(t).feed()
	f.write(`{"n":1}`)
	f.intercept(func(w http.ResponseWriter, r *http.Request, catalog http.Handler) {
		if isCommit(r) {
			catalog.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		catalog.ServeHTTP(w, r)
	})
	harness.Check(t, f.flush())
	f.intercept(nil)
	f.commit(`{"n":2}`)
	f.want("pyiceberg", "t", "", `{"n":1}`, `{"n":2}`)
}

// The former owner has passed its own checks, and its request is held up on the way.
func TestLateCommitOfAFormerOwner(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	former := l.feed()
	former.commit(`{"n":1}`)
	former.write(`{"n":2}`)
	var trapped atomic.Bool
	arrived, release, outcome := make(chan struct{}), make(chan struct{}), make(chan error)
	l.intercept(func(w http.ResponseWriter, r *http.Request, catalog http.Handler) {
		if isCommit(r) && trapped.CompareAndSwap(false, true) {
			close(arrived)
			<-release
		}
		catalog.ServeHTTP(w, r)
	})
	thaw := sync.OnceFunc(func() { close(release) })
	defer thaw()
	go func() { outcome <- former.flush() }()
	<-arrived
	l.feed().commit(`{"n":2}`, `{"n":3}`)
	thaw()
	if err := <-outcome; err == nil {
		t.Error("the former owner's commit succeeded")
	}
	l.want("pyiceberg", "t", "", `{"n":1}`, `{"n":2}`, `{"n":3}`)
}

func TestAnotherEngineCompactsAndExpires(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	f := l.feed()
	f.commit(`{"n":1}`)
	f.commit(`{"n":2}`)
	f.write(`{"n":3}`)
	l.want("compact", "t", "")
	harness.Check(t, f.flush())
	l.want("compact", "t", "")
	if f = l.feed(); f.next != 3 {
		t.Errorf("it resumes at %d, want 3", f.next)
	}
	f.commit(`{"n":4}`)
	l.want("duckdb", "t", "", `{"n":1}`, `{"n":2}`, `{"n":3}`, `{"n":4}`)
}

func TestTableIsDroppedAndMadeAgain(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.create("t", "", "n long")
	f := l.feed()
	f.write(`{"n":1}`)
	l.call(http.MethodDelete, "/"+l.namespace+"/tables/t", nil)
	l.create("t", "", "other string", "n long")
	if err := f.flush(); err == nil || !strings.Contains(err.Error(), "dropped and made again") {
		t.Fatalf("files with the old table's field IDs were committed: %v", err)
	}
	l.feed().commit(`{"n":1}`)
	l.want("duckdb", "t", "", `{"other":null,"n":1}`)
}

var commits = flag.Int("commits", 120, "for TestMetadataStaysSmall")

func TestMetadataStaysSmall(t *testing.T) {
	t.Parallel()
	f := newLake(t).feed(harness.Props{"iceberg.tables.snapshots-to-keep": "10", "iceberg.tables.auto-create-props.write.metadata.previous-versions-max": "5"})
	for n := range *commits {
		f.commit(fmt.Sprintf(`{"n":%d}`, n))
	}
	table := f.metadata("t")
	files, err := os.ReadDir(filepath.Join(table.Location, "metadata"))
	harness.Check(t, err)
	if manifests := ask[any](f.lake, "manifests", "t", ""); len(table.Snapshots) > 15 || len(manifests) > 40 || len(files) > 80 {
		t.Errorf("%d snapshots, %d manifests and %d files of metadata", len(table.Snapshots), len(manifests), len(files))
	}
	f.want("duckdb", "t", "SELECT count(*) AS rows, count(DISTINCT n) AS numbers FROM t", fmt.Sprintf(`{"rows":%d,"numbers":%[1]d}`, *commits))
}

func TestOnS3WithLogins(t *testing.T) {
	t.Parallel()
	server, l := objectstore.Start(t), newLake(t)
	l.create("t", "s3://"+server.NewBucket(t).Name+"/t", "n long")
	l.s3 = harness.Props{"s3.endpoint": server.URL, "s3.region": objectstore.Region, "s3.access-key-id": objectstore.AccessKey, "s3.secret-access-key": objectstore.SecretKey}
	storage := harness.Props{"iceberg.catalog.s3.path-style-access": "true"}
	for key, value := range l.s3 {
		storage["iceberg.catalog."+key] = value
	}

	var token atomic.Int64
	l.intercept(func(w http.ResponseWriter, r *http.Request, catalog http.Handler) {
		switch login := r.Header.Get("Authorization"); {
		case r.URL.Path == "/v1/oauth/tokens" && r.FormValue("client_id") == "id" && r.FormValue("client_secret") == "secret":
			w.Header().Set("Content-Type", "application/json")
			_, _ = fmt.Fprintf(w, `{"access_token":"t%d","token_type":"bearer","expires_in":3600}`, token.Load())
		case login == fmt.Sprint("Bearer t", token.Load()),
			strings.HasPrefix(login, "AWS4-HMAC-SHA256 Credential=signer/") && strings.Contains(login, "/eu-west-1/glue/aws4_request"):
			r.Header.Del("Authorization")
			catalog.ServeHTTP(w, r)
		default:
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	f := l.feed(storage, harness.Props{"iceberg.catalog.credential": "id:secret"})
	f.commit(`{"n":1}`)
	token.Add(1) // which revokes the first
	f.commit(`{"n":2}`)
	f.verify()
	l.feed(storage, harness.Props{
		"iceberg.catalog.rest.sigv4-enabled": "true", "iceberg.catalog.rest.signing-name": "glue", "iceberg.catalog.rest.signing-region": "eu-west-1",
		"iceberg.catalog.rest.access-key-id": "signer", "iceberg.catalog.rest.secret-access-key": "secret",
	}).commit(`{"n":3}`)

	l.intercept(func(w http.ResponseWriter, r *http.Request, catalog http.Handler) {
		answer := httptest.NewRecorder()
		catalog.ServeHTTP(answer, r)
		w.WriteHeader(answer.Code)
		vended := fmt.Sprintf(`{"storage-credentials":[{"prefix":"s3:","config":{"s3.secret-access-key":%q}}],"metadata-location"`, objectstore.SecretKey)
		_, _ = fmt.Fprint(w, strings.Replace(answer.Body.String(), `{"metadata-location"`, vended, 1))
	})
	l.feed(storage, harness.Props{"iceberg.catalog.s3.secret-access-key": "overruled"}).commit(`{"n":4}`)
	for _, engine := range []string{"duckdb", "pyiceberg"} {
		l.want(engine, "t", "", `{"n":1}`, `{"n":2}`, `{"n":3}`, `{"n":4}`)
	}
}
