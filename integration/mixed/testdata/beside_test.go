package mixed

import (
	"context"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/fake"
	"github.com/quorate-go/quorate/fake/scenario"
	"github.com/quorate-go/quorate/membership"
	"github.com/quorate-go/quorate/statemachine"

	old "mixed/released"
	oldbootstrap "mixed/released/bootstrap"
	oldmembership "mixed/released/membership"
	oldstatemachine "mixed/released/statemachine"
)

// as copies the fields that the two versions of a type share.
func as[T any](from any) (to T) {
	assign(reflect.ValueOf(&to).Elem(), reflect.ValueOf(from))
	return to
}

func assign(to, from reflect.Value) {
	switch {
	case !from.IsValid() || from.IsZero():
	case to.Kind() == reflect.Struct:
		for i := range to.NumField() {
			assign(to.Field(i), from.FieldByName(to.Type().Field(i).Name))
		}
	case to.Kind() == reflect.Slice:
		to.Set(reflect.MakeSlice(to.Type(), from.Len(), from.Len()))
		for i := range from.Len() {
			assign(to.Index(i), from.Index(i))
		}
	default:
		to.Set(from.Convert(to.Type()))
	}
}

func oldError(err error) error {
	switch {
	case errors.Is(err, statemachine.ErrConflict):
		return oldstatemachine.ErrConflict
	case errors.As(err, new(*quorate.RefusedError)):
		return old.Refused(err)
	}
	return err
}

type oldStore struct{ statemachine.Store }

func (s oldStore) Load(ctx context.Context, key string) ([]byte, oldstatemachine.Version, error) {
	value, version, err := s.Store.Load(ctx, key)
	return value, oldstatemachine.Version(version), err
}

func (s oldStore) CompareAndSwap(ctx context.Context, key string, at oldstatemachine.Version, value []byte) (oldstatemachine.Version, error) {
	version, err := s.Store.CompareAndSwap(ctx, key, statemachine.Version(at), value)
	return oldstatemachine.Version(version), oldError(err)
}

func (s oldStore) Delete(ctx context.Context, key string, at oldstatemachine.Version) error {
	return oldError(s.Store.Delete(ctx, key, statemachine.Version(at)))
}

type oldHost struct{ quorate.Host }

func (h oldHost) Observe(ctx context.Context) ([]old.Instance, error) {
	list, err := h.Host.Observe(ctx)
	return as[[]old.Instance](list), err
}

func (h oldHost) Apply(ctx context.Context, step oldmembership.Step) error {
	return oldError(h.Host.Apply(ctx, as[membership.Step](step)))
}

type oldDriver struct{ quorate.Driver }

func (d oldDriver) Engine() oldmembership.Engine {
	e, _ := oldmembership.EngineNamed(d.Driver.Engine().Name)
	return e
}

func (d oldDriver) Observe(ctx context.Context, q old.Query) (old.View, error) {
	v, err := d.Driver.Observe(ctx, as[quorate.Query](q))
	return as[old.View](v), err
}

func (d oldDriver) Apply(ctx context.Context, step oldmembership.Step, v old.View) error {
	return oldError(d.Driver.Apply(ctx, as[membership.Step](step), as[quorate.View](v)))
}

var policy = membership.Policy{ReplaceAfter: 30 * time.Second, StableFor: time.Second, JoinTimeout: 2 * time.Minute}

func releasedController(c *fake.Cluster) scenario.Controller {
	config := c.ReconcilerConfig()
	r, err := old.New(old.Config{Host: oldHost{config.Host}, Driver: oldDriver{config.Driver}, Store: oldStore{config.Store}, Key: config.Key,
		Owner: config.Owner, Now: config.Now, NewToken: config.NewToken, Policy: as[oldmembership.Policy](policy)})
	if err != nil {
		panic(err)
	}
	return func(ctx context.Context, goal membership.Goal) (membership.Verdict, error) {
		result, err := r.Step(ctx, as[oldmembership.Goal](goal))
		return membership.Verdict(result.Decision.Verdict), err
	}
}

// withReleasedGate has every process pass the released gate.
func withReleasedGate(start scenario.Factory) scenario.Factory {
	return func(c *fake.Cluster) scenario.Controller {
		config := c.ReconcilerConfig()
		gate := old.Gate{Store: oldStore{config.Store}, Key: config.Key, Owner: config.Owner}
		c.UseGate(func(ctx context.Context, name string, disk bootstrap.Disk) (bootstrap.Settings, error) {
			settings, err := gate.Admit(ctx, name, as[oldbootstrap.Disk](disk))
			if refusal := new(oldmembership.Refusal); errors.As(err, &refusal) {
				today := as[membership.Refusal](*refusal)
				err = &today
			} else if errors.Is(err, fake.ErrHang) {
				err = &membership.Refusal{Verdict: membership.Wait, Message: err.Error()}
			}
			return as[bootstrap.Settings](settings), readable(err)
		})
		return start(c)
	}
}

// readable ends the scenario if one version cannot read what the other wrote.
func readable(err error) error {
	for _, unreadable := range []error{statemachine.ErrDamaged, statemachine.ErrNewerFormat, oldstatemachine.ErrDamaged, oldstatemachine.ErrNewerFormat} {
		if errors.Is(err, unreadable) {
			panic(err)
		}
	}
	if errors.As(err, new(*membership.InputError)) || errors.As(err, new(*oldmembership.InputError)) {
		panic(err)
	}
	return err
}

// inTurns changes over after every few turns, wherever in a piece of work that falls. After a hundred the first is alone, as at the
// end of an upgrade: where today's rules keep a member that the release's would replace, the two undo each other's steps until then.
func inTurns(every int, starts ...scenario.Factory) scenario.Factory {
	return func(c *fake.Cluster) scenario.Controller {
		var all []scenario.Controller
		for _, start := range starts {
			all = append(all, start(c))
		}
		turns := 0
		return func(ctx context.Context, goal membership.Goal) (membership.Verdict, error) {
			turns++
			turn := all[0]
			if turns <= 100 {
				turn = all[turns/every%len(all)]
			}
			verdict, err := turn(ctx, goal)
			return verdict, readable(err)
		}
	}
}

// The scenarios are not Strict: mixed versions keep the release's promise, and no more.
func TestMixed(t *testing.T) {
	today := scenario.Reconciler(policy)
	for name, start := range map[string]scenario.Factory{
		"released gate":                withReleasedGate(inTurns(1, today)),
		"released controller":          inTurns(1, releasedController),
		"both controllers":             inTurns(1, today, releasedController),
		"both, with the released gate": withReleasedGate(inTurns(3, today, releasedController)),
	} {
		for _, engine := range []fake.Engine{fake.Etcd, fake.Zen2, fake.AIStore} {
			t.Run(name+"/"+string(engine), func(t *testing.T) {
				t.Parallel()
				o := scenario.Options{Engine: engine, Scenarios: 100}
				if strings.Contains(name, "gate") {
					o.Without = []scenario.Kind{scenario.Pause} // it would hit the gate's call, in the middle of the fake's own work
				}
				scenario.Check(t, start, o)
			})
		}
	}
}
