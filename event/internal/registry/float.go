package registry

import (
	"math"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// Float writes a float of 32 or 64 bits with the fewest digits that identify it.
// Those that JSON has no number for become "NaN", "Infinity" and "-Infinity".
func Float(out *jsontext.Encoder, f float64, bits int) error {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return out.WriteToken(jsontext.String(nonFinite[strconv.FormatFloat(f, 'g', -1, bits)]))
	}
	return out.WriteValue(strconv.AppendFloat(nil, f, 'g', -1, bits))
}

var nonFinite = map[string]string{"NaN": "NaN", "+Inf": "Infinity", "-Inf": "-Infinity"}
