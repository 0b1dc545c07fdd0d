package canon

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math/bits"
	"unicode/utf16"
	"unicode/utf8"
)

// AppendText appends the text of a valid JSON string, given with its quotes.
// A lone surrogate takes the three bytes that UTF-8 would give its code point:
// distinct ones stay distinct, and [utf8.Valid] refuses the result.
func AppendText(dst, quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return append(dst, quoted[1:len(quoted)-1]...)
	}
	dst, _ = unquote(dst, quoted, 1)
	return dst
}

func (s *Scanner) string(i int) (int, error) {
	out, end := appendPlain(append(s.out, markString), s.src, i+1)
	if s.peek(end) != '"' {
		if out, end = unquote(out, s.src, end); s.peek(end) != '"' {
			return 0, s.unexpected(end)
		}
	}
	s.out = append(out, markEnd)
	return end + 1, nil
}

// unquote appends a string's text from i on. It returns where it stopped: at the
// closing quote, or at a fault.
func unquote(dst, src []byte, i int) ([]byte, int) {
	for {
		dst, i = appendPlain(dst, src, i)
		r, size := unescape(src[i:])
		if size == 0 {
			return dst, i
		}
		if utf16.IsSurrogate(r) {
			dst = append(dst, 0xE0|byte(r>>12), 0x80|byte(r>>6)&0x3F, 0x80|byte(r)&0x3F)
		} else {
			dst = utf8.AppendRune(dst, r)
		}
		i += size
	}
}

// appendPlain copies from i up to a quote, a backslash or a control character,
// and returns where that is.
func appendPlain(dst, src []byte, i int) ([]byte, int) {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; i+8 <= len(src); i += 8 {
		// Eight bytes at a time: a subtraction sets the high bit of an ASCII
		// byte that is below the one subtracted. Its borrow can only mark
		// bytes after the first true match.
		w := binary.LittleEndian.Uint64(src[i : i+8])
		dst = binary.LittleEndian.AppendUint64(dst, w)
		below := (w - ones*' ') | ((w ^ ones*'"') - ones) | ((w ^ ones*'\\') - ones)
		if stops := below &^ w & highs; stops != 0 {
			n := bits.TrailingZeros64(stops) / 8
			return dst[:len(dst)-8+n], i + n
		}
	}
	for ; i < len(src) && src[i] >= ' ' && src[i] != '"' && src[i] != '\\'; i++ {
		dst = append(dst, src[i])
	}
	return dst, i
}

var shortEscapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// unescape reads the escape, or the pair of surrogate escapes, that b starts
// with. The size is 0 if there is none.
func unescape(b []byte) (r rune, size int) {
	if len(b) >= 2 && b[0] == '\\' && shortEscapes[b[1]] != 0 {
		return rune(shortEscapes[b[1]]), 2
	}
	r, ok := codeUnit(b)
	if !ok {
		return 0, 0
	}
	if utf16.IsSurrogate(r) {
		low, _ := codeUnit(b[6:])
		if pair := utf16.DecodeRune(r, low); pair != utf8.RuneError {
			return pair, 12
		}
	}
	return r, 6
}

// codeUnit reads \uXXXX.
func codeUnit(b []byte) (rune, bool) {
	if len(b) < 6 || b[0] != '\\' || b[1] != 'u' {
		return 0, false
	}
	var unit [2]byte
	if _, err := hex.Decode(unit[:], b[2:6]); err != nil {
		return 0, false
	}
	return rune(binary.BigEndian.Uint16(unit[:])), true
}
