package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kfake"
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
