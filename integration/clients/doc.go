// Package clients tests the OpenSearch driver through the official Go clients. It is a module of its own, outside the
// workspace, because they need a later Go than the others do.
package clients
