module github.com/quorate-go/quorate/integration/clients

go 1.26.8

require (
	github.com/elastic/elastic-transport-go/v8 v8.11.0
	github.com/elastic/go-elasticsearch/v9 v9.6.0
	github.com/opensearch-project/opensearch-go/v4 v4.8.1
	github.com/opensearch-project/opensearch-go/v5 v5.0.1
	github.com/quorate-go/quorate v0.0.0
	github.com/quorate-go/quorate/integration v0.0.0-00010101000000-000000000000
)

require (
	github.com/cespare/xxhash/v2 v2.3.0 // indirect
	github.com/go-logr/logr v1.4.4 // indirect
	github.com/go-logr/stdr v1.2.2 // indirect
	github.com/rs/dnscache v0.0.0-20230804202142-fc85eb664529 // indirect
	go.opentelemetry.io/auto/sdk v1.2.1 // indirect
	go.opentelemetry.io/otel v1.45.0 // indirect
	go.opentelemetry.io/otel/metric v1.45.0 // indirect
	go.opentelemetry.io/otel/trace v1.45.0 // indirect
	golang.org/x/sync v0.24.0 // indirect
)

replace github.com/quorate-go/quorate => ../..

replace github.com/quorate-go/quorate/integration => ..

replace github.com/quorate-go/quorate/examples/etcd => ../../examples/etcd
