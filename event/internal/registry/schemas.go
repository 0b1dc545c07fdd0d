package registry

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/holdfast/holdfast/event"
)

// fetchTimeout bounds the wait for one schema with its references, whatever the client's own timeout.
const fetchTimeout = 5 * time.Second

// schemaID is a number, or else a GUID.
type schemaID struct {
	number int
	guid   string
}

func (id schemaID) String() string {
	if id.guid != "" {
		return id.guid
	}
	return strconv.Itoa(id.number)
}

// schemas keeps each compiled schema for good, since an id never changes its meaning.
// It keeps no failure.
type schemas struct {
	client   *sr.Client
	format   Format
	compiled sync.Map // schemaID to Reader
	// turn lets one caller fetch at a time, so that many lanes make one request.
	turn chan struct{}
}

func (s *schemas) reader(ctx context.Context, id schemaID) (Reader, error) {
	if read, ok := s.compiled.Load(id); ok {
		return read.(Reader), nil
	}
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return nil, classify(id, ctx.Err())
	}
	if read, ok := s.compiled.Load(id); ok {
		return read.(Reader), nil
	}

	schema, err := s.fetch(ctx, id)
	if err != nil {
		return nil, classify(id, err)
	}
	if schema.Type != s.format.Type {
		return nil, fmt.Errorf("schema %s is %s, not %s", id, schema.Type, s.format.Type)
	}
	imports, err := s.appendImports(ctx, nil, schema, map[sr.SchemaReference]bool{})
	if err != nil {
		return nil, classify(id, err)
	}
	read, err := s.format.Compile(ctx, schema.Schema, imports)
	if err != nil {
		return nil, fmt.Errorf("schema %s is unusable: %w", id, err)
	}
	s.compiled.Store(id, read)
	return read, nil
}

func (s *schemas) fetch(ctx context.Context, id schemaID) (sr.Schema, error) {
	if id.guid == "" {
		return s.client.SchemaByID(ctx, id.number)
	}
	found, err := s.client.SchemaByGUID(ctx, id.guid)
	return found.Schema, err
}

// appendImports appends what a schema refers to, each after its own references.
func (s *schemas) appendImports(ctx context.Context, imports []Import, of sr.Schema, seen map[sr.SchemaReference]bool) ([]Import, error) {
	for _, reference := range of.References {
		if seen[reference] {
			continue
		}
		seen[reference] = true
		// Records outlive the soft deletion of their schemas.
		found, err := s.client.SchemaByVersion(sr.WithParams(ctx, sr.ShowDeleted), reference.Subject, reference.Version)
		if err != nil {
			return nil, err
		}
		if imports, err = s.appendImports(ctx, imports, found.Schema, seen); err != nil {
			return nil, err
		}
		imports = append(imports, Import{reference.Name, found.Schema.Schema})
	}
	return imports, nil
}

// classify blames the record only if the registry itself says that the schema is
// unknown. Any other failure, a proxy's 404 or a refused password too, is an outage.
func classify(id schemaID, err error) error {
	unknown := []*sr.Error{sr.ErrSchemaNotFound, sr.ErrSubjectNotFound, sr.ErrVersionNotFound}
	if answer, ok := errors.AsType[*sr.ResponseError](err); ok && slices.Contains(unknown, answer.SchemaError()) {
		return fmt.Errorf("the registry lacks schema %s or one that it refers to: %w", id, err)
	}
	return fmt.Errorf("%w: fetching schema %s from the registry: %w", event.ErrUnavailable, id, err)
}
