package connect

import "strings"

// maxSuggestedLength keeps the search quick for a name that is no typo.
const maxSuggestedLength = 200

// suggest returns a phrase that offers the known name nearest to name, or ""
// if none is near enough to be what was meant.
func suggest(name string, known []string) string {
	if len(name) > maxSuggestedLength {
		return ""
	}
	name = strings.ToLower(name)
	nearest, least := "", max(3, len(name)/2+1)
	for _, candidate := range known {
		if strings.HasSuffix(candidate, "*") {
			continue
		}
		if d := editDistance(name, strings.ToLower(candidate)); d < least {
			nearest, least = candidate, d
		}
	}
	if nearest == "" {
		return ""
	}
	return "; did you mean " + nearest + "?"
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			substitution := diagonal
			if a[i] != b[j] {
				substitution++
			}
			diagonal = row[j+1]
			row[j+1] = min(substitution, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
