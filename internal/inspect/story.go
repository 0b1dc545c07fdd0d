package inspect

import (
	"context"
	"fmt"
	"strings"

	"github.com/google/uuid"

	"github.com/holdfast/holdfast/inbox"
	"github.com/holdfast/holdfast/internal/ident"
	"github.com/holdfast/holdfast/internal/inboxdb"
	"github.com/holdfast/holdfast/internal/order"
)

// Story is where one key stands with one consumer.
type Story struct {
	Consumer string `json:"consumer"`
	Key      string `json:"key"`
	Contract string `json:"contract"`
	// Numbered says that positions are the producer's numbers, and not just a count.
	Numbered bool `json:"numbered"`
	// Timelines has one entry, unless producers have sequences of their own or the
	// contract is Independent. It has none for a key of which nothing is known.
	Timelines []Timeline `json:"timelines"`
	// Aside are the key's parked events that block nothing.
	Aside Listing `json:"aside"`
	// Advice has the actions that would release the key, then those for the first events aside.
	Advice []Advice `json:"advice"`
	// Actions are the last that changed events of the key, newest first.
	Actions []Action `json:"actions"`
}

// Timeline is one sequence of events: settled up to Position, then perhaps a gap,
// then the waiting events. Under a scope wider than the key, it has other keys' too.
type Timeline struct {
	// Producer is the one that the sequence belongs to, if any.
	Producer string `json:"producer"`
	Position int64  `json:"position"`
	// Started is false until an event has settled, or the position was moved.
	Started bool `json:"started"`
	// Skipped are the last numbers that operators gave up on.
	Skipped []Range `json:"skipped"`
	// Missing are the numbers that the first waiting event waits for.
	Missing *Range  `json:"missing"`
	Waiting Listing `json:"waiting"`
	// Summary says all this in a sentence.
	Summary string `json:"summary"`
}

// Range is the numbers from First to Last, both included.
type Range struct {
	First int64 `json:"first"`
	Last  int64 `json:"last"`
}

func (r Range) String() string {
	if r.First == r.Last {
		return fmt.Sprint(r.First)
	}
	return fmt.Sprintf("%d to %d", r.First, r.Last)
}

// storyLength caps each list in a story.
const storyLength = 50

type storyStream struct {
	ID       ident.ID
	Producer string
	Position int64
	// Lines names its lines, as holdfast.stream.contenders does.
	Lines   []byte
	Skipped []Range
}

// Story tells of a key. The empty key stands for the events that have none.
func (v *Views) Story(ctx context.Context, consumer, key string) (Story, error) {
	c, err := inboxdb.Named(ctx, v.pool, consumer)
	if err != nil {
		return Story{}, err
	}
	story := Story{
		Consumer: consumer, Key: key, Contract: string(c.Rules.Contract), Numbered: c.Rules.Numbered(),
		Timelines: []Timeline{}, Advice: []Advice{},
	}
	streams, err := v.streamsOf(ctx, c, key)
	if err != nil {
		return Story{}, err
	}
	for _, s := range streams {
		t, err := v.timeline(ctx, c.Rules, s)
		if err != nil {
			return Story{}, err
		}
		story.Timelines, story.Advice = append(story.Timelines, t), append(story.Advice, t.advice()...)
	}
	story.Aside, err = v.list(ctx, `p.consumer = $1 and coalesce(p.key, '') = $2 and p.turn is null`,
		`p.sequence, p.id`, Page{Limit: storyLength}, c.ID, key)
	if err != nil {
		return Story{}, err
	}
	for _, e := range story.Aside.Events[:min(len(story.Aside.Events), 3)] {
		story.Advice = append(story.Advice, e.advice()...)
	}
	story.Actions, err = v.actions(ctx, `id in (
		select action from holdfast.action_event where consumer = $1 and hashtext(key) = hashtext($2) and key = $2)`,
		Page{Limit: storyLength}, c.ID, key)
	return story, err
}

func (v *Views) timeline(ctx context.Context, rules order.Rules, s storyStream) (t Timeline, err error) {
	var lines [][16]byte // pending rows are indexed by line, and not by stream
	for producer := range strings.SplitSeq(string(s.Lines), "\x00") {
		lines = append(lines, ident.Line(s.ID, producer))
	}
	t = Timeline{Producer: s.Producer, Position: s.Position, Started: s.Position >= rules.First, Skipped: s.Skipped}
	t.Waiting, err = v.list(ctx, `p.line = any ($1) and p.turn is not null`, `p.turn, p.id`, Page{Limit: storyLength}, lines)
	if err != nil {
		return t, err
	}
	var turn *int64
	err = v.pool.QueryRow(ctx, `select min(turn) from holdfast.pending where line = any ($1)`, lines).Scan(&turn)
	if hasGaps(rules) && turn != nil && *turn-1 > s.Position {
		t.Missing = &Range{s.Position + 1, *turn - 1}
	}
	t.Summary = t.settled(rules) + t.blocked()
	return t, err
}

func hasGaps(r order.Rules) bool {
	return r.Contract == order.Contiguous || r.Contract == order.Chained
}

// streamsOf finds the streams in which the key's events wait, and those named after it.
func (v *Views) streamsOf(ctx context.Context, c inboxdb.Consumer, key string) ([]storyStream, error) {
	streamKey, _ := c.Rules.Stream(key, "")
	return inboxdb.SelectAll[storyStream](ctx, v.pool, `
		select id, coalesce(nullif(producer, ''), owner, ''), position,
		       coalesce(contenders, convert_to(owner, 'UTF8')),
		       (select coalesce(json_agg(k order by first), '[]')
		        from (select first, last from holdfast.skipped where stream = s.id order by first desc limit $5) k)
		from holdfast.stream s
		where id = any (array(
			(select distinct stream from holdfast.pending where consumer = $1 and coalesce(key, '') = $2 and turn is not null limit $5)
			union all select $3::uuid
			union all (select id from holdfast.stream where $4 and consumer = $1 and key = $2 limit $5)))
		order by 2, id`,
		c.ID, key, uuid.UUID(ident.Stream(c.ID, streamKey, "")), c.Rules.Producers == order.Separate, storyLength)
}

func (t Timeline) settled(rules order.Rules) string {
	switch {
	case rules.Contract == order.Independent:
		return "No order is kept"
	case !t.Started:
		return "Nothing has settled yet"
	case rules.Numbered():
		return fmt.Sprintf("Settled up to sequence %d", t.Position)
	}
	return "Earlier events have settled"
}

func (t Timeline) blocked() string {
	if len(t.Waiting.Events) == 0 {
		return "; nothing waits."
	}
	front := t.Waiting.Events[0]
	switch {
	case t.Missing != nil:
		return fmt.Sprintf("; %s has not arrived; %d held behind it.", t.Missing, t.Waiting.Total)
	case front.State == string(order.Held), front.Request != "":
		return fmt.Sprintf("; %d waiting for a running instance to take them up.", t.Waiting.Total)
	}
	return fmt.Sprintf("; event %q is %s (%s); %d held behind it.", front.EventID, front.State, front.Reason, t.Waiting.Total-1)
}

func (t Timeline) advice() []Advice {
	if len(t.Waiting.Events) == 0 {
		return nil
	}
	front := t.Waiting.Events[0]
	if t.Missing != nil {
		return []Advice{advise(fmt.Sprintf("if the producer can't send %s again", t.Missing), inbox.AcceptGap, front.filter(), false)}
	}
	return front.advice()
}
