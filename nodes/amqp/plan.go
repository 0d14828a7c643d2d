package amqp

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/rabbitmq/amqp091-go"
	"github.com/shopspring/decimal"

	"flowbridge/internal/expression"
	"flowbridge/internal/message"
	"flowbridge/nodes"
	"flowbridge/schema"
)

// Only a binding gives * and # a meaning, but a subscriber to a key that holds them could never name it alone.
var (
	oneName = expression.Forbid("")
	oneKey  = expression.Forbid("*#")
)

func planSource(load nodes.Load, e nodes.Endpoint) nodes.SourcePlan {
	refuseQuery(load, e.Connection)
	settings := e.Own.(*SourceSettings)
	s := &subscription{connection: e.Connection}
	plan, from := e.PlanSource(load, oneName)
	plan.Open = s.open
	s.alone.Store(e.AtMostOnce) // moving to another connection would leave acknowledgements in doubt
	if e.Browse {
		load.Problem("", "RabbitMQ cannot show a message without delivering it, and a quorum queue drops one that was delivered too often",
			"move the messages to another queue, and read that")
	}
	switch {
	case e.Temporary || plan.Name == "":
		return plan
	case from.Kind == nodes.Queue:
		s.queue = planQueue(load, "queue", from.Name, e.Declare, settings.QueueSettings)
	case e.Durable != "":
		queue := cmp.Or(e.DefaultClientID(load), e.Durable)
		s.queue, s.topic = planQueue(load, "durable", queue, e.Declare, settings.QueueSettings), from.Name
		checkName(load, "durable", s.fanout())
		plan.Unsubscribe = s.unsubscribe
	default:
		if e.Shared {
			load.Problem("shared", "on RabbitMQ a shared subscription is a named queue", "add `durable: NAME`")
		}
		refuseQueueSettings(load, settings.QueueSettings, "a topic without `durable` has only a private queue")
		s.topic = from.Name
	}
	checkName(load, "topic", s.topic)

	for i, b := range settings.Bindings {
		at := fmt.Sprintf("amqp.bindings.%d.", i)
		if b.Exchange == "" {
			load.Problem(at+"exchange", "the default exchange takes no bindings", "name an exchange, or remove the binding")
		}
		checkName(load, at+"key", b.Key)
		s.bindings = append(s.bindings, binding{
			planExchange(load, at, b.Exchange, b.ExchangeType, e.Declare), b.Key, planArguments(load, at+"arguments", b.Arguments),
		})
	}
	return plan
}

func planSink(load nodes.Load, e nodes.Endpoint) nodes.SinkPlan {
	if e.ExactlyOnce {
		load.Problem("", "RabbitMQ neither detects duplicates nor commits a batch as one, so it cannot take messages exactly once",
			"use `delivery: at-least-once`, and have consumers drop repeats by message_id")
	}
	refuseQuery(load, e.Connection)
	settings := e.Own.(*SinkSettings)
	t := &target{connection: e.Connection}
	plan := nodes.SinkPlan{Open: func(ctx context.Context, link nodes.Link) (nodes.Sink, error) { return openSink(ctx, t, link) }}
	switch {
	case e.Replies:
		t.kind, plan.Name = toReplies, e.Connection.Name+" reply"
		return plan
	case settings.Exchange.Value != nil:
		planExchangeSink(load, e, t, &plan)
	default:
		planNamedSink(load, e, t, &plan)
	}
	if t.queue.name == "" {
		refuseQueueSettings(load, settings.QueueSettings, "only a queue with a fixed name is declared")
	}
	if t.exchange.name == "" && settings.ExchangeType != "" {
		load.Problem("amqp.exchange_type", "only an exchange with a fixed name is declared", "remove it")
	}
	return plan
}

func planNamedSink(load nodes.Load, e nodes.Endpoint, t *target, plan *nodes.SinkPlan) {
	settings := e.Own.(*SinkSettings)
	if settings.RoutingKey.Value != nil {
		load.Problem("amqp.routing_key", "a routing key needs an exchange", "name `amqp.exchange` in place of the queue or topic")
	}
	guard := oneName
	if e.Topic.Value != nil {
		t.kind, guard = toTopic, oneKey
	}
	name, description := e.Destination(load, guard)
	if name == nil {
		return
	}
	plan.Name, plan.Address = description, nodes.AddressOf(name)
	fixed, _ := name.Fixed()
	if t.kind == toTopic {
		checkName(load, "topic", fixed)
	} else if t.fixed = fixed != ""; t.fixed {
		t.queue = planQueue(load, "queue", fixed, e.Declare, settings.QueueSettings)
	}
}

