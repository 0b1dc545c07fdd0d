package canon_test

import (
	"bytes"
	"fmt"
	"maps"
	"math/big"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// tree is the slow reference for a JSON value, and shares no code with the
// scanner. Two texts have the same value when their trees are deeply equal.
type tree struct {
	kind     jsontext.Kind
	units    string // a string's UTF-16 code units, in hexadecimal
	digits   string // a number is digits × 10^exponent, with no trailing zero
	exponent string
	items    []tree
	members  map[string]tree // by the units of the name
}

func parse(text []byte) (tree, bool) {
	// To jsontext a lone surrogate is invalid UTF-8, and all are the same name.
	lax := []jsontext.Options{jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)}
	if !utf8.Valid(text) || !jsontext.Value(text).IsValid(lax...) {
		return tree{}, false
	}
	return parseValue(jsontext.NewDecoder(bytes.NewReader(text), lax...))
}

// parseValue reads valid JSON; it is false if an object has a name twice.
func parseValue(dec *jsontext.Decoder) (tree, bool) {
	t := tree{kind: dec.PeekKind()}
	if t.kind != '{' && t.kind != '[' {
		raw, _ := dec.ReadValue()
		switch t.kind {
		case '"':
			t.units = codeUnits(string(raw[1 : len(raw)-1]))
		case '0':
			t.digits, t.exponent = decimal(string(raw))
		}
		return t, true
	}
	_, _ = dec.ReadToken()
	for dec.PeekKind() != '}' && dec.PeekKind() != ']' {
		item, ok := parseValue(dec)
		if !ok {
			return t, false
		}
		t.items = append(t.items, item)
	}
	_, _ = dec.ReadToken()
	if t.kind == '[' {
		return t, true
	}
	members := map[string]tree{}
	for pair := range slices.Chunk(t.items, 2) {
		members[pair[0].units] = pair[1]
	}
	return tree{kind: '{', members: members}, 2*len(members) == len(t.items)
}

func codeUnits(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if strings.HasPrefix(text, `\u`) {
			out.WriteString(strings.ToLower(text[2:6]))
			text = text[6:]
			continue
		}
		if r == '\\' {
			r, size = rune("\"\\/\b\f\n\r\t"[strings.IndexByte(`"\/bfnrt`, text[1])]), 2
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, "%04x", unit)
		}
		text = text[size:]
	}
	return out.String()
}

func decimal(text string) (digits, exponent string) {
	mantissa, power, _ := strings.Cut(strings.ToLower(text)+"e0", "e")
	power, _, _ = strings.Cut(power, "e")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	m, _ := new(big.Int).SetString(whole+fraction, 10)
	e, _ := new(big.Int).SetString(power, 10)
	if m.Sign() == 0 {
		return "0", "0"
	}
	digits = strings.TrimRight(m.String(), "0")
	return digits, e.Add(e, big.NewInt(int64(len(m.String())-len(digits)-len(fraction)))).String()
}

// spell writes t in one of its many spellings.
func (t tree) spell(rng *rand.Rand) string {
	var parts []string
	var text string
	switch t.kind {
	case '{':
		for _, name := range slices.Sorted(maps.Keys(t.members)) {
			parts = append(parts, tree{kind: '"', units: name}.spell(rng)+":"+t.members[name].spell(rng))
		}
		rng.Shuffle(len(parts), func(i, j int) { parts[i], parts[j] = parts[j], parts[i] })
		text = "{" + strings.Join(parts, ",") + "}"
	case '[':
		for _, item := range t.items {
			parts = append(parts, item.spell(rng))
		}
		text = "[" + strings.Join(parts, ",") + "]"
	case '"':
		text = `"` + spellUnits(t.units, rng) + `"`
	case '0':
		text = t.spellNumber(rng)
	default:
		text = t.kind.String()
	}
	return pick(rng, "", "", " ", "\r\n\t") + text + pick(rng, "", "", " ")
}

func spellUnits(units string, rng *rand.Rand) string {
	var out strings.Builder
	for ; len(units) > 0; units = units[4:] {
		unit, _ := strconv.ParseUint(units[:4], 16, 16)
		if r := rune(unit); r >= ' ' && r != '"' && r != '\\' && !utf16.IsSurrogate(r) && rng.IntN(4) > 0 {
			out.WriteRune(r)
		} else {
			out.WriteString(`\u` + pick(rng, units[:4], strings.ToUpper(units[:4])))
		}
	}
	return out.String()
}

func (t tree) spellNumber(rng *rand.Rand) string {
	if t.digits == "0" {
		return pick(rng, "0", "-0", "0.00", "0e99999999999999999999", "-0.0E-3")
	}
	digits, negative := strings.CutPrefix(t.digits, "-")
	zeros := pick(rng, 0, 0, 1, 2, rng.IntN(30))
	digits += strings.Repeat("0", zeros)
	places := pick(rng, 0, 0, 1, rng.IntN(len(digits)+30))
	if places > 0 {
		digits = strings.Repeat("0", max(0, places-len(digits)+1)) + digits
		digits = digits[:len(digits)-places] + "." + digits[len(digits)-places:]
	}
	if negative {
		digits = "-" + digits
	}
	e, _ := new(big.Int).SetString(t.exponent, 10)
	if e.Add(e, big.NewInt(int64(places-zeros))).Sign() == 0 && rng.IntN(4) > 0 {
		return digits
	}
	return digits + fmt.Sprintf(pick(rng, "e%d", "E%+d", "e%025d"), e)
}

func pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

// randomText draws from few enough values that near misses are common.
func randomText(rng *rand.Rand, depth int) string {
	word := func() string {
		return `"` + pick(rng, "", "a", "b", "ab", "1", "é", "😀", `\ud800`, `\udc00`, `\ufffd`, `\u0000`, `\"`, `\n`) +
			pick(rng, "", "", "a", `\udc00`, strings.Repeat("x", 300)) + `"`
	}
	var parts []string
	switch kind := rng.IntN(3 + 2*min(depth, 2)); kind {
	case 0:
		return pick(rng, "null", "true", "false")
	case 1:
		return word()
	case 2:
		return pick(rng, "", "-") + pick(rng, "0", "1", "10", "0.1", "1.5", "15", "9007199254740992", "9007199254740993") +
			pick(rng, "", "", "e1", "e-1", "e19", "e20", "e21", "e-21", "e-22", "e999999999999999999", "e1000000000000000000", "e-1000000000000000000")
	case 3, 5:
		for range rng.IntN(4) {
			parts = append(parts, randomText(rng, depth-1))
		}
		return "[" + strings.Join(parts, ",") + "]"
	default:
		for range pick(rng, 0, 1, 2, 3) {
			parts = append(parts, word()+":"+randomText(rng, depth-1))
		}
		for i := range pick(rng, 0, 0, 0, 20) {
			parts = append(parts, fmt.Sprintf(`"m%d":%d`, i, i))
		}
		return "{" + strings.Join(parts, ",") + "}"
	}
}
