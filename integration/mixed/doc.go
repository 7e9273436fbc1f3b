// Package mixed runs the gate and the controller of the last release beside today's, on one record.
package mixed
