package main

import (
	"context"
	"fmt"
	"net/url"

	"github.com/Azure/go-amqp"
)

var (
	forEver = context.Background()
	// Artemis takes an address without this capability for a topic.
	queueCapability = []string{"queue"}
)

func openSession(broker *url.URL) (*amqp.Session, error) {
	password, _ := broker.User.Password()
	conn, err := amqp.Dial(forEver, "amqp://"+broker.Host, &amqp.ConnOptions{SASLType: amqp.SASLTypePlain(broker.User.Username(), password)})
	if err != nil {
		return nil, err
	}
	return conn.NewSession(forEver, nil)
}

// amqp10Source reads JMS text messages.
type amqp10Source struct {
	receiver  *amqp.Receiver
	unsettled chan *amqp.Message
}

func openAMQP10Source(broker *url.URL, queue string, window int) (bareSource, error) {
	session, err := openSession(broker)
	if err != nil {
		return nil, err
	}
	receiver, err := session.NewReceiver(forEver, queue, &amqp.ReceiverOptions{Credit: int32(window), SourceCapabilities: queueCapability})
	return amqp10Source{receiver, make(chan *amqp.Message, window)}, err
}

func (s amqp10Source) receive() (bareMessage, error) {
	m, err := s.receiver.Receive(forEver, nil)
	if err != nil {
		return bareMessage{}, err
	}
	s.unsettled <- m
	return bareMessage{id: fmt.Sprint(m.Properties.MessageID), properties: m.ApplicationProperties, body: []byte(m.Value.(string))}, nil
}

func (s amqp10Source) acknowledge(count int) (err error) {
	for ; count > 0 && err == nil; count-- {
		err = s.receiver.AcceptMessage(forEver, <-s.unsettled)
	}
	return err
}

type amqp10Target struct {
	sender   *amqp.Sender
	receipts chan amqp.SendReceipt
}

func openAMQP10Target(broker *url.URL, queue string, window int) (bareTarget, error) {
	session, err := openSession(broker)
	if err != nil {
		return nil, err
	}
	sender, err := session.NewSender(forEver, queue, &amqp.SenderOptions{TargetCapabilities: queueCapability})
	return amqp10Target{sender, make(chan amqp.SendReceipt, window)}, err
}

func (t amqp10Target) send(m bareMessage) error {
	receipt, err := t.sender.SendWithReceipt(forEver, &amqp.Message{
		Header: &amqp.MessageHeader{Durable: true, Priority: 4}, Properties: &amqp.MessageProperties{MessageID: m.id},
		ApplicationProperties: m.properties, Value: string(m.body),
	}, nil)
	if err == nil {
		t.receipts <- receipt
	}
	return err
}

func (t amqp10Target) stored() (int, error) {
	receipt := <-t.receipts
	state, err := receipt.Wait(forEver)
	if _, accepted := state.(*amqp.StateAccepted); err == nil && !accepted {
		err = errRefused
	}
	return 1, err
}
