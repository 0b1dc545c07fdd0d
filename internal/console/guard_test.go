package console

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast/holdfast/internal/testenv/pgtest"
)

func TestOnlyLoopbackNeedsNoToken(t *testing.T) {
	for _, addr := range []string{"127.0.0.1:8090", "localhost:8090", "[::1]:8090"} {
		assert.NoError(t, Access{Addr: addr}.check(), addr)
	}
	for _, addr := range []string{":8090", "0.0.0.0:8090", "[::]:8090", "192.0.2.1:8090", "localhost.example:8090"} {
		assert.ErrorContains(t, Access{Addr: addr}.check(), "HOLDFAST_CONSOLE_TOKEN", addr)
		assert.NoError(t, Access{Addr: addr, Token: token}.check(), addr)
	}
	assert.ErrorContains(t, Access{Addr: "127.0.0.1:0", Hosts: []string{"ops.example"}}.check(), "HOLDFAST_CONSOLE_TOKEN")
	assert.ErrorContains(t, Access{Addr: ":8090", Token: "short"}.check(), "at least 16")
	assert.ErrorContains(t, Access{Addr: ":8090", Token: token + "é"}.check(), "ASCII")
	assert.ErrorContains(t, Access{Addr: "8090"}.check(), "a host and a port")
}

func TestWhoMayReadAndAct(t *testing.T) {
	r := newRig(t, pgtest.Pool(t), loopback)
	network := Access{Addr: ":8090", Token: token, Hosts: []string{"ops.example"}}
	type headers = map[string]string
	bearer := headers{"Authorization": "Bearer " + token}

	for _, c := range []struct {
		name    string
		access  Access
		host    string
		headers headers
		status  int
	}{
		{"curl", loopback, "127.0.0.1:8090", nil, 200},
		{"a tunnel", loopback, "[::1]:9999", nil, 200},
		{"its own page", loopback, "localhost:8090", headers{"Sec-Fetch-Site": "same-origin"}, 200},
		{"another site", loopback, "localhost:8090", headers{"Sec-Fetch-Site": "cross-site"}, 403},
		{"another port", loopback, "localhost:8090", headers{"Sec-Fetch-Site": "same-site"}, 403},
		{"another origin", loopback, "localhost:8090", headers{"Origin": "http://other.example"}, 403},
		{"a sandboxed frame", loopback, "localhost:8090", headers{"Origin": "null"}, 403},
		{"a rebound name", loopback, "other.example:8090", headers{"Sec-Fetch-Site": "same-origin"}, 403},
		{"a lookalike name", loopback, "127.0.0.1.example", nil, 403},
		{"a foreign address", loopback, "192.0.2.1:8090", nil, 403},
		{"no host", network, "", bearer, 403},
		{"no token", network, "localhost:8090", nil, 401},
		{"a wrong token", network, "localhost:8090", headers{"Authorization": "Bearer x" + token}, 401},
		{"the token, by address", network, "192.0.2.1:8090", bearer, 200},
		{"the token, by an allowed name", network, "OPS.example", bearer, 200},
		{"the token, by another name", network, "other.example", bearer, 403},
	} {
		t.Run(c.name, func(t *testing.T) {
			r.access = c.access
			for path, body := range map[string]string{"/api/overview": "", "/api/actions": `{"verb": "retry", "dry_run": true}`} {
				request := newRequest(t.Context(), path, body)
				request.Host = c.host
				for name, value := range c.headers {
					request.Header.Set(name, value)
				}
				assert.Equal(t, c.status, r.record(request).Code, path)
			}
		})
	}
}

func TestALinkFromElsewhereOpensThePage(t *testing.T) {
	console := &Console{access: Access{Addr: ":8090", Token: token}}
	request := newRequest(t.Context(), "/", "")
	request.Header.Set("Sec-Fetch-Site", "cross-site")
	response := console.record(request)
	assert.Equal(t, http.StatusOK, response.Code)
	assert.Equal(t, policy, response.Header().Get("Content-Security-Policy"))
}
