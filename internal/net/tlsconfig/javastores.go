package tlsconfig

import (
	"bytes"
	"crypto"
	"crypto/sha1"
	"encoding/asn1"
	"errors"
	"fmt"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"
)

func readPKCS12(data []byte, pw passwords) (store, error) {
	if mostIterations(data, 0) > maxIterations {
		return store{}, fmt.Errorf("the store's encryption takes more than %d iterations", maxIterations)
	}
	trusted, err := pkcs12.DecodeTrustStore(data, pw.store)
	if err == nil {
		return store{certificates: trusted}, nil
	}
	if errors.Is(err, pkcs12.ErrIncorrectPassword) {
		return store{}, errStorePassword
	}
	key, first, rest, err := pkcs12.DecodeChain(data, pw.store)
	if err != nil {
		return store{}, fmt.Errorf("cannot read it as a PKCS12 store with one key, or one of trusted certificates from keytool: %w", err)
	}
	return store{keys: []crypto.PrivateKey{key}, certificates: append(rest, first)}, nil
}

// mostIterations finds the largest count in a PKCS12 store, where the library would spend hours on a damaged one.
// In each of the format's schemes, the count is an integer that follows the octets of a salt.
func mostIterations(der []byte, depth int) (most int64) {
	const maxDepth = 24
	for previousTag := 0; depth < maxDepth; {
		var value asn1.RawValue
		var err error
		if der, err = asn1.Unmarshal(der, &value); err != nil {
			break
		}
		var count int64
		switch {
		case value.IsCompound || value.Tag == asn1.TagOctetString:
			count = mostIterations(value.Bytes, depth+1)
		case value.Tag == asn1.TagInteger && previousTag == asn1.TagOctetString:
			_, _ = asn1.Unmarshal(value.FullBytes, &count) // the library refuses what does not fit
		}
		most, previousTag = max(most, count), value.Tag
	}
	return most
}

func readJKS(data []byte, pw passwords) (store, error) {
	if len(data) < sha1.Size {
		return store{}, errors.New("the JKS store is cut short")
	}
	// The library checks the same digest, but cannot skip it for a trust store without a password, as Java does.
	body := data[: len(data)-sha1.Size : len(data)-sha1.Size]
	if (pw.withKeys || pw.store != "") && !bytes.HasSuffix(data, jksDigest(body, pw.store)) {
		return store{}, errStorePassword
	}
	jks := keystore.New(keystore.WithOrderedAliases(), keystore.WithCaseExactAliases())
	if err := jks.Load(bytes.NewReader(append(body, jksDigest(body, "")...)), nil); err != nil {
		return store{}, fmt.Errorf("damaged JKS store: %w", err)
	}

	var s store
	for _, alias := range jks.Aliases() {
		if err := s.addJKSEntry(jks, alias, pw); err != nil {
			return store{}, fmt.Errorf("entry %q: %w", alias, err)
		}
	}
	return s, nil
}

func (s *store) addJKSEntry(jks keystore.KeyStore, alias string, pw passwords) error {
	if trusted, err := jks.GetTrustedCertificateEntry(alias); err == nil {
		return s.addCertificate(trusted.Certificate.Content)
	}
	chain, err := jks.GetPrivateKeyEntryCertificateChain(alias)
	if err != nil {
		return err
	}
	if pw.withKeys {
		entry, err := jks.GetPrivateKeyEntry(alias, latin1(pw.keyPassword()))
		if err != nil {
			return errKeyPassword
		}
		if err := s.addKey(entry.PrivateKey); err != nil {
			return err
		}
	} else {
		chain = chain[:min(1, len(chain))] // Java trusts a key's own certificate, not its issuers.
	}
	for _, certificate := range chain {
		if err := s.addCertificate(certificate.Content); err != nil {
			return err
		}
	}
	return nil
}

func jksDigest(body []byte, password string) []byte {
	digest := sha1.New()
	digest.Write(utf16BE(password))
	digest.Write([]byte("Mighty Aphrodite")) // fixed by the format
	digest.Write(body)
	return digest.Sum(nil)
}

// latin1 suits the JKS library, which widens each byte of a password to one of Java's characters.
func latin1(password string) []byte {
	var narrow []byte
	for _, r := range password {
		narrow = append(narrow, byte(r))
	}
	return narrow
}
