package tlsconfig

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/des"
	"crypto/pbkdf2"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"unicode/utf16"
)

// Object identifiers from RFC 8018 and RFC 7292.
const (
	oidPBES2         = "1.2.840.113549.1.5.13"
	oidPBKDF2        = "1.2.840.113549.1.5.12"
	oidSHA1TripleDES = "1.2.840.113549.1.12.1.3"
	oidHMACSHA1      = "1.2.840.113549.2.7"
	oidHMACSHA256    = "1.2.840.113549.2.9"
	oidHMACSHA384    = "1.2.840.113549.2.10"
	oidHMACSHA512    = "1.2.840.113549.2.11"
	oidTripleDESCBC  = "1.2.840.113549.3.7"
	oidAES128CBC     = "2.16.840.1.101.3.4.1.2"
	oidAES192CBC     = "2.16.840.1.101.3.4.1.22"
	oidAES256CBC     = "2.16.840.1.101.3.4.1.42"
)

// maxIterations is Java's limit too.
const maxIterations = 5_000_000

var errDamagedKey = errors.New("the encrypted private key is damaged")

// addEncryptedKey decrypts a PKCS8 key in OpenSSL's default scheme, PBES2, or in PBE-SHA1-3DES, which Kafka's users
// choose because older Java reads no other.
func (s *store) addEncryptedKey(der []byte, password string) error {
	var encrypted struct {
		Scheme pkix.AlgorithmIdentifier
		Data   []byte
	}
	if _, err := asn1.Unmarshal(der, &encrypted); err != nil {
		return errDamagedKey
	}
	var derive func(params []byte, password string) (cipher.Block, []byte, error)
	switch encrypted.Scheme.Algorithm.String() {
	case oidPBES2:
		derive = derivePBES2
	case oidSHA1TripleDES:
		derive = deriveSHA1TripleDES
	default:
		return unsupportedScheme(encrypted.Scheme)
	}
	block, iv, err := derive(encrypted.Scheme.Parameters.FullBytes, password)
	if err != nil {
		return err
	}

	data := encrypted.Data
	if len(iv) != block.BlockSize() || len(data) == 0 || len(data)%block.BlockSize() != 0 {
		return errDamagedKey
	}
	cipher.NewCBCDecrypter(block, iv).CryptBlocks(data, data)
	padding := int(data[len(data)-1])
	if padding > block.BlockSize() || s.addKey(data[:len(data)-padding]) != nil {
		return errKeyPassword
	}
	return nil
}

// derivation holds the parameters of PBKDF2, whose first two are also those of PKCS12's older function.
type derivation struct {
	Salt       []byte
	Iterations int
	KeyLength  int                      `asn1:"optional"`
	HMAC       pkix.AlgorithmIdentifier `asn1:"optional"`
}

func parseDerivation(der []byte) (derivation, error) {
	var d derivation
	if _, err := asn1.Unmarshal(der, &d); err != nil || d.Iterations < 1 {
		return d, errDamagedKey
	}
	if d.Iterations > maxIterations {
		return d, fmt.Errorf("the key's encryption takes more than %d iterations", maxIterations)
	}
	return d, nil
}

func derivePBES2(der []byte, password string) (cipher.Block, []byte, error) {
	var params struct{ KDF, Cipher pkix.AlgorithmIdentifier }
	if _, err := asn1.Unmarshal(der, &params); err != nil {
		return nil, nil, errDamagedKey
	}
	if params.KDF.Algorithm.String() != oidPBKDF2 {
		return nil, nil, unsupportedScheme(params.KDF)
	}
	d, err := parseDerivation(params.KDF.Parameters.FullBytes)
	if err != nil {
		return nil, nil, err
	}
	newHash := map[string]func() hash.Hash{
		"": sha1.New, oidHMACSHA1: sha1.New, oidHMACSHA256: sha256.New, oidHMACSHA384: sha512.New384, oidHMACSHA512: sha512.New,
	}[d.HMAC.Algorithm.String()]
	if newHash == nil {
		return nil, nil, unsupportedScheme(d.HMAC)
	}
	cipherID := params.Cipher.Algorithm.String()
	keySize := map[string]int{oidAES128CBC: 16, oidAES192CBC: 24, oidAES256CBC: 32, oidTripleDESCBC: 24}[cipherID]
	if keySize == 0 {
		return nil, nil, unsupportedScheme(params.Cipher)
	}
	key, err := pbkdf2.Key(newHash, password, d.Salt, d.Iterations, keySize)
	if err != nil {
		return nil, nil, err
	}
	newCipher := aes.NewCipher
	if cipherID == oidTripleDESCBC {
		newCipher = des.NewTripleDESCipher
	}
	block, err := newCipher(key)
	return block, params.Cipher.Parameters.Bytes, err
}

func deriveSHA1TripleDES(der []byte, password string) (cipher.Block, []byte, error) {
	d, err := parseDerivation(der)
	if err != nil {
		return nil, nil, err
	}
	const forKey, forIV = 1, 2
	block, err := des.NewTripleDESCipher(d.pkcs12Bytes(password, forKey, 24))
	return block, d.pkcs12Bytes(password, forIV, des.BlockSize), err
}

// pkcs12Bytes is the function of RFC 7292, appendix B.2, with SHA-1.
func (d derivation) pkcs12Bytes(password string, purpose byte, size int) []byte {
	const blockSize = sha1.BlockSize
	fillBlocks := func(b []byte) []byte {
		return bytes.Repeat(b, blockSize)[:(len(b)+blockSize-1)/blockSize*blockSize]
	}
	input := append(fillBlocks(d.Salt), fillBlocks(utf16BE(password+"\x00"))...)
	var out []byte
	for len(out) < size {
		sum := sha1.Sum(append(bytes.Repeat([]byte{purpose}, blockSize), input...))
		for range d.Iterations - 1 {
			sum = sha1.Sum(sum[:])
		}
		out = append(out, sum[:]...)

		// Each block of the input grows by the repeated sum plus one, as big-endian numbers.
		for start := 0; start < len(input); start += blockSize {
			carry := 1
			for i := blockSize - 1; i >= 0; i-- {
				carry += int(input[start+i]) + int(sum[i%len(sum)])
				input[start+i], carry = byte(carry), carry>>8
			}
		}
	}
	return out[:size]
}

func utf16BE(s string) []byte {
	var out []byte
	for _, unit := range utf16.Encode([]rune(s)) {
		out = binary.BigEndian.AppendUint16(out, unit)
	}
	return out
}

func unsupportedScheme(id pkix.AlgorithmIdentifier) error {
	return fmt.Errorf("the key's encryption (%s) is not supported; convert it with openssl pkcs8 -topk8 -v2 aes-256-cbc", id.Algorithm)
}
