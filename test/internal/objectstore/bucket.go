//go:build servers

package objectstore

import (
	"context"
	"fmt"
	"io"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
)

var buckets atomic.Int64

// Bucket is one test's bucket. Its methods fail the test on any error.
type Bucket struct {
	Name string

	t      testing.TB
	client *s3.Client
}

// NewBucket creates an empty bucket with a name of its own.
func (s *Server) NewBucket(t testing.TB) *Bucket {
	t.Helper()
	b := &Bucket{Name: fmt.Sprintf("bucket-%d", buckets.Add(1)), t: t, client: s.Client}
	if _, err := s.Client.CreateBucket(context.Background(), &s3.CreateBucketInput{Bucket: &b.Name}); err != nil {
		t.Fatalf("create bucket: %v", err)
	}
	return b
}

// Keys returns the sorted names of the objects that start with prefix.
func (b *Bucket) Keys(prefix string) []string {
	b.t.Helper()
	var keys []string
	pages := s3.NewListObjectsV2Paginator(b.client, &s3.ListObjectsV2Input{Bucket: &b.Name, Prefix: &prefix})
	for pages.HasMorePages() {
		page, err := pages.NextPage(context.Background())
		if err != nil {
			b.t.Fatalf("list %s: %v", prefix, err)
		}
		for _, object := range page.Contents {
			keys = append(keys, *object.Key)
		}
	}
	return keys
}

// Read returns an object's content.
func (b *Bucket) Read(key string) []byte {
	b.t.Helper()
	object, err := b.client.GetObject(context.Background(), &s3.GetObjectInput{Bucket: &b.Name, Key: &key})
	if err != nil {
		b.t.Fatalf("get %s: %v", key, err)
	}
	defer object.Body.Close()
	content, err := io.ReadAll(object.Body)
	if err != nil {
		b.t.Fatalf("read %s: %v", key, err)
	}
	return content
}

// Uploads returns the IDs of the multipart uploads to key that were neither
// completed nor aborted. MinIO lists them only by a whole key.
func (b *Bucket) Uploads(key string) []string {
	b.t.Helper()
	list, err := b.client.ListMultipartUploads(context.Background(),
		&s3.ListMultipartUploadsInput{Bucket: &b.Name, Prefix: &key})
	if err != nil {
		b.t.Fatalf("list uploads to %s: %v", key, err)
	}
	var ids []string
	for _, upload := range list.Uploads {
		ids = append(ids, *upload.UploadId)
	}
	return ids
}
