package workload

import "github.com/holdfast/holdfast/internal/testenv/history"

// Outcome is what a right consumer makes of a workload.
type Outcome struct {
	Events    int // distinct
	Records   int // with duplicates
	Unsettled int // events that fail, and those that wait behind them
	Table     history.Table
}

// Outcome applies each event once, in order. A stock stops at its first failing event.
func (w Workload) Outcome() Outcome {
	o := Outcome{Events: w.History.Count, Records: w.History.Count, Table: history.Table{}}
	stopped := map[string]bool{}
	for e := range w.History.Events() {
		if stopped[e.StockID] || w.fails(e) {
			stopped[e.StockID] = true
			o.Unsettled++
			continue
		}
		o.Table.Apply(e)
	}
	if w.History.Duplicates > 0 {
		o.Records = 0
		for range w.History.Deliveries() {
			o.Records++
		}
	}
	return o
}
