package admin

import (
	"fmt"
	"net/url"
	"testing"

	"flowbridge/flows"
	"flowbridge/internal/testbroker"
	"flowbridge/nodes"
	"flowbridge/nodes/amqp"
)

func TestListingConnectionsDoesNotCompareEachWithEvery(t *testing.T) {
	service := newRig(t, broken).service
	allocations := func(count int) float64 {
		loaded := &flows.Result{}
		for n := range 2 * count { // each is declared twice
			server := nodes.Server{URL: &url.URL{Scheme: "amqp", Host: "localhost", Path: fmt.Sprint("/", n%count)}}
			loaded.Connections = append(loaded.Connections, &nodes.Connection{Name: "mq", Connector: &amqp.Connector, Servers: []nodes.Server{server}})
		}
		service.Loaded(loaded)
		return testing.AllocsPerRun(1, func() {
			list, err := service.listConnections(t.Context(), Nothing{})
			if testbroker.Must(t, err); len(list.Connections) != count+1 {
				t.Errorf("it lists %d connections, want %d and local", len(list.Connections), count)
			}
		})
	}
	if few, many := allocations(100), allocations(1000); many > 20*few {
		t.Errorf("ten times the connections take %.0f times the allocations", many/few)
	}
}
