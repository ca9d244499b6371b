package tlsconfig

import "github.com/sinkworker/sinkworker/connect"

// Keys declares the keys that [Client] reads, each starting with prefix + "ssl.".
func Keys(prefix string) connect.Keys {
	return commonKeys(prefix).With(connect.Key{
		Name: prefix + "ssl.endpoint.identification.algorithm", Type: connect.StringKey, Default: "https",
		Help: "https checks that the server's certificate is for its host name. An empty value accepts any name; the issuer is still checked.",
	})
}

// ServerKeys declares the keys that [Server] reads, each starting with prefix + "ssl.".
func ServerKeys(prefix string) connect.Keys {
	return Keys(prefix).With(connect.Key{
		Name: prefix + "ssl.client.auth", Type: connect.StringKey, Default: "none", Choices: []string{"none", "requested", "required"}, Protects: true,
		Help: "Whether clients are asked for a certificate, which an authority in the trust store must have signed.",
	})
}

func commonKeys(prefix string) connect.Keys {
	const (
		byContent = "The format is told from the content, whichever of these is named."
		javaOnly  = "It selects a Java implementation."
	)
	formats := []string{"JKS", "PKCS12", "PEM"}
	keys := connect.Keys{
		{Name: "truststore.location", Type: connect.StringKey, Help: "A PEM, PKCS12 or JKS file with the authorities to trust. A client without one trusts the system's."},
		{Name: "truststore.password", Type: connect.PasswordKey, Help: "The trust store's password. PEM has none, and JKS is read without."},
		{Name: "truststore.type", Type: connect.StringKey, Default: "JKS", Choices: formats, Help: byContent},
		{Name: "truststore.certificates", Type: connect.PasswordKey, Help: "The authorities to trust as PEM text, in place of a file."},
		{Name: "keystore.location", Type: connect.StringKey, Help: "A PEM, PKCS12 or JKS file with our own private key and certificate chain."},
		{Name: "keystore.password", Type: connect.PasswordKey, Help: "The password of a PKCS12 or JKS key store."},
		{Name: "keystore.type", Type: connect.StringKey, Default: "JKS", Choices: formats, Help: byContent},
		{Name: "keystore.key", Type: connect.PasswordKey, Help: "Our private key as PEM text, in place of a file."},
		{Name: "keystore.certificate.chain", Type: connect.PasswordKey, Help: "Our certificate and its issuers as PEM text, in place of a file."},
		{Name: "key.password", Type: connect.PasswordKey, Help: "The password of an encrypted PEM key, or of a JKS key if it is not the store's."},
		{Name: "protocol", Type: connect.StringKey, Default: "TLSv1.3", Help: "The newest version that a client offers: TLSv1.2 or TLSv1.3."},
		{Name: "enabled.protocols", Type: connect.ListKey, Default: "TLSv1.2,TLSv1.3", Help: "The versions to allow. Those before TLSv1.2 are never used."},
		{Name: "cipher.suites", Type: connect.ListKey, Help: "The cipher suites to allow, by their IANA names. Any one suite of TLS 1.3 allows all three."},
		{Name: "engine.factory.class", Type: connect.ClassKey, Help: "Only Kafka's default is accepted; Java classes can't be loaded."},
		{Name: "provider", Type: connect.StringKey, Effect: connect.Ignored, Help: javaOnly},
		{Name: "keymanager.algorithm", Type: connect.StringKey, Effect: connect.Ignored, Help: javaOnly},
		{Name: "trustmanager.algorithm", Type: connect.StringKey, Effect: connect.Ignored, Help: javaOnly},
		{Name: "secure.random.implementation", Type: connect.StringKey, Effect: connect.Ignored, Help: javaOnly},
	}
	for i := range keys {
		keys[i].Name = prefix + "ssl." + keys[i].Name
	}
	return keys
}
