package trial

import (
	"github.com/holdfast/holdfast/bench/internal/servers"
	"github.com/holdfast/holdfast/bench/internal/workload"
	"github.com/holdfast/holdfast/internal/testenv/process"
)

// Contender is a program that consumes a topic.
type Contender struct {
	Name     string // for flags and results
	Title    string // for the report
	Holdfast bool

	program   string // a package path, a name under cmd/, or springJar
	args      []string
	env       process.Env
	instances int      // processes; zero means 1
	threads   int      // group members in each process; zero means 1
	groups    []string // without the run's prefix
	setup     string   // SQL that prepares its database
	traced    bool     // it exports to a collector that takes everything
	migrate   bool     // its database also needs Holdfast's schema
	tables    []string // where its effects are

	// backlog is set for a relay, which writes to the topic instead.
	backlog backlogWriter

	// totals are queries for one number each, with the number that they must give in the end.
	totals func(workload.Outcome) map[string]int64
}

const (
	springJar = "java"
	programs  = "github.com/holdfast/holdfast/bench/contenders/"

	stockTable = `create table stock (stock_id text primary key, product_id text not null, quantity bigint not null)
		with (fillfactor = 50);`
	peerTables  = stockTable + `create table inbox (event_id text primary key)`
	sharedTable = `create table totals (bucket int primary key, quantity bigint not null) with (fillfactor = 10);
		insert into totals select generate_series(0, 99), 0`
)

var justStock = []string{"stock"}

// The peers, and the limit.
var (
	A = Contender{
		Name: "A", Title: "A: Watermill",
		program: programs + "watermill", groups: []string{"peer"}, setup: peerTables, tables: justStock,
	}
	B = Contender{
		Name: "B", Title: "B: Spring Kafka",
		program: springJar, threads: servers.Partitions, groups: []string{"peer"}, setup: peerTables, tables: justStock,
	}
	C = Contender{
		Name: "C", Title: "C: by hand, pipelined",
		program: programs + "byhand", args: []string{"pipelined"}, groups: []string{"peer"}, setup: peerTables, tables: justStock,
	}
	D = Contender{
		Name: "D", Title: "D: by hand, summed",
		program: programs + "byhand", args: []string{"summed"}, groups: []string{"peer"}, setup: peerTables, tables: justStock,
	}
	Limit = Contender{
		Name: "limit", Title: "The limit: COPY alone",
		program: programs + "byhand", args: []string{"copy"}, groups: []string{"peer"},
		migrate: true, tables: []string{"holdfast.inbox"},
		totals: func(o workload.Outcome) map[string]int64 {
			return map[string]int64{`select count(*) from holdfast.inbox`: int64(o.Events)}
		},
	}
)

// Holdfast, in each of its styles.
var (
	Fold = Contender{
		Name: "fold", Title: "Holdfast: fold", Holdfast: true,
		program: "stock-projector", groups: []string{"stock-projector"}, tables: justStock,
	}
	Traced = Contender{
		Name: "traced", Title: "Holdfast: fold, exporting metrics and 1% of traces", Holdfast: true,
		program: Fold.program, groups: Fold.groups, tables: justStock, traced: true,
		env: process.Env{"OTEL_TRACES_SAMPLER": "traceidratio", "OTEL_TRACES_SAMPLER_ARG": "0.01", "OTEL_METRIC_EXPORT_INTERVAL": "1000"},
	}
	Queued = inSQL("queued", "Holdfast: queued SQL")
	Plain  = inSQL("plain", "Holdfast: plain SQL")

	OneLane      = shared("one-lane", "Holdfast: 1 lane", 1, process.Env{"HOLDFAST_LANES": "1"})
	FourLanes    = shared("four-lanes", "Holdfast: 4 lanes", 1, process.Env{"HOLDFAST_LANES": "4"})
	TwoInstances = shared("two-instances", "Holdfast: 2 instances", 2, nil)

	ApprovalView = Contender{
		Name: "approval-view", Title: "Holdfast: approval-view", Holdfast: true,
		program: "approval-view", groups: []string{"approval-view", "approval-followup", "approval-audit"},
		tables: []string{"approval_history", "approval_followups", "approval_audit"},
		totals: func(o workload.Outcome) map[string]int64 {
			events := int64(o.Events)
			return map[string]int64{
				// A document's last revision is the number of its events.
				`select sum(approved_revision) from document_approvals`: events,
				`select count(*) from approval_history`:                 events,
				`select count(*) from approval_followups`:               events,
				`select count(*) from approval_audit`:                   events,
			}
		},
	}
)

func inSQL(style, title string) Contender {
	return Contender{
		Name: style, Title: title, Holdfast: true,
		program: programs + "styles", args: []string{style}, groups: []string{"stock-sql"}, setup: stockTable, tables: justStock,
	}
}

func shared(name, title string, instances int, env process.Env) Contender {
	c := inSQL("shared", title)
	c.Name, c.instances, c.env = name, instances, env
	c.setup += sharedTable
	c.totals = func(o workload.Outcome) map[string]int64 {
		return map[string]int64{`select sum(quantity) from totals`: o.Table.Total()}
	}
	return c
}

// profiled returns the contender as a program that can write profiles.
func (c Contender) profiled() Contender {
	if c.program == Fold.program {
		c.program, c.args = programs+"styles", []string{"fold"}
	}
	return c
}
