package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
)

// requestTimeout bounds one request, whatever the client's own timeout.
const requestTimeout = 5 * time.Second

// servers has a client for each address. One client for all would try the next
// address only if a connection fails, not after a 503 or from a replica that lags.
type servers []*sr.Client

func split(client *sr.Client) (servers, error) {
	var all servers
	addresses, _ := client.OptValue(sr.URLs).([]string)
	for _, address := range addresses {
		if !ValidAddress(address) {
			return nil, errors.New("a Schema Registry address is not a URL; a password in it must be percent-encoded")
		}
		one, err := sr.NewClient(append(slices.Clip(client.Opts()), sr.URLs(address))...)
		if err != nil {
			return nil, err
		}
		all = append(all, one)
	}
	return all, nil
}

// ValidAddress reports an HTTP address that errors can quote. An @ after the host is
// the end of a password that was not escaped, and so would not be hidden.
func ValidAddress(address string) bool {
	u, err := url.Parse(address)
	return err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https") && !strings.Contains(u.Path+u.RawQuery+u.Fragment, "@")
}

// fetch asks each server in turn. If all fail, it prefers the error of one that could answer.
func (s servers) fetch(ctx context.Context, id schemaID) (_ sr.Schema, _ []Import, failure error) {
	for _, client := range s {
		f := fetcher{client: client, seen: map[sr.SchemaReference]bool{}}
		schema, err := f.withImports(ctx, func(ctx context.Context) (sr.Schema, error) {
			if id.guid == "" {
				return client.SchemaByID(ctx, id.number)
			}
			found, err := client.SchemaByGUID(ctx, id.guid)
			return found.Schema, err
		})
		if err == nil {
			return schema, f.imports, nil
		}
		if !isUnknown(failure) {
			failure = err
		}
	}
	return sr.Schema{}, nil, failure
}

type fetcher struct {
	client  *sr.Client
	seen    map[sr.SchemaReference]bool
	imports []Import // each after its own references
}

type request func(context.Context) (sr.Schema, error)

func (f *fetcher) withImports(ctx context.Context, get request) (sr.Schema, error) {
	schema, err := get.send(ctx)
	if err != nil {
		return schema, err
	}
	for _, reference := range schema.References {
		if f.seen[reference] {
			continue
		}
		f.seen[reference] = true
		imported, err := f.withImports(ctx, func(ctx context.Context) (sr.Schema, error) {
			// Records outlive the soft deletion of their schemas.
			found, err := f.client.SchemaByVersion(sr.WithParams(ctx, sr.ShowDeleted), reference.Subject, reference.Version)
			return found.Schema, err
		})
		if err != nil {
			return schema, err
		}
		f.imports = append(f.imports, Import{reference.Name, imported.Schema})
	}
	return schema, nil
}

func (get request) send(ctx context.Context) (sr.Schema, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	schema, err := get(ctx)
	if answer, ok := errors.AsType[*sr.ResponseError](err); ok {
		return schema, fmt.Errorf("%s answered %d %s: %w", answer.URL, answer.StatusCode, http.StatusText(answer.StatusCode), err)
	}
	if err == nil && schema.Schema == "" {
		return schema, errors.New("the answer has no schema in it")
	}
	return schema, err
}

// isUnknown reports the registry's own word that it lacks a schema. A proxy's 404 is an outage.
func isUnknown(err error) bool {
	answer, ok := errors.AsType[*sr.ResponseError](err)
	return ok && slices.Contains([]*sr.Error{sr.ErrSchemaNotFound, sr.ErrSubjectNotFound, sr.ErrVersionNotFound}, answer.SchemaError())
}
