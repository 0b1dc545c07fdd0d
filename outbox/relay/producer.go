package relay

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/holdfast/holdfast/internal/outboxdb"
	"github.com/holdfast/holdfast/internal/pace"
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
		kgo.RecordPartitioner(kgo.StickyKeyPartitioner(nil)), // as Java's client does
		kgo.ProducerLinger(linger),
		// The client must never fail or block on one record and go on with the next.
		kgo.ProducerBatchMaxBytes(2 * outboxdb.MaxSize),
		kgo.BrokerMaxWriteBytes(3 * outboxdb.MaxSize),
		kgo.MaxBufferedRecords(math.MaxInt32),
		kgo.MaxBufferedBytes(0),
		kgo.RecordDeliveryTimeout(0),
		kgo.RecordRetries(math.MaxInt32),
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
// produce is a prefix. As a rule it is one batch, which is taken or refused whole. If
// a stall splits it, the broker checks the batches' sequence (unless it has forgotten
// an idle producer), and the client fails all that it has buffered behind a refused one.
type producer struct {
	client *kgo.Client
	close  func()
	topic  string
	// placing holds back Kafka's answers until a call's records are all in their
	// partitions' buffers. One that got there after an earlier one had failed would
	// overtake it. A new client places them later than Produce returns.
	placing  sync.Mutex
	unplaced atomic.Int64
	placed   pace.Signal
	// warm says that the client knows the partitions. Until then, placing needs answers.
	warm atomic.Bool
}

// OnProduceRecordPartitioned implements kgo.HookProduceRecordPartitioned.
func (p *producer) OnProduceRecordPartitioned(*kgo.Record, int32) {
	p.warm.Store(true)
	if p.unplaced.Add(-1) == 0 {
		p.placed.Raise()
	}
}

// OnBrokerRead implements kgo.HookBrokerRead, which runs before an answer is acted on.
func (p *producer) OnBrokerRead(kgo.BrokerMetadata, int16, int, time.Duration, time.Duration, error) {
	if p.warm.Load() {
		p.placing.Lock()
		defer p.placing.Unlock()
	}
}

// connect returns a producer once the topic is known to exist, so that no batch is
// loaded in vain. A broker that creates topics on demand is allowed to.
func connect(ctx context.Context, options []kgo.Opt, topic string) (*producer, error) {
	p := &producer{topic: topic, placed: pace.NewSignal()}
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	client, err := kgo.NewClient(slices.Concat(producerOptions(options), []kgo.Opt{kgo.WithHooks(p), kgo.WithContext(life)})...)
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

// produce returns each message's outcome. If Kafka is too slow, or a record fails
// before all are placed, it closes the client: the only way to give up on the rest.
func (p *producer) produce(ctx context.Context, messages []outboxdb.Message) []error {
	if len(messages) == 0 {
		return nil
	}
	if p.client.Context().Err() != nil { // the call before gave up
		return slices.Repeat([]error{errTimeout}, len(messages))
	}
	outcomes := make([]error, len(messages))
	ctx, cancel := context.WithTimeoutCause(ctx, kafkaTimeout, errTimeout)
	defer cancel()
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	var unanswered sync.WaitGroup
	unanswered.Add(len(messages))

	p.placing.Lock()
	p.unplaced.Store(int64(len(messages)))
	for i, m := range messages {
		p.client.Produce(context.Background(), p.record(m), func(_ *kgo.Record, err error) {
			if err != nil && p.unplaced.Load() > 0 {
				giveUp(err)
			}
			if err != nil && ctx.Err() != nil {
				err = context.Cause(ctx)
			}
			outcomes[i] = err
			unanswered.Done()
		})
	}
	select {
	case <-p.placed:
	case <-ctx.Done():
	}
	p.placing.Unlock()

	if ctx.Err() != nil || p.client.Flush(ctx) != nil {
		p.close()
	}
	unanswered.Wait()
	return outcomes
}

func (p *producer) record(m outboxdb.Message) *kgo.Record {
	r := &kgo.Record{Topic: p.topic, Key: m.Key, Value: m.Value}
	for i := 0; i+1 < len(m.Headers); i += 2 {
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: string(m.Headers[i]), Value: m.Headers[i+1]})
	}
	return r
}
