package canon_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/canon"
)

const maxDepth = 10000 // jsontext's

func form(text string) (string, error) {
	var s canon.Scanner
	err := s.Scan([]byte(text), nil, maxDepth)
	return string(s.Form()), err
}

// checkAgainstReference checks that text is valid to both or to neither, and
// that its other spellings have its form.
func checkAgainstReference(t *testing.T, text string, rng *rand.Rand) (value tree, got string, valid bool) {
	value, valid = parse([]byte(text))
	got, err := form(text)
	require.Equal(t, valid, err == nil, "%q: %v", text, err)
	if valid {
		other := value.spell(rng)
		again, err := form(other)
		require.NoError(t, err, "%q", other)
		require.Equal(t, got, again, "%q and %q", text, other)
	}
	return value, got, valid
}

var samples = []string{
	`{"a":[1,2.50,-3e2,true,false,null],"b":{"":"x"}}`, `"\ud83d\ude00\ud800\u0000\/\b\f\n\r\t\"\\"`,
	`1e1000000000000000000`, `0.1e-999999999999999999`, `{"\ud800":1,"\ud801":2}`, ` [ ] `, `{ }`, `-0`,
	``, ` `, `{`, `[1,]`, `[,1]`, `{"a":1,}`, `{"a" 1}`, `{a:1}`, `{"a":1 "b":2}`, `[1 2]`, `1 2`, `[1}`, `{"a":1]`,
	`01`, `-`, `+1`, `1.`, `.5`, `1e`, `1e+`, `NaN`, `tru`, `nulL`, `"a`, `"\`, `"\x"`, `"\u12"`, `"\u12g4"`,
	"\"a\nb\"", "\"0123456789\x1f\"", "\"\xff\"", "\"\xed\xa0\x80\"", "1\x00", "\v1", "\uFEFF1",
	`{"a":1,"a":1}`, `{"a":1,"bb":2,"\u0061":3}`, `[{"x":{"😀":1,"\ud83d\ude00":2}}]`,
}

func FuzzForm(f *testing.F) {
	for i, text := range samples {
		f.Add(text, samples[(i+1)%len(samples)], uint64(i))
	}
	f.Add(`{"a":10,"b":"x"}`, `{"b":"\u0078","a":1.0e1}`, uint64(0))
	f.Fuzz(func(t *testing.T, a, b string, seed uint64) {
		rng := rand.New(rand.NewPCG(seed, 0))
		valueA, formA, validA := checkAgainstReference(t, a, rng)
		valueB, formB, validB := checkAgainstReference(t, b, rng)
		if validA && validB {
			require.Equal(t, reflect.DeepEqual(valueA, valueB), formA == formB, "%q and %q", a, b)
		}
	})
}

func TestFormsAreEqualExactlyWhenValuesAre(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	seen := map[string]tree{}
	for range 10000 {
		text := randomText(rng, rng.IntN(4))
		value, got, valid := checkAgainstReference(t, text, rng)
		if !valid {
			continue
		}
		if earlier, ok := seen[got]; ok {
			require.Equal(t, earlier, value, text)
		}
		seen[got] = value
	}
	assert.Greater(t, len(seen), 1000)
}

func TestEveryByteOfALargeObjectCounts(t *testing.T) {
	text := `{"a":{"b":"` + strings.Repeat("1", 600) + `","c":[1,{"d":11}]},"e":1}`
	seen := map[string]bool{}
	for i := range len(text) {
		if text[i] == '1' {
			got, err := form(text[:i] + "2" + text[i+1:])
			require.NoError(t, err)
			seen[got] = true
		}
	}
	assert.Len(t, seen, strings.Count(text, "1"))
}

func TestWideObjectWithANameTwice(t *testing.T) {
	for _, width := range []int{2, 15, 16, 17, 500} {
		_, err := form(`{` + members(width) + `"m1":0}`)
		assert.EqualError(t, err, `it has the member "m1" twice in one object`)
	}
}

func members(n int) string {
	var b strings.Builder
	for i := n; i > 0; i-- {
		fmt.Fprintf(&b, `"m%d":0,`, i)
	}
	return b.String()
}

func TestAppendNumber(t *testing.T) {
	for text, want := range map[string]string{
		"3.0": "3", "30e-1": "3", "-0.0": "0", "1.50": "1.5", "-12e-4": "-0.0012", "0.5": "0.5", "1E+3": "1000",
		"1e20": "100000000000000000000", "1000000000000000000000": "1e21", "1e-21": "0.000000000000000000001", "1.5e-22": "15e-23",
		"9007199254740993.000":     "9007199254740993",
		"10e9999999999999999999":   "1e10000000000000000000",
		"0.1e1000000000000000000":  "1e999999999999999999",
		"10e-1000000000000000000":  "1e-999999999999999999",
		"1e0000000000000000000002": "100",
	} {
		got, ok := canon.AppendNumber([]byte("="), []byte(text), 20)
		assert.True(t, ok, text)
		assert.Equal(t, "="+want, string(got), text)
	}
}

func TestPlan(t *testing.T) {
	var plan canon.Plan
	id, key, absent := plan.Lift("id"), plan.Lift("data", "key"), plan.Lift("data", "list", "key")
	data := plan.Subject("data")
	require.Equal(t, key, plan.Lift("data", "key"))

	var s canon.Scanner
	require.NoError(t, s.Scan([]byte(`{"data": {"key": 1.0, "list": [{"key": 2}]}, "\u0069d": "x"}`), &plan, 4))
	assert.Equal(t, `"x"`, string(s.Found(id)))
	assert.Equal(t, `1.0`, string(s.Found(key)))
	assert.Equal(t, `{"key": 1.0, "list": [{"key": 2}]}`, string(s.Found(data)))
	assert.Nil(t, s.Found(absent))
	want, _ := form(`{"list":[{"key":2}]}`)
	assert.Equal(t, want, string(s.Form()))

	require.NoError(t, s.Scan([]byte(`{"id":1,"other":2}`), &plan, 4))
	assert.Nil(t, s.Found(key), "nothing is left of the last scan")
	want, _ = form(`{"other":2}`)
	assert.Equal(t, want, string(s.Form()))

	assert.ErrorContains(t, s.Scan([]byte(`{"id":1,"id":2}`), &plan, 4), "twice")
}

// Quadratic work would take minutes on each of these.
func TestExtremeShapesAreQuickAndSmall(t *testing.T) {
	const size = 4 << 20
	for name, text := range map[string]string{
		"wide":          `{` + members(size/12) + `"z":0}`,
		"deep":          strings.Repeat(`{"z":0,"a":[`, 4999) + `"` + strings.Repeat("x", size) + `"` + strings.Repeat(`]}`, 4999),
		"long exponent": `10e` + strings.Repeat("9", size),
		"long fraction": `0.` + strings.Repeat("0", size) + `1`,
		"big exponents": `[` + strings.Repeat(`1e999999999,`, size/12) + `0]`,
		"escapes":       `"` + strings.Repeat(`\ud800`, size/6) + `"`,
	} {
		start := time.Now()
		got, err := form(text)
		require.NoError(t, err, name)
		assert.Less(t, len(got), 2*len(text), name)
		assert.Less(t, time.Since(start), 15*time.Second, name)
	}
}
