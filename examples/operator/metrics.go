package main

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/membership"
)

var (
	marginMetric = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{Name: "quorate_margin",
		Help: "How many further failures the cluster survives. Below 0 it has no quorum."}, []string{"cluster"})
	verdictMetric = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{Name: "quorate_verdict",
		Help: "1 for the latest verdict, and 0 for the others."}, []string{"cluster", "verdict"})
	stepsMetric = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{Name: "quorate_steps_total",
		Help: "Steps sent, by op and outcome."}, []string{"cluster", "op", "outcome"})
)

func recordMetrics(cluster string, r *quorate.Result) {
	marginMetric.WithLabelValues(cluster).Set(float64(r.Decision.Margin))
	for _, v := range []membership.Verdict{membership.Done, membership.Act, membership.Wait, membership.Blocked} {
		value := 0.0
		if v == r.Decision.Verdict {
			value = 1
		}
		verdictMetric.WithLabelValues(cluster, string(v)).Set(value)
	}
	if r.Outcome != "" {
		stepsMetric.WithLabelValues(cluster, string(r.Decision.Step.Op), string(r.Outcome)).Inc()
	}
}

func forgetMetrics(cluster string) {
	of := prometheus.Labels{"cluster": cluster}
	marginMetric.DeletePartialMatch(of)
	verdictMetric.DeletePartialMatch(of)
	stepsMetric.DeletePartialMatch(of)
}
