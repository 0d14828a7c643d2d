package amqp

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"flowbridge/internal/message"
)

// directReplyTo is the pseudo-queue of RabbitMQ's direct reply-to, and the start of the names that lead to it.
const directReplyTo = "amq.rabbitmq.reply-to"

// A publication is a message as it goes to the broker.
type publication struct {
	route
	header, body []byte
	hasBCC       bool
}

// encode fills in the message, whose header it appends to e. It refuses whatever the broker would answer by closing
// the connection. Only the user who is logged in may be named in user_id, and all but the body must fit one frame.
func (p *publication) encode(e *encoder, m *message.Message, login string, maxPayload int) (err error) {
	h := &m.Headers
	if h.ReplyTo == directReplyTo {
		return errors.New("reply_to " + directReplyTo + " is only for the client that consumes it; set another in a map")
	}
	var expiration string
	if !h.Expires.IsZero() {
		if !h.Expires.After(time.Now()) {
			return fmt.Errorf("the message expired at %s, before it could be sent", h.Expires.UTC().Format(time.RFC3339))
		}
		expiration = strconv.FormatInt(h.MillisLeft(), 10)
	}
	if p.body, err = m.Payload(); err != nil {
		return err
	}
	noField, user := message.GroupID, login
	if h.Key != p.key {
		noField |= message.Key
	}
	if h.UserID != login {
		noField, user = noField|message.UserID, ""
	}

	_, p.hasBCC = m.TargetVendor.Get("BCC")
	start := len(e.bytes)
	e.header(m, len(p.body), noField, expiration, user)
	p.header, err, e.err = e.bytes[start:], e.err, nil
	if err == nil && len(p.header) > maxPayload {
		err = fmt.Errorf("the headers and properties take %d bytes, and the broker's frame_max leaves %d; remove some in a map", len(p.header), maxPayload)
	}
	if err != nil {
		e.bytes = e.bytes[:start]
	}
	return err
}

func (e *encoder) header(m *message.Message, bodySize int, noField message.HeaderSet, expiration, user string) {
	h, start, flags := &m.Headers, len(e.bytes), uint16(hasTable|hasDeliveryMode)
	text := func(flag uint16, name, value string) {
		if value != "" {
			flags |= flag
			e.shortText(name, value)
		}
	}
	e.number(4, basicClass<<16)
	e.number(8, uint64(bodySize))
	e.number(2, 0) // the flags
	text(hasContentType, "content_type", m.PayloadType())
	text(hasContentEncoding, "content_encoding", h.ContentEncoding)
	e.sized(func() { e.properties(m, noField) })
	if h.Transient {
		e.number(1, transient)
	} else {
		e.number(1, persistent)
	}
	if h.HasPriority {
		flags |= hasPriority
		e.number(1, uint64(h.Priority))
	}
	text(hasCorrelationID, "correlation_id", h.CorrelationID)
	text(hasReplyTo, "reply_to", h.ReplyTo)
	text(hasExpiration, "expires", expiration)
	text(hasMessageID, "message_id", h.MessageID)
	if !h.Timestamp.IsZero() {
		flags |= hasTimestamp
		e.number(8, uint64(h.Timestamp.Unix()))
	}
	text(hasType, "type", h.Type)
	text(hasUserID, "user_id", user)
	text(hasAppID, "app_id", h.AppID)
	binary.BigEndian.PutUint16(e.bytes[start+flagsAt:], flags)
}

// properties appends the fields of the headers table.
func (e *encoder) properties(m *message.Message, noField message.HeaderSet) {
	count := 0
	for name, value := range m.OutgoingOnce(noField) {
		if routesMessage(name) {
			if _, ordered := m.TargetVendor.Get(name); !ordered {
				name, value = message.Escape(name, value)
			} else if value = routingKeys(value); value == nil {
				e.fail(fmt.Errorf("vendor.%s must be a routing key or a list of them", name))
			}
		}
		e.entry(name, value, 0)
		count++
	}
	e.fits(count, 0)
}

// write leaves any error in the writer. The route has been checked.
func (p *publication) write(w *bufio.Writer, scratch *encoder, channel uint16, maxPayload int) {
	scratch.bytes = scratch.bytes[:0]
	scratch.number(6, basicPublish<<16)
	scratch.shortText("", p.exchange)
	scratch.shortText("", p.key)
	if p.mandatory {
		scratch.number(1, 1)
	} else {
		scratch.number(1, 0)
	}
	writeFrame(w, methodFrame, channel, scratch.bytes)
	writeFrame(w, headerFrame, channel, p.header)
	for part := range slices.Chunk(p.body, maxPayload) {
		writeFrame(w, bodyFrame, channel, part)
	}
}

// routesMessage is true of the headers that give RabbitMQ further routing keys.
func routesMessage(name string) bool { return name == "CC" || name == "BCC" }

// routingKeys returns the list of texts that RabbitMQ requires in CC and BCC, or nil.
func routingKeys(value any) any {
	keys, isList := value.([]any)
	if !isList {
		keys = []any{value}
	}
	if slices.ContainsFunc(keys, func(key any) bool { _, isText := key.(string); return !isText }) {
		return nil
	}
	return keys
}
