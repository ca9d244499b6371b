package s3

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/objects"
)

// digestMetadata is the metadata key that tells which records an object holds.
const digestMetadata = "sinkworker-digest"

// maxCursorSize is far above a cursor that lists every object of a commit.
const maxCursorSize = 256 << 20

// store implements [objects.Store] on a bucket.
type store struct {
	settings

	mu     sync.Mutex // for making the clients, which never change afterwards
	client *s3.Client
	http   *http.Client

	seenBucket    atomic.Bool
	unconditional atomic.Bool // the store does not implement If-None-Match
	bareVersions  atomic.Bool // the store wants If-Match without quotes, as Ceph does
}

func (s *store) Open(ctx context.Context) (err error) {
	s.mu.Lock()
	if s.client == nil {
		s.client, s.http, err = s.newClient(ctx)
	}
	s.mu.Unlock()
	if err != nil {
		return err
	}

	err = s.reach(ctx)
	switch code := status(err); {
	case code == http.StatusForbidden: // writing may be allowed where listing is not
		return nil
	case s.seenBucket.Load():
	case code == http.StatusNotFound:
		return connect.ConfigError(s.bucketKey, "there is no bucket %q", s.bucket)
	case code == http.StatusMovedPermanently:
		return connect.ConfigError(s.regionKey, "the bucket %q is not in region %s", s.bucket, s.client.Options().Region)
	}
	return err
}

func (s *store) reach(ctx context.Context) (err error) {
	c := s.begin(ctx, "reach", "")
	defer c.end(&err)
	if _, err = s.client.HeadBucket(c.ctx, &s3.HeadBucketInput{Bucket: &s.bucket}); err == nil {
		s.seenBucket.Store(true)
	}
	return err
}

// Confines asks the bucket. Where that has never been allowed, a denial is taken
// for a policy on the name, unless the credentials themselves were refused.
func (s *store) Confines(ctx context.Context, err error) bool {
	reached := s.reach(ctx)
	if status(reached) == http.StatusForbidden && !s.seenBucket.Load() {
		return errorCode(err) == "AccessDenied" || errorCode(err) == "Forbidden"
	}
	return reached == nil
}

// Try sends the file's request with a checksum that does not match the content. A
// store checks the permission first, and then refuses it as a bad request.
func (s *store) Try(ctx context.Context, f *objects.File) error {
	if occupant, err := s.Look(ctx, f); err != nil || occupant != objects.Nothing {
		return err
	}
	in := s.creation(f)
	in.ContentMD5 = new(base64.StdEncoding.EncodeToString(make([]byte, md5.Size)))
	_, err := s.put(ctx, in, io.NewSectionReader(strings.NewReader("\n"), 0, 1))
	if status(err) == http.StatusBadRequest || errors.Is(err, objects.ErrConflict) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}

func (s *store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.http != nil {
		s.http.CloseIdleConnections()
	}
	return nil
}

func (s *store) Look(ctx context.Context, f *objects.File) (objects.Occupant, error) {
	occupant, err := s.look(ctx, f.Name, f.Digest)
	// Without s3:ListBucket, a missing object is forbidden, and one under another
	// customer key is a bad request. The write's own condition then decides.
	if code := status(err); !s.exactlyOnce && !s.unconditional.Load() &&
		(code == http.StatusForbidden || code == http.StatusBadRequest) {
		return objects.Nothing, nil
	}
	return occupant, err
}

func (s *store) look(ctx context.Context, name, digest string) (_ objects.Occupant, err error) {
	c := s.begin(ctx, "look for", name)
	defer c.end(&err)
	head, err := s.client.HeadObject(c.ctx, &s3.HeadObjectInput{
		Bucket: &s.bucket, Key: &name, SSECustomerAlgorithm: s.customerKey.algorithm,
		SSECustomerKey: s.customerKey.key, SSECustomerKeyMD5: s.customerKey.digest,
	})
	switch {
	case status(err) == http.StatusNotFound:
		return objects.Nothing, nil
	case err != nil:
		return objects.Nothing, err
	case head.Metadata[digestMetadata] == digest:
		return objects.SameFile, nil
	default:
		return objects.OtherFile, nil
	}
}

func (s *store) creation(f *objects.File) *s3.PutObjectInput {
	in := &s3.PutObjectInput{Key: &f.Name, Metadata: map[string]string{digestMetadata: f.Digest}, Tagging: s.tagsOf(f)}
	if !s.unconditional.Load() {
		in.IfNoneMatch = new("*")
	}
	return in
}

// Create sends the file in one request, so that a crash leaves no upload behind.
func (s *store) Create(ctx context.Context, f *objects.File) error {
	in := s.creation(f)
	_, err := s.put(ctx, in, f.Body.Reader())
	if errors.Is(err, errors.ErrUnsupported) && in.IfNoneMatch != nil {
		// From here on the look alone guards the name, so it has to be sure.
		if occupant, err := s.look(ctx, f.Name, f.Digest); err != nil {
			return err
		} else if occupant != objects.Nothing {
			return objects.ErrConflict
		}
		in.IfNoneMatch = nil
		if _, err = s.put(ctx, in, f.Body.Reader()); err == nil {
			s.unconditional.Store(true)
		}
	}
	return err
}

