package inbox

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/maphash"
	"math"
	"sync/atomic"
	"time"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/internal/fault"
	"github.com/holdfast/holdfast/internal/ident"
	"github.com/holdfast/holdfast/internal/order"
	"github.com/holdfast/holdfast/internal/spec"
)

// Item is a piece of work for a lane: a decoded record, or a stream that is due.
type Item struct {
	// A large batch outgrows the processor's cache, so what each of its passes needs comes first.
	stored  *stored  // set unless the item is a fresh delivery
	problem *problem // why the record has no usable event
	handler *spec.Handler
	route   uint32
	size    int32

	id, stream  ident.ID
	fingerprint event.Fingerprint
	receivedAt  time.Time
	record      event.Record
	failures    []failure // seen in transactions that were rolled back
	envelope    event.Envelope
}

type problem struct {
	reason order.Reason
	detail string
}

// stored is what an item that comes from the database has besides.
type stored struct {
	// wake says that the item is a stream that is due, and has no record.
	wake bool
	// row is the pending row that an operator has recalled.
	row ident.ID
	// caution is inherited from the item whose release this one continues.
	caution caution
	starved *string
}

func (it *Item) wakes() bool    { return it.stored != nil && it.stored.wake }
func (it *Item) recalled() bool { return it.stored != nil && !it.stored.wake }

func (it *Item) kind() spec.Kind {
	return spec.Kind{Type: it.envelope.Type, Version: it.envelope.Version}
}

// Route is equal for items that must go through the same lane, in order.
func (it *Item) Route() uint32 { return it.route }

// Subject is equal for items from [Inbox.Due] that stand for the same work.
func (it *Item) Subject() [16]byte {
	if it.recalled() {
		return it.stored.row
	}
	return it.stream
}

// Size estimates the memory that the item holds.
func (it *Item) Size() int {
	const overhead, huge = 560, 1 << 20
	if it.size > huge { // storing it takes a second copy
		return 2 * int(it.size)
	}
	return overhead + int(it.size)
}

func recordSize(r *event.Record) int {
	size := len(r.Key) + len(r.Value)
	for _, header := range r.Headers {
		size += 40 + len(header.Key) + len(header.Value)
	}
	return size
}

func routeOf(id ident.ID) uint32 { return binary.BigEndian.Uint32(id[12:]) }

var routeSeed = maphash.MakeSeed()

// Decode makes an item of a record. A record without a usable event gives an item
// too, which will be parked; a tombstone gives nil. The only error is a decoder's
// passing trouble. The item has its own copy of the record.
func (in *Inbox) Decode(ctx context.Context, record event.Record, receivedAt time.Time) (*Item, error) {
	var items [1]*Item
	_, err := in.DecodeAll(ctx, items[:], []event.Record{record}, receivedAt, 1)
	return items[0], err
}

// DecodeAll is [Inbox.Decode] for many records, whose items will be dealt to that many
// lanes by the remainder of their routes. It says how many it has done before an error.
func (in *Inbox) DecodeAll(ctx context.Context, into []*Item, records []event.Record, receivedAt time.Time, lanes int) (int, error) {
	packs, it := make([]pack, lanes), new(Item)
	for i := range records {
		*it = Item{record: records[i], receivedAt: receivedAt, size: int32(recordSize(&records[i]))}
		switch err := in.identify(ctx, it); {
		case errors.Is(err, event.ErrTombstone):
			in.telemetry.countTombstone(ctx)
		case err != nil:
			return i, err
		default:
			into[i] = packs[it.route%uint32(lanes)].keep(it, (len(records)-1-i)/lanes)
		}
	}
	return len(records), nil
}

