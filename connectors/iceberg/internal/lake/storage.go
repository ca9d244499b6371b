package lake

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	icebergio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/sinkworker/sinkworker/connectors/internal/awsclient"
	"github.com/sinkworker/sinkworker/internal/base/disk"
)

// Storage holds a table's files. It is safe for concurrent use, and lasts as long
// as the context that it was opened with.
type Storage struct {
	table.LocationProvider
	files
}

type files interface {
	icebergio.IO

	// Put makes a new file, which is durable once it returns.
	Put(location string, content *io.SectionReader) error
}

// Storage opens the table's storage, with the credentials that the catalog gave, if any.
func (t *Table) Storage(ctx context.Context) (*Storage, error) {
	locations, err := table.LoadLocationProvider(t.Location(), t.Properties())
	if err != nil {
		return nil, err
	}
	switch opened, err := t.openStorage(ctx); opened := opened.(type) {
	case *bucket:
		return &Storage{locations, opened}, nil
	case icebergio.LocalFS:
		return &Storage{locations, folder{opened}}, nil
	default:
		if err != nil && !errors.Is(err, icebergio.ErrIOSchemeNotFound) {
			return nil, err
		}
		return nil, fmt.Errorf("its location is %s, and only S3 and local storage are supported", t.Location())
	}
}

func (s *Storage) putBytes(location string, content []byte) error {
	return s.Put(location, io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content))))
}

// folder is the local disk.
type folder struct{ icebergio.LocalFS }

func (folder) Put(location string, content *io.SectionReader) error {
	path := strings.TrimPrefix(strings.TrimPrefix(location, "file:"), "//")
	if !filepath.IsAbs(path) {
		return fmt.Errorf("%s is not an absolute path on the local disk", location)
	}
	if err := makeFolder(filepath.Dir(path)); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return disk.SyncFolder(filepath.Dir(path))
}

// makeFolder is a durable MkdirAll.
func makeFolder(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makeFolder(filepath.Dir(path)); err != nil {
		return err
	}
	if err := os.MkdirAll(path, 0o777); err != nil {
		return err
	}
	return disk.SyncFolder(filepath.Dir(path))
}

// registerS3 has iceberg-go use our S3 client, and so link no other cloud's.
var registerS3 = sync.OnceFunc(func() {
	for _, scheme := range []string{"s3", "s3a", "s3n"} {
		icebergio.Register(scheme, openBucket)
	}
})

// clients holds an S3 client for each awsclient.Settings, so that connections and
// the chain's credentials outlive a commit.
var clients sync.Map

// transferTimeout bounds the transfer of one file.
const transferTimeout = 5 * time.Minute

type bucket struct {
	ctx    context.Context
	client *s3.Client
	sign   func(*s3.Options)

	encryption, kmsKey, acl string
}

func roleOf(p map[string]string) awsclient.Role {
	return awsclient.Role{
		ARN: p["client.assume-role.arn"], ExternalID: p["client.assume-role.external-id"],
		Session: cmp.Or(p["client.assume-role.session-name"], "sinkworker"),
	}
}

func openBucket(ctx context.Context, _ *url.URL, p map[string]string) (icebergio.IO, error) {
	settings := awsclient.Settings{
		Region: cmp.Or(p["s3.region"], p["client.region"], p["client.assume-role.region"]), Role: roleOf(p),
		Endpoint: p["s3.endpoint"], PathStyle: strings.EqualFold(p["s3.path-style-access"], "true"),
		Timeout: requestTimeout, IdleConnections: 32,
	}
	b := &bucket{ctx: ctx, sign: func(*s3.Options) {}, acl: p["s3.acl"], kmsKey: p["s3.sse.key"]}
	switch kind := strings.ToLower(p["s3.sse.type"]); kind {
	case "", "none", "s3", "kms", "dsse-kms":
		b.encryption = map[string]string{"s3": "AES256", "kms": "aws:kms", "dsse-kms": "aws:kms:dsse"}[kind]
	default:
		return nil, fmt.Errorf("s3.sse.type=%s is not supported", kind)
	}
	if id, secret := p["s3.access-key-id"], p["s3.secret-access-key"]; p["s3.session-token"] == "" {
		settings.AccessKey, settings.SecretKey = id, secret
	} else { // a catalog vends new ones all the time
		b.sign = func(o *s3.Options) {
			o.Credentials = credentials.NewStaticCredentialsProvider(id, secret, p["s3.session-token"])
		}
	}

	client, found := clients.Load(settings)
	if !found {
		made, httpClient, err := settings.S3(ctx)
		if err != nil {
			return nil, err
		}
		httpClient.Timeout = transferTimeout
		client, _ = clients.LoadOrStore(settings, made)
	}
	b.client = client.(*s3.Client)
	return b, nil
}

func split(location string) (bucket, key *string) {
	_, path, _ := strings.Cut(location, "://")
	name, rest, _ := strings.Cut(path, "/")
	return &name, &rest
}

func (b *bucket) Put(location string, content *io.SectionReader) error {
	in := &s3.PutObjectInput{
		Body: content, ContentLength: new(content.Size()),
		ServerSideEncryption: types.ServerSideEncryption(b.encryption), ACL: types.ObjectCannedACL(b.acl),
	}
	if in.Bucket, in.Key = split(location); b.kmsKey != "" {
		in.SSEKMSKeyId = &b.kmsKey
	}
	if _, err := b.client.PutObject(b.ctx, in, b.sign); err != nil {
		return fmt.Errorf("write %s: %w", location, err)
	}
	return nil
}

func (b *bucket) Remove(location string) error {
	in := new(s3.DeleteObjectInput)
	in.Bucket, in.Key = split(location)
	_, err := b.client.DeleteObject(b.ctx, in, b.sign)
	return err
}

// Open downloads an object to a file that has no name, since readers jump about in it.
func (b *bucket) Open(location string) (icebergio.File, error) {
	in := new(s3.GetObjectInput)
	in.Bucket, in.Key = split(location)
	object, err := b.client.GetObject(b.ctx, in, b.sign)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", location, err)
	}
	defer object.Body.Close()
	f, err := os.CreateTemp("", "sinkworker-iceberg-")
	if err != nil {
		return nil, err
	}
	_, copyErr := io.Copy(f, object.Body)
	_, seekErr := f.Seek(0, io.SeekStart)
	if err := errors.Join(copyErr, seekErr, os.Remove(f.Name())); err != nil {
		return nil, errors.Join(fmt.Errorf("read %s: %w", location, err), f.Close())
	}
	return f, nil
}
