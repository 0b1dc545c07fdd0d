package settings_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/testenv/host"
	"github.com/holdfast/holdfast/internal/testenv/kafka"
)

// token makes a JWT without a signature, which Apache Kafka's default validator takes.
func token(lifetime time.Duration) string {
	encode := base64.RawURLEncoding.EncodeToString
	claims := fmt.Appendf(nil, `{"sub":"app","iat":%d,"exp":%d}`, time.Now().Add(-2*time.Hour).Unix(), time.Now().Add(lifetime).Unix())
	return encode([]byte(`{"alg":"none"}`)) + "." + encode(claims) + "."
}

func TestLoginsOnApacheKafka(t *testing.T) {
	if os.Getenv("HOLDFAST_TEST_KAFKA") != string(kafka.Apache) {
		t.Skip("kfake has no OAUTHBEARER: run make test-kafka")
	}
	port, err := host.FreePort()
	require.NoError(t, err)
	addr := host.Addr(port)
	const module, listener = "org.apache.kafka.common.security.", "listener.name.sasl_plaintext."
	b, err := kafka.New(t.Context(), kafka.Options{Listener: "SASL_PLAINTEXT://" + addr, Properties: map[string]string{
		"listener.security.protocol.map":          "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT",
		"sasl.enabled.mechanisms":                 "OAUTHBEARER,PLAIN",
		listener + "oauthbearer.sasl.jaas.config": module + `oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";`,
		listener + "plain.sasl.jaas.config":       module + `plain.PlainLoginModule required user_app="` + secret + `";`,
	}})
	require.NoError(t, err)
	defer b.Close()
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != secret {
			http.Error(w, "no client has the secret "+r.FormValue("client_secret"), http.StatusUnauthorized)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":%q,"expires_in":3600}`, token(time.Hour))
	}))
	defer issuer.Close()

	bearer := variables{"KAFKA_SASL_MECHANISM": "OAUTHBEARER"}
	granted := login("OAUTHBEARER").with("KAFKA_SASL_TOKEN_URL", issuer.URL)
	for _, s := range []story{
		{"token", addr, bearer.with("KAFKA_SASL_TOKEN", token(time.Hour)).with("KAFKA_SASL_EXTENSIONS", "cluster=a"), ""},
		{"token file", addr, bearer.with("KAFKA_SASL_TOKEN_FILE", write(t, []byte(token(time.Hour)+"\n"))), ""},
		{"client credentials", addr, granted, ""},
		{"password", addr, login("PLAIN"), ""},
		{"expired token", addr, bearer.with("KAFKA_SASL_TOKEN", token(-time.Hour)), "KAFKA_SASL_TOKEN"},
		{"no token", addr, bearer, "KAFKA_SASL_TOKEN_FILE"},
		{"wrong client secret", addr, granted.with("KAFKA_SASL_PASSWORD", secret+"?"), "KAFKA_SASL_PASSWORD"},
		{"wrong password", addr, login("PLAIN").with("KAFKA_SASL_PASSWORD", secret+"?"), "KAFKA_SASL_PASSWORD"},
		{"TLS not offered", b.Addr, variables{"KAFKA_TLS_ENABLED": "true"}, "has no TLS"},
		{"no login", addr, variables{}, "KAFKA_SASL_MECHANISM"},
		{"login not wanted", b.Addr, login("PLAIN"), "KAFKA_SASL_MECHANISM"},
	} {
		t.Run(s.name, s.run)
	}
}
