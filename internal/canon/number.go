package canon

import (
	"bytes"
	"slices"
	"strconv"
)

// formZeros is the padding that the canonical form allows: enough to write
// every 64-bit integer plainly, and little enough that 1e999999 stays short.
const formZeros = 20

// literal is a JSON number, taken apart.
type literal struct {
	negative        bool
	whole, fraction []byte
	exponent        []byte // with its sign, if it has one
}

// AppendNumber appends the one spelling that all JSON numbers of text's value
// share, itself a JSON number. No digit is lost. It is a plain decimal if that
// takes at most maxZeros zeros beside the significant digits, and otherwise
// those digits and an exponent. ok is false if text is not a JSON number.
func AppendNumber(dst, text []byte, maxZeros int) (_ []byte, ok bool) {
	var n literal
	if end, ok := n.parse(text, 0); !ok || end < len(text) {
		return dst, false
	}
	return n.append(dst, maxZeros), true
}

// Int returns the value of a JSON number that is whole and fits 64 bits,
// however it is spelled.
func Int(text []byte) (int64, bool) {
	var buf [32]byte
	plain, ok := AppendNumber(buf[:0], text, formZeros)
	if !ok {
		return 0, false
	}
	n, err := strconv.ParseInt(string(plain), 10, 64)
	return n, err == nil
}

func (s *Scanner) number(i int) (int, error) {
	// Most numbers are small positive integers, which are already canonical.
	if end := digitsEnd(s.src, i); end > i && end-i <= formZeros && s.src[i] != '0' {
		if next := s.peek(end); next != '.' && next != 'e' && next != 'E' {
			s.out = append(append(append(s.out, markNumber), s.src[i:end]...), markEnd)
			return end, nil
		}
	}
	var n literal
	end, ok := n.parse(s.src, i)
	if !ok {
		return 0, s.unexpected(end)
	}
	s.out = append(n.append(append(s.out, markNumber), formZeros), markEnd)
	return end, nil
}

// parse reads the number at i, and returns where it ends or goes wrong.
func (n *literal) parse(src []byte, i int) (end int, ok bool) {
	if n.negative = i < len(src) && src[i] == '-'; n.negative {
		i++
	}
	if end = digitsEnd(src, i); end == i || (src[i] == '0' && end > i+1) {
		return i, false
	}
	n.whole, i = src[i:end], end
	if i < len(src) && src[i] == '.' {
		if end = digitsEnd(src, i+1); end == i+1 {
			return end, false
		}
		n.fraction, i = src[i+1:end], end
	}
	if i < len(src) && (src[i] == 'e' || src[i] == 'E') {
		digits := i + 1
		if digits < len(src) && (src[digits] == '+' || src[digits] == '-') {
			digits++
		}
		if end = digitsEnd(src, digits); end == digits {
			return end, false
		}
		n.exponent = src[i+1 : end]
	}
	return end, true
}

func digitsEnd(src []byte, i int) int {
	for i < len(src) && src[i]-'0' <= 9 {
		i++
	}
	return i
}

func (n *literal) append(dst []byte, maxZeros int) []byte {
	start := len(dst)
	if n.negative {
		dst = append(dst, '-')
	}
	first := len(dst)
	dst = append(append(dst, n.whole...), n.fraction...)
	significant := bytes.TrimLeft(dst[first:], "0")
	digits := bytes.TrimRight(significant, "0")
	if len(digits) == 0 {
		return append(dst[:start], '0')
	}
	shift := int64(len(significant) - len(digits) - len(n.fraction))
	dst = append(dst[:first], digits...)

	// The value is now digits times ten to the power of exponent plus shift.
	exponent := bytes.TrimLeft(n.exponent, "+-0")
	sign := int64(1)
	if len(exponent) > 0 && n.exponent[0] == '-' {
		sign = -1
	}
	if len(exponent) > 18 {
		if dst = append(dst, 'e'); sign < 0 {
			dst = append(dst, '-')
		}
		return appendSum(dst, exponent, sign*shift)
	}
	var power int64
	for _, d := range exponent {
		power = power*10 + int64(d-'0')
	}
	return scale(dst, first, sign*power+shift, int64(maxZeros))
}

// scale multiplies the digits at dst[first:] by a power of ten.
func scale(dst []byte, first int, power, maxZeros int64) []byte {
	beforePoint := int64(len(dst)-first) + power
	switch {
	case power > maxZeros || -beforePoint > maxZeros:
		return strconv.AppendInt(append(dst, 'e'), power, 10)
	case power >= 0:
		return insertZeros(dst, len(dst), int(power))
	case beforePoint > 0:
		return slices.Insert(dst, first+int(beforePoint), '.')
	default:
		return slices.Insert(insertZeros(dst, first, int(1-beforePoint)), first+1, '.')
	}
}

func insertZeros(dst []byte, at, count int) []byte {
	dst = append(dst, make([]byte, count)...)
	copy(dst[at+count:], dst[at:])
	for i := range count {
		dst[at+i] = '0'
	}
	return dst
}

// appendSum appends digits plus a much smaller delta. Unlike math/big, it takes
// linear time on an exponent of a million digits.
func appendSum(dst, digits []byte, delta int64) []byte {
	start := len(dst)
	dst = append(append(dst, '0'), digits...) // the 0 takes a last carry
	for i := len(dst) - 1; delta != 0; i-- {
		delta += int64(dst[i] - '0')
		digit := (delta%10 + 10) % 10
		dst[i], delta = '0'+byte(digit), (delta-digit)/10
	}
	return append(dst[:start], bytes.TrimLeft(dst[start:], "0")...)
}
