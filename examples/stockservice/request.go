package stockservice

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
)

const (
	maxBodyBytes = 16 << 10
	maxIDBytes   = 255
)

// readBody decodes a body that must be one JSON object, with none but T's members.
func readBody[T any](w http.ResponseWriter, r *http.Request) (body T, err error) {
	text, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return body, newProblem(http.StatusRequestEntityTooLarge, "too_large", "the body is larger than %d bytes", maxBodyBytes)
	}
	if err != nil {
		return body, invalid("the body can't be read: %s", err)
	}
	err = json.Unmarshal(text, &body, json.RejectUnknownMembers(true))
	misfit, isJSON := errors.AsType[*json.SemanticError](err)
	switch {
	case err == nil:
		return body, nil
	case !isJSON:
		return body, invalid("the body is not valid JSON: %s", strings.TrimPrefix(err.Error(), "jsontext: "))
	case misfit.JSONPointer == "":
		return body, invalid("the body must be a JSON object")
	case errors.Is(err, json.ErrUnknownName):
		return body, invalid("the body has the unknown member %q", misfit.JSONPointer.LastToken())
	case misfit.JSONPointer == "/count":
		return body, errCount
	}
	return body, invalid("%s must be a string", misfit.JSONPointer.LastToken())
}

var errCount = invalid("count must be a whole number above 0 that fits 64 bits")

func checkID(name, id string) error {
	switch {
	case id == "":
		return invalid("%s is missing", name)
	case len(id) > maxIDBytes:
		return invalid("%s is longer than %d bytes", name, maxIDBytes)
	case !utf8.ValidString(id) || strings.ContainsFunc(id, unicode.IsControl):
		return invalid("%s must be UTF-8 text without control characters", name)
	case id == "." || id == ".." || id == "/": // no URL could name it
		return invalid("%s can't be %q", name, id)
	}
	return nil
}

func pathID(r *http.Request) (string, error) {
	id := r.PathValue("id")
	return id, checkID("stock_id", id)
}

func readCreation(w http.ResponseWriter, r *http.Request) (Creation, error) {
	c, err := readBody[Creation](w, r)
	if err != nil {
		return c, err
	}
	return c, errors.Join(checkID("stock_id", c.StockID), checkID("product_id", c.ProductID))
}

func readChange(w http.ResponseWriter, r *http.Request) (Change, error) {
	id, err := pathID(r)
	if err != nil {
		return Change{}, err
	}
	body, err := readBody[struct {
		Count int64 `json:"count"`
	}](w, r)
	return Change{StockID: id, Count: body.Count}, err
}

func readDeletion(_ http.ResponseWriter, r *http.Request) (Deletion, error) {
	id, err := pathID(r)
	return Deletion{StockID: id}, err
}
