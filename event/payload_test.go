package event_test

import (
	"encoding/json"
	"math/big"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/event"
)

type (
	orderNo string
	line    struct{ N uint8 }
	order   struct {
		No     orderNo `json:"order_no"`
		Count  int64
		Max    uint64
		Price  float64
		Opt    *int
		Quoted int `json:",string"`
		Lines  []line
		ByID   map[int]string
		Big    *big.Int
		Exact  json.Number
		At     time.Time
		Wait   time.Duration
		Blob   []byte
		Paid   bool
	}
)

func unmarshal(payload string, into any) error {
	return (&event.Envelope{Payload: []byte(payload)}).UnmarshalPayload(into)
}

func TestEqualContentUnmarshalsAlike(t *testing.T) {
	huge, _ := new(big.Int).SetString("1000000000000000000000000000000", 10)
	for _, c := range []struct {
		want     order
		payloads []string
	}{
		{order{}, []string{``, `null`, `{}`, `{"count":null,"opt":null}`, `{"max":-0.0}`, `{"orderno":"not order_no"}`}},
		{order{Count: 3}, []string{
			`{"count":3}`, `{"COUNT":3.0}`, `{"count":3e0}`, `{"count":30e-1}`, `{"count":"3"}`, `{"count":"3.0"}`, `{"count":"003"}`,
			`{"note":"\u0000\ud800","count":3}`, `{"\ud800":1,"\ud801":{"x":1e999999999},"count":3}`,
		}},
		{order{Count: 9007199254740993, Max: 1<<64 - 1}, []string{
			`{"count":9007199254740993,"max":18446744073709551615}`, `{"count":9007199254740993.0,"max":"1.8446744073709551615e19"}`,
		}},
		{order{No: "17"}, []string{`{"order_no":"17"}`, `{"order_no":17}`, `{"order_no":1.70e1}`}},
		{order{No: "😀\x00"}, []string{`{"order_no":"😀\u0000"}`, `{"order_no":"\ud83d\ude00\u0000","count":0.0}`}},
		{order{Price: 1.5, Exact: "2.5"}, []string{`{"price":1.5,"exact":2.50}`, `{"price":"1.50","exact":25e-1}`}},
		{order{Opt: new(2), Quoted: 4, Big: huge}, []string{
			`{"opt":2,"quoted":"4","big":1000000000000000000000000000000}`, `{"opt":2.0,"quoted":4,"big":1e30}`,
		}},
		{order{Lines: []line{{1}, {2}}, ByID: map[int]string{1: "a", 2: "5"}}, []string{
			`{"lines":[{"n":1},{"n":2}],"byid":{"1":"a","2":"5"}}`, `{"lines":[{"n":1},{"n":2.0}],"byid":{"1":"a","2":5}}`,
			`{"byid":{"1":"a","2":5},"lines":[{"n":1},{"n":2}]}`,
		}},
		{order{At: time.Unix(0, 0).UTC(), Wait: 5, Blob: []byte("hi"), Paid: true}, []string{
			`{"at":"1970-01-01T00:00:00Z","wait":5,"blob":"aGk=","paid":true}`, `{"wait":5.0,"at":"1970-01-01T00:00:00Z","blob":"aGk=","paid":true}`,
		}},
	} {
		for _, payload := range c.payloads {
			var got order
			require.NoError(t, unmarshal(payload, &got), payload)
			assert.Equal(t, c.want, got, payload)
		}
	}
}

func TestOpenTypesKeepEveryDigit(t *testing.T) {
	want := map[string]any{"n": json.Number("9007199254740993"), "list": []any{json.Number("3"), "3", true, nil}}
	for _, payload := range []string{`{"n":9007199254740993,"list":[3,"3",true,null]}`, `{"list":[3.0,"3",true,null],"n":9.007199254740993e15}`} {
		var whole any
		require.NoError(t, unmarshal(payload, &whole))
		assert.Equal(t, want, whole)

		type node struct {
			Next *node
			N    any
		}
		var part node
		require.NoError(t, unmarshal(payload, &part))
		assert.Equal(t, want["n"], part.N)
	}
}

func TestRawMessageKeepsItsText(t *testing.T) {
	var got struct{ Raw json.RawMessage }
	require.NoError(t, unmarshal(`{"raw":{"a": 1.50}}`, &got))
	assert.Equal(t, `{"a": 1.50}`, string(got.Raw))
}

func TestPayloadErrorsNameTheMember(t *testing.T) {
	for payload, want := range map[string]string{
		`{"count":1.5}`:                 `the payload's member "count" is 1.5, which does not fit the type int64`,
		`{"count":"many"}`:              `the payload's member "count" is "many", which does not fit the type int64`,
		`{"count":9223372036854775808}`: `the payload's member "count" is 9223372036854775808, which does not fit the type int64`,
		`{"count":1e999999999}`:         `the payload's member "count" is 1e999999999, which does not fit the type int64`,
		`{"count":{}}`:                  `the payload's member "count" is an object, which does not fit the type int64`,
		`{"max":-1}`:                    `the payload's member "max" is -1, which does not fit the type uint64`,
		`{"price":"NaN"}`:               `the payload's member "price" is "NaN", which does not fit the type float64`,
		`{"paid":1}`:                    `the payload's member "paid" is a number, which does not fit the type bool`,
		`{"lines":[{"n":1},{"n":256}]}`: `the payload's member "lines.1.n" is 256, which does not fit the type uint8`,
		`{"order_no":"\ud800"}`:         `the payload's member "order_no" is a string, which does not fit the type event_test.orderNo: it has a lone surrogate`,
		`{"count":1,"Count":2}`:         `the payload's member "Count" matches the same field as another member`,
		`[1]`:                           `the payload is an array, which does not fit the type event_test.order`,
	} {
		assert.EqualError(t, unmarshal(payload, new(order)), want)
	}
	assert.ErrorContains(t, unmarshal(`{"count":`, new(order)), "the payload is not usable JSON")
	assert.ErrorContains(t, unmarshal(`{}`, order{}), "needs a non-nil pointer")
}
