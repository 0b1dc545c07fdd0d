GOLANGCI_VERSION := v2.15.0
GOLANGCI := $(CURDIR)/bin/golangci-lint-$(GOLANGCI_VERSION)/golangci-lint
MODULES = $(dir $(shell find . -name go.mod -not -path './.*' -not -path '*/testdata/*'))

# The test cache can't see the servers, nor the binaries that integration/ builds.
GO_TEST := go test -race -count=1 $(TESTFLAGS)

.PHONY: help
help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

.PHONY: demo
demo: ## Show the projectors at work, on a temporary broker and database
	@go run ./internal/demo

.PHONY: console
console: ## Open the operator's console on the demo's data (CONSOLE_ADDR moves it)
	@go run ./internal/demo -console $(or $(CONSOLE_ADDR),127.0.0.1:8090)

.PHONY: build
build: ## Build the programs into bin/
	go build -o bin/ ./cmd/...

VERSION ?= $(shell git describe --tags --match 'v[0-9]*' --always --dirty 2>/dev/null || echo devel)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST ?= dist
STAMP = -X github.com/holdfast/holdfast/internal/version.stamped=$(VERSION)
# GNU and BSD tools differ here. An archive keeps neither its builder's account nor macOS's file attributes.
TAR_OWNER = $(if $(findstring GNU,$(shell tar --version)),--owner=0 --group=0,--uid 0 --gid 0)
PACK = COPYFILE_DISABLE=1 tar --format ustar --numeric-owner $(TAR_OWNER) -czf
SHA256 = $(if $(shell command -v shasum),shasum -a 256,sha256sum)

.PHONY: dist
dist: ## Pack the programs into dist/ (VERSION=v1.2.3 names them; PLATFORMS=linux/amd64 narrows them)
	@case "$(VERSION)" in ""|*[!A-Za-z0-9.+_-]*) echo "VERSION must be like v1.2.3: letters, digits and . + _ -" >&2; exit 1;; esac
	@test -n "$(strip $(PLATFORMS))" || { echo "PLATFORMS must be like 'linux/amd64 darwin/arm64'" >&2; exit 1; }
	@set -e; mkdir -p "$(DIST)"; stage=$$(mktemp -d); trap 'rm -rf "$$stage"' EXIT; archives=; \
	for platform in $(PLATFORMS); do \
		os=$${platform%/*}; arch=$${platform#*/}; name=holdfast_$(VERSION)_$${os}_$$arch; \
		CGO_ENABLED=0 GOOS=$$os GOARCH=$$arch go build -trimpath -ldflags '-s -w $(STAMP)' -o "$$stage/$$name/" ./cmd/...; \
		cp -R README.md CHANGELOG.md docs "$$stage/$$name"; \
		chmod -R u=rwX,go=rX "$$stage/$$name"; \
		$(PACK) "$(DIST)/$$name.tar.gz" -C "$$stage" "$$name"; \
		archives="$$archives $$name.tar.gz"; echo "$(DIST)/$$name.tar.gz"; \
	done; \
	cd "$(DIST)"; $(SHA256) $$archives > holdfast_$(VERSION)_checksums.txt

.PHONY: test
test: ## Run all tests with the race detector (TESTFLAGS='-run Name -v' narrows them)
	$(GO_TEST) ./...

.PHONY: test-kafka
test-kafka: ## Run the integration tests on Apache Kafka (needs Java 17 and Maven)
	HOLDFAST_TEST_KAFKA=apache $(GO_TEST) ./integration/... ./internal/testenv/kafka/... ./internal/settings/...

.PHONY: test-pgbouncer
test-pgbouncer: ## Run all tests through PgBouncer in transaction mode (needs pgbouncer)
	HOLDFAST_TEST_PGBOUNCER=1 $(GO_TEST) ./...

# The server runs unprivileged, so its programs can't lie in root's home.
POSTGRES18 ?= /tmp/holdfast-postgres18

.PHONY: test-postgres18
test-postgres18: ## Run all tests on PostgreSQL 18 (needs micromamba, or POSTGRES18 naming an installation)
	test -x "$(POSTGRES18)/bin/initdb" || micromamba create --yes --quiet --prefix "$(POSTGRES18)" --channel conda-forge postgresql=18
	HOLDFAST_TEST_POSTGRES_BIN="$(POSTGRES18)/bin" $(GO_TEST) ./...

.PHONY: chaos
chaos: ## Inject random faults and check the promise (needs Java 17 and Maven; CHAOSFLAGS='-faults 1000 -seed 1')
	go run ./internal/chaos $(CHAOSFLAGS)

.PHONY: chaos-mutants
chaos-mutants: ## Break deduplication and ordering on purpose, and see the chaos checker notice
	go run ./internal/chaos -mutants -faults 10

.PHONY: growth
growth: ## Check memory and print times under large backlogs (Linux)
	HOLDFAST_TEST_GROWTH=1 go test -count=1 -v -timeout 30m -run TestGrowth $(TESTFLAGS) ./integration/

.PHONY: bench
bench: ## Race Holdfast against other consumers (needs Java 17 and Maven; BENCHFLAGS=-help lists the options)
	@cd bench && go build -o ../bin/bench . && exec ../bin/bench $(BENCHFLAGS)
	@$(if $(BENCHFLAGS),,$(MAKE) --no-print-directory bench-commands)

.PHONY: bench-commands
bench-commands: ## Time commands against hand-written SQL, and until they can be read (needs Java 17 and Maven)
	@cd bench && go build -o ../bin/bench-commands ./commands && exec ../bin/bench-commands $(BENCHFLAGS)

.PHONY: test-containers
test-containers: ## Run the integration tests on containers (needs Docker; POSTGRES_IMAGE and KAFKA_IMAGE name others)
	@docker version >/dev/null 2>&1 || { echo "No Docker engine answers 'docker version'. Start one, or run make test-kafka, which needs none." >&2; exit 1; }
	go -C integration/containers build -o "$(CURDIR)/bin/containers" .
	bin/containers $(GO_TEST) ./integration/...

.PHONY: check-deployments
check-deployments: ## Validate deployments/ (needs promtool, kubectl and Compose; COMPOSE=docker-compose for the standalone one)
	promtool check config deployments/prometheus/prometheus.yml
	promtool test rules deployments/prometheus/alerts_test.yml
	STOCK_TOKEN=unused HOLDFAST_CONSOLE_TOKEN=unused $(or $(COMPOSE),docker compose) -f deployments/compose.yaml config --quiet
	go -C deployments/check test -count=1 .

.PHONY: vet
vet: ## Compile and vet every Go module, tests included
	@set -ex; for module in $(MODULES); do go -C $$module build -o /dev/null ./...; go -C $$module vet ./...; done

.PHONY: lint
lint: $(GOLANGCI) ## Check style, formatting and imports in every Go module
	@set -ex; for module in $(MODULES); do (cd $$module && "$(GOLANGCI)" run --config "$(CURDIR)/.golangci.yml"); done

$(GOLANGCI):
	GOBIN="$(@D)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_VERSION)
