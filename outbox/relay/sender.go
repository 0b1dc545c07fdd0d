package relay

import (
	"context"
	"errors"
	"time"

	"github.com/holdfast/holdfast/internal/fault"
	"github.com/holdfast/holdfast/internal/outboxdb"
	"github.com/holdfast/holdfast/internal/pace"
)

const (
	// A hint comes before its commit, so the sender looks after soon, and then at
	// doubling intervals up to lastLook.
	soon     = 500 * time.Microsecond
	lastLook = 250 * time.Millisecond
	// maxGather is how long messages gather under a steady stream of hints.
	maxGather = 20 * time.Millisecond
	// retireAfter ends the sender of a quiet topic, and its connections.
	retireAfter = 5 * time.Minute
	// grace lets a batch finish at shutdown, so that it isn't sent again.
	grace = 3 * time.Second
)

// sender sends one topic's messages.
type sender struct {
	*Relay
	topic    string
	hint     pace.Signal
	producer *producer // nil until it is needed, and after trouble
}

// run returns when ctx ends or the topic has long been quiet.
func (s *sender) run(ctx context.Context) {
	defer s.disconnect()
	var backoff pace.Backoff
	var gather time.Duration
	for look := soon; ; {
		select {
		case <-ctx.Done():
			return
		case <-s.hint:
			gather, look = min(gather+soon, maxGather), soon
			pace.Sleep(ctx, gather, nil)
		case <-time.After(look):
			if look == retireAfter {
				return
			}
			if gather, look = 0, 2*look; look > lastLook {
				look = retireAfter
			}
		}
		sent, err := s.drain(ctx)
		s.health.set(ctx, "topic "+s.topic, err)
		if err != nil {
			s.disconnect()
			backoff.Wait(ctx)
			s.hint.Raise()
			continue
		}
		backoff.Reset()
		if sent > 0 {
			look = soon // another relay may have left a message to us while we had the lease
		}
		if sent == 1 {
			gather = 0 // waiting gathered nothing
		}
	}
}

// drain sends batches while they are full, unless another relay has the topic.
func (s *sender) drain(ctx context.Context) (sent int, err error) {
	work, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })()

	claimed, err := s.queue.Claim(ctx, s.topic)
	if !claimed || err != nil {
		return 0, err
	}
	defer s.queue.Release(work, s.topic) //nolint:errcheck // the lease expires by itself
	if s.producer == nil {
		if s.producer, err = connect(ctx, s.config.Kafka, s.topic); err != nil {
			return 0, err
		}
	}
	for claimed && err == nil && ctx.Err() == nil {
		var count int
		count, claimed, err = s.sendBatch(work)
		if sent += count; claimed && err == nil {
			claimed, err = s.queue.Claim(work, s.topic)
		}
	}
	return sent, err
}

// sendBatch sends the front of the queue, and stores what became of it.
func (s *sender) sendBatch(ctx context.Context) (sent int, more bool, err error) {
	s.batches <- struct{}{}
	defer func() { <-s.batches }()
	batch, err := s.queue.Load(ctx, s.topic)
	if err != nil {
		return 0, false, err
	}
	d := delivery{producer: s.producer, stopped: map[string]bool{}}
	trouble := d.send(ctx, batch.Messages)
	s.metrics.countSent(ctx, s.topic, len(d.acknowledged))

	errs := []error{trouble, s.queue.Delete(ctx, s.topic, d.acknowledged), s.queue.Hold(ctx, s.topic, batch.Stopped)}
	for _, r := range d.refused {
		errs = append(errs, s.refuse(ctx, r.message, r.err))
	}
	return len(d.acknowledged), batch.Full || len(d.refused) > 0, errors.Join(errs...)
}

func (s *sender) refuse(ctx context.Context, m outboxdb.Message, cause error) error {
	reason := fault.Detail(cause)
	s.config.Logger.Error("Kafka refused a message, and its key waits: see holdfast outbox list",
		"topic", s.topic, "key", string(m.Key), "bytes", m.Size, "reason", reason)
	return s.queue.Refuse(ctx, s.topic, m.Position, reason)
}

// disconnect drops the client with all that it has buffered and believes, such as
// the id of a topic that has since been recreated.
func (s *sender) disconnect() {
	if s.producer != nil {
		s.producer.close()
		s.producer = nil
	}
}
