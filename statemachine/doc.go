// Package statemachine runs one operation at a time on a resource, and leaves
// none stuck, on any compare-and-set [Store].
package statemachine
