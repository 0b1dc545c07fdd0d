// Package settings reads the environment that Holdfast's programs share. Its errors
// name the variable, and never quote one that may hold a secret.
package settings

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"
	"time"
	_ "time/tzdata" // HOLDFAST_TIME_ZONE must work in an image without zone files

	"github.com/caarlos0/env/v11"
)

// List is a comma-separated setting, without blanks and repeats.
type List []string

// UnmarshalText implements encoding.TextUnmarshaler.
func (l *List) UnmarshalText(text []byte) error {
	seen := map[string]bool{"": true}
	for item := range strings.SplitSeq(string(text), ",") {
		if item = strings.TrimSpace(item); !seen[item] {
			seen[item], *l = true, append(*l, item)
		}
	}
	return nil
}

// Parse fills a struct with env tags. Numbers and durations that are set must be above zero.
func Parse[T any]() (T, error) {
	environment := env.ToMap(os.Environ())
	for name, value := range environment {
		environment[name] = strings.TrimSpace(value)
	}
	parsed, err := env.ParseAsWithOptions[T](env.Options{Environment: environment})
	unreadable := map[string]bool{}
	var problems []error
	if all, ok := errors.AsType[env.AggregateError](err); ok {
		for _, problem := range all.Errors {
			if bad, ok := errors.AsType[env.ParseError](problem); ok {
				unreadable[bad.Name] = true // its own text names the Go field
			} else {
				problems = append(problems, problem)
			}
		}
	}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[T]()) {
		name, _, _ := strings.Cut(field.Tag.Get("env"), ",")
		value := reflect.ValueOf(parsed).FieldByIndex(field.Index)
		if unreadable[field.Name] || environment[name] != "" && value.CanInt() && value.Int() <= 0 {
			problems = append(problems, fmt.Errorf("%s is %q, but must be %s", name, environment[name], expected(field.Type)))
		}
	}
	return parsed, errors.Join(problems...)
}

func expected(t reflect.Type) string {
	switch t {
	case reflect.TypeFor[time.Duration]():
		return "a duration above zero with a unit, such as 500ms, 30s or 168h"
	case reflect.TypeFor[*time.Location]():
		return "a time zone, such as UTC or Asia/Tokyo"
	case reflect.TypeFor[bool]():
		return "true or false"
	}
	return "a whole number above zero"
}
