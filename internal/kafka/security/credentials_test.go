package security

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// firstMessage returns what a client would send to log in, or the error.
func firstMessage(t *testing.T, p props) string {
	t.Helper()
	s := settings(t, p)
	_, message, err := s.sasl.Authenticate(t.Context(), "b-1.test.kafka.eu-west-1.amazonaws.com:9098") // only signed, never dialled
	if err != nil {
		return s.Explain(err).Error()
	}
	return string(message)
}

func TestOAuthLogin(t *testing.T) {
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch id, secret, _ := r.BasicAuth(); {
		case r.URL.Path == "/huge":
			fmt.Fprintf(w, `{"access_token":"%s"}`, strings.Repeat("x", 1<<20))
		case id != "app" || secret != "a+b" || r.FormValue("grant_type") != "client_credentials":
			http.Error(w, `{"error":"invalid_client","error_description":"`+secret+`"}`, http.StatusUnauthorized)
		default:
			fmt.Fprintf(w, `{"access_token":"for-%s","expires_in":"300"}`, r.FormValue("scope"))
		}
	}))
	defer endpoint.Close()
	at := props{tokenURLKey: endpoint.URL}
	good := merge(at, login("OAUTHBEARER", `clientId=app clientSecret="a+b" scope=jaas extension_logicalCluster=lkc-1`))
	for want, p := range map[string]props{
		"auth=Bearer for-jaas\x01logicalCluster=lkc-1\x01": good,
		"auth=Bearer for-keys\x01":                         merge(at, login("OAUTHBEARER", ""), props{clientIDKey: "app", clientSecretKey: "a+b", scopeKey: "keys"}),
		"auth=Bearer for-strimzi\x01":                      login("OAUTHBEARER", `oauth.client.id=app oauth.client.secret="a+b" oauth.scope=strimzi oauth.token.endpoint.uri="`+endpoint.URL+`"`),
		"HTTP 401 invalid_client; the client ID":           merge(at, login("OAUTHBEARER", `clientId=app clientSecret=SECRET`)),
		"HTTP 401":                                         merge(good, props{urlEncodeKey: "true"}),
		"at most 1 MiB":                                    merge(good, props{tokenURLKey: endpoint.URL + "/huge"}),
	} {
		if got := firstMessage(t, p); !strings.Contains(got, want) || strings.Contains(got, "SECRET") {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestIAMLogin(t *testing.T) {
	sts := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>%s-%s</AccessKeyId>
			<SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken><Expiration>2099-01-01T00:00:00Z</Expiration>
			</Credentials></AssumeRoleResult></AssumeRoleResponse>`, r.FormValue("RoleArn"), r.FormValue("ExternalId"))
	}))
	defer sts.Close()
	profiles := filepath.Join(t.TempDir(), "credentials")
	if err := os.WriteFile(profiles, []byte("[kafka]\naws_access_key_id=PROFILE\naws_secret_access_key=s\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, value := range (props{
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_ENDPOINT_URL_STS": sts.URL, "AWS_PROFILE": "",
		"AWS_SHARED_CREDENTIALS_FILE": profiles, "AWS_CONFIG_FILE": profiles + ".none",
		"AWS_ACCESS_KEY_ID": "ENV", "AWS_SECRET_ACCESS_KEY": "s", "AWS_SESSION_TOKEN": "",
	}) {
		t.Setenv(name, value)
	}
	for options, want := range map[string]string{
		"":                     `"x-amz-credential":"ENV/`,
		"awsProfileName=kafka": `"x-amz-credential":"PROFILE/`,
		`awsRoleArn="arn:role" awsRoleExternalId=7`: `"x-amz-credential":"arn:role-7/`,
		"awsProfileName=missing":                    "no AWS credentials",
	} {
		if got := firstMessage(t, login("AWS_MSK_IAM", options)); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", options, got, want)
		}
	}
}
