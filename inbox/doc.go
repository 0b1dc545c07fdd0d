// Package inbox turns records into PostgreSQL transactions. One transaction writes the
// inbox records, the keys' positions, the unsettled events and whatever the handlers write.
// It knows nothing of Kafka.
//
// # For programs
//
//   - [Settings] tune a consumer, as part of consumer.Config.
//   - [Migrate] creates the schema, where a consumer's role may not.
//   - A [Waiter] waits until an event has taken effect, so that a caller reads its own write.
//   - An [Operator] retries, skips, discards, seeds, seeks, pauses and swaps, as the holdfast tool does.
//   - [ErrRefused] marks a start that needs a person.
//
// # For a record source
//
// The rest is the seam through which packages consumer and inboxtest drive the engine. A
// program that uses those needs none of it: [Open], [Inbox], [Item], [Lane], [Result], [Work],
// [Partition], [Point], [Rebuild], [ErrOutdated], [ErrPaused] and [ErrReplaced].
//
// A source decodes each record into an Item, and offers those of one [Item.Route] to one Lane,
// in order, along with the work that is [Inbox.Due]. It saves a Point only once all records
// before it are done. Correctness never rests on being alone: any number of inboxes may be
// given the same records and keys at once.
package inbox
