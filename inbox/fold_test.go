package inbox_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/handlers"
	"github.com/holdfast/holdfast/inbox"
)

type tally struct {
	N    int64
	Text string
	Blob []byte
	At   *time.Time
}

const tallyTable = `create table tally (key text primary key, n int not null, text varchar(5) not null, blob bytea, at timestamptz, extra int default 7)`

// tallying has a fold, and an SQL handler on the same table.
func tallying(table string) *handlers.Registry {
	r := handlers.New(table, handlers.Independent, msgFormat)
	handlers.Fold(handlers.NewTable[tally](r, table, "key"), "noted", 1, func(row *handlers.Row[tally], e handlers.Event[note]) error {
		value := row.Get()
		switch e.Payload.Do {
		case "delete":
			row.Delete()
			return nil
		case "renew":
			row.Delete()
		case "scribble":
			clear(value.Blob)
			value.N = -1
			row.Set(value)
			return handlers.Permanent(errors.New("after a change"))
		case "overflow":
			value.N = 1 << 40
		case "negative":
			value.N = -100
		case "time":
			value.At = new(time.Unix(1, 1999))
		case "nanos":
			if value.At != nil {
				value.N += int64(value.At.Nanosecond())
			}
		case "append":
			value.Text, value.Blob = value.Text+"é", append(value.Blob, 1)
		case "nul":
			value.Text = "\x00"
		}
		value.N++
		row.Set(value)
		return nil
	})
	handlers.On(r, "sql", 1, func(_ context.Context, tx *handlers.Tx, e handlers.Event[note]) error {
		tx.Queue(`update `+table+` set n = n % 1000 * 2, extra = extra + n where key = $1`, e.Key)
		return nil
	})
	return r
}

func TestAFoldGivesWhatOneEventAtATimeGives(t *testing.T) {
	for name, alter := range map[string]string{
		"plain":       ``,
		"check":       `alter table tally add check (n >= 0)`,
		"unique":      `alter table tally add unique (n)`,
		"rounding":    `alter table tally alter at type timestamptz(3)`,
		"domain":      `create domain small as int check (value < 9); alter table tally alter n type small`,
		"integer key": `alter table tally alter key type int using key::int`,
		"numeric key": `alter table tally alter key type numeric using key::numeric`,
		"trigger": `create function bump() returns trigger language plpgsql as 'begin new.n := new.n + 10; return new; end';
			create trigger bump before update on tally for each row execute function bump()`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(3, 3))
			deeds := strings.Fields("add add add append append append delete renew scribble overflow negative time nanos nanos nul sql")
			var msgs []msg
			for n := range 150 {
				m := msg{ID: fmt.Sprint(n), Key: []string{"1", "01", "2", "x"}[random.IntN(4)], Do: deeds[random.IntN(len(deeds))]}
				if m.Do == "sql" {
					m.Type, m.Key = "sql", "1"
				}
				msgs = append(msgs, m)
			}
			state := func(g *rig) []string {
				return append(g.texts(`select tally::text from tally order by key`), g.unsettled()...)
			}
			settings := inbox.Settings{MaxAttempts: 1}
			singly, together := newRig(t, tallying("tally"), settings, tallyTable, alter), newRig(t, tallying("tally"), settings, tallyTable)
			together.exec(alter) // while it runs
			for _, m := range msgs {
				singly.deliver(m)
			}
			together.deliver(msgs...)
			assert.Equal(t, state(singly), state(together))
			assert.NotEmpty(t, singly.texts(`select key::text from tally`))
		})
	}
}

func TestAFoldStoresEachRowOnceAndKeepsOtherColumns(t *testing.T) {
	t.Parallel()
	g := newRig(t, tallying("tally"), inbox.Settings{}, tallyTable, `insert into tally values ('a', 5, '', '\x01', null, 1), ('b', 5, '', null, null, 1)`)
	g.deliver(msg{ID: "1", Key: "a"}, msg{ID: "2", Key: "a", Do: "scribble"}, msg{ID: "3", Key: "a"}, msg{ID: "4", Key: "b", Do: "renew"})
	assert.Equal(t, []string{`a 7 \x01 1`, `b 6 7`}, g.texts(`select concat_ws(' ', key, n, blob, extra) from tally order by key`))
	assert.Equal(t, []string{"(0,3)"}, g.texts(`select ctid::text from tally where key = 'a'`), "one new version after the first two")
}

