package objectstore

import (
	"context"
	"crypto/rand"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

// Bucket is one test's bucket. Its methods fail the test on any error.
type Bucket struct {
	Name string

	t      harness.T
	server *Server
}

// NewBucket creates an empty bucket with a name of its own.
func (s *Server) NewBucket(t harness.T) *Bucket {
	t.Helper()
	b := &Bucket{Name: "bucket-" + strings.ToLower(rand.Text()), t: t, server: s}
	_, err := s.Client.CreateBucket(context.Background(), &s3.CreateBucketInput{Bucket: &b.Name})
	harness.Check(t, err)
	return b
}

// Remove deletes the bucket with all that it holds.
func (b *Bucket) Remove() {
	b.t.Helper()
	_, err := b.server.Client.DeleteBucket(context.Background(), &s3.DeleteBucketInput{Bucket: &b.Name},
		s3.WithAPIOptions(smithyhttp.AddHeaderValue("X-Minio-Force-Delete", "true")))
	harness.Check(b.t, err)
}

// Props returns the keys that point class s3 at the bucket.
func (b *Bucket) Props() harness.Props {
	return harness.Props{
		"connector.class": "s3", "store.url": b.server.URL, "s3.region": Region, "s3.bucket.name": b.Name,
		"aws.access.key.id": AccessKey, "aws.secret.access.key": SecretKey,
	}
}

// Keys returns the sorted names of the objects that start with prefix.
func (b *Bucket) Keys(prefix string) (keys []string) {
	b.t.Helper()
	pages := s3.NewListObjectsV2Paginator(b.server.Client, &s3.ListObjectsV2Input{Bucket: &b.Name, Prefix: &prefix})
	for pages.HasMorePages() {
		page, err := pages.NextPage(context.Background())
		harness.Check(b.t, err)
		for _, object := range page.Contents {
			keys = append(keys, *object.Key)
		}
	}
	return keys
}

// Read returns an object's content.
func (b *Bucket) Read(key string) []byte {
	b.t.Helper()
	object, err := b.server.Client.GetObject(context.Background(), &s3.GetObjectInput{Bucket: &b.Name, Key: &key})
	harness.Check(b.t, err)
	defer object.Body.Close()
	content, err := io.ReadAll(object.Body)
	harness.Check(b.t, err)
	return content
}

// Download copies the objects that start with prefix into a new folder, under their names.
func (b *Bucket) Download(prefix string) (folder string) {
	b.t.Helper()
	folder = b.t.TempDir()
	for _, key := range b.Keys(prefix) {
		path := filepath.Join(folder, key)
		harness.Check(b.t, os.MkdirAll(filepath.Dir(path), 0o755))
		harness.Check(b.t, os.WriteFile(path, b.Read(key), 0o644))
	}
	return folder
}

// Uploads returns the IDs of the multipart uploads to key that were neither
// completed nor aborted. MinIO lists them only by a whole key.
func (b *Bucket) Uploads(key string) (ids []string) {
	b.t.Helper()
	list, err := b.server.Client.ListMultipartUploads(context.Background(), &s3.ListMultipartUploadsInput{Bucket: &b.Name, Prefix: &key})
	harness.Check(b.t, err)
	for _, upload := range list.Uploads {
		ids = append(ids, *upload.UploadId)
	}
	return ids
}
