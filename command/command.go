// Package command runs a command once per idempotency key, in the caller's own
// database. The key, the command's writes, the events that it puts in an outbox and
// its answer commit in one transaction. A repeat gets the stored answer.
package command

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// Func carries out a request, in a READ COMMITTED transaction that it can't end and
// must not keep. It may run more than once for a key, and only one run commits. A run
// overlaps another only after it has lost its transaction, as a frozen one does.
//
// A [*Refusal] undoes the function's writes, and is stored. Any other error undoes
// them and stores nothing, so that the key can be tried again.
type Func[Request, Answer any] func(ctx context.Context, tx pgx.Tx, request Request) (Answer, error)

// Command is a function that runs once per key. It is safe for concurrent use.
type Command[Request, Answer any] struct {
	store *Store
	name  string
	do    Func[Request, Answer]
}

// Define makes a command. Requests and answers pass through encoding/json, and two
// requests are the same if their command's name and their JSON are. So keep the name,
// and give a member that you add to Request the option omitzero.
func Define[Request, Answer any](store *Store, name string, do Func[Request, Answer]) *Command[Request, Answer] {
	return &Command[Request, Answer]{store: store, name: name, do: do}
}

// Run carries out the request, unless the key has an answer. A copy that comes while
// the first one runs waits for it. All copies get the same answer or [*Refusal].
//
// [ErrKeyReused] and [ErrInvalidKey] are final. After any other error the command may
// or may not have committed: call Run again, with the same key.
func (c *Command[Request, Answer]) Run(ctx context.Context, key string, request Request) (answer Answer, err error) {
	if err := checkKey(key); err != nil {
		return answer, err
	}
	encoded, err := json.Marshal(request)
	if err != nil {
		return answer, fmt.Errorf("encoding the request of %s: %w", c.name, err)
	}
	digest := sha256.Sum256(append([]byte(c.name+"\x00"), encoded...))
	call := call{key: key, name: c.name, request: [16]byte(digest[:16])}

	stored, err := c.store.once(ctx, call, func(ctx context.Context, tx pgx.Tx) (reply, error) {
		return c.execute(ctx, tx, request)
	})
	if err != nil {
		return answer, err
	}
	// The first caller too gets what was stored, so that no repeat can differ from it.
	return c.decode(stored)
}

func (c *Command[Request, Answer]) execute(ctx context.Context, tx pgx.Tx, request Request) (reply, error) {
	answer, err := c.do(ctx, tx, request)
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		encoded, err := json.Marshal(refusal)
		return reply{refused: true, json: encoded}, err
	}
	if err != nil {
		return reply{}, err
	}
	encoded, err := json.Marshal(answer)
	if err != nil {
		return reply{}, fmt.Errorf("encoding the answer of %s: %w", c.name, err)
	}
	return reply{json: encoded}, nil
}

func (c *Command[Request, Answer]) decode(stored reply) (answer Answer, err error) {
	if stored.refused {
		refusal := new(Refusal)
		if err = json.Unmarshal(stored.json, refusal); err == nil {
			return answer, refusal
		}
	} else if err = json.Unmarshal(stored.json, &answer); err == nil {
		return answer, nil
	}
	return answer, fmt.Errorf("%s has committed, but its stored answer can't be read: %w", c.name, err)
}
