package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

const (
	firstLine  = `{"event_id":"é1","event_type":"t","payload":{"stock_id":"é","stock_sequence":1,"n":9007199254740993}}`
	secondLine = `{"event_id":"2","event_type":"t","payload":{"stock_id":7,"stock_sequence":1.0}}`
)

func TestSendReadsFilesAsPeopleSaveThem(t *testing.T) {
	lines := firstLine + "\n" + secondLine + "\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(lines)
	require.NoError(t, err)
	for name, file := range map[string]string{
		"lines":                lines,
		"byte order mark":      "\uFEFF" + lines,
		"UTF-16":               utf16,
		"CRLF and blank lines": "\r\n" + firstLine + "\r\n \r\n" + secondLine,
		"array":                "[\n" + firstLine + ",\n" + secondLine + "\n]\n",
		"pretty-printed":       strings.NewReplacer(",", ",\n\t", ":", ": ").Replace(lines),
	} {
		records, err := eventReader{}.read(strings.NewReader(file))
		assert.NoError(t, err, name)
		assert.Equal(t, []outgoing{{"é", []byte(firstLine)}, {"7", []byte(secondLine)}}, records, name)
	}
}

func TestSendNamesTheBadLine(t *testing.T) {
	for file, says := range map[string]string{
		firstLine + "\n\n{oops}\n":                    "line 3: not valid JSON",
		firstLine + "\n{\"a\":1\n" + secondLine:       "line 2: not valid JSON",
		firstLine + "\n{\"a\":\"\xe9\"}":              "line 2: not valid JSON: invalid UTF-8",
		firstLine + "\n{\"a\":1,\"a\":2}":             "line 2: not valid JSON: duplicate",
		"[" + firstLine + "\n":                        "line 2: not valid JSON",
		"[" + firstLine + ",\n42]":                    "line 2: an event must be a JSON object",
		firstLine + "\n" + `{"event_type":"unnamed"}`: "line 2: ",
		" \n": "it holds no event",
	} {
		out, code := typed(t, file, "send", "--dry-run")
		assert.Equal(t, exitUsage, code, file)
		assert.Contains(t, out, "standard input: "+says, file)
	}
}

func TestSendTakesAnotherEnvelope(t *testing.T) {
	records, err := eventReader{keyPath: "order.no"}.read(strings.NewReader(`{"msgId":"1","order":{"no":"A"}}`))
	require.NoError(t, err)
	assert.Equal(t, "A", records[0].Key)

	_, err = eventReader{keyPath: "order.no"}.read(strings.NewReader(`{"msgId":"1","order":5}`))
	assert.ErrorContains(t, err, "line 1: the event has no string or number at order.no")
}
