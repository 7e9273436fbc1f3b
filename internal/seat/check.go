package seat

import (
	"errors"
	"fmt"
)

// Check returns an error if the seat is one that the gate and the controller should never make. It is for tests: a stored
// seat is taken as it is, since a user of package bootstrap may have made it by hand.
func (s *Seat) Check() error {
	var broken []error
	require := func(holds bool, rule string) {
		if !holds {
			broken = append(broken, errors.New(rule))
		}
	}
	onItsWayOut := s.stage == Leaving || s.IsOut()
	require(onItsWayOut || s.stage == s.reached, "a seat that stays is at the stage that it has reached")
	require(s.Name != "" || s.ID != "", "a seat has a name or an ID")
	require(s.ID != "" || !s.Placeholder, "a placeholder is an ID")
	require(s.ID != "" || s.Log == Position{}, "a log belongs to an ID")
	require(s.stamp != "" || !s.HasFounderList, "only the gate gives out the founder list, and it binds the seat")
	switch s.reached {
	case Reserved:
		require(s.stamp == "", "a reserved seat has no disk")
	case Bound:
		require(s.stamp != "", "a bound seat has a disk")
	case Adopted, Active:
	default:
		require(false, "a seat has reached Reserved, Bound, Adopted or Active")
	}
	if s.stage == Fenced {
		require(s.ID == "" && s.reached == Reserved, "a fenced seat has never had a member of the recovered cluster")
	}
	if err := errors.Join(broken...); err != nil {
		return fmt.Errorf("the seat %+v breaks a rule: %w", *s, err)
	}
	return nil
}
