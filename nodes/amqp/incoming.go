package amqp

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"flowbridge/internal/message"
)

// readDelivery fills m, and returns the delivery's tag. After an error m still holds everything, for its dead letter.
func readDelivery(m *message.Message, delivery content, queue string, isTopic bool) (tag uint64, err error) {
	h := &m.Headers
	table, expiration, headerErr := readHeader(h, delivery.header)
	method := cursor{rest: delivery.method}
	method.text(1) // the consumer's tag
	tag, h.Redelivered = method.number(8), method.number(1)&1 != 0
	if exchange := method.text(1); exchange != "" {
		m.Vendor = message.Properties{{Name: "exchange", Value: exchange}}
	}
	if h.Key, h.Destination = method.text(1), queue; isTopic {
		h.Destination = h.Key
	}
	if !h.Redelivered {
		h.DeliveryCount = 1
	}
	m.Body, m.BodyType = delivery.body, message.GuessBodyType(h, delivery.body)
	return tag, cmp.Or(headerErr, readProperties(m, table), readExpiration(m, expiration))
}

// readHeader fills h from a header frame, and returns the two fields that take more work.
func readHeader(h *message.Headers, header string) (table, expiration string, err error) {
	c := cursor{rest: header[flagsAt:]}
	flags := c.number(2)
	number := func(flag, size uint64) uint64 {
		if flags&flag == 0 {
			return 0
		}
		return c.number(size)
	}
	text := func(flag uint64) string { return c.next(number(flag, 1)) }
	h.ContentType, h.ContentEncoding = text(hasContentType), text(hasContentEncoding)
	table = c.next(number(hasTable, 4))
	h.Transient = number(hasDeliveryMode, 1) != persistent
	h.Priority, h.HasPriority = uint8(number(hasPriority, 1)), flags&hasPriority != 0
	h.CorrelationID, h.ReplyTo, expiration, h.MessageID = text(hasCorrelationID), text(hasReplyTo), text(hasExpiration), text(hasMessageID)
	if flags&hasTimestamp != 0 {
		h.Timestamp = time.Unix(int64(c.number(8)), 0).UTC()
	}
	h.Type, h.UserID, h.AppID = text(hasType), text(hasUserID), text(hasAppID)
	return table, expiration, c.err
}

func readProperties(m *message.Message, table string) error {
	err := readTable(table, 0, func(name string, value any) {
		// A quorum queue's count of earlier deliveries, which would be wrong on any other queue.
		earlier, isCount := value.(int64)
		isCount = isCount && name == "x-delivery-count"
		if isCount && m.Headers.Redelivered {
			m.Headers.DeliveryCount = int(earlier) + 1
		}
		if isCount || routesMessage(name) {
			m.Vendor = append(m.Vendor, message.Property{Name: name, Value: value})
		} else {
			m.Accept(name, value)
		}
	})
	if err != nil {
		m.Vendor = append(m.Vendor, message.Property{Name: "encoded_headers", Value: []byte(table)})
	}
	return err
}

func readExpiration(m *message.Message, expiration string) error {
	if expiration == "" {
		return nil
	}
	millis, err := strconv.ParseInt(expiration, 10, 64)
	if err != nil {
		m.Vendor = append(m.Vendor, message.Property{Name: "expiration", Value: expiration})
		return fmt.Errorf("the expiration %q is not a number of milliseconds", expiration)
	}
	// The broker does not say how long the message has waited, so its time starts again.
	m.Headers.ExpireIn(millis)
	return nil
}
