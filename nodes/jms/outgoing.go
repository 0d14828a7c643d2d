package jms

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"flowbridge/internal/jmsrules"
	"flowbridge/internal/message"
)

// noField lists the headers that JMS lacks, or that the provider sets itself.
const noField = message.MessageID | message.Timestamp | message.ContentType | message.ContentEncoding |
	message.AppID | message.Key | message.UserID

// A dialect is what a provider's client takes beyond standard JMS, or short of it. Provider.java explains each.
type dialect struct{ takesAnyName, hasBinaryIDs bool }

// binaryID matches what IBM MQ's 24 bytes hold whole. Its client refuses other text after ID:, and cuts longer ids.
var binaryID = regexp.MustCompile(`^ID:([[:xdigit:]]{2}){0,24}$`)

// fit splits an id between its own field and, if that cannot hold it, the header that must travel as a stand-in.
func (d dialect) fit(id string, header message.HeaderSet) (field string, standIn message.HeaderSet) {
	if d.hasBinaryIDs && strings.HasPrefix(id, "ID:") && !binaryID.MatchString(id) {
		return "", header
	}
	return id, 0
}

// outgoing makes the item that Sender.java sends.
func (d dialect) outgoing(address []any, m *message.Message) ([]any, error) {
	h := &m.Headers
	var expiry int64
	if !h.Expires.IsZero() {
		if expiry = h.Expires.UnixMilli(); !h.Expires.After(time.Now()) {
			return nil, errors.New("the message expired in flight")
		}
	}
	for _, header := range [...][2]string{
		{"the destination", address[1].(string)}, {"headers.correlation_id", h.CorrelationID},
		{"headers.type", h.Type}, {"headers.reply_to", h.ReplyTo}, {"headers.group_id", h.GroupID},
	} {
		if !utf8.ValidString(header[1]) {
			return nil, fmt.Errorf("%s: %w", header[0], jmsrules.ErrNotUTF8)
		}
	}
	body, err := outgoingBody(m)
	if err != nil {
		return nil, err
	}
	correlationID, correlationStandIn := d.fit(h.CorrelationID, message.CorrelationID)
	groupID, groupStandIn := d.fit(h.GroupID, message.GroupID)
	properties, err := d.outgoingProperties(m, noField|correlationStandIn|groupStandIn)
	if err != nil {
		return nil, err
	}
	if groupID != "" {
		properties = append(properties, jmsrules.GroupID, groupID)
	}
	parts := []any{m.BodyType.String(), body, properties, correlationID, h.Type, h.ReplyTo}
	return []any{address, !h.Transient, int32(h.JMSPriority()), expiry, parts}, nil
}

func outgoingBody(m *message.Message) (any, error) {
	switch m.BodyType {
	case message.Text:
		if !utf8.Valid(m.Body) {
			return nil, fmt.Errorf("the text body: %w; `as: bytes` in a map sends it as it is", jmsrules.ErrNotUTF8)
		}
		return textBytes(m.Body), nil
	case message.Map:
		return jmsrules.MapBody(m.Data)
	case message.Stream:
		return jmsrules.StreamBody(m.Data)
	}
	return m.Body, nil
}

// outgoingProperties lists names and values by turns.
func (d dialect) outgoingProperties(m *message.Message, standIns message.HeaderSet) ([]any, error) {
	list := make([]any, 0, 2*(len(m.Properties)+4))
	for name, value := range m.OutgoingOnce(standIns) {
		wireName := name
		if jmsrules.MustEscape(name, value) || name == jmsrules.GroupID && m.Headers.GroupID != "" {
			wireName, value = message.Escape(name, value)
		}
		if !d.takesAnyName {
			wireName = escapeName(wireName)
		}
		value, err := jmsrules.PropertyValue(value)
		if err != nil {
			return nil, fmt.Errorf("the property %.80q: %w", name, err)
		}
		list = append(list, wireName, value)
	}
	return list, nil
}
