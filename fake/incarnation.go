package fake

// A sight is what the controller whose turn it is has seen.
type sight struct {
	// host has what Host.Observe last showed under each name. It is nil until then.
	host map[*node]incarnation
	// blurred says that a call of this turn went astray, or that something else happened during it.
	blurred bool
}

// An incarnation is one process and one disk. Either may be missing.
type incarnation struct{ process, disk string }

func (n *node) incarnation() incarnation {
	var in incarnation
	if n == nil {
		return in
	}
	if n.proc != nil {
		in.process = n.proc.id
	}
	if n.disk != nil {
		in.disk = n.disk.id
	}
	return in
}

func (c *Cluster) noteSight() {
	if !c.config.Strict || c.window < 0 {
		return
	}
	c.sight.host = make(map[*node]incarnation, len(c.nodes))
	for _, n := range c.nodes {
		c.sight.host[n] = n.incarnation()
	}
}

// meant returns the incarnation that a call by name is about: the last that its sender saw, or else the present one.
func (c *Cluster) meant(n *node) incarnation {
	if in, seen := c.sight.host[n]; seen && in != (incarnation{}) {
		return in
	}
	return n.incarnation()
}

// judgeIncarnation blames a call by name that is about to hit a successor of what it was meant for.
func (c *Cluster) judgeIncarnation(call, kind, meant, hit string) {
	if c.config.Strict && hit != "" && hit != meant {
		c.violate(RightIncarnation, call+" hit the "+kind+" "+hit+", which has taken the place of the one that it was meant for")
	}
}
