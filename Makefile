MODULES := . driver/hashiraft kubetest examples/etcd examples/lifecycle examples/operator examples/raftkv integration
TOOLS := $(or $(QUORATE_TOOLS),$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/quorate)
LINT := $(TOOLS)/lint/bin/golangci-lint

.PHONY: test test-real test-long build lint api-check api-record vuln bench

# Every module at the newest versions, with the race detector and real etcd; then the root at its floors.
# Building the Kubernetes client for the race detector takes minutes, so the packages that use it are tested without.
test:
	tested=$$(go list -f '{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}' work | grep -Ev '/(kubetest|examples/operator)') && \
		go test -race -timeout 30m $$tested
	go test -timeout 20m ./kubetest/... ./examples/operator
	GOWORK=off go test ./...

# Needs the servers that scripts/install-servers installs, and fails without them.
test-real:
	go test -tags real -run Version34 ./integration/etcd
	go test -tags real -p 1 -timeout 30m ./integration/stores ./integration/opensearch ./integration/machines ./kubetest/internal/api
	go test -tags real -timeout 30m -run '^TestOperator' ./examples/operator
	cd integration/clients && GOWORK=off go test -tags real .

# The property tests and the exhaustive searches at full size. It takes over an hour.
test-long:
	QUORATE_LONG=1 go test -timeout 0 ./... ./integration/consumer
	QUORATE_SCENARIOS=20000 go test -timeout 0 ./examples/operator

# The type check of every module. Each go.mod must also be complete by itself.
build:
	go build work
	for module in $(MODULES) integration/clients; do (cd $$module && GOWORK=off go mod tidy -diff) || exit 1; done
	GOWORK=off go build ./...
	cd integration/clients && GOWORK=off go build ./...

lint: $(LINT)
	for module in $(MODULES); do (cd $$module && $(LINT) run --build-tags real ./...) || exit 1; done
	cd integration && $(LINT) run ./stores/...
	cd integration/clients && GOWORK=off $(LINT) run --build-tags real ./...

$(LINT):
	micromamba create -qy -p $(TOOLS)/lint --override-channels -c conda-forge golangci-lint=2.12.2

api-check:
	scripts/check-api

# Run it when the API has grown, so that the addition is protected too.
api-record:
	scripts/check-api -record

# Needs the network, for the Go vulnerability database.
vuln:
	for module in $(MODULES); do (cd $$module && go run golang.org/x/vuln/cmd/govulncheck@v1.10.0 ./...) || exit 1; done

bench:
	go run ./internal/benchreport
