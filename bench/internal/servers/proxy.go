package servers

import (
	"fmt"
	"strings"
	"time"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"

	"github.com/holdfast/holdfast/internal/testenv/host"
)

// Delay returns the address of a proxy that adds a round trip's time to upstream, half each way in
// whole milliseconds.
func Delay(upstream string, roundTrip time.Duration) (addr string, stop func(), err error) {
	server := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	proxy := toxiproxy.NewProxy(server, "postgres", host.Addr(0), upstream)
	for _, stream := range []string{"upstream", "downstream"} {
		toxic := fmt.Sprintf(`{"type": "latency", "stream": %q, "attributes": {"latency": %d}}`, stream, roundTrip.Milliseconds()/2)
		if _, err := proxy.Toxics.AddToxicJson(strings.NewReader(toxic)); err != nil {
			return "", nil, err
		}
	}
	err = proxy.Start()
	return proxy.Listen, proxy.Stop, err
}
