package membership

// An index finds positions by a string key. It scans while it is small, which is faster than a map and needs no
// allocation.
type index struct {
	n     int
	small [12]entry
	large map[string]int
}

type entry struct {
	key string
	at  int
}

func (x *index) reserve(n int) {
	if n > len(x.small) {
		x.large = make(map[string]int, n)
	}
}

// find returns the position of key, or -1.
func (x *index) find(key string) int {
	if x.large != nil {
		if at, ok := x.large[key]; ok {
			return at
		}
		return -1
	}
	for i := range x.small[:x.n] {
		if sameKey(x.small[i].key, key) {
			return x.small[i].at
		}
	}
	return -1
}

// add stores a key that the index does not have yet. There must be room, by reserve.
func (x *index) add(key string, at int) {
	if x.large != nil {
		x.large[key] = at
		return
	}
	x.small[x.n] = entry{key, at}
	x.n++
}

// sameKey looks at the last byte first, since names and IDs tend to differ there.
func sameKey(a, b string) bool {
	return len(a) == len(b) && (a == "" || a[len(a)-1] == b[len(b)-1] && a == b)
}
