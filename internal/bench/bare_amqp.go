package main

import (
	"net/url"

	amqp "github.com/rabbitmq/amqp091-go"
)

func openChannel(broker *url.URL) (*amqp.Channel, error) {
	conn, err := amqp.Dial(broker.String())
	if err != nil {
		return nil, err
	}
	return conn.Channel()
}

type amqpSource struct {
	channel      *amqp.Channel
	deliveries   <-chan amqp.Delivery
	acknowledged uint64
}

func openAMQPSource(broker *url.URL, queue string, window int) (bareSource, error) {
	channel, err := openChannel(broker)
	if err != nil {
		return nil, err
	}
	if err := channel.Qos(window, 0, false); err != nil {
		return nil, err
	}
	deliveries, err := channel.Consume(queue, "", false, false, false, false, nil)
	return &amqpSource{channel: channel, deliveries: deliveries}, err
}

func (s *amqpSource) receive() (bareMessage, error) {
	d, open := <-s.deliveries
	if !open {
		return bareMessage{}, amqp.ErrClosed
	}
	return bareMessage{d.MessageId, d.ContentType, d.Headers, d.Body}, nil
}

// acknowledge relies on the channel counting its deliveries from 1.
func (s *amqpSource) acknowledge(count int) error {
	s.acknowledged += uint64(count)
	return s.channel.Ack(s.acknowledged, true)
}

type amqpTarget struct {
	channel  *amqp.Channel
	queue    string
	confirms chan amqp.Confirmation // in the order of sending
}

func openAMQPTarget(broker *url.URL, queue string, window int) (bareTarget, error) {
	channel, err := openChannel(broker)
	if err != nil {
		return nil, err
	}
	return amqpTarget{channel, queue, channel.NotifyPublish(make(chan amqp.Confirmation, window))}, channel.Confirm(false)
}

func (t amqpTarget) send(m bareMessage) error {
	return t.channel.Publish("", t.queue, true, false, amqp.Publishing{
		Headers: m.properties, ContentType: m.contentType, DeliveryMode: amqp.Persistent, MessageId: m.id, Body: m.body,
	})
}

func (t amqpTarget) stored() (count int, err error) {
	for ; count == 0 || len(t.confirms) > 0; count++ {
		if !(<-t.confirms).Ack {
			return 0, errRefused
		}
	}
	return count, nil
}
