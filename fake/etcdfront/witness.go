package etcdfront

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/quorate-go/quorate/fake"
)

// witness answers GET /debug/vars and /metrics on the leader's client URL, with the parts that tell whom it hears.
type witness struct{ front *Front }

func (w witness) RoundTrip(req *http.Request) (*http.Response, error) {
	w.front.mu.Lock()
	defer w.front.mu.Unlock()
	members, err := w.front.cluster.Etcd(nameAt(req.URL.Host, fake.ClientURL)).Progress()
	if err != nil {
		return nil, err
	}
	var body strings.Builder
	resp := &http.Response{StatusCode: http.StatusOK, Status: "200 OK", Header: http.Header{}, Request: req}
	switch req.URL.Path {
	case "/debug/vars":
		err = writeVars(&body, members)
	case "/metrics":
		for _, m := range members {
			fmt.Fprintf(&body, "etcd_network_peer_received_bytes_total{From=\"%x\"} %d\n", m.ID, m.Heard)
		}
	default:
		resp.StatusCode, resp.Status = http.StatusNotFound, "404 Not Found"
	}
	resp.Body = io.NopCloser(strings.NewReader(body.String()))
	return resp, err
}

func writeVars(w io.Writer, members []fake.EtcdProgress) error {
	type progress struct {
		Match uint64             `json:"match"`
		State fake.ProgressState `json:"state"`
	}
	type status struct {
		ID       string              `json:"id"`
		State    string              `json:"raftState"`
		Progress map[string]progress `json:"progress"`
	}
	s := status{ID: strconv.FormatUint(members[0].ID, 16), State: "StateLeader", Progress: map[string]progress{}}
	for _, m := range members {
		s.Progress[strconv.FormatUint(m.ID, 16)] = progress{m.Match, m.State}
	}
	return json.NewEncoder(w).Encode(map[string]status{"raft.status": s})
}
