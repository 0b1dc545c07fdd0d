package settings

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/holdfast/holdfast/internal/pace"
)

const (
	pingTimeout = 10 * time.Second
	// refusalsToBelieve tells a broker that refuses from one that was just stopping.
	refusalsToBelieve = 3
)

// Verify waits for a broker to answer, and returns an error that names the setting if
// it turns down the encryption or the login. It returns nil when the context ends.
func (k Kafka) Verify(ctx context.Context) error {
	options, err := k.Options()
	if err != nil {
		return err
	}
	var backoff pace.Backoff
	for refusals := 0; ; {
		login := new(watchedLogin)
		if login.Mechanism, _ = k.mechanism(); login.Mechanism != nil {
			options = append(options[:len(options)-1], kgo.SASL(login)) // Options puts the login last
		}
		err := ping(ctx, options...)
		if err == nil {
			return nil
		}
		if refusal := k.refusal(ctx, err, login.begun.Load()); refusal == nil {
			refusals = 0
		} else if refusals++; refusals == refusalsToBelieve {
			return refusal
		}
		if !backoff.Wait(ctx) {
			return nil
		}
	}
}

// refusal returns nil for an error that may pass.
func (k Kafka) refusal(ctx context.Context, err error, loggingIn bool) error {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	encryption, _ := k.tlsConfig()
	switch {
	case errors.Is(err, errClientRefused):
		return err
	case untrusted:
		return fmt.Errorf("the broker's certificate is not trusted: check KAFKA_TLS_CA_FILE and KAFKA_TLS_SERVER_NAME: %w", err)
	case isAlert(err):
		return fmt.Errorf("the broker refuses the TLS connection: check KAFKA_TLS_CERT_FILE and KAFKA_TLS_KEY_FILE: %w", err)
	case errors.Is(err, kerr.UnsupportedSaslMechanism), errors.Is(err, kerr.IllegalSaslState):
		return fmt.Errorf("the broker doesn't offer KAFKA_SASL_MECHANISM %s on this port: %w", k.Mechanism, err)
	case errors.Is(err, kerr.SaslAuthenticationFailed), loggingIn && hungUp(err):
		return fmt.Errorf("the broker refuses the login: check %s", k.credentials())
	case k.Mechanism == "" && wantsLogin(err):
		return errors.New("the broker asks for a login: set KAFKA_SASL_MECHANISM")
	case encryption == nil && k.answersTLS(ctx):
		return errors.New("the broker asks for TLS: set KAFKA_TLS_ENABLED to true")
	case encryption != nil && k.answersPlainText(ctx):
		return errors.New("the broker has no TLS on this port: check KAFKA_BROKERS and KAFKA_TLS_ENABLED")
	}
	return nil
}

// The other way to connect, tried without any login, tells a mismatch from a proxy
// that hangs up because its broker is not there yet.

func (k Kafka) answersTLS(ctx context.Context) bool {
	err := ping(ctx, kgo.SeedBrokers(k.Brokers...), kgo.DialTLS())
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return err == nil || untrusted || isAlert(err) || wantsLogin(err)
}

func (k Kafka) answersPlainText(ctx context.Context) bool {
	err := ping(ctx, kgo.SeedBrokers(k.Brokers...))
	return err == nil || wantsLogin(err)
}

func ping(ctx context.Context, options ...kgo.Opt) error {
	client, err := kgo.NewClient(options...)
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	return client.Ping(ctx)
}

// wantsLogin recognises a broker that told its versions, and hung up on the first real request.
func wantsLogin(err error) bool {
	eof, ok := errors.AsType[*kgo.ErrFirstReadEOF](err)
	return ok && strings.Contains(eof.Error(), "SASL")
}

func isAlert(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && failure.Op == "remote error"
}

func hungUp(err error) bool { return errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) }

// watchedLogin notes that the login was reached. Some brokers refuse one by hanging up.
type watchedLogin struct {
	sasl.Mechanism
	begun atomic.Bool
}

func (w *watchedLogin) Authenticate(ctx context.Context, host string) (sasl.Session, []byte, error) {
	w.begun.Store(true)
	return w.Mechanism.Authenticate(ctx, host)
}
