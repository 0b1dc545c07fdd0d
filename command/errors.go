package command

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

const maxKeyBytes = 1024

var (
	// ErrKeyReused says that the key has been used for another command or another request.
	ErrKeyReused = errors.New("the idempotency key has been used for another request")
	// ErrInvalidKey says that the key is empty, longer than 1,024 bytes, or not text.
	ErrInvalidKey = errors.New("the idempotency key is invalid")

	errNotYours = errors.New("a command can't end its transaction: return an error, or a refusal, instead")
)

// Refusal is a command's final "no". It is stored like an answer, and every repeat
// gets it, even when the reason has gone.
type Refusal struct {
	// Code is for programs to branch on.
	Code string `json:"code"`
	// Detail is for people.
	Detail string `json:"detail"`
}

// Refuse returns a [*Refusal]. A command may return it wrapped.
func Refuse(code, format string, args ...any) error {
	return &Refusal{Code: code, Detail: fmt.Sprintf(format, args...)}
}

func (r *Refusal) Error() string { return r.Code + ": " + r.Detail }

func checkKey(key string) error {
	if key == "" {
		return fmt.Errorf("%w: it is empty", ErrInvalidKey)
	}
	if problem := nameProblem(key); problem != "" {
		return fmt.Errorf("%w: it %s", ErrInvalidKey, problem)
	}
	return nil
}

// nameProblem says why PostgreSQL couldn't index a name, or returns "".
func nameProblem(name string) string {
	switch {
	case len(name) > maxKeyBytes:
		return fmt.Sprintf("is longer than %d bytes", maxKeyBytes)
	case !utf8.ValidString(name) || strings.Contains(name, "\x00"):
		return "is not UTF-8 text"
	}
	return ""
}
