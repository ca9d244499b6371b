package s3

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/sinkworker/sinkworker/connectors/internal/awsclient"
	"github.com/sinkworker/sinkworker/connectors/internal/objects"
)

// Stage sends the file as the one part of a multipart upload, which stays out of
// sight until it is completed.
func (s *store) Stage(ctx context.Context, f *objects.File) (u objects.Upload, strays []objects.Upload, err error) {
	c := s.begin(ctx, "upload", f.Name)
	defer c.end(&err)
	created, err := s.client.CreateMultipartUpload(c.ctx, &s3.CreateMultipartUploadInput{
		Bucket: &s.bucket, Key: &f.Name, Metadata: map[string]string{digestMetadata: f.Digest},
		ACL: types.ObjectCannedACL(s.acl), Tagging: s.tagsOf(f),
		ServerSideEncryption: types.ServerSideEncryption(s.encryption), SSEKMSKeyId: unlessEmpty(s.kmsKey),
		SSECustomerAlgorithm: s.customerKey.algorithm, SSECustomerKey: s.customerKey.key, SSECustomerKeyMD5: s.customerKey.digest,
	})
	if err != nil {
		return u, nil, err
	}
	if aws.ToString(created.UploadId) == "" {
		return u, nil, errors.New("the store sent no upload ID")
	}
	u = objects.Upload{Name: f.Name, ID: *created.UploadId, Digest: f.Digest}

	// An earlier attempt may have begun an upload whose ID never arrived.
	if attempts, _ := retry.GetAttemptResults(created.ResultMetadata); len(attempts.Results) > 1 {
		if strays, err = s.Staged(c.ctx, f.Name); err != nil {
			return u, nil, err
		}
		strays = slices.DeleteFunc(strays, func(other objects.Upload) bool { return other.ID == u.ID })
	}

	body := f.Body.Reader()
	digest, err := s.md5Of(body)
	if err != nil {
		return u, nil, err
	}
	part, err := s.client.UploadPart(c.ctx, &s3.UploadPartInput{
		Bucket: &s.bucket, Key: &f.Name, UploadId: &u.ID, PartNumber: new(int32(1)),
		Body: watched{body, c}, ContentLength: new(body.Size()), ContentMD5: digest,
		SSECustomerAlgorithm: s.customerKey.algorithm, SSECustomerKey: s.customerKey.key, SSECustomerKeyMD5: s.customerKey.digest,
	})
	if err != nil {
		return u, nil, err
	}
	u.Receipt = aws.ToString(part.ETag)
	return u, strays, nil
}

func (s *store) Publish(ctx context.Context, u objects.Upload) (err error) {
	c := s.begin(ctx, "complete the upload to", u.Name)
	defer c.end(&err)
	in := &s3.CompleteMultipartUploadInput{
		Bucket: &s.bucket, Key: &u.Name, UploadId: &u.ID, IfNoneMatch: new("*"),
		MultipartUpload:      &types.CompletedMultipartUpload{Parts: []types.CompletedPart{{PartNumber: new(int32(1)), ETag: &u.Receipt}}},
		SSECustomerAlgorithm: s.customerKey.algorithm, SSECustomerKey: s.customerKey.key, SSECustomerKeyMD5: s.customerKey.digest,
	}
	notAfterConflict := func(o *s3.Options) { o.Retryer = awsclient.NewRetryer() }
	_, err = s.client.CompleteMultipartUpload(c.ctx, in, notAfterConflict)
	if status(err) == http.StatusNotImplemented { // the name was seen to be free
		in.IfNoneMatch = nil
		_, err = s.client.CompleteMultipartUpload(c.ctx, in)
	}
	spent := errorCode(err) == awsclient.ConflictCode
	gone := status(err) == http.StatusNotFound && errorCode(err) != "NoSuchBucket"
	if !spent && !gone && status(err) != http.StatusPreconditionFailed {
		return err
	}

	// An earlier attempt, or another task, may have completed it.
	switch occupant, err := s.look(c.ctx, u.Name, u.Digest); {
	case err != nil:
		return err
	case occupant == objects.SameFile:
		return s.Discard(c.ctx, u)
	case occupant == objects.Nothing && spent:
		return objects.ErrSpent
	default:
		return objects.ErrLost
	}
}

func (s *store) Discard(ctx context.Context, u objects.Upload) (err error) {
	c := s.begin(ctx, "abort the upload to", u.Name)
	defer c.end(&err)
	_, err = s.client.AbortMultipartUpload(c.ctx, &s3.AbortMultipartUploadInput{Bucket: &s.bucket, Key: &u.Name, UploadId: &u.ID})
	if status(err) == http.StatusNotFound {
		return nil
	}
	return err
}

// Staged lists by the whole name, which is the only way that MinIO can. The name
// sorts before all others that start with it, so the first page is enough.
func (s *store) Staged(ctx context.Context, name string) (uploads []objects.Upload, err error) {
	c := s.begin(ctx, "list the uploads to", name)
	defer c.end(&err)
	list, err := s.client.ListMultipartUploads(c.ctx, &s3.ListMultipartUploadsInput{Bucket: &s.bucket, Prefix: &name})
	if err != nil {
		return nil, err
	}
	for _, upload := range list.Uploads {
		if aws.ToString(upload.Key) == name {
			uploads = append(uploads, objects.Upload{Name: name, ID: aws.ToString(upload.UploadId)})
		}
	}
	return uploads, nil
}
