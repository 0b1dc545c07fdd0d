package settings

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
)

// TLS says how to encrypt connections to the brokers. Any of its settings turns it on.
type TLS struct {
	Enabled    string `env:"KAFKA_TLS_ENABLED"`
	CAFile     string `env:"KAFKA_TLS_CA_FILE"`
	CertFile   string `env:"KAFKA_TLS_CERT_FILE"`
	KeyFile    string `env:"KAFKA_TLS_KEY_FILE"`
	ServerName string `env:"KAFKA_TLS_SERVER_NAME"`
}

// tlsConfig returns nil for plain text.
func (t TLS) tlsConfig() (*tls.Config, error) {
	switch on, err := strconv.ParseBool(t.Enabled); {
	case t == TLS{}:
		return nil, nil
	case t.Enabled != "" && err != nil:
		return nil, fmt.Errorf("KAFKA_TLS_ENABLED is %q, but must be true or false", t.Enabled)
	case t.Enabled != "" && !on && t != TLS{Enabled: t.Enabled}:
		return nil, errors.New("KAFKA_TLS_ENABLED is false, but other KAFKA_TLS_ settings are given")
	case t.Enabled != "" && !on:
		return nil, nil
	case (t.CertFile == "") != (t.KeyFile == ""):
		return nil, errors.New("KAFKA_TLS_CERT_FILE and KAFKA_TLS_KEY_FILE must be set together")
	}
	config := &tls.Config{ServerName: t.ServerName}
	if t.CAFile != "" {
		authorities, err := readFile("KAFKA_TLS_CA_FILE", t.CAFile)
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, errors.New("KAFKA_TLS_CA_FILE has no certificate in PEM form")
		}
	}
	if t.CertFile != "" {
		if _, err := t.certificate(nil); err != nil {
			return nil, err
		}
		config.GetClientCertificate = t.certificate
	}
	return config, nil
}

// certificate reads the files for each connection, so that a renewal needs no restart.
func (t TLS) certificate(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
	certificate, certErr := readFile("KAFKA_TLS_CERT_FILE", t.CertFile)
	key, keyErr := readFile("KAFKA_TLS_KEY_FILE", t.KeyFile)
	if err := errors.Join(certErr, keyErr); err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		return nil, fmt.Errorf("KAFKA_TLS_CERT_FILE and KAFKA_TLS_KEY_FILE must be a certificate and its unencrypted key, in PEM form: %w", err)
	}
	return &pair, nil
}

// readFile leaves the path out of its error, as someone may have put the secret itself there.
func readFile(variable, path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("%s must name a readable file: %w", variable, failure.Err)
	}
	return content, err
}
