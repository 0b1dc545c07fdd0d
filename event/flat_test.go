package event

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/canon"
)

type flatSample struct {
	Count int64  `json:"count"`
	Small *int8  `json:"small_one,omitempty"`
	Kind  string `json:",omitzero"`
	OK    *bool
}

func FuzzFlat(f *testing.F) {
	for _, payload := range []string{
		`{"count":-3,"small_one":127,"KIND":"é","ok":false,"other":1.5e3,"more":"x"}`, ` { "Count" : 3.0 , "ok" : null } `,
		`{"small_one":128}`, `{"smallone":1,"small-one":2}`, `{"count":1,"COUNT":2}`, `{"kind":"a\"b"}`, `{"kind":7}`, `{"count":"7"}`,
		`{"\u212aind":"x"}`, "{\"\u212aind\":\"x\"}", `{"count":9223372036854775808}`, `{"count":1.5}`, `{"count":true}`, `{"ok":"true"}`,
		`{"other":{"count":1}}`, `{"other":["}"],"count":2}`, `{}`, `[]`, `null`,
	} {
		f.Add(payload)
	}
	f.Fuzz(func(t *testing.T, payload string) {
		var quick, library flatSample
		stored := unmarshalFlat([]byte(payload), reflect.ValueOf(&quick).Elem())
		if stored && new(canon.Scanner).Scan([]byte(payload), nil, defaultMaxDepth) == nil {
			require.NoError(t, unmarshalLeniently([]byte(payload), &library))
			require.Equal(t, library, quick)
		}
	})
}

func TestAPlainPayloadNeedsNoLibrary(t *testing.T) {
	var got flatSample
	require.True(t, unmarshalFlat([]byte(`{"id":"A","count":3,"kind":"k"}`), reflect.ValueOf(&got).Elem()))
	require.Equal(t, flatSample{Count: 3, Kind: "k"}, got)
}
