package auth

import (
	"crypto/x509"
	"encoding/asn1"
	"fmt"
	"slices"
	"strings"
)

type attribute struct {
	Type  asn1.ObjectIdentifier
	Value asn1.RawValue
}

// attributeSET is one relative name; encoding/asn1 reads the suffix of the type's name.
type attributeSET []attribute

// distinguishedName returns a certificate's subject as Java prints it (RFC 2253),
// which is what Kafka's mapping rules and ACLs are written against. It differs
// from Subject.String in the order of attributes, their names and the escaping.
func distinguishedName(cert *x509.Certificate) (string, error) {
	var subject []attributeSET
	if _, err := asn1.Unmarshal(cert.RawSubject, &subject); err != nil {
		return "", fmt.Errorf("read the certificate's subject: %w", err)
	}
	var names []string
	for _, set := range slices.Backward(subject) {
		var parts []string
		for _, a := range set {
			parts = append(parts, a.String())
		}
		names = append(names, strings.Join(parts, "+"))
	}
	return strings.Join(names, ","), nil
}

func (a attribute) String() string {
	name, known := keyword(a.Type.String())
	var text string
	if _, err := asn1.Unmarshal(a.Value.FullBytes, &text); err != nil || !known {
		return fmt.Sprintf("%s=#%x", name, a.Value.FullBytes)
	}
	return name + "=" + escapeValue(text)
}

func keyword(oid string) (name string, known bool) {
	name, known = map[string]string{
		"2.5.4.3": "CN", "2.5.4.6": "C", "2.5.4.7": "L", "2.5.4.8": "ST", "2.5.4.9": "STREET",
		"2.5.4.10": "O", "2.5.4.11": "OU", "0.9.2342.19200300.100.1.1": "UID", "0.9.2342.19200300.100.1.25": "DC",
	}[oid]
	if !known {
		return oid, false
	}
	return name, true
}

func escapeValue(text string) string {
	const padding = " \r"
	start := len(text) - len(strings.TrimLeft(text, padding))
	end := len(strings.TrimRight(text, padding))
	var out strings.Builder
	for i, r := range text {
		if r == 0 {
			out.WriteString(`\00`)
			continue
		}
		if i < start || i >= end || strings.ContainsRune(`,=+<>#;"\`, r) {
			out.WriteByte('\\')
		}
		out.WriteRune(r)
	}
	return out.String()
}
