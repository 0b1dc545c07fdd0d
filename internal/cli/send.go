package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast/holdfast/internal/settings"
)

// sent is what the command send prints.
type sent struct {
	Topic  string `json:"topic"`
	Events int    `json:"events"`
	DryRun bool   `json:"dry_run"`
	// Records are listed only in a dry run.
	Records []outgoing `json:"records,omitempty"`
}

func (a *app) sendCommand() *cobra.Command {
	var result sent
	var reader eventReader
	cmd := &cobra.Command{
		Use: "send [FILE...]", Short: "Publish events from JSON files or standard input",
		Long: "Publishes events to Kafka, in order. It needs KAFKA_BROKERS, and no database.\n\n" +
			"A file holds JSON Lines, an array, or objects one after another, in UTF-8 or UTF-16.\n" +
			"All are checked first: a bad one is named, and nothing is sent.\n\n" +
			"A record's key is the member at --key-path. Without that flag it is the payload's X_id, if the\n" +
			"payload also has X_sequence. Events without a key share one partition, which keeps their order.",
		Example: "  holdfast send --topic stock.events events.jsonl\n  holdfast send --topic orders --key-path orderNo < orders.json",
		RunE: func(cmd *cobra.Command, files []string) error {
			records, err := readFiles(cmd, reader, files)
			if err != nil {
				return usage("%w\nnothing was sent", err)
			}
			result.Events = len(records)
			if result.DryRun {
				result.Records = records
			} else if result.Topic, err = produce(cmd.Context(), result.Topic, records); err != nil {
				return err
			}
			return a.print(cmd, &result, result.print)
		},
	}
	cmd.Flags().StringVar(&result.Topic, "topic", "", "the topic (default: KAFKA_TOPICS, if that names one)")
	cmd.Flags().StringVar(&reader.keyPath, "key-path", "", "the member that gives the record's key, such as payload.order_id")
	cmd.Flags().BoolVar(&reader.anyEnvelope, "any-envelope", false, "don't check events that look like the default envelope against it")
	cmd.Flags().BoolVar(&result.DryRun, "dry-run", false, "print the records, and send nothing")
	return cmd
}

func (s *sent) print(p *printer) {
	if !s.DryRun {
		p.line("Sent %s to %s.", count(s.Events, "event"), s.Topic)
		return
	}
	p.row("KEY", "VALUE")
	for _, r := range s.Records {
		p.row(r.Key, string(r.Value))
	}
	p.line("Would send %s.", count(s.Events, "event"))
}

func readFiles(cmd *cobra.Command, reader eventReader, names []string) (all []outgoing, err error) {
	if len(names) == 0 {
		names = []string{"-"}
	}
	for _, name := range names {
		input := cmd.InOrStdin()
		if name == "-" {
			name = "standard input"
		} else {
			file, err := os.Open(name)
			if err != nil {
				return nil, err
			}
			defer file.Close()
			input = file
		}
		records, err := reader.read(input)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		all = append(all, records...)
	}
	return all, nil
}

// produce sends the records to a topic, or to that of the environment, and returns which.
func produce(ctx context.Context, topic string, records []outgoing) (string, error) {
	env, err := settings.Parse[struct {
		settings.Kafka
		Topics settings.List `env:"KAFKA_TOPICS"`
	}]()
	if err != nil {
		return "", usage("%w", err)
	}
	if topic == "" {
		if len(env.Topics) != 1 {
			return "", usage("name the topic with --topic")
		}
		topic = env.Topics[0]
	}
	options, err := env.Options()
	if err != nil {
		return "", usage("%w", err)
	}
	client, err := kgo.NewClient(append(options, kgo.DefaultProduceTopic(topic), kgo.AllowAutoTopicCreation(),
		kgo.RecordDeliveryTimeout(30*time.Second), kgo.MetadataMinAge(250*time.Millisecond),
		kgo.ProducerBatchMaxBytes(batchLimit(records)))...)
	if err != nil {
		return "", err
	}
	defer client.Close()
	reach, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if err := client.Ping(reach); err != nil {
		return "", fmt.Errorf("no broker of KAFKA_BROKERS answers: %w", err)
	}

	batch := make([]*kgo.Record, len(records))
	for i, r := range records {
		batch[i] = &kgo.Record{Key: []byte(r.Key), Value: r.Value} // an empty key, unlike none, always has the same partition
	}
	results := client.ProduceSync(ctx, batch...)
	if err = results.FirstErr(); err == nil {
		return topic, nil
	}
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return "", fmt.Errorf("the topic %q doesn't exist", topic)
	}
	confirmed := 0
	for _, result := range results {
		if result.Err == nil {
			confirmed++
		}
	}
	return "", fmt.Errorf("the brokers confirmed %d of %s: %w", confirmed, count(len(records), "event"), err)
}

// batchLimit is Kafka's usual one, unless a record needs more: then the topic decides.
func batchLimit(records []outgoing) int32 {
	const overhead = 1024
	limit := 1_000_000
	for _, r := range records {
		limit = max(limit, len(r.Key)+len(r.Value)+overhead)
	}
	return int32(limit)
}
