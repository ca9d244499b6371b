package s3

import (
	"cmp"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
	"github.com/aws/smithy-go/middleware"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/objects"
	"github.com/sinkworker/sinkworker/internal/base/backoff"
)

// A request is retried here, briefly, since giving up means reading all that is
// not yet stored from Kafka again.
const maxAttempts = 5

var retryWaits = backoff.Policy{First: 100 * time.Millisecond, Longest: time.Second}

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
	role                 role

	encryption, kmsKey string
	customerKey        customerKey
	acl                string
	tags               url.Values // nil if objects are not tagged
	sendMD5            bool

	exactlyOnce bool
}

type role struct {
	arn, session, externalID, endpoint string
	duration                           time.Duration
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

// newClient reads the AWS environment and profile, and connects to nothing.
func (s *settings) newClient(ctx context.Context) (*s3.Client, *http.Client, error) {
	options := []func(*config.LoadOptions) error{
		config.WithRegion(s.region), config.WithLogger(logging.Nop{}),
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(s.timeout)),
	}
	if s.accessKey != "" {
		options = append(options, config.WithCredentialsProvider(credentials.NewStaticCredentialsProvider(s.accessKey, s.secretKey, "")))
	}
	shared, err := config.LoadDefaultConfig(ctx, options...)
	if err != nil {
		return nil, nil, connect.ConfigError("", "the AWS environment or profile is invalid: %v", err)
	}
	shared.Region = cmp.Or(shared.Region, "us-east-1")

	base, ok := shared.HTTPClient.(*awshttp.BuildableClient) // it now holds AWS_CA_BUNDLE
	if !ok {
		return nil, nil, fmt.Errorf("the AWS SDK made an HTTP client of type %T", shared.HTTPClient)
	}
	transport := base.GetTransport()
	transport.MaxIdleConnsPerHost = 2 * objects.Concurrency
	transport.DisableCompression = true // see sendNoEncoding
	if s.proxy != nil {
		transport.Proxy = http.ProxyURL(s.proxy)
	}
	httpClient := &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	if s.role.arn != "" {
		shared.Credentials = s.role.assume(shared, &http.Client{Transport: transport, Timeout: s.timeout})
	}

	return s3.NewFromConfig(shared, func(o *s3.Options) {
		o.HTTPClient, o.Retryer, o.RetryMaxAttempts = httpClient, newRetryer(conflictCode), 0
		o.UsePathStyle, o.UseAccelerate = s.pathStyle, s.accelerate
		if s.endpoint != "" {
			o.BaseEndpoint = &s.endpoint
		}
		o.APIOptions = append(o.APIOptions, sendNoEncoding)
		// Many stores other than Amazon's can't read checksums in trailers.
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	}), httpClient, nil
}

// sendNoEncoding keeps the SDK from sending and signing Accept-Encoding, which
// Google's store rewrites before it checks the signature.
func sendNoEncoding(stack *middleware.Stack) error {
	_, _ = stack.Finalize.Remove("DisableAcceptEncodingGzip") // it fails only if the step is not there
	return nil
}

func (r role) assume(shared aws.Config, httpClient *http.Client) aws.CredentialsProvider {
	tokens := sts.NewFromConfig(shared, func(o *sts.Options) {
		o.HTTPClient = httpClient
		if r.endpoint != "" {
			o.BaseEndpoint = &r.endpoint
		}
	})
	provider := stscreds.NewAssumeRoleProvider(tokens, r.arn, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName, o.ExternalID, o.Duration = r.session, unlessEmpty(r.externalID), cmp.Or(r.duration, time.Hour)
	})
	return aws.NewCredentialsCache(provider, func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = 5 * time.Minute })
}

// conflictCode is S3's answer to a conditional write that met another request.
const conflictCode = "ConditionalRequestConflict"

func newRetryer(alsoCodes ...string) aws.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts, o.RateLimiter = maxAttempts, ratelimit.None
		o.Backoff = retry.BackoffDelayerFunc(func(attempt int, _ error) (time.Duration, error) {
			return retryWaits.After(attempt), nil
		})
		o.Retryables = append(o.Retryables, retry.RetryableHTTPStatusCode{Codes: map[int]struct{}{http.StatusTooManyRequests: {}}})
		for _, code := range alsoCodes {
			o.Retryables = append(o.Retryables, retry.RetryableErrorCode{Codes: map[string]struct{}{code: {}}})
		}
	})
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
