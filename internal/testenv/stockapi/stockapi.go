// Package stockapi calls stock-service over HTTP, as its clients would.
package stockapi

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/holdfast/holdfast/internal/testenv/host"
)

// Program is the service's name under cmd/.
const Program = "stock-service"

// Request is one call. A Key that is not empty is sent as Idempotency-Key.
type Request struct{ Method, Path, Key, Body string }

func path(stock string) string { return "/stocks/" + url.PathEscape(stock) }

// Create creates a stock of the product "bolt".
func Create(key, stock string) Request {
	return Request{http.MethodPost, "/stocks", key, fmt.Sprintf(`{"stock_id": %q, "product_id": "bolt"}`, stock)}
}

// Change increases a stock, or decreases it if by is negative.
func Change(key, stock string, by int64) Request {
	verb := "/increase"
	if by < 0 {
		verb, by = "/decrease", -by
	}
	return Request{http.MethodPost, path(stock) + verb, key, fmt.Sprintf(`{"count": %d}`, by)}
}

// Delete removes a stock.
func Delete(key, stock string) Request { return Request{http.MethodDelete, path(stock), key, ""} }

// Read reads the projection, once it has applied a sequence.
func Read(stock string, sequence int64) Request {
	return Request{Method: http.MethodGet, Path: fmt.Sprintf("%s?min_sequence=%d", path(stock), sequence)}
}

// Reply has the members of every kind of answer.
type Reply struct {
	Status     int    `json:"status"`
	Quantity   int64  `json:"quantity"`
	Sequence   int64  `json:"stock_sequence"`
	Code       string `json:"code"`
	Detail     string `json:"detail"`
	WaitingFor int64  `json:"waiting_for"`
}

// Client calls one instance.
type Client struct {
	Addr, Token string
	// Timeout bounds each try. Zero is no bound.
	Timeout time.Duration
}

var transport = &http.Transport{MaxIdleConnsPerHost: 64}

// Try sends a request once.
func (c Client) Try(ctx context.Context, r Request) (reply Reply, err error) {
	request, err := http.NewRequestWithContext(ctx, r.Method, "http://"+c.Addr+r.Path, strings.NewReader(r.Body))
	if err != nil {
		return reply, err
	}
	if r.Key != "" {
		request.Header.Set("Idempotency-Key", r.Key)
	}
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	response, err := (&http.Client{Transport: transport, Timeout: c.Timeout}).Do(request)
	if err != nil {
		return reply, err
	}
	defer response.Body.Close()
	reply.Status = response.StatusCode
	if kind := response.Header.Get("Content-Type"); (reply.Status >= 400) != (kind == "application/problem+json") {
		return reply, fmt.Errorf("status %d came as %s", reply.Status, kind)
	}
	return reply, json.NewDecoder(response.Body).Decode(&reply)
}

// Insist sends a request to the instances in turn, until one gives an answer that is
// final. It also returns how many tries that took.
func Insist(ctx context.Context, r Request, instances ...Client) (reply Reply, tries int, err error) {
	err = host.Until(ctx, func(ctx context.Context) (err error) {
		reply, err = instances[tries%len(instances)].Try(ctx, r)
		tries++
		if err == nil && reply.Status >= 500 {
			err = fmt.Errorf("status %d: %s", reply.Status, reply.Detail)
		}
		return err
	})
	return reply, tries, err
}
