package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"syscall"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/driver/etcd"
	"github.com/quorate-go/quorate/membership"
)

// gate waits until the member may start. In the init container it then installs this program for the main one; there
// it becomes the command that follows its flags.
//
// It runs twice because an init container does not run again when etcd restarts. Settings that it left behind would be
// used again, perhaps on a volume that has been wiped; so it leaves none.
func (p program) gate(ctx context.Context, args []string) error {
	var key client.ObjectKey
	flags := flag.NewFlagSet("operator gate", flag.ContinueOnError)
	flags.StringVar(&key.Namespace, "namespace", "", "the namespace of the EtcdCluster")
	flags.StringVar(&key.Name, "cluster", "", "the name of the EtcdCluster")
	member := flags.String("member", "", "the name of this pod")
	dataDir := flags.String("data-dir", "", "etcd's data directory")
	installAt := flags.String("install", "", "where to copy this program, in place of running a command")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if key.Namespace == "" || key.Name == "" || *member == "" || *dataDir == "" || (*installAt == "") == (flags.NArg() == 0) {
		return errors.New("the gate needs -namespace, -cluster, -member, -data-dir, and either -install or a command")
	}
	_, c, err := p.connect()
	if err != nil {
		return err
	}
	cluster, settings, err := p.await(ctx, c, key, *member, *dataDir)
	if err != nil {
		return err
	}
	if *installAt != "" {
		return install(*installAt)
	}
	initial, err := etcd.NewInitial(settings, p.url.of(cluster, peerPort))
	if err != nil {
		return err
	}
	p.log.Info("starting etcd", "action", settings.Action)
	own := []string{"--data-dir=" + *dataDir, "--advertise-client-urls=" + p.url(cluster, *member, clientPort)}
	return fmt.Errorf("running %s: %w", flags.Arg(0), syscall.Exec(flags.Arg(0), slices.Concat(flags.Args(), own, initial.Flags()), os.Environ()))
}

// await finds the resource by its name at every try, so that a pod which outlives one asks the next.
func (p program) await(ctx context.Context, c client.Client, key client.ObjectKey, member, dataDir string) (*EtcdCluster, bootstrap.Settings, error) {
	for said := ""; ; {
		cluster := &EtcdCluster{}
		if err := c.Get(ctx, key, cluster); err != nil {
			return nil, bootstrap.Settings{}, err
		}
		settings, err := admit(ctx, c, cluster, member, dataDir)
		var refusal *membership.Refusal
		if !errors.As(err, &refusal) || refusal.Verdict != membership.Wait {
			return cluster, settings, err
		}
		if said != refusal.Message {
			said = refusal.Message
			p.log.Info(said, "reason", refusal.Reason)
		}
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
}

func admit(ctx context.Context, c client.Client, cluster *EtcdCluster, member, dataDir string) (bootstrap.Settings, error) {
	store, err := openStore(c, cluster)
	if err != nil {
		return bootstrap.Settings{}, err
	}
	disk, err := etcd.InspectDisk(dataDir)
	if err != nil {
		return bootstrap.Settings{}, err
	}
	if disk.Stamp, err = quorate.Stamp(dataDir); err != nil {
		return bootstrap.Settings{}, err
	}
	return quorate.Gate{Store: store, Key: recordKey, Owner: string(cluster.UID)}.Admit(ctx, member, disk)
}

// install copies this program, because etcd's image has neither it nor a shell.
func install(path string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	from, err := os.Open(self)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Close())
}
