package outboxdb

import "sync"

// Writers know only their transaction, so they find relays through the process.
var listeners sync.Map // of *func(topic string)

// Hint tells this process's relays that a message for the topic may commit soon.
// It stands in for NOTIFY, which would make all writers commit one at a time.
func Hint(topic string) {
	for listener := range listeners.Range {
		(*listener.(*func(string)))(topic)
	}
}

// OnHint passes hints to a function that doesn't block, until stop is called.
func OnHint(listener func(topic string)) (stop func()) {
	listeners.Store(&listener, nil)
	return func() { listeners.Delete(&listener) }
}
