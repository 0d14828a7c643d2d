package main

import (
	"cmp"
	"context"
	"net/url"

	"github.com/Azure/go-amqp"
)

type amqp10Target struct {
	sender   *amqp.Sender
	receipts chan amqp.SendReceipt
}

func openAMQP10Target(broker *url.URL, queue string, window int) (bareTarget, error) {
	ctx := context.Background()
	password, _ := broker.User.Password()
	conn, err := amqp.Dial(ctx, "amqp://"+broker.Host, &amqp.ConnOptions{SASLType: amqp.SASLTypePlain(broker.User.Username(), password)})
	if err != nil {
		return nil, err
	}
	session, err := conn.NewSession(ctx, nil)
	if err != nil {
		return nil, err
	}
	// Artemis takes an address without this capability for a topic.
	sender, err := session.NewSender(ctx, queue, &amqp.SenderOptions{TargetCapabilities: []string{"queue"}})
	return amqp10Target{sender, make(chan amqp.SendReceipt, window)}, err
}

func (t amqp10Target) send(m bareMessage) error {
	receipt, err := t.sender.SendWithReceipt(context.Background(), &amqp.Message{
		Header: &amqp.MessageHeader{Durable: true, Priority: 4}, Properties: &amqp.MessageProperties{MessageID: m.id},
		ApplicationProperties: m.properties, Value: string(m.body),
	}, nil)
	if err == nil {
		t.receipts <- receipt
	}
	return err
}

// stored waits for all that were sent by now, up to a quarter of the window so that the source need not run dry.
func (t amqp10Target) stored() (int, error) {
	count := max(1, min(len(t.receipts), cap(t.receipts)/4))
	for range count {
		receipt := <-t.receipts
		state, err := receipt.Wait(context.Background())
		if _, accepted := state.(*amqp.StateAccepted); !accepted {
			return 0, cmp.Or(err, errRefused)
		}
	}
	return count, nil
}
