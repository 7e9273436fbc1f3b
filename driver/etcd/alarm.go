package etcd

import (
	"regexp"
	"slices"
	"strconv"

	"github.com/quorate-go/quorate/membership"
)

// A status lists the cluster's alarms among its errors, in protobuf's text form. Asking for them by AlarmList would add an
// entry to the log at every observation. The form leaves out an ID of 0, and its spacing varies.
var alarmText = regexp.MustCompile(`^\s*(?:memberID:\s*(\d+)\s+)?alarm:\s*(NOSPACE|CORRUPT)\s*$`)

// alarms returns the alarms that the members with quorum report, or without quorum those of any member.
func alarms(probes []*probe, source *probe) []membership.Alarm {
	var all []membership.Alarm
	for _, p := range probes {
		cutOffFromQuorum := source.serves && !p.serves
		if p.status == nil || p.clusterID != source.clusterID || cutOffFromQuorum {
			continue
		}
		for _, text := range p.status.Errors {
			if alarm, ok := parseAlarm(text); ok && !slices.Contains(all, alarm) {
				all = append(all, alarm)
			}
		}
	}
	return all
}

func parseAlarm(text string) (membership.Alarm, bool) {
	match := alarmText.FindStringSubmatch(text)
	if match == nil {
		return membership.Alarm{}, false
	}
	alarm := membership.Alarm{Kind: membership.AlarmNoSpace}
	if match[2] == "CORRUPT" {
		alarm.Kind = membership.AlarmCorrupt
	}
	if id, err := strconv.ParseUint(match[1], 10, 64); err == nil && id != 0 {
		alarm.ID = hex(id)
	}
	return alarm, true
}
