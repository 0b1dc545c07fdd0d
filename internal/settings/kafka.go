package settings

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Kafka says how to reach the brokers.
type Kafka struct {
	Brokers List `env:"KAFKA_BROKERS,notEmpty"`
	TLS
	SASL
}

// Options returns the options of a client for those brokers.
func (k Kafka) Options() ([]kgo.Opt, error) {
	if len(k.Brokers) == 0 {
		return nil, errors.New("KAFKA_BROKERS names no broker")
	}
	options := []kgo.Opt{kgo.SeedBrokers(k.Brokers...)}
	if err := kgo.ValidateOpts(options...); err != nil {
		return nil, fmt.Errorf("KAFKA_BROKERS must be a list of host:port: %w", err)
	}
	encryption, tlsErr := k.tlsConfig()
	if encryption != nil {
		options = append(options, kgo.DialTLSConfig(encryption))
	}
	login, saslErr := k.mechanism()
	if login != nil {
		options = append(options, kgo.SASL(login))
	}
	return options, errors.Join(tlsErr, saslErr)
}
