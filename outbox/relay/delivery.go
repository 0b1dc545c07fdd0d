package relay

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/holdfast/holdfast/internal/outboxdb"
)

// waveBytes keeps what is produced at once below Kafka's default limit for a batch.
const waveBytes = 900_000

// delivery is the sending of one batch.
type delivery struct {
	producer     *producer
	acknowledged []int64
	refused      []refusal
	stopped      map[string]bool // the keys of the refused
}

type refusal struct {
	message outboxdb.Message
	err     error
}

// send sends messages in order, and returns any trouble that is not a message's fault.
//
// Kafka refuses whole record batches, so a refusal is believed only of a message that
// went alone. Halving what failed finds that message, and gets its neighbours through.
func (d *delivery) send(ctx context.Context, messages []outboxdb.Message) error {
	messages = slices.DeleteFunc(messages, func(m outboxdb.Message) bool { return d.stopped[string(m.Key)] })
	if len(messages) > 1 && size(messages) > waveBytes {
		return d.sendHalves(ctx, messages)
	}
	var failed []outboxdb.Message
	var trouble error
	for i, err := range d.producer.produce(ctx, messages) {
		switch m := messages[i]; {
		case err == nil:
			d.acknowledged = append(d.acknowledged, m.Position)
		case errors.Is(err, errPostponed):
			failed = append(failed, m)
		case !isRefusal(err):
			trouble = err
		case len(messages) > 1:
			failed = append(failed, m)
		default:
			d.refused = append(d.refused, refusal{m, err})
			d.stopped[string(m.Key)] = len(m.Key) > 0
		}
	}
	if trouble != nil || len(failed) == 0 {
		return trouble
	}
	return d.sendHalves(ctx, failed)
}

func (d *delivery) sendHalves(ctx context.Context, messages []outboxdb.Message) error {
	half := len(messages) / 2
	if err := d.send(ctx, messages[:half]); err != nil {
		return err
	}
	return d.send(ctx, messages[half:])
}

func size(messages []outboxdb.Message) (bytes int) {
	const framing = 16
	for _, m := range messages {
		bytes += m.Size + framing
	}
	return bytes
}

// isRefusal reports whether Kafka objects to what was sent. Anything else, a missing
// permission too, would hit every message alike, and is waited out.
func isRefusal(err error) bool {
	return errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge) || errors.Is(err, kerr.InvalidRecord)
}
