// Package awsclient finds AWS credentials, and makes the S3 client that sinks share.
package awsclient

import (
	"cmp"
	"context"
	"fmt"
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
	"github.com/aws/smithy-go/logging"
	"github.com/aws/smithy-go/middleware"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/base/backoff"
)

// A request is retried here, briefly, since giving up means reading all that is
// not yet stored from Kafka again.
const maxAttempts = 5

var retryWaits = backoff.Policy{First: 100 * time.Millisecond, Longest: time.Second}

// Settings is how to reach AWS. With no AccessKey, the credential chain is used.
type Settings struct {
	Region                             string
	AccessKey, SecretKey, SessionToken string
	Role                               Role

	Endpoint              string
	PathStyle, Accelerate bool

	Proxy           *url.URL
	Timeout         time.Duration // of a request for credentials
	IdleConnections int
}

// Role is one to assume, unless its ARN is empty.
type Role struct {
	ARN, Session, ExternalID, Endpoint string
	Duration                           time.Duration
}

// Load reads the AWS environment and profile, and connects to nothing.
func (s Settings) Load(ctx context.Context) (aws.Config, *http.Client, error) {
	options := []func(*config.LoadOptions) error{
		config.WithRegion(s.Region), config.WithLogger(logging.Nop{}),
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(s.Timeout)),
	}
	if s.AccessKey != "" {
		options = append(options, config.WithCredentialsProvider(credentials.NewStaticCredentialsProvider(s.AccessKey, s.SecretKey, s.SessionToken)))
	}
	shared, err := config.LoadDefaultConfig(ctx, options...)
	if err != nil {
		return shared, nil, connect.ConfigError("", "the AWS environment or profile is invalid: %v", err)
	}
	shared.Region = cmp.Or(shared.Region, "us-east-1")

	base, ok := shared.HTTPClient.(*awshttp.BuildableClient) // it now holds AWS_CA_BUNDLE
	if !ok {
		return shared, nil, fmt.Errorf("the AWS SDK made an HTTP client of type %T", shared.HTTPClient)
	}
	transport := base.GetTransport()
	transport.MaxIdleConnsPerHost = s.IdleConnections
	transport.DisableCompression = true // see sendNoEncoding
	if s.Proxy != nil {
		transport.Proxy = http.ProxyURL(s.Proxy)
	}
	httpClient := &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	if s.Role.ARN != "" {
		shared.Credentials = s.Role.assume(shared, &http.Client{Transport: transport, Timeout: s.Timeout})
	}
	return shared, httpClient, nil
}

// S3 returns a client, and the HTTP client under it. It connects to nothing.
func (s Settings) S3(ctx context.Context) (*s3.Client, *http.Client, error) {
	shared, httpClient, err := s.Load(ctx)
	if err != nil {
		return nil, nil, err
	}
	return s3.NewFromConfig(shared, func(o *s3.Options) {
		o.HTTPClient, o.Retryer, o.RetryMaxAttempts = httpClient, NewRetryer(ConflictCode), 0
		o.UsePathStyle, o.UseAccelerate = s.PathStyle, s.Accelerate
		if s.Endpoint != "" {
			o.BaseEndpoint = &s.Endpoint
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

func (r Role) assume(shared aws.Config, httpClient *http.Client) aws.CredentialsProvider {
	tokens := sts.NewFromConfig(shared, func(o *sts.Options) {
		o.HTTPClient = httpClient
		if r.Endpoint != "" {
			o.BaseEndpoint = &r.Endpoint
		}
	})
	provider := stscreds.NewAssumeRoleProvider(tokens, r.ARN, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName, o.Duration = r.Session, cmp.Or(r.Duration, time.Hour)
		if r.ExternalID != "" {
			o.ExternalID = &r.ExternalID
		}
	})
	return aws.NewCredentialsCache(provider, func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = 5 * time.Minute })
}

// ConflictCode is S3's answer to a conditional write that met another request.
const ConflictCode = "ConditionalRequestConflict"

// NewRetryer retries what can pass, and the errors of these codes too.
func NewRetryer(alsoCodes ...string) aws.Retryer {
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
