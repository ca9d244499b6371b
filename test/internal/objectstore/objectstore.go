// Package objectstore runs a real S3 server, MinIO, on loopback for tests and
// benchmarks, and puts faults between it and its clients.
package objectstore

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"os"
	"path/filepath"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

// The server's fixed credentials and region.
const (
	AccessKey = "sinkworker-test"
	SecretKey = "sinkworker-test-secret"
	Region    = "us-east-1"

	// KMSKey is the name of the key with which the server can encrypt at rest.
	KMSKey = "test-key"
)

// Server is one MinIO process and its data. After starting it again, call WaitReady.
type Server struct {
	*harness.Process
	URL string

	// Client talks straight to the server.
	Client *s3.Client
}

// Start runs a server with no buckets, and waits until it is ready.
func Start(t harness.T) *Server { return StartTLS(t, "", "", nil) }

// StartTLS is Start with a certificate for 127.0.0.1 and its key, both as PEM,
// and the authority that signed it.
func StartTLS(t harness.T, certificate, key string, authority *x509.CertPool) *Server {
	t.Helper()
	dir, address, scheme := t.TempDir(), harness.FreeAddress(t), "http://"
	certs := filepath.Join(dir, "certs")
	if authority != nil {
		scheme = "https://"
		harness.Check(t, os.Mkdir(certs, 0o700))
		harness.Check(t, os.WriteFile(filepath.Join(certs, "public.crt"), []byte(certificate), 0o600))
		harness.Check(t, os.WriteFile(filepath.Join(certs, "private.key"), []byte(key), 0o600))
	}
	program := harness.Program(t, "minio", filepath.Join(harness.ToolsDir(t), "minio-server", "bin"))
	s := &Server{
		URL: scheme + address,
		Process: harness.NewProcess(t, "minio", program,
			"server", "--quiet", "--certs-dir", certs, "--address", address, filepath.Join(dir, "data")),
	}
	s.Env = []string{
		"HOME=" + dir, "AWS_EC2_METADATA_DISABLED=true",
		"MINIO_ROOT_USER=" + AccessKey, "MINIO_ROOT_PASSWORD=" + SecretKey,
		"MINIO_KMS_SECRET_KEY=" + KMSKey + ":c2lua3dvcmtlci10ZXN0LWttcy1rZXktMzItYnl0ZXM=",
		"MINIO_UPDATE=off", "MINIO_CALLHOME_ENABLE=off", "MINIO_BROWSER=off",
		"MINIO_CI_CD=on", // reserves less memory, and takes a folder on the root disk
		"MINIO_SCANNER_SPEED=slowest", "MINIO_API_ODIRECT=off",
	}
	s.Client = s3.New(s3.Options{
		BaseEndpoint: &s.URL, Region: Region, UsePathStyle: true,
		Credentials:                credentials.NewStaticCredentialsProvider(AccessKey, SecretKey, ""),
		HTTPClient:                 &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: authority}}},
		ResponseChecksumValidation: aws.ResponseChecksumValidationWhenRequired,
	})
	s.Start()
	s.WaitReady()
	return s
}

// WaitReady waits until the server answers requests.
func (s *Server) WaitReady() {
	s.WaitFor("MinIO is ready", func() error {
		_, err := s.Client.ListBuckets(context.Background(), nil, func(o *s3.Options) { o.RetryMaxAttempts = 1 })
		return err
	})
}
