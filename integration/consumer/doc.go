// Package consumer tests the library as a module outside the checkout meets it.
package consumer
