package relay

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/holdfast/holdfast/internal/outboxdb"
)

const (
	kafkaTimeout = 10 * time.Second
	// linger gathers a call's records into one batch for each partition, and the call's
	// flush cuts it short. ManualFlushing would hang if that flush came a moment before
	// a new client lists its partitions.
	linger = time.Second
)

var (
	errNoTopic = errors.New("the topic does not exist, and its messages wait until it is created")
	errTimeout = fmt.Errorf("no acknowledgement from Kafka within %s", kafkaTimeout)
	// errPostponed is nobody's fault: the message has yet to be sent.
	errPostponed = errors.New("postponed")
)

// producerOptions puts the user's options between our defaults and what order rests on.
// Each client needs its own: kgo.NewClient writes to the list of codecs.
func producerOptions(user []kgo.Opt) []kgo.Opt {
	defaults := []kgo.Opt{
		kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.MetadataMinAge(250 * time.Millisecond), // or a moved leader may cost the whole lease
	}
	return slices.Concat(defaults, user, []kgo.Opt{
		kgo.RequiredAcks(kgo.AllISRAcks()),
		kgo.ProducerLinger(linger),
		// The client must never fail or block on one record and go on with the next.
		kgo.ProducerBatchMaxBytes(2 * outboxdb.MaxSize),
		kgo.BrokerMaxWriteBytes(3 * outboxdb.MaxSize),
		kgo.MaxBufferedRecords(math.MaxInt32),
		kgo.MaxBufferedBytes(0),
		kgo.RecordDeliveryTimeout(0),
	})
}

func checkOptions(options []kgo.Opt) error {
	client, err := kgo.NewClient(producerOptions(options)...)
	if err != nil {
		return err
	}
	defer client.Close()
	switch {
	case client.OptValue(kgo.DisableIdempotentWrite) == true, client.OptValue(kgo.ManualFlushing) == true:
		return errors.New("the relay can't keep order with DisableIdempotentWrite or ManualFlushing")
	case client.OptValue(kgo.DefaultProduceTopicAlways) == true:
		return errors.New("with DefaultProduceTopicAlways, messages would go to another topic than their own")
	case client.OptValue(kgo.TransactionalID) != "":
		return errors.New("the relay uses no Kafka transactions, and could send nothing with a TransactionalID")
	case client.OptValue(kgo.ConsumerGroup) != "":
		return errors.New("with ConsumerGroup, the relay would take that group's partitions and never read them")
	}
	return nil
}

// producer writes to one topic. In each partition, what Kafka takes of a call to
// produce is a prefix: see partitioner.
type producer struct {
	client      *kgo.Client
	close       func()
	topic       string
	partitioner *partitioner
}

// connect returns a producer once the topic is known to exist, so that no batch is
// loaded in vain. A broker that creates topics on demand is allowed to.
func connect(ctx context.Context, options []kgo.Opt, topic string) (*producer, error) {
	p := &producer{topic: topic, partitioner: newPartitioner(topic)}
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	client, err := kgo.NewClient(append(producerOptions(options), kgo.RecordPartitioner(p.partitioner), kgo.WithContext(life))...)
	if err != nil {
		end()
		return nil, err
	}
	p.client, p.close = client, sync.OnceFunc(func() { end(); client.Close() })
	if err := p.findTopic(ctx); err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func (p *producer) findTopic(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, kafkaTimeout/2)
	defer cancel()
	request := kmsg.NewPtrMetadataRequest()
	request.Topics, request.AllowAutoTopicCreation = []kmsg.MetadataRequestTopic{{Topic: &p.topic}}, true
	response, err := request.RequestWith(ctx, p.client)
	if err != nil {
		return fmt.Errorf("reaching Kafka: %w", err)
	}
	for _, topic := range response.Topics {
		err = kerr.ErrorForCode(topic.ErrorCode)
	}
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return errNoTopic
	}
	return err
}

// produce returns each message's outcome. If Kafka is too slow it closes the client,
// which is the only way to give up on records in flight.
func (p *producer) produce(ctx context.Context, messages []outboxdb.Message) []error {
	if p.client.Context().Err() != nil { // the call before finished just as it timed out
		return slices.Repeat([]error{errTimeout}, len(messages))
	}
	ctx, cancel := context.WithTimeoutCause(ctx, kafkaTimeout, errTimeout)
	defer cancel()
	records, outcomes := make([]*kgo.Record, len(messages)), make([]error, len(messages))
	for i, m := range messages {
		records[i] = p.record(m)
	}
	p.partitioner.begin(records)

	var unanswered sync.WaitGroup
	unanswered.Add(len(records))
	for i, r := range records {
		p.client.Produce(context.Background(), r, func(_ *kgo.Record, err error) {
			if err != nil && ctx.Err() != nil {
				err = context.Cause(ctx)
			}
			outcomes[i] = err
			unanswered.Done()
		})
	}
	if p.client.Flush(ctx) != nil {
		p.close()
	}
	unanswered.Wait()
	for i, r := range records {
		if p.partitioner.postponed[r] {
			outcomes[i] = errPostponed
		}
	}
	return outcomes
}

func (p *producer) record(m outboxdb.Message) *kgo.Record {
	r := &kgo.Record{Topic: p.topic, Key: m.Key, Value: m.Value}
	for i := 0; i+1 < len(m.Headers); i += 2 {
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: string(m.Headers[i]), Value: m.Headers[i+1]})
	}
	return r
}
