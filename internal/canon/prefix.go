package canon

import "bytes"

// DefaultMaxBytes bounds a record, and the JSON that one is decoded to, unless a setting does.
const DefaultMaxBytes = 8 << 20

// StripPrefixes removes a Schema Registry prefix (a zero byte and a four-byte
// schema id) and a byte order mark. No JSON text starts with either.
func StripPrefixes(text []byte) []byte {
	const registryPrefix, byteOrderMark = 5, "\uFEFF"
	text = bytes.TrimPrefix(text, []byte(byteOrderMark))
	if len(text) >= registryPrefix && text[0] == 0 {
		return bytes.TrimPrefix(text[registryPrefix:], []byte(byteOrderMark))
	}
	return text
}
