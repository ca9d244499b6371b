//go:build servers

package s3

import (
	"bytes"
	"crypto/md5"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/sinkworker/sinkworker/internal/net/testcert"
	"github.com/sinkworker/sinkworker/test/internal/harness"
	"github.com/sinkworker/sinkworker/test/internal/objectstore"
)

func TestCredentials(t *testing.T) {
	t.Parallel()
	noKeys := harness.Props{"aws.access.key.id": "", "aws.secret.access.key": ""}
	profile := fmt.Sprintf("[sink]\naws_access_key_id=%s\naws_secret_access_key=%s\n", objectstore.AccessKey, objectstore.SecretKey)
	for name, env := range map[string][]string{
		"environment": {"AWS_ACCESS_KEY_ID=" + objectstore.AccessKey, "AWS_SECRET_ACCESS_KEY=" + objectstore.SecretKey},
		"profile":     {"AWS_PROFILE=sink", "AWS_SHARED_CREDENTIALS_FILE=" + harness.WriteFile(t, "credentials", profile)},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			topic, gateway := s.NewTopic("chain", 1), s.store.NewGateway(t)
			s.ProduceNumbered(topic, 0, 5)
			direct := s.connector(topic, noKeys, harness.Props{"topics.dir": "direct"})
			assumed := s.connector(topic, noKeys, through(gateway), harness.Props{
				"topics.dir":                           "assumed",
				"s3.credentials.provider.class":        "io.confluent.connect.s3.auth.AwsAssumeRoleCredentialsProvider",
				"s3.credentials.provider.sts.role.arn": "arn:aws:iam::123456789012:role/sink",
				"s3.credentials.provider.sts.endpoint": s.store.URL,
			})
			const wrongSecret = "not-the-right-secret"
			wrong := s.connector(topic, harness.Props{"aws.secret.access.key": wrongSecret})
			worker := harness.NewWorker(t, harness.Merge(quick, harness.Props{"bootstrap.servers": s.Bootstrap}), direct, assumed, wrong)
			worker.Env = env
			worker.Start()
			for _, connector := range []harness.Props{direct, assumed} {
				s.WaitCommitted(groupOf(connector), topic)
				harness.Check(t, s.audit(connector["topics.dir"]+"/", 5).ExactlyOnce())
			}
			if count(gateway, "PutObject", http.StatusOK) == 0 ||
				slices.ContainsFunc(gateway.Calls(), func(c objectstore.Call) bool { return c.Header.Get("X-Amz-Security-Token") == "" }) {
				t.Error("the role's session was not used for every call")
			}
			worker.WaitLog(wrong["name"], "SignatureDoesNotMatch")
			if log := worker.Log(); strings.Contains(log, wrongSecret) || strings.Contains(log, objectstore.SecretKey) {
				t.Errorf("the log holds a secret:\n%s", log)
			}
		})
	}
}

func TestEncryptionAndTagsOverTLS(t *testing.T) {
	t.Parallel()
	ca := testcert.NewCA(t)
	leaf := ca.Localhost()
	s := sceneOn(t, objectstore.StartTLS(t, leaf.CertPEM(), leaf.KeyPEM(), ca.Pool()))
	topic := s.NewTopic("secret", 1)
	s.ProduceNumbered(topic, 0, 5)

	key := bytes.Repeat([]byte("k"), 32)
	keyDigest, encode := md5.Sum(key), base64.StdEncoding.EncodeToString
	kinds := map[string]harness.Props{
		"AES256":   {"s3.ssea.name": "AES256"},
		"aws:kms":  {"s3.ssea.name": "aws:kms", "s3.sse.kms.key.id": objectstore.KMSKey},
		"customer": {"s3.ssea.name": "AES256", "s3.sse.customer.key": encode(key)},
	}
	var connectors []harness.Props
	for kind, props := range kinds {
		for _, guarantee := range []string{"at-least-once", "exactly-once"} {
			connectors = append(connectors, s.connector(topic, props, harness.Props{
				"topics.dir": kind + "/" + guarantee, "delivery.guarantee": guarantee, "flush.size": "5", "rotate.interval.ms": "3600000",
				"s3.send.digest": "true", "s3.object.tagging": "true", "s3.object.tagging.key.value.pairs": "team:data lake",
			}))
		}
	}
	worker := harness.NewWorker(t, harness.Merge(quick, harness.Props{"bootstrap.servers": s.Bootstrap}), connectors...)
	worker.Env = []string{"AWS_CA_BUNDLE=" + ca.File(testcert.PEM)}
	worker.Start()

	for _, connector := range connectors {
		s.WaitCommitted(groupOf(connector), topic)
		name := s.bucket.Keys(connector["topics.dir"] + "/")[0]
		in := &s3.HeadObjectInput{Bucket: &s.bucket.Name, Key: &name}
		head, err := s.store.Client.HeadObject(t.Context(), in)
		if kind, _, _ := strings.Cut(name, "/"); kind != "customer" {
			harness.Check(t, err)
			if string(head.ServerSideEncryption) != kind {
				t.Errorf("%s is encrypted with %q", name, head.ServerSideEncryption)
			}
		} else {
			if err == nil {
				t.Errorf("%s can be read without the key", name)
			}
			in.SSECustomerAlgorithm, in.SSECustomerKey, in.SSECustomerKeyMD5 = new("AES256"), new(encode(key)), new(encode(keyDigest[:]))
			_, err = s.store.Client.HeadObject(t.Context(), in)
			harness.Check(t, err)
		}

		tagging, err := s.store.Client.GetObjectTagging(t.Context(), &s3.GetObjectTaggingInput{Bucket: &s.bucket.Name, Key: &name})
		harness.Check(t, err)
		tags := make(map[string]string)
		for _, tag := range tagging.TagSet {
			tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
		}
		if want := map[string]string{"team": "data lake", "startOffset": "0", "endOffset": "4", "recordCount": "5"}; !maps.Equal(tags, want) {
			t.Errorf("%s has the tags %v, want %v", name, tags, want)
		}
	}
}
