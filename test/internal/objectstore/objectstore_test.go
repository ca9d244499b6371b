//go:build servers

package objectstore

import (
	"net"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

func TestRestartKeepsObjects(t *testing.T) {
	server, err := Start()
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	bucket := server.NewBucket(t)
	put := &s3.PutObjectInput{Bucket: &bucket.Name, Key: aws.String("a"), Body: strings.NewReader("kept")}
	if _, err := server.Client.PutObject(t.Context(), put); err != nil {
		t.Fatal(err)
	}

	server.Stop()
	if conn, err := net.Dial("tcp", server.Addr); err == nil {
		conn.Close()
		t.Fatal("a stopped server took a connection")
	}
	if err := server.Restart(); err != nil {
		t.Fatal(err)
	}
	if got := string(bucket.Read("a")); got != "kept" {
		t.Errorf("after a restart the object holds %q, want %q", got, "kept")
	}
}
