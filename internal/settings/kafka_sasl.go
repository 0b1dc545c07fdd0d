package settings

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

// SASL says how to log in to the brokers.
type SASL struct {
	Mechanism  string `env:"KAFKA_SASL_MECHANISM"`
	Username   string `env:"KAFKA_SASL_USERNAME"`
	Password   string `env:"KAFKA_SASL_PASSWORD"`
	Token      string `env:"KAFKA_SASL_TOKEN"`
	TokenFile  string `env:"KAFKA_SASL_TOKEN_FILE"`
	TokenURL   string `env:"KAFKA_SASL_TOKEN_URL"`
	Scopes     List   `env:"KAFKA_SASL_SCOPES"`
	Extensions List   `env:"KAFKA_SASL_EXTENSIONS"`
}

const userAndPassword = "KAFKA_SASL_USERNAME and KAFKA_SASL_PASSWORD"

// mechanism returns nil if there is no login.
func (s SASL) mechanism() (sasl.Mechanism, error) {
	var mechanism sasl.Mechanism
	switch name := strings.ToUpper(s.Mechanism); {
	case name == "" && s.Username+s.Password+s.Token+s.TokenFile+s.TokenURL == "":
		return nil, nil
	case name == "OAUTHBEARER":
		return s.bearer()
	case name == "PLAIN":
		mechanism = plain.Auth{User: s.Username, Pass: s.Password}.AsMechanism()
	case name == "SCRAM-SHA-256":
		mechanism = scram.Auth{User: s.Username, Pass: s.Password}.AsSha256Mechanism()
	case name == "SCRAM-SHA-512":
		mechanism = scram.Auth{User: s.Username, Pass: s.Password}.AsSha512Mechanism()
	default:
		return nil, fmt.Errorf("KAFKA_SASL_MECHANISM is %q, but must be PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER", s.Mechanism)
	}
	if s.Username == "" || s.Password == "" {
		return nil, fmt.Errorf("%s needs %s", mechanism.Name(), userAndPassword)
	}
	return mechanism, nil
}

// credentials names the variables that the login comes from.
func (s SASL) credentials() string {
	switch {
	case s.Token != "":
		return "KAFKA_SASL_TOKEN"
	case s.TokenFile != "":
		return "KAFKA_SASL_TOKEN_FILE"
	case s.TokenURL != "":
		return "KAFKA_SASL_TOKEN_URL and KAFKA_SASL_SCOPES"
	}
	return userAndPassword
}

func (s SASL) bearer() (sasl.Mechanism, error) {
	extensions := map[string]string{}
	for _, extension := range s.Extensions {
		name, value, found := strings.Cut(extension, "=")
		if !found {
			return nil, errors.New("KAFKA_SASL_EXTENSIONS must be a list of name=value")
		}
		extensions[name] = value
	}
	token, err := s.tokenSource()
	if err != nil {
		return nil, err
	}
	return oauth.Oauth(func(context.Context) (oauth.Auth, error) {
		current, err := token()
		return oauth.Auth{Token: current, Extensions: extensions}, err
	}), nil
}

// tokenSource returns what gives each new connection its token.
func (s SASL) tokenSource() (func() (string, error), error) {
	switch all := s.Token + s.TokenFile + s.TokenURL; all {
	case "":
	case s.Token:
		return func() (string, error) { return s.Token, nil }, nil
	case s.TokenFile:
		_, err := s.readToken()
		return s.readToken, err
	case s.TokenURL:
		return s.clientCredentials()
	}
	return nil, errors.New("OAUTHBEARER needs exactly one of KAFKA_SASL_TOKEN, KAFKA_SASL_TOKEN_FILE and KAFKA_SASL_TOKEN_URL")
}

func (s SASL) readToken() (string, error) {
	content, err := readFile("KAFKA_SASL_TOKEN_FILE", s.TokenFile)
	token := strings.TrimSpace(string(content))
	if err == nil && token == "" {
		err = errors.New("KAFKA_SASL_TOKEN_FILE is empty")
	}
	return token, err
}

var errClientRefused = errors.New("KAFKA_SASL_TOKEN_URL gave no token: check it, KAFKA_SASL_SCOPES, " + userAndPassword)

// clientCredentials fetches tokens by OAuth's grant of that name, and keeps each until it expires.
func (s SASL) clientCredentials() (func() (string, error), error) {
	if u, err := url.Parse(s.TokenURL); err != nil || u.Host == "" || u.User != nil {
		return nil, errors.New("KAFKA_SASL_TOKEN_URL must be a URL without a login, such as https://login.example.com/oauth2/token")
	}
	if s.Username == "" || s.Password == "" {
		return nil, errors.New("KAFKA_SASL_TOKEN_URL needs the client's id and secret, in " + userAndPassword)
	}
	grant := clientcredentials.Config{ClientID: s.Username, ClientSecret: s.Password, TokenURL: s.TokenURL, Scopes: s.Scopes}
	source := grant.TokenSource(context.WithValue(context.Background(), oauth2.HTTPClient, &http.Client{Timeout: 4 * time.Second}))
	return func() (string, error) {
		token, err := source.Token()
		if err == nil {
			return token.AccessToken, nil
		}
		if answer, ok := errors.AsType[*oauth2.RetrieveError](err); ok { // its body may repeat the secret
			status := answer.Response.StatusCode
			if status < http.StatusInternalServerError && status != http.StatusTooManyRequests {
				return "", fmt.Errorf("%w (status %d)", errClientRefused, status)
			}
			return "", fmt.Errorf("KAFKA_SASL_TOKEN_URL answers with status %d", status)
		}
		return "", fmt.Errorf("KAFKA_SASL_TOKEN_URL can't be reached: %s", err.Error()) // unwrapped, or it would pass for the broker's
	}, nil
}
