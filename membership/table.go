package membership

// A table is a list whose first entries need no allocation. Most clusters have no others.
type table[T intent | place] struct {
	n     int
	first [8]T
	rest  []T
}

// grow lengthens the table to n entries. The new ones are zero.
func (t *table[T]) grow(n int) {
	if t.n = n; n > len(t.first) {
		t.rest = append(t.rest, make([]T, n-len(t.first)-len(t.rest))...)
	}
}

func (t *table[T]) at(i int) *T {
	if i < len(t.first) {
		return &t.first[i]
	}
	return &t.rest[i-len(t.first)]
}
