package security

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/twmb/franz-go/pkg/sasl"
	msk "github.com/twmb/franz-go/pkg/sasl/aws"

	"github.com/sinkworker/sinkworker/connect"
)

// iamLogin finds AWS credentials at the first login, by the options of AWS's IAMLoginModule.
type iamLogin struct {
	options map[string]string

	mu       sync.Mutex
	provider aws.CredentialsProvider
}

func newIAM(config *connect.Config, options map[string]string) sasl.Mechanism {
	if (options["awsRoleAccessKeyId"] == "") != (options["awsRoleSecretAccessKey"] == "") {
		config.Errorf(jaasKey, "the options awsRoleAccessKeyId and awsRoleSecretAccessKey go together")
	}
	login := &iamLogin{options: options}
	return msk.ManagedStreamingIAM(func(ctx context.Context) (msk.Auth, error) {
		found, err := login.credentials(ctx)
		if err != nil {
			return msk.Auth{}, &explained{fmt.Sprintf("no AWS credentials for AWS_MSK_IAM: %v", err), nil}
		}
		return msk.Auth{AccessKey: found.AccessKeyID, SecretKey: found.SecretAccessKey, SessionToken: found.SessionToken, UserAgent: "sinkworker"}, nil
	})
}

func (l *iamLogin) credentials(ctx context.Context) (found aws.Credentials, err error) {
	ctx, cancel := context.WithTimeout(ctx, credentialsTimeout)
	defer cancel()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.provider == nil {
		if l.provider, err = l.newProvider(ctx); err != nil {
			return found, err
		}
	}
	return l.provider.Retrieve(ctx)
}

func (l *iamLogin) newProvider(ctx context.Context) (aws.CredentialsProvider, error) {
	config, err := awsconfig.LoadDefaultConfig(ctx, awsconfig.WithSharedConfigProfile(l.options["awsProfileName"]))
	if err != nil {
		return nil, err
	}
	role := l.options["awsRoleArn"]
	if role == "" {
		return config.Credentials, nil
	}

	config.Region = cmp.Or(l.options["awsStsRegion"], config.Region, "aws-global")
	if id := l.options["awsRoleAccessKeyId"]; id != "" {
		config.Credentials = credentials.NewStaticCredentialsProvider(id, l.options["awsRoleSecretAccessKey"], l.options["awsRoleSessionToken"])
	}
	assumed := stscreds.NewAssumeRoleProvider(sts.NewFromConfig(config), role, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName = cmp.Or(l.options["awsRoleSessionName"], "aws-msk-iam-auth") // Java's default, which policies may name
		if id := l.options["awsRoleExternalId"]; id != "" {
			o.ExternalID = &id
		}
	})
	return aws.NewCredentialsCache(assumed), nil
}
