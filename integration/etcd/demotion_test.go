package etcd

import (
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"go.etcd.io/bbolt"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/membership"
)

// markAsLearner leaves a stopped member's database as etcd 3.5.1 to 3.5.19 did: they never wrote a promotion to it. That is
// where 3.6 and later read the members from.
func markAsLearner(dataDir, id string) error {
	db, err := bbolt.Open(filepath.Join(dataDir, "member", "snap", "db"), 0o600, nil)
	if err != nil {
		return err
	}
	defer db.Close()
	return db.Update(func(tx *bbolt.Tx) error {
		members, member := tx.Bucket([]byte("members")), map[string]json.RawMessage{}
		if err := json.Unmarshal(members.Get([]byte(id)), &member); err != nil {
			return err
		}
		member["isLearner"] = json.RawMessage("true")
		changed, _ := json.Marshal(member)
		return members.Put([]byte(id), changed)
	})
}

// Each member that the roll restarts comes back taking one voter for a learner, until that one is promoted again. The roll
// goes c, b, a.
func TestRealEtcdVoterIsALearnerAgainAfterAnUpgrade(t *testing.T) {
	t.Parallel()
	for _, demoted := range []string{"a", "b", "c"} {
		t.Run(demoted, func(t *testing.T) {
			t.Parallel()
			c := found(t, "a", "b", "c")
			c.lead("a")
			id := c.id(demoted)
			c.config.Policy.JoinTimeout = time.Nanosecond // a newcomer would be given up at once
			next := goal("a", "b", "c")
			next.Revision = "v2"
			c.reach(next, interpose(func(ctx context.Context, step membership.Step, apply func(context.Context) error) error {
				if step.Op != membership.OpRestart || slices.Contains(c.steps, "promote "+demoted) {
					return apply(ctx)
				}
				c.must(c.host.Signal(step.Member, syscall.SIGTERM))
				c.eventually("it has stopped", func() bool { return !slices.Contains(c.host.Running(), step.Member) })
				c.must(markAsLearner(c.host.DataDir(step.Member), id))
				return apply(ctx)
			}), func(config *quorate.Config) { config.Timeout = patience })
			c.tookInOrder("restart c", "restart b", "promote "+demoted, "restart a")
			c.neverTook("remove")
			for _, name := range []string{"a", "b", "c"} {
				client := c.dial(name)
				_, err := client.Get(t.Context(), "any")
				c.must(errors.Join(err, client.Close()))
			}
		})
	}
}
