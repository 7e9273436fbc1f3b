module github.com/quorate-go/quorate/driver/hashiraft

go 1.25.0

require (
	github.com/hashicorp/raft v1.7.3
	github.com/quorate-go/quorate v0.0.0-20261231093142-90d8387817dd
)

require (
	github.com/armon/go-metrics v0.4.1 // indirect
	github.com/fatih/color v1.13.0 // indirect
	github.com/hashicorp/go-hclog v1.6.2 // indirect
	github.com/hashicorp/go-immutable-radix v1.0.0 // indirect
	github.com/hashicorp/go-metrics v0.5.4 // indirect
	github.com/hashicorp/go-msgpack/v2 v2.1.2 // indirect
	github.com/hashicorp/golang-lru v0.5.0 // indirect
	github.com/mattn/go-colorable v0.1.12 // indirect
	github.com/mattn/go-isatty v0.0.14 // indirect
	golang.org/x/sync v0.18.0 // indirect
	golang.org/x/sys v0.31.0 // indirect
)

replace github.com/quorate-go/quorate => ../..
