package inbox

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/holdfast/holdfast/internal/sqltx"
	"github.com/holdfast/holdfast/internal/wire"
)

// Partition names a partition.
type Partition struct {
	Topic  string
	Number int32
}

// Point is where a partition's reading resumes: every record before Offset is
// settled or stored.
type Point struct {
	Partition
	// TopicID tells a topic from an earlier one of the same name. Zero is unknown.
	TopicID [16]byte
	Offset  int64
	// LeaderEpoch is that of the record before Offset, or -1.
	LeaderEpoch int32
	// End is the partition's end, when last seen.
	End int64
	// CaughtUpAt is a time at which the partition had no record from Offset on.
	// Retention counts back from it.
	CaughtUpAt time.Time
}

// Points returns the consumer's resume points.
func (in *Inbox) Points(ctx context.Context) (map[Partition]Point, error) {
	points := map[Partition]Point{}
	err := in.exchange(ctx, func(s *sqltx.Session) {
		s.Query(`select `+pointColumns+` from holdfast.resume where consumer = $1`, readPoints(points), wire.Int4(in.id))
	})
	return points, err
}

const (
	pointColumns = `topic, partition, topic_id, "offset", leader_epoch, end_offset, caught_up_at`
	// pointsSQL is the points of pointParams.
	pointsSQL = `unnest($5::text[], $6::int4[], $7::uuid[], $8::int8[], $9::int4[], $10::int8[], $11::timestamptz[]) u(` + pointColumns + `)`
)

func readPoints(into map[Partition]Point) func([][]byte) {
	return func(row [][]byte) {
		p := Point{
			Partition: Partition{string(row[0]), wire.ToInt4(row[1])},
			Offset:    wire.ToInt8(row[3]), LeaderEpoch: wire.ToInt4(row[4]), End: wire.ToInt8(row[5]), CaughtUpAt: wire.ToTime(row[6]),
		}
		copy(p.TopicID[:], row[2])
		into[p.Partition] = p
	}
}

// pointParams are the counters, the consumer, the session and the points.
func (in *Inbox) pointParams(points []Point) [][]byte {
	columns := wire.NewArrays(pgtype.TextOID, pgtype.Int4OID, pgtype.UUIDOID, pgtype.Int8OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.TimestamptzOID)
	for _, p := range points {
		columns[0].Text(p.Topic)
		columns[1].Int4(p.Number)
		columns[2].UUIDIf(p.TopicID, p.TopicID != [16]byte{})
		columns[3].Int8(p.Offset)
		columns[4].Int4(p.LeaderEpoch)
		columns[5].Int8(p.End)
		columns[6].Time(p.CaughtUpAt)
	}
	return append(in.counters(wire.Int4(in.id), in.session.id[:]), wire.Encode(columns...)...)
}

// Claim makes this session the one that saves the partitions' points, and returns
// those. A partition without a point gets the given one.
func (in *Inbox) Claim(ctx context.Context, defaults []Point) (map[Partition]Point, error) {
	if err := in.loadSuspects(ctx); err != nil { // the last reader may have died of an event
		return nil, err
	}
	points, commits := map[Partition]Point{}, int64(0)
	read := readPoints(points)
	err := in.exchange(ctx, func(s *sqltx.Session) {
		// The step of the counter vouches for the points that are read here.
		s.Query(`
			with step as (update holdfast.lane set commits = commits + 1 where id = $4 and `+intactSQL+` returning commits)
			insert into holdfast.resume (consumer, reader, `+pointColumns+`)
			select $3, $4, u.* from step, `+pointsSQL+` order by u.topic, u.partition
			on conflict (consumer, topic, partition) do update set reader = excluded.reader
			returning `+pointColumns+`, (select commits from step)`,
			func(row [][]byte) {
				read(row)
				commits = wire.ToInt8(row[7])
			}, in.pointParams(defaults)...)
	})
	if err != nil || len(defaults) == 0 {
		return nil, err
	}
	if commits == 0 {
		return nil, errWentBack
	}
	in.session.commits.Store(commits)
	return points, nil
}

// Save stores the points of claimed partitions, if the database still has all that
// this session's lanes have committed. It writes only what has changed, and should
// be called every few seconds regardless, to notice a seek.
func (in *Inbox) Save(ctx context.Context, points []Point) error {
	var intact bool
	var ours int
	err := in.exchange(ctx, func(s *sqltx.Session) {
		s.Query(`
			with intact as (select `+intactSQL+` as ok),
			alive as (update holdfast.lane set seen_at = now() where id = $4 and seen_at < now() - interval '1 minute'),
			mine as (select u.* from `+pointsSQL+` join holdfast.resume r using (topic, partition) where r.consumer = $3 and r.reader = $4),
			saved as (
				update holdfast.resume r
				set topic_id = u.topic_id, "offset" = u."offset", leader_epoch = u.leader_epoch,
				    end_offset = u.end_offset, caught_up_at = u.caught_up_at, updated_at = now(),
				    renewed_at = case when r.topic_id <> u.topic_id then greatest(now(), ( -- a reader's clock may be ahead
				        select max(received_at) from holdfast.pending p where (p.consumer, p.topic, p.partition) = ($3, r.topic, r.partition)))
				        else r.renewed_at end
				from intact, mine u
				where intact.ok and (r.consumer, r.topic, r.partition, r.reader) = ($3, u.topic, u.partition, $4)
				  and (r.topic_id, r."offset", r.leader_epoch, r.end_offset, r.caught_up_at)
				      is distinct from (u.topic_id, u."offset", u.leader_epoch, u.end_offset, u.caught_up_at))
			select (select ok from intact), (select count(*) from mine)`,
			func(row [][]byte) { intact, ours = wire.ToBool(row[0]), int(wire.ToInt8(row[1])) }, in.pointParams(points)...)
	})
	switch {
	case err != nil:
		return err
	case !intact:
		return errWentBack
	case ours < len(points):
		return fmt.Errorf("%w: a seek or another instance has taken over a resume point", ErrOutdated)
	}
	return nil
}

// The offsets that a seek stores for the partition's next reader to resolve.
const (
	Earliest = -2
	Latest   = -1
)
