package connect

import "strings"

const (
	// maxSuggestedLength keeps the search quick for a name that is no typo.
	maxSuggestedLength = 200

	// Vendors' classes differ in few letters, as S3SinkConnector and GcsSinkConnector do.
	maxClassTypos = 2
	maxKeyTypos   = 4
)

// nearest returns the known name that name is most likely a slip for, or "".
func nearest(name string, known []string, maxTypos int) string {
	if len(name) > maxSuggestedLength {
		return ""
	}
	name = strings.ToLower(name)
	found, least := "", min(max(1, len(name)/3), maxTypos)+1
	for _, candidate := range known {
		if strings.HasSuffix(candidate, "*") {
			continue
		}
		if d := editDistance(name, strings.TrimSuffix(strings.ToLower(candidate), missingPart(name))); d < least {
			found, least = candidate, d
		}
	}
	return found
}

// missingPart is what a transform's name may have been written without.
func missingPart(name string) string {
	if strings.Contains(name, "$") {
		return ""
	}
	return "$value"
}

func didYouMean(name string) string {
	if name == "" {
		return ""
	}
	return "; did you mean " + name + "?"
}

// editDistance counts two swapped neighbours as one slip.
func editDistance(a, b string) int {
	older, previous, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		older, previous, row = previous, row, older
		row[0] = i + 1
		for j := range len(b) {
			substitution := previous[j]
			if a[i] != b[j] {
				substitution++
			}
			row[j+1] = min(substitution, row[j]+1, previous[j+1]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
