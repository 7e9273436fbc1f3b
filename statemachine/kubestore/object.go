package kubestore

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/quorate-go/quorate/internal/stored"
	"github.com/quorate-go/quorate/statemachine"
)

const (
	headerFormat = 1
	headerField  = "header"
	valueField   = "value"

	// Text is stored as text, for kubectl's sake. But JSON may spell one byte in
	// six, and a request is limited to 3 MiB.
	maxText = 256 << 10
)

// configMap is the JSON form of a ConfigMap. The metadata is passed through.
type configMap struct {
	APIVersion string                     `json:"apiVersion"`
	Kind       string                     `json:"kind"`
	Metadata   map[string]json.RawMessage `json:"metadata"`
	Data       map[string]string          `json:"data,omitempty"`
	BinaryData map[string][]byte          `json:"binaryData,omitempty"`
}

// A header stands beside the value. After Delete it has no version.
type header struct {
	Key     string               `json:"key"`
	Owner   string               `json:"owner"`
	Version statemachine.Version `json:"version,omitempty"`
}

// An object is a key's ConfigMap as it was read, or as it would be created.
type object struct {
	configMap
	exists  bool
	header  header
	unknown stored.Unknown
	value   []byte
}

// objectName hashes the key, which may be longer than a name and may have
// characters that a name may not.
func objectName(owner Owner, key string) string {
	readable := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
			return r
		}
		return '-'
	}, owner.Name)
	sum := sha256.Sum256([]byte(owner.UID + "\x00" + key))
	return strings.TrimLeft(fmt.Sprintf("%.30s-quorate-%x", readable, sum[:12]), "-")
}

func newObject(namespace string, owner Owner, key string) (object, error) {
	o := object{header: header{Key: key, Owner: owner.UID}}
	err := convert(struct {
		Namespace string  `json:"namespace"`
		Name      string  `json:"name"`
		Owners    []Owner `json:"ownerReferences"`
	}{namespace, objectName(owner, key), []Owner{owner}}, &o.Metadata)
	return o, err
}

// parseObject never takes a ConfigMap that it cannot account for as "no record".
func parseObject(cm configMap, owner Owner, key string) (object, error) {
	o := object{configMap: cm, exists: true}
	var err error
	if o.header, o.unknown, err = stored.Decode[header]([]byte(cm.Data[headerField]), headerFormat); err != nil {
		return o, fmt.Errorf("its header: %w", err)
	}
	text, isText := cm.Data[valueField]
	binary, isBinary := cm.BinaryData[valueField]
	switch {
	case o.header.Owner != owner.UID || o.header.Key != key:
		return o, fmt.Errorf("%w: it holds key %q of the owner with UID %q, and this owner's UID is %q",
			statemachine.ErrDamaged, o.header.Key, o.header.Owner, owner.UID)
	case (isText || isBinary) != (o.header.Version != ""):
		return o, fmt.Errorf("%w: it has only one of a value and a version", statemachine.ErrDamaged)
	case isText:
		o.value = []byte(text)
	default:
		o.value = binary
	}
	return o, nil
}

// guarded reports whether the server would check an update against what was read.
// It applies one with a resourceVersion of "" or "0" unconditionally.
func (o *object) guarded() bool {
	var uid, resourceVersion string
	return json.Unmarshal(o.Metadata["uid"], &uid) == nil && uid != "" &&
		json.Unmarshal(o.Metadata["resourceVersion"], &resourceVersion) == nil && resourceVersion != "" && resourceVersion != "0"
}

// set stores value at version, or with the zero version removes it.
func (o *object) set(version statemachine.Version, value []byte) error {
	o.header.Version = version
	head, err := stored.Encode(o.header, headerFormat, o.unknown)
	if err != nil {
		return err
	}
	o.APIVersion, o.Kind = "v1", "ConfigMap"
	if o.Data == nil {
		o.Data = map[string]string{}
	}
	if o.BinaryData == nil {
		o.BinaryData = map[string][]byte{}
	}
	o.Data[headerField] = string(head)
	delete(o.Data, valueField)
	delete(o.BinaryData, valueField)
	switch {
	case version == "":
	case len(value) <= maxText && utf8.Valid(value):
		o.Data[valueField] = string(value)
	default:
		o.BinaryData[valueField] = value
	}
	return nil
}

// convert copies between our types and the caller's by way of their JSON form.
func convert[From, To any](from From, to *To) error {
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, to)
}
