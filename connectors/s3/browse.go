package s3

import (
	"context"
	"io"
	"os"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// Browse implements [objects.Browser]. Each object passes through one temporary
// file, so that a broken connection is never taken for a damaged object.
func (s *store) Browse(ctx context.Context, prefix string, wanted func(string) bool, read func(string, *io.SectionReader)) error {
	if err := s.Open(ctx); err != nil {
		return err
	}
	file, err := os.CreateTemp("", "sinkworker-object-")
	if err != nil {
		return err
	}
	defer file.Close()
	if err := os.Remove(file.Name()); err != nil {
		return err
	}
	pages := s3.NewListObjectsV2Paginator(s.client, &s3.ListObjectsV2Input{Bucket: &s.bucket, Prefix: &prefix})
	for pages.HasMorePages() {
		c := s.begin(ctx, "list", prefix)
		page, err := pages.NextPage(c.ctx)
		if c.end(&err); err != nil {
			return err
		}
		for _, object := range page.Contents {
			if name := aws.ToString(object.Key); wanted(name) {
				size, err := s.download(ctx, name, io.NewOffsetWriter(file, 0))
				if err != nil {
					return err
				}
				read(name, io.NewSectionReader(file, 0, size))
			}
		}
	}
	return nil
}

func (s *store) download(ctx context.Context, name string, to io.Writer) (size int64, err error) {
	c := s.begin(ctx, "read", name)
	defer c.end(&err)
	out, err := s.client.GetObject(c.ctx, &s3.GetObjectInput{
		Bucket: &s.bucket, Key: &name, SSECustomerAlgorithm: s.customerKey.algorithm,
		SSECustomerKey: s.customerKey.key, SSECustomerKeyMD5: s.customerKey.digest,
	})
	if err != nil {
		return 0, err
	}
	defer out.Body.Close()
	const step = 1 << 20
	for {
		n, err := io.Copy(to, io.LimitReader(out.Body, step))
		if size += n; err != nil || n < step {
			return size, err
		}
		c.timer.Reset(c.timeout)
	}
}
