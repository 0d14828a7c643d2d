package stomp

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"flowbridge/internal/jmsrules"
	"flowbridge/internal/message"
	"flowbridge/internal/stompclient"
	"flowbridge/nodes"
)

// Past these a broker closes the connection, or has a consumer's closed.
const (
	maxProperties      = 950       // ActiveMQ reads 1000 headers
	maxActiveMQHeader  = 10 << 10  // one line, as written
	maxRabbitMQField   = 255       // AMQP's short string
	maxRabbitMQHeaders = 120 << 10 // all of them share one AMQP frame
)

// A composer writes messages as SEND frames. It serves one goroutine.
type composer struct {
	*dialect
	// javaText says that text is written in Java's modified UTF-8.
	javaText bool
	// mapsHoldBytes says that the broker can read a byte array in a map.
	mapsHoldBytes bool

	frame *stompclient.Batch
}

// compose adds a SEND, unless it returns an error.
func (c *composer) compose(f *flight, m *message.Message, to nodes.Destination) error {
	b := f.Batch
	c.frame = b
	start := b.Size()
	b.Start("SEND")
	c.header("destination", c.address(to))
	if c.dialect == artemis {
		b.Header("destination-type", routingTypeOf(to))
	}
	if f.transaction.Value != "" {
		b.Header(f.transaction.Name, f.transaction.Value)
	}
	if !f.echoed {
		b.AskReceipt()
	}
	body := c.body(m)
	c.headers(&m.Headers)
	c.properties(m)
	if c.dialect == rabbitMQ && len(to.Name) > maxRabbitMQField {
		b.Fail(fmt.Errorf("the destination is longer than RabbitMQ's %d bytes", maxRabbitMQField))
	}
	if c.dialect == rabbitMQ && b.Size()-start > maxRabbitMQHeaders {
		b.Fail(fmt.Errorf("the properties together are larger than RabbitMQ's %d KiB", maxRabbitMQHeaders>>10))
	}
	return b.End(body)
}

func (c *composer) header(name, value string) {
	start := c.frame.Size()
	c.frame.Header(name, value)
	if c.dialect == activeMQ && c.frame.Size()-start > maxActiveMQHeader {
		c.frame.Fail(fmt.Errorf("header %.60q is longer than ActiveMQ's %d KiB", name, maxActiveMQHeader>>10))
	}
}

// field writes one of the broker's own headers, if it is set.
func (c *composer) field(name, value string) {
	switch {
	case value == "":
	case c.dialect == rabbitMQ && len(value) > maxRabbitMQField:
		c.frame.Fail(fmt.Errorf("header %s is longer than RabbitMQ's %d bytes", name, maxRabbitMQField))
	case !utf8.ValidString(value):
		c.frame.Fail(fmt.Errorf("header %s is not UTF-8", name))
	default:
		c.header(name, value)
	}
}

func (c *composer) headers(h *message.Headers) {
	c.frame.Header("persistent", strconv.FormatBool(!h.Transient))
	c.field("correlation-id", h.CorrelationID)
	c.field("type", h.Type)
	c.field("content-encoding", h.ContentEncoding)
	if h.ReplyTo != "" {
		c.field("reply-to", c.writeReplyTo(h.ReplyTo))
	}
	if c.dialect == rabbitMQ {
		c.rabbitMQHeaders(h)
		return
	}
	if h.HasPriority {
		c.frame.Number("priority", int64(h.JMSPriority()))
	}
	if c.dialect != plain {
		c.field(jmsrules.GroupID, h.GroupID)
	}
	if !h.Expires.IsZero() {
		c.frame.Number("expires", max(h.Expires.UnixMilli(), 1)) // 0 would be never
	}
	if !h.Timestamp.IsZero() && c.noField&message.Timestamp == 0 {
		c.frame.Number("timestamp", h.Timestamp.UnixMilli())
	}
}

func (c *composer) rabbitMQHeaders(h *message.Headers) {
	c.field("amqp-message-id", h.MessageID)
	c.field("app-id", h.AppID)
	if strings.HasPrefix(h.ReplyTo, "/temp-queue/") {
		c.frame.Fail(errors.New("a reply_to that starts with /temp-queue/ would have RabbitMQ send the reply to this sink"))
	}
	if h.HasPriority {
		c.frame.Number("priority", int64(h.Priority))
	}
	if !h.Expires.IsZero() {
		c.frame.Number("expiration", h.MillisLeft())
	}
	if h.Timestamp.Unix() >= 0 {
		c.frame.Number("timestamp", h.Timestamp.Unix())
	} else if !h.Timestamp.IsZero() {
		c.frame.Fail(errors.New("RabbitMQ cannot hold a timestamp before 1970"))
	}
}

func (c *composer) properties(m *message.Message) {
	count := 0
	for name, value := range m.OutgoingOnce(c.noField | message.UserID) {
		text, err := message.Format(value)
		switch {
		case err != nil:
			c.frame.Fail(fmt.Errorf("property %q: %w", name, err))
		case count == maxProperties:
			c.frame.Fail(fmt.Errorf("the message has more than %d properties", maxProperties))
			return
		}
		count++
		if c.needsEscaping(name, text) {
			name, value = message.Escape(name, text)
			text = value.(string)
		}
		if c.dialect == rabbitMQ && len(name) > maxRabbitMQField {
			c.frame.Fail(fmt.Errorf("the name of property %.60q is longer than RabbitMQ's %d bytes", name, maxRabbitMQField))
		}
		c.header(name, text)
	}
}

// body writes the headers that describe the body, and returns it.
func (c *composer) body(m *message.Message) []byte {
	if m.BodyType == message.Map && c.dialect == activeMQ {
		body, err := appendMap(nil, m.Data, c.mapsHoldBytes)
		c.frame.Fail(err)
		c.frame.Header("transformation", mapAsXML)
		c.field("content-type", m.Headers.ContentType)
		return body
	}
	body, err := m.Payload()
	c.frame.Fail(err)
	c.field("content-type", m.PayloadType())

	// JMS brokers take a frame with no content-length for text.
	text := m.BodyType != message.Bytes && m.BodyType != message.Object && c.dialect != rabbitMQ && utf8.Valid(body)
	if text && c.javaText {
		body = jmsrules.ToJavaText(body)
	}
	hasNUL := text && bytes.IndexByte(body, 0) >= 0
	if text && c.hidesBodies && (len(body) == 0 || hasNUL && c.dialect == activeMQ) {
		c.frame.Header(textMarker, "text")
	}
	if !text || hasNUL {
		c.frame.Number("content-length", int64(len(body)))
	}
	return body
}