func planExchangeSink(load nodes.Load, e nodes.Endpoint, t *target, plan *nodes.SinkPlan) {
	settings := e.Own.(*SinkSettings)
	if e.Queue.Value != nil || e.Topic.Value != nil {
		load.Problem("amqp.exchange", "a sink has one destination", "remove either the exchange, or the queue or topic")
	}
	name, key := load.Text(settings.Exchange, oneName), load.Text(settings.RoutingKey, oneKey)
	if name == nil {
		return
	}
	t.kind, plan.Name = toExchange, e.Connection.Name+" exchange "+name.String()
	fixedName, nameIsFixed := name.Fixed()
	t.exchange, t.computedExchange = planExchange(load, "amqp.", fixedName, settings.ExchangeType, e.Declare), !nameIsFixed
	if key != nil {
		plan.Name += " key " + key.String()
		fixedKey, keyIsFixed := key.Fixed()
		checkName(load, "amqp.routing_key", fixedKey)
		t.fixed = nameIsFixed && keyIsFixed
	}
	plan.Address = func(run *expression.Run, m *message.Message) (address nodes.Address, err error) {
		address.Key = m.Headers.Key
		if address.Name, err = run.Render(name, m); err == nil && key != nil {
			address.Key, err = run.Render(key, m)
		}
		return address, err
	}
}

func planQueue(load nodes.Load, setting, name string, declare bool, settings QueueSettings) queue {
	checkName(load, setting, name)
	if name == "" {
		load.Problem(setting, "the queue has no name", "name it")
	}
	if !declare {
		refuseQueueSettings(load, settings, "`declare: false` leaves the queue as it is")
	}
	q := queue{name: name, declare: declare, arguments: planArguments(load, "amqp.queue_arguments", settings.QueueArguments)}
	if settings.QueueType != "" {
		q.arguments[amqp091.QueueTypeArg] = settings.QueueType
	}
	return q
}

func planExchange(load nodes.Load, at, name, kind string, declare bool) exchange {
	checkName(load, at+"exchange", name)
	checkName(load, at+"exchange_type", kind)
	if kind != "" && !declare {
		load.Problem(at+"exchange_type", "`declare: false` leaves the exchange as it is", "remove one of the two")
	}
	return exchange{name, kind}
}

func refuseQueueSettings(load nodes.Load, settings QueueSettings, why string) {
	if settings.QueueType != "" {
		load.Problem("amqp.queue_type", why, "remove it")
	}
	if settings.QueueArguments.Value != nil {
		load.Problem("amqp.queue_arguments", why, "remove it")
	}
}

func planArguments(load nodes.Load, setting string, arguments schema.Literal) amqp091.Table {
	if arguments.Value == nil {
		return amqp091.Table{}
	}
	var check encoder
	check.field(arguments.Data(), 0)
	table, isTable := toArgument(arguments.Data()).(amqp091.Table)
	switch {
	case check.err != nil:
		load.Problem(setting, check.err.Error(), "")
	case !isTable:
		load.Problem(setting, "arguments are an object", "write {NAME: VALUE}")
	default:
		return table
	}
	return amqp091.Table{}
}

// toArgument gives a value from a flow file the types that the library takes.
func toArgument(value any) any {
	switch v := value.(type) {
	case map[string]any:
		for name, item := range v {
			v[name] = toArgument(item)
		}
		return amqp091.Table(v)
	case []any:
		for i, item := range v {
			v[i] = toArgument(item)
		}
	case decimal.Decimal:
		return v.String()
	}
	return value
}

// refuseQuery is for URLs copied from other clients, which take settings there.
func refuseQuery(load nodes.Load, c *nodes.Connection) {
	if slices.ContainsFunc(c.Servers, func(s nodes.Server) bool { return s.URL.RawQuery != "" }) {
		load.Problem("connection", "the URL of "+c.Name+" has a query, which would be ignored", "use the connection's `heartbeat` and `tls` settings")
	}
}

func checkName(load nodes.Load, setting, name string) {
	if err := validName(name); err != nil {
		load.Problem(setting, err.Error(), "")
	}
}

// validName refuses the names of queues, exchanges and keys that would end a connection.
func validName(name string) error {
	if !utf8.ValidString(name) {
		return fmt.Errorf("the name %.40q is not UTF-8", name)
	}
	return fitsShortText("the name", name)
}
