package quorum

import "slices"

// A ZoneLoss is what would be left of a quorum if one zone failed.
type ZoneLoss struct {
	Zone   string
	Margin int // with every member in Zone down
}

// Survives reports whether quorum holds without the zone.
func (z ZoneLoss) Survives() bool { return z.Margin >= 0 }

// WeakestZone returns the zone whose loss leaves the lowest margin; of equals, the first by name. The cluster survives
// the loss of any one zone if it survives the loss of this one.
func (r Rule) WeakestZone(members []Member) ZoneLoss {
	var zones []string
	for _, i := range r.positions() {
		if i < len(members) {
			zones = append(zones, members[i].Zone)
		}
	}
	slices.Sort(zones)
	weakest := ZoneLoss{Margin: r.Margin(members)}
	for k, zone := range slices.Compact(zones) {
		margin := r.margin(func(i int) bool {
			return i < len(members) && members[i].State == Up && members[i].Zone != zone
		})
		if k == 0 || margin < weakest.Margin {
			weakest = ZoneLoss{Zone: zone, Margin: margin}
		}
	}
	return weakest
}
