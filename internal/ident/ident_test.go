package ident_test

import (
	"encoding/hex"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/internal/ident"
)

// A change to one of these would make a stored database's events new.
func TestStoredIDsNeverChange(t *testing.T) {
	id, stream := ident.Event(7, "E1"), ident.Stream(7, "A", "P")
	for want, got := range map[string]ident.ID{
		"f3b758c6b79c91be0318041842614674": id,
		"3836acc595c50cc9e0f8a47666da6d66": stream,
		"6cb3274fdb77011e8a90273c0aa34468": ident.Line(stream, "P"),
		"6d03d8d24a0ffe40f0e0399a13795f4c": ident.Variant(id, event.Fingerprint{1}),
		"590be7ef1b23f74e4c12192f2ef99a4e": ident.Token(7, "A", "k"),
		"1d3fe2d1bb3ae3300d474aee2f7a7223": ident.Record(7, &event.Record{Topic: "t", Partition: 1, Offset: 2, Timestamp: time.UnixMilli(3), Value: []byte("{")}),
	} {
		assert.Equal(t, want, hex.EncodeToString(got[:]))
	}
}

func TestSortedAgreesWithASort(t *testing.T) {
	for _, count := range []int{1, 2, 3, 1000} {
		var ids []ident.ID
		for n := range count {
			ids = append(ids, ident.Event(1, strconv.Itoa(n%700)))
		}
		assert.Equal(t, slices.SortedFunc(slices.Values(ids), ident.Compare), ident.Sorted(ids, ident.Itself))
	}
}
