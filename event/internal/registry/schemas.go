package registry

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/holdfast/holdfast/event"
)

const (
	// patience is how long an unknown schema is awaited: a registry's replica may lag behind the producer's.
	patience = 30 * time.Second
	// patienceEvery keeps a topic of garbage, with a new id in each record, from waiting for each.
	patienceEvery = 5 * time.Minute
	// askEvery spares the registry a request for each record of an unknown schema.
	askEvery = time.Second
)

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

// schemas keeps what each fetched schema compiled to for good, since an id never changes its meaning.
type schemas struct {
	servers  servers
	format   Format
	compiled sync.Map // schemaID to compiled
	// turn lets one caller fetch at a time, so that many make one request. It guards the misses.
	turn            chan struct{}
	awaited, latest miss
}

type compiled struct {
	read Reader
	err  error
}

// miss is the registry's answer that it lacks a schema.
type miss struct {
	id  schemaID
	at  time.Time
	err error
}

func (s *schemas) reader(ctx context.Context, id schemaID) (Reader, error) {
	known, ok := s.compiled.Load(id)
	if !ok {
		if err := s.learn(ctx, id); err != nil {
			return nil, err
		}
		known, _ = s.compiled.Load(id)
	}
	return known.(compiled).read, known.(compiled).err
}

// learn stores a schema in s.compiled, or says why it can't yet.
func (s *schemas) learn(ctx context.Context, id schemaID) error {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-time.After(requestTimeout):
		return unavailable(id, errors.New("it has not answered an earlier request"))
	case <-ctx.Done():
		return unavailable(id, ctx.Err())
	}
	if _, ok := s.compiled.Load(id); ok {
		return nil
	}
	if s.latest.id == id && time.Since(s.latest.at) < askEvery {
		return s.judge(s.latest)
	}

	schema, imports, err := s.servers.fetch(ctx, id)
	switch {
	case isUnknown(err):
		s.latest = miss{id, time.Now(), fmt.Errorf("the registry lacks schema %s or one that it refers to: %w", id, err)}
		return s.judge(s.latest)
	case err != nil:
		return unavailable(id, err)
	case s.awaited.id == id:
		s.awaited = miss{}
	}
	s.compiled.Store(id, s.compile(ctx, id, schema, imports))
	return nil
}

// judge blames the record for a miss only once the wait is over.
func (s *schemas) judge(m miss) error {
	if m.at.Sub(s.awaited.at) > patienceEvery {
		s.awaited = m
	}
	if m.at.Sub(s.awaited.at) < patience {
		return fmt.Errorf("%w for up to %v, as %w", event.ErrUnavailable, patience, m.err)
	}
	return m.err
}

func (s *schemas) compile(ctx context.Context, id schemaID, schema sr.Schema, imports []Import) compiled {
	if schema.Type != s.format.Type {
		return compiled{err: fmt.Errorf("schema %s is %s, not %s", id, schema.Type, s.format.Type)}
	}
	// The verdict is kept, so it must not be that this caller gave up.
	read, err := s.format.Compile(context.WithoutCancel(ctx), schema.Schema, imports)
	if err != nil {
		return compiled{err: fmt.Errorf("schema %s is unusable: %w", id, err)}
	}
	return compiled{read: read}
}

func unavailable(id schemaID, err error) error {
	return fmt.Errorf("%w: fetching schema %s from the registry: %w", event.ErrUnavailable, id, err)
}
