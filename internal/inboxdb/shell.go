package inboxdb

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

var shellWord = regexp.MustCompile(`^[\w@%+:,./-]+$`)

// ShellQuote makes one word of any text. Characters that a terminal would act on
// are spelt as bytes, in the $'...' form.
func ShellQuote(text string) string {
	if shellWord.MatchString(text) {
		return text
	}
	if !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	var word strings.Builder
	for _, b := range []byte(text) {
		if b < ' ' || b > '~' || b == '\'' || b == '\\' {
			fmt.Fprintf(&word, `\%03o`, b)
		} else {
			word.WriteByte(b)
		}
	}
	return "$'" + word.String() + "'"
}
