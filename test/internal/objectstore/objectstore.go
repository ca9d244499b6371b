//go:build servers

// Package objectstore runs a real S3 server, MinIO, on loopback for tests.
package objectstore

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// The server's fixed credentials and region.
const (
	AccessKey = "sinkworker-test"
	SecretKey = "sinkworker-test-secret"
	Region    = "us-east-1"

	// kmsKey lets the server encrypt at rest.
	kmsKey = "test-key:c2lua3dvcmtlci10ZXN0LWttcy1rZXktMzItYnl0ZXM="
)

// Server is one MinIO process and its data. Stop, Restart and Close are for one
// goroutine at a time.
type Server struct {
	// Addr is the server's host and port, which a restart keeps.
	Addr string

	// Client talks straight to the server.
	Client *s3.Client

	dir     string
	process *exec.Cmd
	exited  chan struct{}
}

// Start runs a server with no buckets. The caller must Close it.
func Start() (*Server, error) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &Server{Addr: listener.Addr().String()}
	if err := listener.Close(); err != nil {
		return nil, err
	}
	if s.dir, err = os.MkdirTemp("", "sinkworker-minio-"); err != nil {
		return nil, err
	}
	s.Client = s3.New(s3.Options{
		BaseEndpoint: aws.String(s.URL()), Region: Region, UsePathStyle: true,
		Credentials:                credentials.NewStaticCredentialsProvider(AccessKey, SecretKey, ""),
		ResponseChecksumValidation: aws.ResponseChecksumValidationWhenRequired,
	})
	if err := s.Restart(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// URL returns the server's endpoint.
func (s *Server) URL() string { return "http://" + s.Addr }

// Props returns the keys that point class s3, or Confluent's, at a bucket.
func (s *Server) Props(bucket string) map[string]string {
	return map[string]string{
		"store.url": s.URL(), "s3.region": Region, "s3.bucket.name": bucket,
		"aws.access.key.id": AccessKey, "aws.secret.access.key": SecretKey,
	}
}

// Restart stops the server if it runs, and starts it on the same data.
func (s *Server) Restart() error {
	s.Stop()
	program, err := Tool("minio-server", "minio")
	if err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()

	process := exec.Command(program, "server", "--quiet", "--address", s.Addr, filepath.Join(s.dir, "data"))
	process.Env = []string{
		"HOME=" + s.dir, "PATH=" + os.Getenv("PATH"), "AWS_EC2_METADATA_DISABLED=true",
		"MINIO_ROOT_USER=" + AccessKey, "MINIO_ROOT_PASSWORD=" + SecretKey, "MINIO_KMS_SECRET_KEY=" + kmsKey,
		"MINIO_UPDATE=off", "MINIO_CALLHOME_ENABLE=off", "MINIO_BROWSER=off",
		"MINIO_CI_CD=on", // reserves less memory, and takes a folder on the root disk
		"MINIO_SCANNER_SPEED=slowest", "MINIO_API_ODIRECT=off",
	}
	process.Stdout, process.Stderr = log, log
	if err := process.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	s.process, s.exited = process, exited
	go func() {
		_ = process.Wait() // it ends by a kill
		close(exited)
	}()
	if err := s.awaitReady(); err != nil {
		output, _ := os.ReadFile(log.Name())
		return fmt.Errorf("start MinIO: %w\n%s", err, output)
	}
	return nil
}

func (s *Server) awaitReady() error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	for {
		_, err := s.Client.ListBuckets(ctx, nil, func(o *s3.Options) { o.RetryMaxAttempts = 1 })
		if err == nil {
			return nil
		}
		select {
		case <-s.exited:
			return errors.New("it exited")
		case <-ctx.Done():
			return err
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// Stop kills the server and keeps its data.
func (s *Server) Stop() {
	if s.process != nil {
		_ = s.process.Process.Kill() // it may have exited
		<-s.exited
		s.process = nil
	}
}

// Close stops the server and removes its data.
func (s *Server) Close() {
	s.Stop()
	_ = os.RemoveAll(s.dir)
}

// Tool returns the path of a program in a prefix that .ci/install made.
func Tool(prefix, program string) (string, error) {
	tools := os.Getenv("SINKWORKER_TOOLS")
	if tools == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		tools = filepath.Join(home, ".cache", "sinkworker", "tools")
	}
	path := filepath.Join(tools, prefix, "bin", program)
	if _, err := os.Stat(path); err != nil {
		return "", fmt.Errorf("%s is missing, so run .ci/install: %w", program, err)
	}
	return path, nil
}
