package objectstore

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

// Watch returns a function that tells the size of the objects since created under prefix.
// MinIO announces each, so asking costs nothing.
func (b *Bucket) Watch(prefix string) (size func() int64) {
	b.t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	b.t.Cleanup(cancel)
	query := url.Values{"events": {"s3:ObjectCreated:*"}, "prefix": {prefix}, "ping": {"1"}}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, b.server.URL+"/"+b.Name+"?"+query.Encode(), nil)
	harness.Check(b.t, err)
	request.Header.Set("X-Amz-Content-Sha256", "UNSIGNED-PAYLOAD")
	harness.Check(b.t, sign(request))
	response, err := http.DefaultClient.Do(request)
	harness.Check(b.t, err)
	if response.StatusCode != http.StatusOK {
		b.t.Fatalf("listen to %s: %s", b.Name, response.Status)
	}

	var total atomic.Int64
	go func() {
		defer response.Body.Close()
		for events := json.NewDecoder(response.Body); ; {
			var event struct {
				Records []struct {
					S3 struct{ Object struct{ Size int64 } }
				}
			}
			if events.Decode(&event) != nil {
				return
			}
			for _, record := range event.Records {
				total.Add(record.S3.Object.Size)
			}
		}
	}()
	return total.Load
}

func sign(r *http.Request) error {
	return v4.NewSigner().SignHTTP(r.Context(), aws.Credentials{AccessKeyID: AccessKey, SecretAccessKey: SecretKey},
		r, r.Header.Get("X-Amz-Content-Sha256"), "s3", Region, time.Now(),
		func(o *v4.SignerOptions) { o.DisableURIPathEscaping = true })
}