// identify fills in an item from its record.
func (in *Inbox) identify(ctx context.Context, it *Item) error {
	rules := &in.consumer.Rules
	var err error
	it.envelope, it.fingerprint, err = event.Read(ctx, in.consumer.Decoder, &it.record, in.settings.Records)
	if err == nil {
		err = in.checkPlace(&it.envelope)
	}
	switch {
	case err == nil, rules.Contract == order.Independent && errors.Is(err, event.ErrPlace):
	case errors.Is(err, event.ErrTombstone), errors.Is(err, event.ErrUnavailable):
		return err
	default:
		it.problem = &problem{order.Malformed, fault.Detail(err)}
		if errors.Is(err, event.ErrTooLarge) {
			it.problem.reason = order.TooLarge
		}
		it.id, it.fingerprint = ident.Record(in.id, &it.record), event.Fingerprint{}
		it.route = routeOf(it.id)
		return nil
	}

	it.id, it.handler = ident.Event(in.id, it.envelope.ID), in.consumer.Handlers[it.kind()]
	if rules.Contract == order.Independent {
		it.stream = it.id // each event is alone in its stream
	} else {
		origin := in.originOf(&it.envelope)
		it.stream, it.envelope.Key, it.envelope.Producer = origin.stream, origin.key, origin.producer
	}
	it.route = routeOf(it.stream)
	if rules.Contract == order.Independent && it.envelope.Key != "" {
		it.route = uint32(maphash.String(routeSeed, it.envelope.Key)) // so that lanes don't contend for a key's rows
	}
	return nil
}

// origin is a key and a producer, with their stream.
type origin struct {
	key, producer string
	stream        ident.ID
}

// originSlot has the hash of the last key that fell into it, and that key's origin if it came twice running.
type originSlot struct {
	hash   atomic.Uint64
	origin atomic.Pointer[origin]
}

// originOf remembers the origins of busy keys. That spares a digest, and lets a key's
// events share their strings, which then compare without being read.
func (in *Inbox) originOf(e *event.Envelope) origin {
	hash := maphash.String(routeSeed, e.Key)
	slot := &in.origins[hash%uint64(len(in.origins))]
	busy := slot.hash.Swap(hash) == hash
	if o := slot.origin.Load(); busy && o != nil && o.key == e.Key && o.producer == e.Producer {
		return *o
	}
	key, producer := in.consumer.Rules.Stream(e.Key, e.Producer)
	o := origin{e.Key, e.Producer, ident.Stream(in.id, key, producer)}
	if busy && len(e.ID)+len(e.Key)+len(e.Producer) <= 512 { // it would keep them in memory
		slot.origin.Store(new(o))
	}
	return o
}

// checkPlace checks that the event says what the consumer's order needs.
func (in *Inbox) checkPlace(e *event.Envelope) error {
	rules := in.consumer.Rules
	switch sequence := e.Sequence.Value; {
	case rules.Contract == order.Independent:
	case rules.Scope == order.PerKey && e.Key == "":
		return in.lacks("key")
	case rules.Scope == order.PerProducer && e.Producer == "":
		return in.lacks("producer")
	case e.Producer == "" && rules.Producers != order.Shared && in.where("producer") != "":
		return in.lacks("producer") // it would otherwise take the key from its real producer
	case !rules.Numbered():
	case !e.Sequence.Valid:
		return in.lacks("sequence")
	case sequence < rules.First || sequence == math.MaxInt64:
		return fmt.Errorf("sequence %d is out of range: this consumer's numbers start at %d", sequence, rules.First)
	case rules.Contract == order.Chained && e.Previous.Valid && e.Previous.Value >= sequence:
		return fmt.Errorf("sequence %d names %d as its predecessor, which is not lower", sequence, e.Previous.Value)
	}
	return nil
}

func (in *Inbox) where(field string) string {
	location, _ := in.consumer.Where(field)
	return location
}

func (in *Inbox) lacks(field string) error {
	if where := in.where(field); where != "" {
		return fmt.Errorf("the event has no %s at %s", field, where)
	}
	return fmt.Errorf("the event has no %s", field)
}
