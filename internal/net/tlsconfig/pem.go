package tlsconfig

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
)

const pemBegin, pemEnd, pemDashes = "-----BEGIN ", "-----END ", "-----"

// readPEM needs no line breaks, unlike encoding/pem: a properties file joins a value's lines, and an environment
// variable often holds a backslash and an n in their place.
func readPEM(text string, pw passwords) (store, error) {
	if !strings.Contains(text, pemBegin) {
		return store{}, errors.New("is not PEM text: it has no -----BEGIN line")
	}
	blanks := strings.NewReplacer(`\n`, "", `\r`, "", `\`, "", " ", "", "\t", "")
	var s store
	for n := 1; ; n++ {
		var found bool
		if _, text, found = strings.Cut(text, pemBegin); !found {
			return s, nil
		}
		var label, body string
		label, text, _ = strings.Cut(text, pemDashes)
		if body, text, found = strings.Cut(text, pemEnd); !found {
			return store{}, fmt.Errorf("PEM block %d has no -----END line", n)
		}

		isKey := pw.withKeys && strings.HasSuffix(label, "PRIVATE KEY")
		if !isKey && label != "CERTIFICATE" {
			continue
		}
		if strings.Contains(body, "DEK-Info") {
			return store{}, errors.New("the key has OpenSSL's old encryption; convert it with openssl pkcs8 -topk8")
		}
		der, err := base64.StdEncoding.DecodeString(blanks.Replace(body))
		switch {
		case err != nil:
			err = fmt.Errorf("PEM block %d: %w", n, err)
		case !isKey:
			err = s.addCertificate(der)
		case label == "ENCRYPTED PRIVATE KEY":
			err = s.addEncryptedKey(der, pw.keyPassword())
		default:
			err = s.addKey(der)
		}
		if err != nil {
			return store{}, err
		}
	}
}
