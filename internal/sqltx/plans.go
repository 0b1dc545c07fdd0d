package sqltx

import "github.com/holdfast/holdfast/internal/wire"

// The engine finds rows by key. A plan cached while a table was small would scan
// it, and go on scanning when it has millions of rows, so other plans are ruled out
// for the engine's statements. Handlers get the connection's own settings back, but
// for a lock_timeout below any statement_timeout: a wait must not look like a slow statement.
const (
	pinPlans = `select set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true),
		set_config('enable_hashjoin', 'off', true), set_config('enable_mergejoin', 'off', true), set_config('jit', 'off', true),
		set_config('plan_cache_mode', 'force_generic_plan', true), set_config('statement_timeout', '0', true),
		set_config('lock_timeout', '0', true)`
	freePlans = `select set_config('enable_seqscan', null, true), set_config('enable_bitmapscan', null, true),
		set_config('enable_hashjoin', null, true), set_config('enable_mergejoin', null, true), set_config('jit', null, true),
		set_config('plan_cache_mode', null, true), set_config('lock_timeout', coalesce(least($1::int8,
			nullif(extract(epoch from set_config('statement_timeout', null, true)::interval) * 500, 0)::int8), 0)::text, true)`
)

// patience is well below the second that PostgreSQL waits before it looks for a deadlock.
var patience = wire.Int8(100) // milliseconds

// Unpin gives the transaction the connection's own settings back.
func (s *Session) Unpin() { s.pin(false) }

func (s *Session) pin(pinned bool) {
	switch was := s.pipeline.pinned; {
	case was == pinned:
	case pinned:
		s.Control(pinPlans)
	case s.Impatient:
		s.Control(freePlans, patience)
	default:
		s.Control(freePlans, nil)
	}
	s.pipeline.pinned = pinned
}
