package settings_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"maps"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast/holdfast/internal/settings"
)

const secret = "s3cret-of-the-test"

type variables map[string]string

func (v variables) with(name, value string) variables {
	changed := maps.Clone(v)
	changed[name] = value
	return changed
}

func login(mechanism string) variables {
	return variables{"KAFKA_SASL_MECHANISM": mechanism, "KAFKA_SASL_USERNAME": "app", "KAFKA_SASL_PASSWORD": secret}
}

// story is a start with some variables, and the setting that its refusal must name, if any.
type story struct {
	name, broker string
	env          variables
	refusal      string
}

func (s story) run(t *testing.T) {
	for name, value := range s.env.with("KAFKA_BROKERS", s.broker) {
		t.Setenv(name, value)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	kafka, err := settings.Parse[settings.Kafka]()
	require.NoError(t, err)
	err = kafka.Verify(ctx)
	if s.refusal != "" {
		require.ErrorContains(t, err, s.refusal)
		assert.NotContains(t, err.Error(), secret)
		return
	}
	require.NoError(t, err)
	options, err := kafka.Options()
	require.NoError(t, err)
	client, err := kgo.NewClient(options...)
	require.NoError(t, err)
	defer client.Close()
	assert.NoError(t, client.Ping(ctx))
}

func write(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}

// identity is a self-signed certificate for loopback, and so its own authority.
type identity struct {
	certFile, keyFile string
	pair              tls.Certificate
}

func newIdentity(t *testing.T) identity {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(t, err)
	encodedKey, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	id := identity{
		certFile: write(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})),
		keyFile:  write(t, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encodedKey})),
	}
	id.pair, err = tls.LoadX509KeyPair(id.certFile, id.keyFile)
	require.NoError(t, err)
	return id
}

func broker(t *testing.T, options ...kfake.Opt) string {
	cluster, err := kfake.NewCluster(append(options, kfake.NumBrokers(1))...)
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	return cluster.ListenAddrs()[0]
}

func TestTLS(t *testing.T) {
	server, client, stranger := newIdentity(t), newIdentity(t), newIdentity(t)
	clients := x509.NewCertPool()
	clients.AddCert(client.pair.Leaf)
	certificates := []tls.Certificate{server.pair}
	plain := broker(t)
	encrypted := broker(t, kfake.TLS(&tls.Config{Certificates: certificates}))
	mutual := broker(t, kfake.TLS(&tls.Config{Certificates: certificates, ClientCAs: clients, ClientAuth: tls.RequireAndVerifyClientCert}))
	both := broker(t, kfake.TLS(&tls.Config{Certificates: certificates}), kfake.EnableSASL(), kfake.Superuser("PLAIN", "app", secret))
	trusting := variables{"KAFKA_TLS_CA_FILE": server.certFile}
	as := func(id identity) variables {
		return trusting.with("KAFKA_TLS_CERT_FILE", id.certFile).with("KAFKA_TLS_KEY_FILE", id.keyFile)
	}
	for _, s := range []story{
		{"off", plain, variables{"KAFKA_TLS_ENABLED": "false"}, ""},
		{"on", encrypted, trusting, ""},
		{"mutual", mutual, as(client), ""},
		{"with a login", both, login("PLAIN").with("KAFKA_TLS_CA_FILE", server.certFile), ""},
		{"missing", encrypted, variables{}, "set KAFKA_TLS_ENABLED"},
		{"unknown authority", encrypted, variables{"KAFKA_TLS_ENABLED": "true"}, "KAFKA_TLS_CA_FILE"},
		{"another name", encrypted, trusting.with("KAFKA_TLS_SERVER_NAME", "other.test"), "KAFKA_TLS_SERVER_NAME"},
		{"no client certificate", mutual, trusting, "KAFKA_TLS_CERT_FILE"},
		{"unknown client", mutual, as(stranger), "KAFKA_TLS_CERT_FILE"},
		{"another's key", mutual, as(client).with("KAFKA_TLS_KEY_FILE", stranger.keyFile), "KAFKA_TLS_KEY_FILE"},
		{"the key instead of its path", mutual, as(client).with("KAFKA_TLS_KEY_FILE", secret), "KAFKA_TLS_KEY_FILE"},
		{"not a certificate", encrypted, variables{"KAFKA_TLS_CA_FILE": client.keyFile}, "KAFKA_TLS_CA_FILE"},
		{"off and on", encrypted, trusting.with("KAFKA_TLS_ENABLED", "false"), "KAFKA_TLS_ENABLED"},
	} {
		t.Run(s.name, s.run)
	}
}

func TestPasswords(t *testing.T) {
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		addr, env := broker(t, kfake.EnableSASL(), kfake.Superuser(mechanism, "app", secret)), login(mechanism)
		for _, s := range []story{
			{"right", addr, env, ""},
			{"wrong", addr, env.with("KAFKA_SASL_PASSWORD", secret+"?"), "KAFKA_SASL_PASSWORD"},
			{"no password", addr, env.with("KAFKA_SASL_PASSWORD", ""), "KAFKA_SASL_PASSWORD"},
			{"no mechanism", addr, env.with("KAFKA_SASL_MECHANISM", ""), "KAFKA_SASL_MECHANISM"},
			{"no login", addr, variables{}, "KAFKA_SASL_MECHANISM"},
			{"not offered", addr, variables{"KAFKA_SASL_MECHANISM": "oauthbearer", "KAFKA_SASL_TOKEN": secret}, "KAFKA_SASL_MECHANISM"},
		} {
			t.Run(mechanism+" "+s.name, s.run)
		}
	}
}

func TestABrokerThatIsNotUpYetIsWaitedFor(t *testing.T) {
	proxy, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer proxy.Close()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		for range 8 { // more tries than a refusal takes
			if conn, err := proxy.Accept(); err == nil {
				conn.Close()
			}
		}
	}()
	assert.NoError(t, settings.Kafka{Brokers: settings.List{proxy.Addr().String()}}.Verify(ctx))
	assert.Error(t, ctx.Err(), "it returned before its context ended")
}
