.PHONY: build dist brokers chromium test lint bench survey chaos

# The newest release in the changelog.
VERSION := $(shell awk 'NF == 2 && $$2 ~ /^[0-9]+\./ {print $$2; exit}' CHANGELOG.md)

build:
	CGO_ENABLED=0 go build -trimpath -ldflags "-X main.version=$(VERSION)" -o bin/flowbridge ./cmd/flowbridge

# Archives for Linux, macOS and Windows, and Debian packages, in dist/.
dist:
	scripts/dist $(VERSION)

# Installs whichever test brokers and JMS clients are missing.
brokers:
	scripts/install-brokers

chromium:
	scripts/install-chromium

# A package's tests may start several brokers, so few packages run at once.
# Results are never reused, since the go command cannot see that the binary which a test runs has changed.
test: brokers chromium
	go test -race -count 1 -p 2 -timeout 30m ./...

lint: brokers
	scripts/lint-go
	scripts/lint-java
	scripts/lint-console

# make bench BENCH='-workloads copy -runs 3 -chart rates.svg'
bench: build
	scripts/install-brokers scripts/maven/bench/peers.xml
	go run ./internal/bench -flowbridge bin/flowbridge $(BENCH)

# make survey SURVEY='-cases ^step -scale 10'
survey: build brokers
	go run ./internal/bench/survey -flowbridge bin/flowbridge $(SURVEY)

# make chaos CHAOS='-run ExactlyOnce -seed 7'
chaos: brokers
	go test ./internal/chaos -v -count 1 -timeout 2h -full $(CHAOS)
