package relay

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/holdfast/holdfast/internal/outboxdb"
)

type metrics struct {
	meter               metric.Meter
	sent                metric.Int64Counter
	backlog, unsendable metric.Int64ObservableGauge
	oldest              metric.Float64ObservableGauge
}

func newMetrics(provider metric.MeterProvider) (*metrics, error) {
	if provider == nil {
		provider = otel.GetMeterProvider()
	}
	m := &metrics{meter: provider.Meter("github.com/holdfast/holdfast/outbox/relay")}
	messages := metric.WithUnit("{message}")
	var errs [4]error
	m.sent, errs[0] = m.meter.Int64Counter("holdfast.outbox.sent", messages,
		metric.WithDescription("Messages that Kafka has acknowledged to this relay."))
	m.backlog, errs[1] = m.meter.Int64ObservableGauge("holdfast.outbox.backlog", messages,
		metric.WithDescription("Messages in the outbox, unsendable ones too."))
	m.unsendable, errs[2] = m.meter.Int64ObservableGauge("holdfast.outbox.unsendable", messages,
		metric.WithDescription("Messages that Kafka has refused."))
	m.oldest, errs[3] = m.meter.Float64ObservableGauge("holdfast.outbox.oldest_age", metric.WithUnit("s"),
		metric.WithDescription("Age of the oldest message in the outbox."))
	return m, errors.Join(errs[:]...)
}

func (m *metrics) countSent(ctx context.Context, topic string, count int) {
	m.sent.Add(ctx, int64(count), metric.WithAttributes(attribute.String("topic", topic)))
}

// observe reads the gauges from the database whenever they are collected.
func (m *metrics) observe(pool *pgxpool.Pool) (metric.Registration, error) {
	return m.meter.RegisterCallback(func(ctx context.Context, o metric.Observer) error {
		ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		// A failure leaves the gauges out. Ready reports it, and returning it would
		// cost the process its other metrics just when they are needed.
		if counts, err := outboxdb.Count(ctx, pool); err == nil {
			o.ObserveInt64(m.backlog, counts.Backlog)
			o.ObserveInt64(m.unsendable, counts.Unsendable)
			o.ObserveFloat64(m.oldest, counts.OldestSeconds)
		}
		return nil
	}, m.backlog, m.unsendable, m.oldest)
}
