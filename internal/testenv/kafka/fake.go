package kafka

import (
	"context"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// fake is a kfake cluster that keeps its log on disk, so that it can restart.
type fake struct {
	options []kfake.Opt
	cluster *kfake.Cluster
}

func newFake(dir string, port int, options Options) *fake {
	return &fake{options: []kfake.Opt{
		kfake.Ports(port),
		kfake.DataDir(dir),
		kfake.GroupMinSessionTimeout(minSessionTimeout),
		kfake.BrokerConfigs(options.Properties),
	}}
}

func (f *fake) start(context.Context) (err error) {
	f.cluster, err = kfake.NewCluster(f.options...)
	return err
}

func (f *fake) kill() {
	if f.cluster != nil {
		f.cluster.Close()
		f.cluster = nil
	}
}

// SwallowCommits makes kfake neither store nor answer offset commits, until restore is called. That
// holds a consumer between its database write and its acknowledgement. It needs a Fake broker.
func (b *Broker) SwallowCommits() (restore func()) {
	var restored atomic.Bool
	cluster := b.Fake()
	cluster.ControlKey(kmsg.OffsetCommit.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		if restored.Load() {
			cluster.DropControl()
			return nil, nil, false
		}
		cluster.KeepControl()
		return nil, nil, true
	})
	return func() { restored.Store(true) }
}
