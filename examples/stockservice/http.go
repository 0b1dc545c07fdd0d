package stockservice

import (
	"context"
	_ "embed"
	"net/http"

	"github.com/holdfast/holdfast/command"
)

//go:embed openapi.yaml
var openAPI []byte

// Handler serves the API that openapi.yaml describes. It lets every request in: put
// authentication before it, as cmd/stock-service does.
func (s *Service) Handler() http.Handler {
	mux := http.NewServeMux()
	route := func(pattern string, handle endpoint) { mux.Handle(pattern, s.answering(handle)) }
	route("POST /stocks", changing(s.Create, readCreation, http.StatusCreated))
	route("POST /stocks/{id}/increase", changing(s.Increase, readChange, http.StatusOK))
	route("POST /stocks/{id}/decrease", changing(s.Decrease, readChange, http.StatusOK))
	route("DELETE /stocks/{id}", changing(s.Delete, readDeletion, http.StatusOK))
	route("GET /stocks/{id}", s.read)
	route("GET /openapi.yaml", func(w http.ResponseWriter, _ *http.Request) error {
		w.Header().Set("Content-Type", "application/yaml")
		_, _ = w.Write(openAPI) // fails only when the client has gone
		return nil
	})

	// The mux's own errors would be plain text.
	route("/stocks", allowing("POST"))
	route("/stocks/{id}", allowing("GET, HEAD, DELETE"))
	route("/stocks/{id}/increase", allowing("POST"))
	route("/stocks/{id}/decrease", allowing("POST"))
	route("/", func(http.ResponseWriter, *http.Request) error {
		return newProblem(http.StatusNotFound, "no_such_path", "there is no such path; /openapi.yaml lists them")
	})
	return mux
}

func allowing(methods string) endpoint {
	return func(w http.ResponseWriter, _ *http.Request) error {
		w.Header().Set("Allow", methods)
		return newProblem(http.StatusMethodNotAllowed, "method_not_allowed", "this path takes %s", methods)
	}
}

func changing[R any](c *command.Command[R, Answer], read func(http.ResponseWriter, *http.Request) (R, error), status int) endpoint {
	return func(w http.ResponseWriter, r *http.Request) error {
		keys := r.Header.Values("Idempotency-Key")
		if len(keys) != 1 {
			return invalid("a change needs one Idempotency-Key header, which a retry repeats")
		}
		request, err := read(w, r)
		if err != nil {
			return err
		}
		// The command outlives a client that gives up. Were it cancelled, one that is
		// slower than the client's timeout could never succeed.
		answer, err := c.Run(context.WithoutCancel(r.Context()), keys[0], request)
		if err == nil {
			write(w, status, "application/json", answer)
		}
		return err
	}
}