func TestAFoldNeverLosesAnotherWritersUpdate(t *testing.T) {
	t.Parallel()
	g := newRig(t, tallying("tally"), inbox.Settings{MaxAttempts: 1}, tallyTable)
	var writer sync.WaitGroup
	writer.Go(func() {
		for n := range 200 {
			_, err := g.pool.Exec(t.Context(), `insert into tally (key, n, text) values ($1, 1, '') on conflict (key) do update set n = tally.n + 1`, fmt.Sprint(n/10))
			assert.NoError(t, err)
		}
	})
	for n := range 200 {
		g.deliver(msg{ID: fmt.Sprint(n), Key: fmt.Sprint(n / 10)})
	}
	writer.Wait()
	assert.Equal(t, []string{"400"}, g.texts(`select sum(n)::text from tally`))
}

func TestAFoldNeedsAUniqueKey(t *testing.T) {
	t.Parallel()
	g := newRig(t, recording("other", handlers.Arrival, nil), inbox.Settings{}, strings.Replace(tallyTable, "primary key", "", 1))
	_, err := inbox.Open(t.Context(), g.pool, tallying("tally"), inbox.Settings{})
	require.ErrorIs(t, err, inbox.ErrRefused)
	assert.ErrorContains(t, err, "no unique index on key")
}

func TestAFoldChangesOnlyItsOwnRowWhenItsTableGainsParts(t *testing.T) {
	for name, alter := range map[string]string{
		"partitions": `alter table tally rename to old;
			create table tally (like old including all) partition by list (key);
			alter table tally attach partition old for values in ('a');
			create table rest partition of tally default`,
		"a child": `create table rest () inherits (tally)`,
	} {
		for key, want := range map[string][]string{"a": {"a 2", "b 50"}, "b": {"a 1", "b 51"}} {
			t.Run(name+" "+key, func(t *testing.T) {
				t.Parallel()
				g := newRig(t, tallying("tally"), inbox.Settings{}, tallyTable)
				g.deliver(msg{ID: "1", Key: "a"})
				g.exec(alter + `; insert into rest (key, n, text) values ('b', 50, '')`) // at the same address as a's row
				if items := g.items(msg{ID: "2", Key: key}); g.try(items) != nil {
					require.NoError(t, g.try(items))
				}
				assert.Equal(t, want, g.texts(`select concat_ws(' ', key, n) from tally order by key`))
				assert.Empty(t, g.unsettled())
			})
		}
	}
}

func countUp(row *handlers.Row[tally], _ handlers.Event[note]) error {
	row.Set(tally{N: row.Get().N + 1})
	return nil
}

func TestFoldsShareATableThatTheyNameDifferently(t *testing.T) {
	t.Parallel()
	r := handlers.New("c", handlers.Arrival, msgFormat)
	handlers.Fold(handlers.NewTable[tally](r, "tally", "key"), "noted", 1, countUp)
	handlers.Fold(handlers.NewTable[tally](r, "public.tally", "key"), "other", 1, countUp)
	g := newRig(t, r, inbox.Settings{}, tallyTable, `insert into tally (key, n, text) values ('a', 0, '')`)
	g.deliver(msg{ID: "1", Key: "a"}, msg{ID: "2", Key: "a", Type: "other"}, msg{ID: "3", Key: "a"})
	assert.Equal(t, []string{"3"}, g.texts(`select n::text from tally`))
}

func TestANewTriggerSeesEachEventThatALoneOneReleases(t *testing.T) {
	t.Parallel()
	r := handlers.New("c", handlers.Contiguous, msgFormat)
	handlers.Fold(handlers.NewTable[tally](r, "tally", "key"), "noted", 1, countUp)
	g := newRig(t, r, inbox.Settings{}, tallyTable)
	g.deliver(numbered("a", 2, ""), numbered("a", 3, ""))
	g.exec(`create function audit() returns trigger language plpgsql as 'begin insert into effects (id) values (new.n); return new; end';
		create trigger audit after insert or update on tally for each row execute function audit()`)
	g.deliver(numbered("a", 1, ""))
	assert.Equal(t, []string{"1", "2", "3"}, g.effects())
}
