package console

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"
)

// maxShown keeps a record of megabytes from freezing the page.
const maxShown = 64 << 10

// content is a record's bytes, as text.
type content struct {
	Text string `json:"text"`
	Size int    `json:"size"`
	Cut  bool   `json:"cut"`
}

// plain spells out the bytes that aren't UTF-8.
func plain(value []byte) content {
	var text strings.Builder
	rest := value
	for len(rest) > 0 && text.Len() < maxShown {
		r, size := utf8.DecodeRune(rest)
		if r == utf8.RuneError && size == 1 {
			fmt.Fprintf(&text, `\x%02x`, rest[0])
		} else {
			text.WriteRune(r)
		}
		rest = rest[size:]
	}
	return content{Text: text.String(), Size: len(value), Cut: len(rest) > 0}
}

// indented lays JSON out here, because a browser would round its large numbers.
func indented(value []byte) content {
	// Indenting grows with the square of the depth.
	const maxContainers = 1000
	containers := bytes.Count(value, []byte("{")) + bytes.Count(value, []byte("["))
	var laidOut bytes.Buffer
	if len(value) > maxShown || containers > maxContainers || json.Indent(&laidOut, value, "", "  ") != nil {
		return plain(value)
	}
	shown := plain(laidOut.Bytes())
	shown.Size = len(value)
	return shown
}
