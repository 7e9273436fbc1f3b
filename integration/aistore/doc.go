// Package aistore tests the AIStore driver against real aisnode processes that hold objects. The tests need Linux, the
// build tag real, and the path of an aisnode binary in QUORATE_AISNODE. They are skipped without that.
package aistore
