package message

import (
	"iter"
	"math"
	"strings"
	"time"
)

const (
	// CarriedPrefix starts the name of a property that stands in for a header
	// where a protocol has no field for it, as in flowbridge_app_id.
	CarriedPrefix = "flowbridge_"
	// HopsProperty counts the flows that a message has crossed.
	HopsProperty = CarriedPrefix + "hops"
)

// Outgoing yields all that a sink writes as properties: the message's own, the
// vendor values set for the target, a stand-in for each header in noField that
// is set, and the hop count. Stand-ins are text.
func (m *Message) Outgoing(noField HeaderSet) iter.Seq2[string, any] {
	return func(yield func(string, any) bool) {
		for _, list := range [...]Properties{m.Properties, m.TargetVendor} {
			for _, p := range list {
				if !yield(p.Name, p.Value) {
					return
				}
			}
		}
		for i := range AllHeaders {
			if h := &AllHeaders[i]; noField&h.Bit != 0 {
				if name, text := m.standIn(h); name != "" && !yield(name, text) {
					return
				}
			}
		}
		yield(HopsProperty, int32(m.Hops+1))
	}
}

// standIn returns no name where there is nothing to carry.
func (m *Message) standIn(h *Header) (name, text string) {
	if h.Bit == Key && m.Headers.Key == m.Headers.Destination || h.Bit == Persistent && !m.Headers.Transient {
		return "", ""
	}
	value := h.Get(m)
	if value == nil {
		return "", ""
	}
	name = CarriedPrefix + h.Name
	// An earlier bridge's stand-in is the original, and is forwarded as it is.
	if _, taken := m.Properties.Get(name); taken {
		return "", ""
	}
	text, _ = Format(value) // header values always have a text form
	return name, text
}

// Accept files a property that a source read from the wire: as the hop count,
// a vendor value, a header that it stood in for, or the application's own. Call
// it after setting the headers, since a stand-in never replaces one.
func (m *Message) Accept(name string, value any) {
	name, value = unescape(name, value)
	if header, carried := strings.CutPrefix(name, CarriedPrefix); carried && m.restore(header, value) {
		return
	}
	if IsVendor(name) {
		m.Vendor = append(m.Vendor, Property{name, value})
	} else {
		m.Properties = append(m.Properties, Property{name, value})
	}
}

func (m *Message) restore(header string, value any) bool {
	if header == "hops" {
		hops, err := wholeNumber(value, math.MaxInt16)
		m.Hops = hops
		return err == nil
	}
	h := HeaderNamed(header)
	// Anyone can write a stand-in, so none may pass for what the broker vouches for.
	if h == nil || h.ReadOnly {
		return false
	}
	unset := h.Get(m) == nil || h.Bit == Persistent || h.Bit == Key && m.Headers.Key == m.Headers.Destination
	restored := *m
	if !unset || h.Set(&restored, value) != nil {
		return false
	}
	m.Headers = restored.Headers
	return true
}

// IsVendor tells whether a name belongs to, or gives orders to, a broker.
func IsVendor(name string) bool {
	return strings.HasPrefix(name, "JMS_") || strings.HasPrefix(name, "_AMQ_") || strings.HasPrefix(name, "__AMQ_") ||
		strings.HasPrefix(name, "__HDR_") || strings.HasPrefix(name, "AMQ_SCHEDULED_") || strings.HasPrefix(name, "Nats-")
}

// JMSPriority maps the priority to JMS's 0 to 9: unset is 4, and higher is 9.
func (h *Headers) JMSPriority() int {
	if !h.HasPriority {
		return 4
	}
	return min(int(h.Priority), 9)
}

// OutgoingOnce is Outgoing for a protocol that holds one value for each name. The
// values of a repeated property become one list, and a vendor value replaces a property.
func (m *Message) OutgoingOnce(noField HeaderSet) iter.Seq2[string, any] {
	return func(yield func(string, any) bool) {
		once := *m
		once.Properties = m.distinctProperties()
		once.Outgoing(noField)(yield)
	}
}

func (m *Message) distinctProperties() Properties {
	if len(m.TargetVendor) == 0 && !m.Properties.mayRepeat() {
		return m.Properties
	}
	values := make(map[string][]any, len(m.Properties))
	for _, p := range m.Properties {
		values[p.Name] = append(values[p.Name], p.Value)
	}
	for _, p := range m.TargetVendor {
		delete(values, p.Name)
	}
	distinct := make(Properties, 0, len(values))
	for _, p := range m.Properties {
		if list := values[p.Name]; len(list) > 1 {
			distinct = append(distinct, Property{p.Name, list})
		} else if len(list) == 1 {
			distinct = append(distinct, p)
		}
		delete(values, p.Name)
	}
	return distinct
}

// PayloadType is the content type of Payload: the message's own, or else the one its body type implies.
func (m *Message) PayloadType() string {
	switch {
	case m.Headers.ContentType != "":
		return m.Headers.ContentType
	case m.BodyType == Map || m.BodyType == Stream:
		return "application/json"
	case m.BodyType == Object:
		return JavaObjectContentType
	}
	return ""
}

// Described returns the message, or a copy that has its PayloadType as its content type.
func (m *Message) Described() *Message {
	if m.PayloadType() == m.Headers.ContentType {
		return m
	}
	described := *m
	described.Headers.ContentType = m.PayloadType()
	return &described
}

// MaxTimeToLive is the longest that RabbitMQ takes.
const MaxTimeToLive = 10 * 365 * 24 * time.Hour

// MillisLeft is the time to live of a message that expires. It is at least 1, since
// brokers read 0 as never or as at once, and refuse less.
func (h *Headers) MillisLeft() int64 {
	return max((min(time.Until(h.Expires), MaxTimeToLive) + time.Millisecond - 1).Milliseconds(), 1)
}

// ExpireIn sets the expiry from a time to live, which starts now.
func (h *Headers) ExpireIn(millis int64) {
	h.Expires = time.Now().Add(time.Duration(min(millis, MaxTimeToLive.Milliseconds())) * time.Millisecond)
}