// put adds the settings to a request and sends it. It returns the ETag.
func (s *store) put(ctx context.Context, in *s3.PutObjectInput, body *io.SectionReader) (_ string, err error) {
	c := s.begin(ctx, "write", *in.Key)
	defer c.end(&err)
	in.Bucket, in.ACL = &s.bucket, types.ObjectCannedACL(s.acl)
	in.ServerSideEncryption, in.SSEKMSKeyId = types.ServerSideEncryption(s.encryption), unlessEmpty(s.kmsKey)
	in.SSECustomerAlgorithm, in.SSECustomerKey, in.SSECustomerKeyMD5 = s.customerKey.algorithm, s.customerKey.key, s.customerKey.digest
	in.Body, in.ContentLength = watched{body, c}, new(body.Size())
	if in.ContentMD5 == nil {
		if in.ContentMD5, err = s.md5Of(body); err != nil {
			return "", err
		}
	}
	out, err := s.client.PutObject(c.ctx, in)
	switch code := status(err); {
	case err == nil:
		return aws.ToString(out.ETag), nil
	case code == http.StatusPreconditionFailed || code == http.StatusNotFound && in.IfMatch != nil:
		return "", objects.ErrConflict
	case code == http.StatusNotImplemented || errorCode(err) == "NotImplemented":
		return "", fmt.Errorf("%w: %w", errors.ErrUnsupported, err)
	default:
		return "", err
	}
}

func (s *store) md5Of(body *io.SectionReader) (*string, error) {
	if !s.sendMD5 {
		return nil, nil
	}
	digest := md5.New()
	_, err := io.Copy(digest, io.NewSectionReader(body, 0, body.Size()))
	return new(base64.StdEncoding.EncodeToString(digest.Sum(nil))), err
}

func (s *store) tagsOf(f *objects.File) *string {
	if s.tags == nil {
		return nil
	}
	tags := maps.Clone(s.tags)
	tags.Set("startOffset", strconv.FormatInt(f.FirstOffset, 10))
	tags.Set("endOffset", strconv.FormatInt(f.LastOffset, 10))
	tags.Set("recordCount", strconv.Itoa(f.Records))
	return new(strings.ReplaceAll(tags.Encode(), "+", "%20"))
}

func (s *store) ReadCursor(ctx context.Context, name string) (_ []byte, version string, err error) {
	c := s.begin(ctx, "read", name)
	defer c.end(&err)
	out, err := s.client.GetObject(c.ctx, &s3.GetObjectInput{
		Bucket: &s.bucket, Key: &name, SSECustomerAlgorithm: s.customerKey.algorithm,
		SSECustomerKey: s.customerKey.key, SSECustomerKeyMD5: s.customerKey.digest,
	})
	if _, missing := errors.AsType[*types.NoSuchKey](err); missing {
		return nil, "", nil
	} else if err != nil {
		return nil, "", err
	}
	defer out.Body.Close()
	if aws.ToString(out.ETag) == "" {
		return nil, "", errors.New("the store sent no ETag")
	}
	content, err := io.ReadAll(io.LimitReader(out.Body, maxCursorSize))
	return content, *out.ETag, err
}

// SwapCursor learns that a store wants no quotes when it refuses a version that is current.
func (s *store) SwapCursor(ctx context.Context, name, version string, content []byte) (string, error) {
	bare := strings.Trim(version, `"`)
	if s.bareVersions.Load() {
		return s.putIfMatch(ctx, name, bare, content)
	}
	next, err := s.putIfMatch(ctx, name, version, content)
	if !errors.Is(err, objects.ErrConflict) || bare == version {
		return next, err
	}
	if _, current, readErr := s.ReadCursor(ctx, name); readErr != nil || current != version {
		return "", cmp.Or(readErr, err)
	}
	if next, err = s.putIfMatch(ctx, name, bare, content); err == nil {
		s.bareVersions.Store(true)
	}
	return next, err
}

func (s *store) putIfMatch(ctx context.Context, name, version string, content []byte) (string, error) {
	in := &s3.PutObjectInput{Key: &name, IfMatch: unlessEmpty(version)}
	if version == "" {
		in.IfNoneMatch = new("*")
	}
	return s.put(ctx, in, io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content))))
}

func (s *store) List(ctx context.Context, folder string, enough int) (names []string, err error) {
	if err := s.Open(ctx); err != nil {
		return nil, err
	}
	c := s.begin(ctx, "list", folder)
	defer c.end(&err)
	pages := s3.NewListObjectsV2Paginator(s.client, &s3.ListObjectsV2Input{Bucket: &s.bucket, Prefix: &folder})
	for pages.HasMorePages() && len(names) < enough {
		page, err := pages.NextPage(c.ctx)
		if errorCode(err) == "AccessDenied" && !s.exactlyOnce {
			return nil, nil // at-least-once needs no right to list, and exactly-once can't have run without it
		}
		if err != nil {
			return nil, err
		}
		for _, object := range page.Contents {
			names = append(names, aws.ToString(object.Key))
		}
		c.timer.Reset(c.timeout)
	}
	return names, nil
}
