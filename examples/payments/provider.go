package payments

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/holdfast/holdfast/handlers"
)

// Provider is a payment API that charges once for each Idempotency-Key.
type Provider struct{ URL string }

// The timeout is short because the batch's transaction is open during the call.
var client = &http.Client{Timeout: 5 * time.Second}

// charge returns "charged" or "declined". A decline is an answer, not a failure.
func (p Provider) charge(ctx context.Context, idempotencyKey string, order Order) (state string, err error) {
	body, err := json.Marshal(order)
	if err != nil {
		return "", err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.URL+"/charges", bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Idempotency-Key", idempotencyKey)
	response, err := client.Do(request)
	if err != nil {
		return "", handlers.Unavailable(err) // it may have charged: only asking again tells
	}
	defer response.Body.Close()

	switch status := response.StatusCode; {
	case status == http.StatusOK, status == http.StatusCreated:
		return "charged", nil
	case status == http.StatusPaymentRequired:
		return "declined", nil
	case status == http.StatusTooManyRequests, status >= http.StatusInternalServerError:
		return "", handlers.Unavailable(fmt.Errorf("the provider answered %s", response.Status))
	default:
		return "", fmt.Errorf("the provider answered %s", response.Status)
	}
}
