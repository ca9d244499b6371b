package lake

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"regexp"

	"github.com/apache/iceberg-go"
	"github.com/google/uuid"
)

// Manifests are merged ten of a size at a time, so that an entry is rewritten only
// a few times in its life. One of fullSize is left alone.
const (
	mergeCount = 10
	fullSize   = 1 << 20
)

func (c *committer) addManifest(files Files) (iceberg.ManifestFile, error) {
	content := iceberg.ManifestContentData
	if files.List[0].ContentType() != iceberg.EntryContentData {
		content = iceberg.ManifestContentDeletes
	}
	return c.writeManifest(files.Schema, files.Spec, content, func(w *iceberg.ManifestWriter) error {
		for _, f := range files.List {
			if err := w.Add(iceberg.NewManifestEntry(iceberg.EntryStatusADDED, &c.id, nil, nil, f)); err != nil {
				return err
			}
		}
		return nil
	})
}

func (c *committer) writeManifest(
	schema *iceberg.Schema, spec iceberg.PartitionSpec, content iceberg.ManifestContent, fill func(*iceberg.ManifestWriter) error,
) (iceberg.ManifestFile, error) {
	var out bytes.Buffer
	w, err := iceberg.NewManifestWriter(c.table.Version(), &out, forAvro(spec), schema, c.id, iceberg.WithManifestWriterContent(content))
	if err != nil {
		return nil, err
	}
	if err := errors.Join(fill(w), w.Close()); err != nil {
		return nil, fmt.Errorf("make a manifest: %w", err)
	}
	location := c.storage.NewMetadataLocation(uuid.NewString() + "-m0.avro")
	if err := c.storage.putBytes(location, out.Bytes()); err != nil {
		return nil, err
	}
	return w.ToManifestFile(location, int64(out.Len()))
}

var avroName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// forAvro renames the fields that the library can't put in an Avro schema, such as
// those of nested columns. Readers go by their IDs.
func forAvro(spec iceberg.PartitionSpec) iceberg.PartitionSpec {
	var fields []iceberg.PartitionField
	for _, field := range spec.Fields() {
		if !avroName.MatchString(field.Name) {
			field.Name = fmt.Sprint("_field_", field.FieldID)
		}
		fields = append(fields, field)
	}
	return iceberg.NewPartitionSpecID(spec.ID(), fields...)
}

// tier is the manifests that may be merged with each other.
type tier struct {
	spec      int32
	content   iceberg.ManifestContent
	magnitude int // of the number of files
}

// merge returns fewer manifests for the same files. The library merges only those
// of appends, and not those of deletes.
func (c *committer) merge(manifests []iceberg.ManifestFile) (merged []iceberg.ManifestFile) {
	tiers := make(map[tier][]iceberg.ManifestFile)
	for _, m := range manifests {
		switch files := m.AddedDataFiles() + m.ExistingDataFiles(); {
		case !m.HasAddedFiles() && !m.HasExistingFiles():
		case m.Length() >= fullSize || files <= 0:
			merged = append(merged, m)
		default:
			key := tier{m.PartitionSpecID(), m.ManifestContent(), int(math.Log10(float64(files) + 0.5))}
			tiers[key] = append(tiers[key], m)
		}
	}
	for key, members := range tiers {
		for ; len(members) >= mergeCount; members = members[mergeCount:] {
			one, err := c.mergeTier(key, members[:mergeCount])
			if err != nil {
				c.Log.Warn("cannot merge manifests", "table", c.table.name, "error", err)
				break
			}
			merged = append(merged, one)
		}
		merged = append(merged, members...)
	}
	return merged
}

func (c *committer) mergeTier(key tier, members []iceberg.ManifestFile) (iceberg.ManifestFile, error) {
	spec := c.table.PartitionSpecByID(int(key.spec))
	if spec == nil {
		return nil, fmt.Errorf("the table has no partition spec %d", key.spec)
	}
	schema := c.table.CurrentSchema()
	for _, field := range spec.Fields() {
		if _, found := schema.FindFieldByID(field.SourceID()); !found {
			return nil, fmt.Errorf("the source of partition field %q was dropped", field.Name)
		}
	}
	return c.writeManifest(schema, *spec, key.content, func(w *iceberg.ManifestWriter) error {
		for _, m := range members {
			for entry, err := range m.Entries(c.storage, true) {
				if err != nil {
					return err
				}
				if err := w.Existing(entry); err != nil {
					return err
				}
			}
		}
		return nil
	})
}
