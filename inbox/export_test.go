package inbox

// SetLimit caps the lane's next batch, so that tests can cut batches and releases anywhere.
func (l *Lane) SetLimit(limit int) { l.limit = limit }
