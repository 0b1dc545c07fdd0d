package event

import (
	"crypto/sha256"
	"encoding/binary"
)

// Fingerprint stands for an event's content: its type, version, key, producer,
// sequence, previous number and payload value. The id, the time, headers and
// the way the JSON is written make no difference; every digit does.
//
// Fingerprints are stored, so the same content has the same one in every
// release. docs/envelope.md specifies the format.
type Fingerprint [16]byte

const fingerprintFormat = 1

// fingerprint takes the canonical form of e's payload from w.content.
func (w *workspace) fingerprint(e *Envelope) Fingerprint {
	b := append(w.buf[:0], fingerprintFormat)
	b = appendSized(b, e.Type)
	b = binary.AppendVarint(b, int64(e.Version))
	b = appendSized(b, e.Key)
	b = appendSized(b, e.Producer)
	b = appendOptional(b, e.Sequence)
	b = appendOptional(b, e.Previous)
	w.buf = append(b, w.content...)
	sum := sha256.Sum256(w.buf)
	return Fingerprint(sum[:len(Fingerprint{})])
}

func appendSized(b []byte, text string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(text))), text...)
}

func appendOptional(b []byte, n Number) []byte {
	if !n.Valid {
		return append(b, 0)
	}
	return binary.AppendVarint(append(b, 1), n.Value)
}
