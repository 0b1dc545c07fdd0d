package registry

import "errors"

// ErrOverflow is a value that outgrew its [Output].
var ErrOverflow = errors.New("the output is full")

// Output collects a value's JSON up to a limit: a schema lets a few bytes stand for many.
type Output struct {
	Text  []byte
	Limit int
}

func (o *Output) Write(p []byte) (int, error) {
	if len(p) > o.Limit-len(o.Text) {
		return 0, ErrOverflow
	}
	o.Text = append(o.Text, p...)
	return len(p), nil
}
