package inspect

import (
	"context"
	"time"

	"github.com/holdfast/holdfast/inbox"
	"github.com/holdfast/holdfast/internal/inboxdb"
)

// ConsumerStatus is how a consumer is doing.
type ConsumerStatus struct {
	Name     string `json:"name"`
	Contract string `json:"contract"`
	Scope    string `json:"scope"`
	Paused   bool   `json:"paused"`
	// Rebuilds names the consumer that this one has yet to replace, and Progress is the
	// share of that one's records, from 0 to 1, that this one has read.
	Rebuilds string  `json:"rebuilds,omitempty"`
	Progress float64 `json:"progress,omitempty"`
	// ReplacedBy names the consumer that has done this one's work since a swap.
	ReplacedBy string `json:"replaced_by,omitempty"`
	// Readers counts the sessions that hold a partition and were alive in the last
	// three minutes.
	Readers int `json:"readers"`
	// Lag counts the records not yet read, as of the readers' last report. It
	// stands still while no instance runs.
	Lag      int64 `json:"lag"`
	Held     int64 `json:"held"`
	Retrying int64 `json:"retrying"`
	Parked   int64 `json:"parked"`
	// OldestSeconds is the age of the oldest unsettled event, by the database's clock.
	OldestSeconds float64           `json:"oldest_unsettled_seconds"`
	Partitions    []PartitionStatus `json:"partitions"`
}

// PartitionStatus is a resume point. Offset is [inbox.Earliest] or [inbox.Latest] from a seek
// until a reader has resolved it.
type PartitionStatus struct {
	Topic     string    `json:"topic"`
	Partition int32     `json:"partition"`
	Offset    int64     `json:"offset"`
	End       int64     `json:"end_offset"`
	Lag       int64     `json:"lag"`
	UpdatedAt time.Time `json:"updated_at"`
}

// Consumers returns all consumers, by name.
func (v *Views) Consumers(ctx context.Context) ([]ConsumerStatus, error) {
	return inboxdb.SelectAll[ConsumerStatus](ctx, v.pool, `
		select c.name, c.contract, c.scope, c.paused, coalesce(live.name, ''), coalesce((`+inboxdb.ProgressSQL+`), 0),
		       coalesce((select name from holdfast.consumer where id = c.successor), ''), r.readers, coalesce(r.lag, 0)::int8,
		       coalesce(p.held, 0), coalesce(p.retrying, 0), coalesce(p.parked, 0),
		       greatest(extract(epoch from now() - p.oldest), 0)::float8, coalesce(r.partitions, '[]')
		from holdfast.consumer c
		left join holdfast.consumer live on live.id = c.rebuilds and live.successor is null
		left join (
			select consumer, min(received_at) as oldest, count(*) filter (where state = 'held') as held,
			       count(*) filter (where state = 'retrying') as retrying, count(*) filter (where state = 'parked') as parked
			from holdfast.pending group by consumer) p on p.consumer = c.id
		cross join lateral (
			select sum(lag) as lag, json_agg(r order by topic, partition) as partitions,
			       count(distinct reader) filter (where reader in (
			           select session from holdfast.lane where seen_at > now() - interval '3 minutes')) as readers
			from (select topic, partition, "offset", end_offset, updated_at, reader,
			             case when "offset" < 0 then 0 else greatest(end_offset - "offset", 0) end as lag
			      from holdfast.resume where consumer = c.id) r) r
		order by c.name`)
}

// Cause is a group of events that are unsettled alike: their details differ only in
// keys, numbers and quoted text.
type Cause struct {
	Consumer string `json:"consumer"`
	State    string `json:"state"`
	Reason   string `json:"reason"`
	// Type and Code are empty for held events, which form one group.
	Type string `json:"type"`
	Code string `json:"cause"`
	// Detail is that of one of the events.
	Detail string    `json:"detail"`
	Count  int64     `json:"count"`
	Oldest time.Time `json:"oldest"`
	Newest time.Time `json:"newest"`
}

// Filter picks the cause's events.
func (c Cause) Filter() inbox.Filter {
	return inbox.Filter{Consumer: c.Consumer, State: c.State, Reason: c.Reason, Type: c.Type, Cause: c.Code}
}

// MaxCauses is the most that [Views.Causes] returns.
const MaxCauses = 200

// Causes groups the events that the filter picks. The largest group comes first,
// and held events last, since they are usually the others' consequence.
func (v *Views) Causes(ctx context.Context, f inbox.Filter) ([]Cause, error) {
	where, args, err := inboxdb.Filter(f).Where(ctx, v.pool)
	if err != nil {
		return nil, err
	}
	causes, err := inboxdb.SelectAll[Cause](ctx, v.pool, `
		select c.name, g.state, g.reason, coalesce(g.type, ''), coalesce(g.cause, ''),
		       coalesce(g.detail, 'waiting for an earlier event that is missing or unsettled'), g.count, g.oldest, g.newest
		from (select consumer, state, reason, case when state <> 'held' then type end as type, cause,
		             min(detail collate "C") as detail, count(*), min(received_at) as oldest, max(received_at) as newest
		      from holdfast.pending p where `+where+` group by 1, 2, 3, 4, 5) g
		join holdfast.consumer c on c.id = g.consumer
		order by g.state = 'held', g.count desc, 1, 2, 3, 4, 5`, args...)
	return causes[:min(len(causes), MaxCauses)], err
}
