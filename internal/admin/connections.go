package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"flowbridge/engine"
	"flowbridge/flows"
	"flowbridge/internal/job"
	"flowbridge/nodes"
)

// localName is the connection that needs no declaring.
const localName = "local"

// A Connection is as healthy as the worst of the sources and sinks on it, and idle if none is open.
type Connection struct {
	Name      string `json:"name"`
	Connector string `json:"connector"`
	// Servers are URLs with no user, password or query.
	Servers       []string       `json:"servers"`
	State         engine.State   `json:"state"`
	Reason        string         `json:"reason,omitempty"`
	Flows         []string       `json:"flows"`
	Subscriptions []Subscription `json:"subscriptions"`
}

// A Subscription is the durable subscription of a running flow's source.
type Subscription struct {
	Flow     string       `json:"flow"`
	Node     string       `json:"node"`
	Endpoint string       `json:"endpoint"`
	Durable  string       `json:"durable"`
	State    engine.State `json:"state"`
}

// ConnectionList has two of one name if flow files declare it differently.
type ConnectionList struct {
	Connections []Connection `json:"connections"`
}

// A catalog holds each connection once, however many files declare it alike.
type catalog struct {
	all    []*nodes.Connection
	places map[address][]int
}

// An address is what can be compared of a connection without its connector's own settings.
type address struct{ name, username, servers string }

func addressOf(c *nodes.Connection) address {
	return address{c.Name, c.Username, strings.Join(serversOf(c), " ")}
}

func (k *catalog) index(c *nodes.Connection) int {
	for _, i := range k.places[addressOf(c)] {
		if reflect.DeepEqual(k.all[i].Own, c.Own) {
			return i
		}
	}
	return -1
}

// connections has those that flows use, those that are only declared, and `local`.
func (s *Service) connections() *catalog {
	k, names := &catalog{places: map[address][]int{}}, map[string]bool{}
	add := func(c *nodes.Connection) {
		if c != nil && c.Connector != nil && k.index(c) < 0 {
			at := addressOf(c)
			k.places[at], names[c.Name] = append(k.places[at], len(k.all)), true
			k.all = append(k.all, c)
		}
	}
	loaded := s.loaded.Load()
	for _, flow := range loaded.Flows {
		for _, node := range flow.Nodes {
			add(node.Connection)
		}
	}
	for _, c := range loaded.Connections {
		// A rejected save may hold a new meaning for a name that is in use.
		if len(loaded.Problems) == 0 || !names[c.Name] {
			add(c)
		}
	}
	if i := slices.IndexFunc(s.kinds.Connectors, func(c nodes.Connector) bool { return c.Name == localName }); i >= 0 && !names[localName] {
		add(&nodes.Connection{Name: localName, Connector: &s.kinds.Connectors[i]})
	}
	return k
}

// usedBy gives a flow's connections.
func (k *catalog) usedBy(plan *flows.Flow) (used []*nodes.Connection) {
	for _, node := range plan.Nodes {
		if node.Connection != nil {
			if i := k.index(node.Connection); i >= 0 && !slices.Contains(used, k.all[i]) {
				used = append(used, k.all[i])
			}
		}
	}
	return used
}

func named(all []*nodes.Connection, name string) []*nodes.Connection {
	return slices.DeleteFunc(slices.Clone(all), func(c *nodes.Connection) bool { return c.Name != name })
}

func serversOf(c *nodes.Connection) []string {
	servers := []string{}
	for _, server := range c.Servers {
		servers = append(servers, server.URL.Scheme+"://"+server.URL.Host+server.URL.EscapedPath())
	}
	return servers
}

// connection finds NAME, or FLOW/NAME where files give one name several meanings.
func (s *Service) connection(name string) (*nodes.Connection, error) {
	known := s.connections()
	all := known.all
	if flow, short, qualified := strings.Cut(name, "/"); qualified && len(named(all, name)) == 0 {
		plan, err := s.plan(flow)
		if err != nil {
			return nil, err
		}
		all, name = known.usedBy(plan), short
	}
	switch found := named(all, name); len(found) {
	case 0:
		var names []string
		for _, c := range all {
			names = append(names, c.Name)
		}
		slices.Sort(names)
		return nil, unknown("connection", name, slices.Compact(names))
	case 1:
		return found[0], nil
	}
	return nil, job.Invalid("the flow files declare `%s` in more than one way; write FLOW/%[1]s for the one that a flow uses", name)
}

// health lists states from the best to the worst.
var health = []engine.State{engine.Idle, engine.Running, engine.Starting, engine.Waiting}

func (s *Service) listConnections(context.Context, Nothing) (ConnectionList, error) {
	known := s.connections()
	list := make([]Connection, len(known.all))
	for i, c := range known.all {
		list[i] = Connection{Name: c.Name, Connector: c.Connector.Name, Servers: serversOf(c), State: engine.Idle, Flows: []string{}, Subscriptions: []Subscription{}}
	}
	for _, flow := range s.engine.Status() {
		plan, err := s.engine.Plan(flow.Name)
		if err != nil {
			continue // it was removed just now
		}
		for _, status := range flow.Nodes {
			if node := plan.Node(status.ID); node != nil && node.Connection != nil {
				if i := known.index(node.Connection); i >= 0 {
					list[i].note(flow.Name, node, status)
				}
			}
		}
	}
	slices.SortStableFunc(list, func(a, b Connection) int { return cmp.Compare(a.Name, b.Name) })
	return ConnectionList{list}, nil
}

func (c *Connection) note(flow string, node *flows.Node, status engine.NodeStatus) {
	c.Flows = slices.Compact(append(c.Flows, flow))
	if slices.Index(health, status.State) > slices.Index(health, c.State) {
		c.State, c.Reason = status.State, status.Reason
	}
	if node.Source != nil && node.Source.Unsubscribe != nil {
		var written struct{ Durable string }
		_ = json.Unmarshal(node.Settings, &written) // the name is only for show
		c.Subscriptions = append(c.Subscriptions, Subscription{flow, node.ID, node.Source.Name, written.Durable, status.State})
	}
}
