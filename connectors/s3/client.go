package s3

import (
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"

	"github.com/sinkworker/sinkworker/connectors/internal/awsclient"
	"github.com/sinkworker/sinkworker/connectors/internal/objects"
)

// settings is how to reach a bucket, whichever class's keys said so.
type settings struct {
	bucket, region       string
	bucketKey, regionKey string // for errors
	endpoint             string
	pathStyle            bool
	accelerate           bool
	proxy                *url.URL
	timeout              time.Duration

	accessKey, secretKey string
	role                 awsclient.Role

	encryption, kmsKey string
	customerKey        customerKey
	acl                string
	tags               url.Values // nil if objects are not tagged
	sendMD5            bool

	exactlyOnce bool
}

// customerKey is the headers of encryption with the customer's key, or all nil.
type customerKey struct{ algorithm, key, digest *string }

func newCustomerKey(key []byte) customerKey {
	digest := md5.Sum(key)
	return customerKey{
		algorithm: new("AES256"),
		key:       new(base64.StdEncoding.EncodeToString(key)),
		digest:    new(base64.StdEncoding.EncodeToString(digest[:])),
	}
}

// newClient connects to nothing.
func (s *settings) newClient(ctx context.Context) (*s3.Client, *http.Client, error) {
	return awsclient.Settings{
		Region: s.region, AccessKey: s.accessKey, SecretKey: s.secretKey, Role: s.role,
		Endpoint: s.endpoint, PathStyle: s.pathStyle, Accelerate: s.accelerate,
		Proxy: s.proxy, Timeout: s.timeout, IdleConnections: 2 * objects.Concurrency,
	}.S3(ctx)
}

func unlessEmpty(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

// status returns the HTTP status that err came with, or 0.
func status(err error) int {
	if response, ok := errors.AsType[*awshttp.ResponseError](err); ok && response.Response != nil && response.Response.Response != nil {
		return response.HTTPStatusCode()
	}
	return 0
}

// errorCode returns S3's name for err, if it has one.
func errorCode(err error) string {
	if coded, ok := errors.AsType[smithy.APIError](err); ok {
		return coded.ErrorCode()
	}
	return ""
}

var errStalled = errors.New("the store made no progress within " + keyTimeout)

// call is one operation on the store. Its context ends when it stalls, however
// long a large body takes.
type call struct {
	ctx     context.Context
	cancel  context.CancelCauseFunc
	timer   *time.Timer
	timeout time.Duration
	what    string
}

func (s *settings) begin(ctx context.Context, verb, name string) *call {
	c := &call{timeout: s.timeout, what: verb + " s3://" + s.bucket + "/" + name}
	c.ctx, c.cancel = context.WithCancelCause(ctx)
	c.timer = time.AfterFunc(s.timeout, func() { c.cancel(errStalled) })
	return c
}

// end frees the call, and adds to *err what was being done.
func (c *call) end(err *error) {
	if *err != nil {
		if errors.Is(context.Cause(c.ctx), errStalled) {
			*err = errStalled
		}
		*err = fmt.Errorf("%s: %w", c.what, *err)
	}
	c.timer.Stop()
	c.cancel(nil)
}

// watched is a request's body. Reading it is progress.
type watched struct {
	io.ReadSeeker
	call *call
}

func (w watched) Read(p []byte) (int, error) {
	w.call.timer.Reset(w.call.timeout)
	return w.ReadSeeker.Read(p)
}
