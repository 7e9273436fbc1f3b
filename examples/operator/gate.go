package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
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
	var g gate
	flags := flag.NewFlagSet("operator gate", flag.ContinueOnError)
	flags.StringVar(&g.namespace, "namespace", "", "the namespace of the EtcdCluster")
	flags.StringVar(&g.cluster, "cluster", "", "the name of the EtcdCluster")
	flags.StringVar(&g.member, "member", "", "the name of this pod")
	flags.StringVar(&g.dataDir, "data-dir", "", "etcd's data directory")
	installAt := flags.String("install", "", "where to copy this program, in place of running a command")
	err := flags.Parse(args)
	if err != nil {
		return err
	}
	if g.namespace == "" || g.cluster == "" || g.member == "" || g.dataDir == "" || (*installAt == "") == (flags.NArg() == 0) {
		return errors.New("the gate needs -namespace, -cluster, -member, -data-dir, and either -install or a command")
	}
	if _, g.client, err = p.connect(); err != nil {
		return err
	}
	cluster, settings, err := g.await(ctx, p.log)
	if err != nil {
		return err
	}
	if *installAt != "" {
		return install(*installAt)
	}
	initial, err := etcd.NewInitial(settings, etcd.Config{PeerURL: p.url.of(cluster, peerPort)})
	if err != nil {
		return err
	}
	p.log.Info("starting etcd", "action", settings.Action)
	own := []string{"--data-dir=" + g.dataDir, "--advertise-client-urls=" + p.url(cluster, g.member, clientPort)}
	return fmt.Errorf("running %s: %w", flags.Arg(0), syscall.Exec(flags.Arg(0), slices.Concat(flags.Args(), own, initial.Flags()), os.Environ()))
}

// A gate stands before one member.
type gate struct {
	client                              client.Client
	namespace, cluster, member, dataDir string
}

// await finds the resource by its name at every try, so that a pod which outlives one asks the next.
func (g *gate) await(ctx context.Context, log *slog.Logger) (*EtcdCluster, bootstrap.Settings, error) {
	for said := ""; ; {
		cluster := &EtcdCluster{}
		settings, err := g.admit(ctx, cluster)
		var refusal *membership.Refusal
		if !errors.As(err, &refusal) || refusal.Verdict != membership.Wait {
			return cluster, settings, err
		}
		if said != refusal.Message {
			said = refusal.Message
			log.Info(said, "reason", refusal.Reason)
		}
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
}

// inspect gives the disk the ID that the host knows it by, so that the controller learns of a claim that is blank. The
// claim of that name is the mounted one, since it cannot go while this pod has it.
func (g *gate) inspect(ctx context.Context) (bootstrap.Disk, error) {
	var claim corev1.PersistentVolumeClaim
	if err := g.client.Get(ctx, client.ObjectKey{Namespace: g.namespace, Name: setOf(g.cluster).Claim(g.member)}, &claim); err != nil {
		return bootstrap.Disk{}, err
	}
	disk, err := etcd.StampDisk(g.dataDir)
	disk.ID = string(claim.UID)
	return disk, err
}

func (g *gate) admit(ctx context.Context, cluster *EtcdCluster) (bootstrap.Settings, error) {
	if err := g.client.Get(ctx, client.ObjectKey{Namespace: g.namespace, Name: g.cluster}, cluster); err != nil {
		return bootstrap.Settings{}, err
	}
	disk, err := g.inspect(ctx)
	if err != nil {
		return bootstrap.Settings{}, err
	}
	store, err := openStore(g.client, cluster)
	if err != nil {
		return bootstrap.Settings{}, err
	}
	return quorate.Gate{Store: store, Key: recordKey, Owner: string(cluster.UID)}.Admit(ctx, g.member, disk)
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
