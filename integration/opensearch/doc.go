// Package opensearch tests driver/opensearch and the Reconciler on real OpenSearch processes. Its tests carry the build
// tag real.
package opensearch
