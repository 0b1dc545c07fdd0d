// Package topics checks the names of Kafka topics.
package topics

import (
	"fmt"
	"regexp"
)

var allowed = regexp.MustCompile(`^[a-zA-Z0-9._-]+$`)

// CheckName refuses a name that Kafka would.
func CheckName(name string) error {
	if !allowed.MatchString(name) || len(name) > 249 || name == "." || name == ".." {
		return fmt.Errorf("%q is not a topic name: Kafka allows up to 249 letters, digits, dots, dashes and underscores", name)
	}
	return nil
}
