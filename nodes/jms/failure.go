package jms

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// A failure is a Java exception, with its secrets hidden.
type failure struct {
	// stage says how far the work had come: jndi, factory, client id or login when
	// connecting; read when receiving; address, build, send or commit for a batch
	// that was rolled back; and else connection.
	stage string
	// index is the place in its batch of the message at fault, or -1.
	index int
	// text holds the class and message of each exception in the chain.
	text string
}

func (f *failure) Error() string {
	return strings.Join(strings.Fields(f.text), " ")
}

// Providers agree on few exception classes, so some of their own words are needed too.
var (
	missingClass = regexp.MustCompile(`ClassNotFoundException|NoClassDefFoundError`)
	missingName  = regexp.MustCompile(`NameNotFoundException`)
	badClientID  = regexp.MustCompile(`InvalidClientIDException`)
	newerJava    = regexp.MustCompile(`UnsupportedClassVersionError`)
	denied       = regexp.MustCompile(`SecurityException|AuthenticationException|SaslException`)
	noSuchPlace  = regexp.MustCompile(`InvalidDestinationException|NameNotFoundException|NonExistentQueue|DestinationDoesNotExist`)
	rolledBack   = regexp.MustCompile(`TransactionRolledBackException`)
	malformed    = regexp.MustCompile(`MessageFormatException`)
)

// unavailable matches what keeps any message out for a while, though the connection is good.
var unavailable = regexp.MustCompile(strings.Join([]string{
	`ResourceAllocationException|AddressFullException`,
	`CommunicationException|ServiceUnavailableException`, // JNDI
	// WebLogic
	`QuotaException|PersistentStore\w*Exception|DispatcherException`,
	`paused for (new message )?(production|insertion)| (is|server) (shutdown|suspended)\b`,
	// IBM MQ
	`MQRC_\w*(_FULL|_INHIBITED|_QUIESCING|_STOPPING)\b`,
	`MQRC_((Q_SPACE|STORAGE|CF)_NOT_AVAILABLE|RESOURCE_PROBLEM|OBJECT_DAMAGED)`,
}, "|"))

// explain says what a failure to connect means for the flow's settings.
func (p *provider) explain(err error) error {
	f, ok := errors.AsType[*failure](err)
	switch {
	case !ok:
		return err
	case missingClass.MatchString(f.text):
		return fmt.Errorf("a class is not in jms.jars; check its name, and that all of the provider's client jars are listed: %w", f)
	case newerJava.MatchString(f.text):
		return fmt.Errorf("the jars need a newer Java; name one in jms.java.home: %w", f)
	case denied.MatchString(f.text):
		return fmt.Errorf("the login was refused; check the username and password: %w", f)
	case missingName.MatchString(f.text):
		return fmt.Errorf("JNDI has no connection factory named %q; check jms.jndi.connection_factory: %w", p.factory, f)
	case f.stage == "jndi":
		return fmt.Errorf("cannot open the JNDI context: %w", f)
	case f.stage == "factory":
		return fmt.Errorf("cannot get the connection factory %s: %w", p.factory, f)
	}
	return fmt.Errorf("cannot connect: %w", f)
}

// explainAddress says why a destination cannot be used.
func explainAddress(address []any, err error) error {
	if missingName.MatchString(err.Error()) {
		return fmt.Errorf("JNDI has no %s named %q; give its JNDI name, or set `destinations: name` under jms.jndi: %w", address[0], address[1], err)
	}
	return fmt.Errorf("%s %s: %w", strings.TrimPrefix(address[0].(string), "own "), address[1], err)
}
